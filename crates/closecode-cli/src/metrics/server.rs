//! Just enough HTTP for Prometheus to fetch `/metrics`.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use closecode::eviction::Pool;
use prometheus_client::registry::Registry;
use srt_socket::HostPort;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use crate::transport::tcp;

pub(crate) const MAX_CLIENTS: usize = 64;
const MAX_REQUEST: u64 = 16 * 1024;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Returns the bound address, and serves in the background from then on.
pub(super) async fn serve(host_port: &HostPort, registry: Registry) -> io::Result<SocketAddr> {
    let listener = host_port.bind(tcp::bind).await?;
    let bound = listener.local_addr()?;
    tokio::spawn(async move {
        let (clients, registry) = (Pool::new(MAX_CLIENTS), Arc::new(registry));
        loop {
            let (client, peer) = tcp::accept(&listener).await;
            let (entry, registry) = (clients.insert(peer.ip(), ()), registry.clone());
            tokio::spawn(async move {
                entry.run(timeout(CLIENT_TIMEOUT, answer(client, &registry))).await
            });
            // So that a request which has come is read before a burst of callers can evict it.
            tokio::task::yield_now().await;
        }
    });
    Ok(bound)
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
