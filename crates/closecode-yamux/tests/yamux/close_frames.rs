//! The bytes of a close, and the record that they make.

use std::io::ErrorKind;

use closecode::{CloseCode, CloseInfo, Connection as _, Error, Origin};
use closecode_yamux::{Config, Connection, Role};

use crate::support::*;

async fn reason_from(script: Script) -> CloseInfo {
    let config = Config::default().with_secure_channel(true);
    Connection::new(script, Role::Client, config).closed().await
}

#[tokio::test(start_paused = true)]
async fn close_and_abort_send_these_bytes() {
    for (code, message, bytes) in [
        (CloseCode::NONE, "", "00 03 0000 00000000 00000000"),
        (CloseCode::GATED, "", "00 03 0000 00000000 00001007"),
        (CloseCode::new(u32::MAX), "", "00 03 0000 00000000 ffffffff"),
        (
            CloseCode::CLOSE,
            "",
            "00 00 0000 ffffffff 00000008 434c534e 000010ff  00 03 0000 00000000 00000000",
        ),
        (
            CloseCode::SHUTDOWN,
            "bye",
            "00 00 0000 ffffffff 0000000b 434c534e 00001006 627965  00 03 0000 00000000 00001006",
        ),
        (
            CloseCode::NONE,
            "bye",
            "00 00 0000 ffffffff 0000000b 434c534e 00000000 627965  00 03 0000 00000000 00000000",
        ),
    ] {
        for abort in [false, true] {
            let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
            if abort {
                ours.abort(code, message).unwrap();
            }
            ours.close(code, message).await.unwrap();
            assert_eq!(encode(&peer.receive().await), hex(bytes), "{code} {message:?}");
            assert!(peer.sees_end_of_input().await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_message_is_cut_at_a_character_boundary() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    ours.abort(CloseCode::GATED, &"€".repeat(100)).unwrap();
    assert_eq!(peer.receive().await, [note(0x1007, "€".repeat(85).as_bytes()), go_away(0x1007)]);
}

#[tokio::test(start_paused = true)]
async fn an_unsendable_code_leaves_the_connection_open() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    for code in [CloseCode::new(1), CloseCode::CODE_OUT_OF_RANGE] {
        assert!(matches!(ours.abort(code, ""), Err(Error::UnsendableCloseCode(_))));
        assert!(matches!(ours.close(code, "").await, Err(Error::UnsendableCloseCode(_))));
    }
    assert_eq!(peer.receive().await, []);
    assert_eq!(ours.close_info(), None);
}

#[tokio::test(start_paused = true)]
async fn go_aways_read_the_same_under_any_split() {
    let longest = "x".repeat(256);
    let none = CloseCode::NONE;
    let gated = CloseCode::GATED;
    for (frames, code, raw, message) in [
        (vec![go_away(0)], none, 0, None),
        (vec![go_away(1)], CloseCode::PROTOCOL_VIOLATION, 1, None),
        (vec![go_away(2)], CloseCode::new(2), 2, None),
        (vec![go_away(0x1007), go_away(0x1006)], gated, 0x1007, None),
        (vec![go_away(0xABCD_EF01)], CloseCode::new(0xABCD_EF01), 0xABCD_EF01, None),
        (vec![note(0x10FF, b""), go_away(0)], CloseCode::CLOSE, 0x10FF, None),
        (vec![note(0x1007, b"why")], gated, 0x1007, Some("why")),
        (vec![note(0x1006, b"why"), go_away(0x1007)], gated, 0x1007, Some("why")),
        (vec![note(0x1006, b"old"), note(0x1007, b"new"), go_away(0)], gated, 0x1007, Some("new")),
        (vec![note(0x1007, b"why"), ping(5), go_away(0)], gated, 0x1007, Some("why")),
        (vec![note(0x1007, b"why"), credit(2, 1), go_away(0)], none, 0, None),
        (vec![note(0x1007, b"a\xffb"), go_away(0)], gated, 0x1007, Some("a\u{FFFD}b")),
        (vec![note(0x1007, longest.as_bytes()), go_away(0)], gated, 0x1007, Some(&*longest)),
        (vec![note(0x1007, &[b'x'; 257]), go_away(0)], gated, 0x1007, None),
        (vec![note(0x1007, &[b'x'; 2100])], gated, 0x1007, None),
        (vec![data(u32::MAX, 0, b"CLSN\0\0\x10"), go_away(0)], none, 0, None),
        (vec![data(u32::MAX, 0, b"NOPE\0\0\x10\x07"), go_away(0)], none, 0, None),
        (vec![Frame { flags: FIN, ..note(0x1007, b"") }, go_away(0)], none, 0, None),
    ] {
        for script in Script::every_split(&encode(&frames)) {
            let reason = reason_from(script).await;
            assert_eq!(
                (reason.by(), reason.code(), reason.raw(), message_of(&reason)),
                (Origin::Remote, code, Some(raw), message),
                "{frames:?}"
            );
            assert!(reason.is_authenticated());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn reasons_are_unauthenticated_by_default() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    peer.send(&[go_away(0x1007)]).await;
    assert!(!ours.closed().await.is_authenticated());
}

#[tokio::test(start_paused = true)]
async fn a_note_alone_ends_nothing() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    peer.send(&[note(0x1007, b"not yet")]).await;
    assert_eq!(at_once(ours.closed()).await, None);
}

#[tokio::test(start_paused = true)]
async fn end_of_input_is_the_peers_at_a_boundary_and_the_networks_elsewhere() {
    let frames = [data(2, SYN, b"kept"), data(8, 0, b"skipped"), data(2, FIN, b"lost")];
    let input = encode(&frames);
    let boundaries = [0, 1, 2].map(|count| encode(&frames[..count]).len());
    for cut in 0..input.len() {
        let config = Config::default().with_secure_channel(true);
        let ours = Connection::new(Script::new([&input[..cut]]), Role::Client, config);
        let reason = ours.closed().await;
        let by = if boundaries.contains(&cut) { Origin::Remote } else { Origin::Network };
        assert_eq!((reason.by(), reason.code(), reason.raw()), (by, CloseCode::NONE, None));
        assert!(!reason.is_authenticated());

        if cut >= boundaries[1] {
            let (data, end) = read_all(&mut accept(&ours).await).await;
            assert_eq!((&*data, close_in(end)), (&b"kept"[..], reason), "cut at {cut}");
        }
        assert!(matches!(ours.accept_stream().await, Err(Error::Closed(_))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_note_counts_once_it_is_whole() {
    let input = encode(&[note(0x1007, &[b'x'; 300]), go_away(0)]);
    for cut in 1..input.len() {
        let reason = reason_from(Script::new([&input[..cut]])).await;
        let by = if cut < input.len() - 12 { Origin::Network } else { Origin::Remote };
        assert_eq!(reason.by(), by, "cut at {cut}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_error_is_the_networks() {
    let mut script = Script::new([]);
    script.at_end = Then::Fail(ErrorKind::TimedOut);
    assert!(reason_from(script).await.is_timeout());
}

/// This is how TLS reports a peer that hangs up without close_notify.
#[tokio::test(start_paused = true)]
async fn an_unexpected_end_of_the_secure_channel_reads_like_any_end_of_input() {
    let frame = encode(&[data(2, SYN, b"data")]);
    for (input, by) in [(&frame[..], Origin::Remote), (&frame[..14], Origin::Network)] {
        let mut script = Script::new([input]);
        script.at_end = Then::Fail(ErrorKind::UnexpectedEof);
        let reason = reason_from(script).await;
        assert_eq!(
            (reason.by(), reason.code(), reason.is_authenticated()),
            (by, CloseCode::NONE, false)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_write_error_the_rest_of_the_input_is_read() {
    let input = encode(&[ping(1), data(2, SYN | FIN, b"all of it"), ping(2), go_away(0x1007)]);
    for mut script in Script::every_split(&input) {
        script.on_write = Then::Fail(ErrorKind::ConnectionReset);
        let ours = Connection::new(script, Role::Client, Config::default());
        assert_eq!(ours.closed().await.code(), CloseCode::GATED);
        let (data, end) = read_all(&mut accept(&ours).await).await;
        assert_eq!((&*data, end.is_ok()), (&b"all of it"[..], true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_error_is_the_reason_if_the_input_has_none() {
    for (error, at_end, by) in [
        (ErrorKind::ConnectionReset, Then::Succeed, Origin::Network),
        (ErrorKind::BrokenPipe, Then::Block, Origin::Network),
        (ErrorKind::BrokenPipe, Then::Succeed, Origin::Remote),
    ] {
        let mut script = Script::new([]);
        (script.on_write, script.at_end) = (Then::Fail(error), at_end);
        let reason = tokio::time::timeout(2 * GRACE, reason_from(script)).await.unwrap();
        assert_eq!((reason.by(), reason.is_timeout()), (by, false), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_go_away_behind_pings_is_read_while_writes_are_blocked() {
    let mut script = Script::new([&*encode(&[ping(1), ping(2), ping(3), go_away(0x1006)])]);
    (script.on_write, script.at_end) = (Then::Block, Then::Block);
    assert_eq!(now(reason_from(script)).await.code(), CloseCode::SHUTDOWN);
}
