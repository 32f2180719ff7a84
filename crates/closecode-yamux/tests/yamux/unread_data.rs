//! Where the code goes while the peer may have data that it has not read.

use std::time::Duration;

use closecode::{CloseCode, Connection as _, Stream};
use closecode_yamux::{Config, Connection};
use futures::{AsyncWriteExt, FutureExt};
use tokio::time::sleep;

use crate::support::*;

const READER_TIMEOUT: Duration = Duration::from_millis(250);
const SHUTDOWN: u32 = 0x1006;

/// Stream 1 has carried data to the peer.
async fn after_writing() -> (Connection, Box<dyn Stream>, RawPeer) {
    let config = Config::default().with_strict_streams(false).with_unread_data_protection(true);
    let (ours, mut peer) = RawPeer::with_client(ROOMY, config);
    let stream = open_with(&ours, b"data").await;
    peer.receive().await;
    (ours, stream, peer)
}

/// Starts a close, and returns what it sends without waiting.
async fn close(ours: &Connection, code: CloseCode, peer: &mut RawPeer) -> Vec<Frame> {
    peer.receive().await;
    assert!(ours.close(code, "").now_or_never().is_none());
    now(ours.flushed()).await;
    peer.receive().await
}

#[tokio::test(start_paused = true)]
async fn a_finished_stream_that_the_peer_keeps_open_leaves_the_code_to_the_note() {
    for (code, is_dropped) in [(CloseCode::SHUTDOWN, false), (CloseCode::GATED, true)] {
        let (ours, mut stream, mut peer) = after_writing().await;
        stream.close().await.unwrap();
        let _kept = (!is_dropped).then_some(stream);
        if is_dropped {
            sleep(Duration::from_secs(60)).await;
        } else {
            peer.send(&[data(1, 0, b"this may have crossed the data")]).await;
        }
        assert_eq!(close(&ours, code, &mut peer).await, [note(code.value(), b"")]);
        sleep(READER_TIMEOUT).await;
        assert_eq!(peer.receive().await, [go_away(0)]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_go_away_has_the_code_as_soon_as_the_peer_ends_the_stream() {
    for end in [bare(WINDOW_UPDATE, FIN, 1, 0), data(1, FIN, b"thanks"), reset(1, 0)] {
        for is_early in [true, false] {
            let (ours, mut stream, mut peer) = after_writing().await;
            stream.close().await.unwrap();
            drop(stream);
            if !is_early {
                assert_eq!(
                    close(&ours, CloseCode::SHUTDOWN, &mut peer).await,
                    [note(SHUTDOWN, b"")]
                );
            }
            idle().await;
            peer.send(std::slice::from_ref(&end)).await;
            let last = match is_early {
                true => close(&ours, CloseCode::SHUTDOWN, &mut peer).await,
                false => peer.receive().await,
            };
            assert_eq!(last, [go_away(SHUTDOWN)], "{end:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_stream_counts_while_its_data_is_fresh_and_unanswered() {
    let (ours, _stream, mut peer) = after_writing().await;
    assert_eq!(
        close(&ours, CloseCode::SHUTDOWN, &mut peer).await,
        [note(SHUTDOWN, b""), go_away(0)]
    );

    let (ours, _stream, mut peer) = after_writing().await;
    peer.send(&[data(1, 0, b"answer")]).await;
    assert_eq!(close(&ours, CloseCode::SHUTDOWN, &mut peer).await, [go_away(SHUTDOWN)]);

    let (ours, _stream, mut peer) = after_writing().await;
    sleep(CLOSE_TIMEOUT).await;
    assert_eq!(close(&ours, CloseCode::SHUTDOWN, &mut peer).await, [go_away(SHUTDOWN)]);

    let (ours, _stream, mut peer) = after_writing().await;
    assert_eq!(close(&ours, CloseCode::GATED, &mut peer).await, [go_away(0x1007)]);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_was_answered_long_ago_holds_nothing_back() {
    let (ours, mut stream, mut peer) = after_writing().await;
    stream.close().await.unwrap();
    peer.send(&[data(1, 0, b"news")]).await;
    sleep(CLOSE_TIMEOUT).await;
    assert_eq!(close(&ours, CloseCode::SHUTDOWN, &mut peer).await, [go_away(SHUTDOWN)]);
}

#[tokio::test(start_paused = true)]
async fn an_abort_sends_the_code_whatever_is_unread() {
    let (ours, mut stream, mut peer) = after_writing().await;
    stream.close().await.unwrap();
    peer.receive().await;
    ours.abort(CloseCode::SHUTDOWN, "").unwrap();
    assert_eq!(peer.receive().await, [go_away(SHUTDOWN)]);
}
