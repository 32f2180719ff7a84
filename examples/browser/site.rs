//! Just enough HTTP to hand out the page, and what it needs to know about the server.

use std::{io, net::SocketAddr, time::Duration};

use closecode::{CloseCode, ResetCode};
use closecode_webtransport::tls::Fingerprint;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

const MAX_CLIENTS: usize = 32;
const MAX_REQUEST: u64 = 16 * 1024;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn serve(web: TcpListener, webtransport: SocketAddr, hash: Fingerprint) {
    let setup = setup(webtransport, hash).to_string();
    let clients = stream::repeat(()).then(|()| web.accept());
    let answers = clients.for_each_concurrent(MAX_CLIENTS, |accepted| async {
        if let Ok((client, _)) = accepted {
            let _ = timeout(CLIENT_TIMEOUT, answer(client, &setup)).await;
        }
    });
    answers.await;
}

/// The page has no table of its own. It gets the definitions that `closecode explain` prints.
fn setup(webtransport: SocketAddr, hash: Fingerprint) -> Value {
    macro_rules! table {
        ($space:ident, $applications:literal) => {{
            let codes = $space::NAMED.iter().copied().chain([$space::new($applications)]);
            let rows = codes.filter(|code| code.check_sendable().is_ok()).map(|code| {
                json!({
                    "code": code.value(),
                    "name": code.to_string(),
                    "meaning": code.description(),
                    "advice": code.advice().to_string(),
                })
            });
            rows.collect::<Vec<_>>()
        }};
    }
    json!({
        "url": format!("https://{webtransport}/"),
        "hash": hash.as_bytes(),
        "close": table!(CloseCode, 0x1_0000),
        "reset": table!(ResetCode, 128),
    })
}

async fn answer(mut client: TcpStream, setup: &str) -> io::Result<()> {
    let mut lines = BufReader::new((&mut client).take(MAX_REQUEST)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}

    let (status, kind, body) = match request.split(' ').nth(1) {
        Some("/") => ("200 OK", "text/html", include_str!("index.html")),
        Some("/page.js") => ("200 OK", "text/javascript", include_str!("page.js")),
        Some("/setup.json") => ("200 OK", "application/json", setup),
        _ => ("404 Not Found", "text/plain", "not found"),
    };
    let head = format!("Content-Type: {kind}; charset=utf-8\r\nConnection: close");
    client.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes()).await?;
    client.shutdown().await
}
