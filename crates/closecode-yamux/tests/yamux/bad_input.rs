//! What a faulty peer may send.

use closecode::{CloseCode, Connection as _, Origin};
use closecode_yamux::{Config, Connection, Role};
use futures::AsyncReadExt;

use crate::support::*;

fn violations() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("version", hex("01 00 0000 00000002 00000000")),
        ("type", hex("00 04 0000 00000002 00000000")),
        ("not yamux", b"GET / HTTP/1.1\r\n".to_vec()),
        ("huge frame", encode(&[bare(DATA, 0, 2, (1 << 20) + 1)])),
        ("huge note", encode(&[bare(DATA, 0, u32::MAX, u32::MAX)])),
        ("our parity", encode(&[syn(1)])),
        ("stream 0", encode(&[syn(0)])),
        ("second SYN", encode(&[syn(2), data(2, SYN, b"")])),
        ("credit overflow", encode(&[syn(2), credit(2, u32::MAX)])),
        ("credit overflow in SYN", encode(&[bare(WINDOW_UPDATE, SYN, 2, u32::MAX)])),
        ("pong without ping", encode(&[pong(77)])),
    ]
}

#[tokio::test(start_paused = true)]
async fn a_malformed_frame_closes_with_protocol_violation_under_any_split() {
    for (name, input) in violations() {
        for script in Script::every_split(&input) {
            let writes = script.writes.clone();
            let ours = Connection::new(script, Role::Client, Config::default());
            let reason = now(ours.closed()).await;
            assert_eq!(reason.by(), Origin::Local, "{name}");
            assert_eq!(reason.code(), CloseCode::PROTOCOL_VIOLATION, "{name}");
            assert!(reason.transport_reason().is_some(), "{name}");

            now(ours.close(CloseCode::NONE, "")).await.unwrap();
            let sent = encode(&decode(&writes.lock().unwrap().concat()));
            assert_eq!(sent, hex("00 03 0000 00000000 00001003"), "{name}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_violation_is_noticed_while_writes_are_blocked() {
    for (name, input) in violations() {
        let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default());
        let mut stream = open_with(&ours, b"").await;
        fill(&mut stream).await;
        futures::AsyncWriteExt::write_all(&mut peer.0, &input).await.unwrap();
        assert_eq!(now(ours.closed()).await.code(), CloseCode::PROTOCOL_VIOLATION, "{name}");
        assert_eq!(peer.receive().await.last(), Some(&go_away(0x1003)), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_cannot_open_the_note_stream() {
    let ours =
        Connection::new(Script::new([&*encode(&[syn(u32::MAX)])]), Role::Server, Config::default());
    assert_eq!(ours.closed().await.code(), CloseCode::PROTOCOL_VIOLATION);
}

#[tokio::test(start_paused = true)]
async fn a_fin_on_a_frame_beyond_the_window_is_no_end_of_file() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    peer.send(&[data(2, SYN, b"first"), data(2, FIN, &[0; WINDOW])]).await;
    idle().await;
    let (data, end) = read_all(&mut accept(&ours).await).await;
    assert_eq!(data, b"first");
    assert_eq!(close_in(end).code(), CloseCode::PROTOCOL_VIOLATION);
}

#[tokio::test(start_paused = true)]
async fn stray_frames_are_skipped_under_any_split() {
    let input = encode(&[
        data(0, 0, b"session"),
        data(4, FIN, b"unknown"),
        credit(4, u32::MAX),
        reset(4, 0x1003),
        data(6, SYN | RST, b"stillborn"),
        data(2, SYN | 0x8000, b"real"),
        data(2, FIN, b""),
        data(2, 0, b"after the end"),
        go_away(0x1005),
    ]);
    for script in Script::every_split(&input) {
        let ours = Connection::new(script, Role::Client, Config::default());
        assert_eq!(ours.closed().await.code(), CloseCode::GARBAGE_COLLECTED);
        let (data, end) = read_all(&mut accept(&ours).await).await;
        assert_eq!((&*data, end.is_ok()), (&b"real"[..], true));
        assert!(ours.accept_stream().await.is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn any_one_corrupt_byte_still_ends_the_connection_and_its_streams() {
    let input = encode(&[
        data(2, SYN, b"one"),
        syn(4),
        ping(9),
        credit(2, 100),
        data(2, FIN, b"two"),
        reset(4, 0x1008),
        note(0x1006, b"bye"),
        go_away(0x1006),
    ]);
    for at in 0..input.len() {
        for flip in [1, 2, 4, 8, 0xFF] {
            let mut corrupt = input.clone();
            corrupt[at] ^= flip;
            let ours = Connection::new(Script::new([&*corrupt]), Role::Client, Config::default());
            let reason = now(ours.closed()).await;
            assert_ne!(reason.transport_reason(), Some("the connection's task was stopped"));
            while let Ok(mut stream) = now(ours.accept_stream()).await {
                assert!(at_once(stream.read_to_end(&mut Vec::new())).await.is_some());
            }
        }
    }
}
