//! The QUIC adapters log a connection's handshake and close in its span, with the peer's text escaped.

#[expect(dead_code, reason = "the other transports")]
#[path = "conformance/transports.rs"]
mod transports;

use std::{fs, sync::Arc};

use closecode::{CloseCode, Connection};
use tempfile::NamedTempFile;
use tracing_subscriber::filter::LevelFilter;

#[tokio::test]
async fn a_handshake_and_a_close_are_logged_at_both_ends() {
    let file = NamedTempFile::new().unwrap();
    let writer = Arc::new(file.reopen().unwrap());
    tracing_subscriber::fmt().with_max_level(LevelFilter::DEBUG).with_writer(writer).init();

    let (client, server) = transports::quic().await;
    close(&client, &server).await;
    let (client, server) = transports::webtransport().await;
    close(&client, &server).await;

    let log = fs::read_to_string(file.path()).unwrap();
    for (transport, frame) in
        [("quic", "CONNECTION_CLOSE"), ("webtransport", "CLOSE_WEBTRANSPORT_SESSION")]
    {
        let span = format!("connection{{transport={transport:?} ");
        for event in [
            "handshake completed side=Client",
            "handshake completed side=Server",
            &format!("sending {frame} code=GATED"),
            r#""one\nline" by=local code=GATED undelivered=false"#,
            r#""one\nline" by=remote code=GATED undelivered=false"#,
        ] {
            let lines = log.lines().filter(|line| line.contains(&span) && line.contains(event));
            assert_eq!(lines.count(), 1, "{event} on {transport}, in\n{log}");
        }
    }
}

async fn close(client: &dyn Connection, server: &dyn Connection) {
    server.close(CloseCode::GATED, "one\nline").await.unwrap();
    client.closed().await;
    // This waits for the client's task.
    client.close(CloseCode::NONE, "").await.unwrap();
}
