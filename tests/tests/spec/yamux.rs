use closecode::{CloseCode, Connection as _, ResetCode, WideCode};
use closecode_yamux::{Config, Connection, Role};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio_util::compat::TokioAsyncReadCompatExt;

use crate::{bounded, bytes, close, code_and_message, table};

const HEADER_LEN: usize = 12;

fn connection() -> (Connection, DuplexStream) {
    let (ours, wire) = tokio::io::duplex(1 << 16);
    (Connection::new(ours.compat(), Role::Client, Config::default()), wire)
}

/// Everything that the connection sends up to its close, without yamux's pings.
async fn sent_until_close(
    ours: Connection,
    mut wire: DuplexStream,
    code: CloseCode,
    message: &str,
) -> Vec<u8> {
    let read = async move {
        let (mut frames, mut header) = (Vec::new(), [0; HEADER_LEN]);
        while wire.read_exact(&mut header).await.is_ok() {
            let body_len =
                if header[1] == 0 { u32::from_be_bytes(*header.last_chunk().unwrap()) } else { 0 };
            if header[1] != 2 {
                frames.extend(header);
                (&mut wire).take(body_len.into()).read_to_end(&mut frames).await.unwrap();
            }
        }
        frames
    };
    bounded(async { tokio::join!(ours.close(code, message), read).1 }).await
}

#[tokio::test]
async fn closes_are_written_and_read_as_shown() {
    for [what, expected] in table("yamux close") {
        let ((code, message), (ours, wire)) = (close(what), connection());
        assert_eq!(sent_until_close(ours, wire, code, message).await, bytes(expected), "{what}");

        let (ours, mut wire) = connection();
        wire.write_all(&bytes(expected)).await.unwrap();
        assert_eq!(code_and_message(&bounded(ours.closed()).await), (code, message));
    }
}

#[tokio::test]
async fn resets_are_written_as_shown() {
    for [what, expected] in table("yamux reset") {
        let [stream, code, ..] = what.split(", ").collect::<Vec<_>>()[..] else { panic!("{what}") };
        let [id, code] = [stream, code].map(|words| words.rsplit(' ').next().unwrap());
        let (ours, wire) = connection();
        let mut streams = Vec::new();
        for _ in (1..=id.parse().unwrap()).step_by(2) {
            streams.push(ours.open_stream().await.unwrap());
        }
        let stream = streams.last_mut().unwrap();
        match code.parse::<ResetCode>() {
            Ok(code) => stream.reset(code).unwrap(),
            Err(_) => stream.reset_wide(WideCode::new(close(code).0.value()).unwrap()).unwrap(),
        }

        let sent = sent_until_close(ours, wire, CloseCode::NONE, "").await;
        assert!(sent[..sent.len() - HEADER_LEN].ends_with(&bytes(expected)), "{what}: {sent:02x?}");
    }
}
