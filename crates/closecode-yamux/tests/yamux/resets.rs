//! Resets, sent and received, in every state of a stream.

use closecode::{CloseCode, Connection as _, Error, Origin, ResetCode, WideCode};
use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncReadExt, AsyncWriteExt, poll};

use crate::support::*;

fn connect() -> (Connection, RawPeer) {
    RawPeer::with_client(ROOMY, Config::default())
}

#[tokio::test(start_paused = true)]
async fn a_reset_follows_the_data_as_these_bytes() {
    let (ours, mut peer) = connect();
    open_with(&ours, b"hi").await.reset(ResetCode::REJECTED).unwrap();
    assert_eq!(
        encode(&peer.receive().await),
        hex("00 00 0001 00000001 00000002 6869  00 01 0008 00000001 00001003")
    );

    open_with(&ours, b"hi").await.reset(ResetCode::new(200)).unwrap();
    assert_eq!(encode(&peer.receive().await[1..]), hex("00 01 0008 00000003 000100c8"));

    open_with(&ours, b"hi").await.reset_wide(WideCode::new(0xDEAD_BEEF).unwrap()).unwrap();
    assert_eq!(encode(&peer.receive().await[1..]), hex("00 01 0008 00000005 deadbeef"));
}

#[tokio::test(start_paused = true)]
async fn a_reset_before_the_first_write_announces_the_stream() {
    let (ours, mut peer) = connect();
    ours.open_stream().await.unwrap().reset(ResetCode::GATED).unwrap();
    assert_eq!(
        encode(&peer.receive().await),
        hex("00 01 0001 00000001 00000000  00 01 0008 00000001 00001008")
    );
}

#[tokio::test(start_paused = true)]
async fn a_close_before_the_first_write_announces_the_stream_once() {
    let (ours, mut peer) = connect();
    let mut stream = ours.open_stream().await.unwrap();
    stream.close().await.unwrap();
    stream.close().await.unwrap();
    assert_eq!(peer.receive().await, [data(1, SYN | FIN, b"")]);

    peer.send(&[data(1, ACK, &[0; WINDOW])]).await;
    stream.read_exact(&mut vec![0; WINDOW]).await.unwrap();
    assert!(at_once(stream.read(&mut [0])).await.is_none());
    assert_eq!(peer.receive().await, [credit(1, WINDOW as u32)]);
}

