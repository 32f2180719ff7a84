//! Just enough HTTP for Prometheus to fetch `/metrics`.

use std::{io, time::Duration};

use futures::{StreamExt, stream};
use libp2p::metrics::Registry;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};

const MAX_CLIENTS: usize = 32;
const MAX_REQUEST: u64 = 16 * 1024;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);
/// Out of file descriptors, `accept` fails at once each time.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn serve(listener: TcpListener, registry: Registry) {
    let clients = stream::repeat(()).then(|()| listener.accept());
    let answers = clients.for_each_concurrent(MAX_CLIENTS, |accepted| async {
        match accepted {
            Ok((client, _)) => drop(timeout(CLIENT_TIMEOUT, answer(client, &registry)).await),
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
    });
    answers.await;
}

async fn answer(mut client: TcpStream, registry: &Registry) -> io::Result<()> {
    let mut lines = BufReader::new((&mut client).take(MAX_REQUEST)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // Closing with the headers unread would reset the connection under the answer.
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}

    let mut body = String::new();
    let (status, kind) = match request.split([' ', '?']).collect::<Vec<_>>()[..] {
        ["GET", "/metrics", ..] => {
            prometheus_client::encoding::text::encode(&mut body, registry)
                .map_err(io::Error::other)?;
            ("200 OK", OPEN_METRICS)
        }
        _ => {
            body.push_str("only GET /metrics is served\n");
            ("404 Not Found", "text/plain")
        }
    };
    let length = body.len();
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{body}"
    );
    client.write_all(response.as_bytes()).await?;
    client.shutdown().await
}
