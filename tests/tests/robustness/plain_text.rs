//! Whatever can be printed of a connection shows the peer's message quoted and escaped, or not at all.

use std::io;

use closecode::{CloseCode, Connection};
use futures::{AsyncReadExt, AsyncWriteExt};

const SENT: &str = "=1+1\x1b[2J\r\n\",\0\u{9b}\u{202e}";
const SHOWN: &str = r#""=1+1\u{1b}[2J\r\n\",\0\u{9b}\u{202e}""#;

crate::on_every_transport!(records_errors_and_handles_print_it_escaped);

async fn records_errors_and_handles_print_it_escaped(
    client: &dyn Connection,
    server: &dyn Connection,
) {
    let mut opened = client.open_stream().await.unwrap();
    opened.write_all(b"x").await.unwrap();
    let mut stream = server.accept_stream().await.unwrap();
    client.close(CloseCode::GATED, SENT).await.unwrap();

    let info = server.closed().await;
    assert_eq!(info.message().unwrap().as_str(), SENT);
    let read = stream.read_to_end(&mut Vec::new()).await.unwrap_err();
    let write = stream.write(b"x").await.unwrap_err();
    let open = io::Error::from(server.open_stream().await.unwrap_err());

    let errors: [&dyn std::error::Error; 4] = [&info, &read, &write, &open];
    for text in errors.iter().flat_map(|error| [format!("{error}"), format!("{error:?}")]) {
        assert!(text.contains(SHOWN), "{text:?}");
        assert_plain(&text);
    }
    assert_plain(&format!("{server:?} {stream:?}"));
}

#[track_caller]
fn assert_plain(text: &str) {
    let rest = text.replace(SHOWN, "");
    assert!(!rest.contains("1+1") && !rest.contains(char::is_control), "{text:?}");
}