#[tokio::test(start_paused = true)]
async fn a_reset_after_our_fin_keeps_the_fin() {
    for fin_is_sent in [false, true] {
        let (ours, mut peer) = connect();
        let mut stream = open_with(&ours, b"hi").await;
        stream.close().await.unwrap();
        if fin_is_sent {
            idle().await;
        }
        stream.reset(ResetCode::GATED).unwrap();
        let expected = [data(1, SYN, b"hi"), data(1, FIN, b""), reset(1, 0x1008)];
        assert_eq!(peer.receive().await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_after_the_peers_fin_sends_no_fin() {
    let (ours, mut peer) = connect();
    peer.send(&[data(2, SYN | FIN, b"request")]).await;
    accept(&ours).await.reset(ResetCode::GATED).unwrap();
    assert_eq!(peer.receive().await, [reset(2, 0x1008)]);
}

#[tokio::test(start_paused = true)]
async fn a_reset_with_the_writer_blocked_follows_all_that_was_taken() {
    // Blocked on the byte stream, and then on the window.
    for capacity in [NARROW, ROOMY] {
        let (ours, mut peer) = RawPeer::with_client(capacity, Config::default());
        let mut stream = ours.open_stream().await.unwrap();
        let written = fill(&mut stream).await;
        stream.reset(ResetCode::SHUTDOWN).unwrap();

        let frames = peer.receive().await;
        assert_eq!(frames.iter().map(|frame| frame.body.len()).sum::<usize>(), written);
        assert_eq!(frames.last(), Some(&reset(1, 0x1007)));
    }
}

#[tokio::test(start_paused = true)]
async fn after_our_reset_everything_fails_with_the_first_code() {
    let (ours, mut peer) = connect();
    peer.send(&[data(2, SYN | FIN, b"unread")]).await;
    let mut stream = accept(&ours).await;
    let unsendable = stream.reset(ResetCode::CODE_OUT_OF_RANGE);
    assert!(matches!(unsendable, Err(Error::UnsendableResetCode(_))));
    assert_eq!(stream.reset_info(), None);

    stream.reset(ResetCode::GATED).unwrap();
    stream.reset(ResetCode::REJECTED).unwrap();
    let info = stream.reset_info().unwrap();
    assert_eq!((info.by(), info.code()), (Origin::Local, ResetCode::GATED));
    assert_eq!(reset_in(stream.read(&mut [0]).await), info);
    assert_eq!(reset_in(stream.write(b"x").await), info);
    assert_eq!(reset_in(stream.flush().await), info);
    assert_eq!(reset_in(stream.close().await), info);
    drop(stream);
    assert_eq!(peer.receive().await, [reset(2, 0x1008)]);
}

#[tokio::test(start_paused = true)]
async fn a_drop_resets_with_none_unless_both_halves_are_finished() {
    for (we_finish, peer_flags, expected) in [
        (false, SYN, vec![reset(2, 0)]),
        (false, SYN | FIN, vec![reset(2, 0)]),
        (true, SYN, vec![data(2, ACK | FIN, b""), reset(2, 0)]),
        (true, SYN | FIN, vec![data(2, ACK | FIN, b"")]),
    ] {
        let (ours, mut peer) = connect();
        peer.send(&[data(2, peer_flags, b"")]).await;
        let mut stream = accept(&ours).await;
        if we_finish {
            stream.close().await.unwrap();
        }
        drop(stream);
        assert_eq!(peer.receive().await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_an_unused_stream_sends_nothing() {
    let (ours, mut peer) = connect();
    drop(ours.open_stream().await.unwrap());
    assert_eq!(peer.receive().await, []);
}

#[tokio::test(start_paused = true)]
async fn the_peers_reset_comes_after_its_data_under_any_split() {
    for (frame, code, raw) in [
        (reset(2, 0), ResetCode::NONE, Some(0)),
        (reset(2, 0x1003), ResetCode::REJECTED, Some(0x1003)),
        (reset(2, 0x100C8), ResetCode::new(200), Some(0x100C8)),
        (reset(2, u32::MAX), ResetCode::CODE_OUT_OF_RANGE, Some(u32::MAX.into())),
        (bare(WINDOW_UPDATE, RST | FIN, 2, 0x1008), ResetCode::GATED, Some(0x1008)),
        (data(2, RST, b""), ResetCode::NONE, None),
        (data(2, RST, b"no code"), ResetCode::NONE, None),
    ] {
        let late = data(2, FIN, b"late");
        let input = encode(&[data(2, SYN, b"early"), frame, reset(2, 0x1001), late, go_away(0)]);
        for script in Script::every_split(&input) {
            let config = Config::default().with_secure_channel(true);
            let ours = Connection::new(script, Role::Client, config);
            assert_eq!(ours.closed().await.raw(), Some(0));
            let mut stream = accept(&ours).await;
            let (data, end) = read_all(&mut stream).await;
            let info = reset_in(end);
            assert_eq!(data, b"early");
            assert_eq!((info.by(), info.code(), info.raw()), (Origin::Remote, code, raw));
            assert!(info.is_authenticated());
            assert_eq!(stream.reset_info(), Some(info));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_after_the_peers_fin_leaves_end_of_file_and_stops_writes() {
    for (code, close_succeeds) in [(0, true), (0x1008, false)] {
        let (ours, mut peer) = connect();
        peer.send(&[data(2, SYN | FIN, b"whole"), reset(2, code)]).await;
        let mut stream = accept(&ours).await;
        let (data, end) = read_all(&mut stream).await;
        assert_eq!((&*data, end.is_ok()), (&b"whole"[..], true));
        assert_eq!(reset_in(stream.write(b"x").await).raw(), Some(code.into()));
        assert_eq!(stream.close().await.is_ok(), close_succeeds);
        drop(stream);
        assert_eq!(peer.receive().await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn every_ending_wakes_a_blocked_reader_and_writer() {
    for capacity in [NARROW, ROOMY] {
        for ending in ["reset", "go away", "hang up", "close", "abort", "drop"] {
            let (ours, mut peer) = RawPeer::with_client(capacity, Config::default());
            let (mut reader, mut writer) = ours.open_stream().await.unwrap().split();
            let read = tokio::spawn(async move { reader.read(&mut [0]).await });
            let write = tokio::spawn(async move { writer.write_all(&[0; 2 * WINDOW]).await });
            idle().await;
            assert!(!read.is_finished() && !write.is_finished());

            match ending {
                "reset" => peer.send(&[reset(1, 0x1008)]).await,
                "go away" => peer.send(&[go_away(0x1007)]).await,
                "hang up" => peer.0.close().await.unwrap(),
                "close" => assert!(poll!(ours.close(CloseCode::GATED, "")).is_pending()),
                "abort" => ours.abort(CloseCode::GATED, "").unwrap(),
                _ => drop(ours),
            }
            let (read, write) = (now(read).await.unwrap(), now(write).await.unwrap());
            match ending {
                "reset" => assert_eq!(reset_in(read), reset_in(write)),
                _ => assert_eq!(close_in(read), close_in(write), "{ending}"),
            }
        }
    }
}
