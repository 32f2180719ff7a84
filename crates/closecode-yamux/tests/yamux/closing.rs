//! What a close delivers, and how long it may take.

use std::time::Duration;

use closecode::{CloseCode, Connection as _, Error, Origin, ResetCode};
use closecode_yamux::Config;
use futures::{AsyncReadExt, AsyncWriteExt, poll};
use tokio::{join, time::Instant};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_graceful_close_delivers_data_fins_and_resets_first() {
    let (client, server) = pair(NARROW, Config::default());
    let sent = pattern(100_000);
    let mut finished = open_with(&client, &sent).await;
    finished.close().await.unwrap();
    open_with(&client, &sent).await.reset(ResetCode::GATED).unwrap();
    let unfinished = open_with(&client, &sent).await;
    let close = async { now(client.close(CloseCode::SHUTDOWN, "")).await.unwrap() };
    // A drop during the close must not replace the connection's reason with a reset.
    join!(biased; close, async { drop(unfinished) });

    let reason = server.close_info().unwrap();
    let mut ends = Vec::new();
    for _ in 0..3 {
        let (data, end) = read_all(&mut accept(&server).await).await;
        assert_eq!(data, sent);
        ends.push(end);
    }
    let [finished, reset, unfinished] = ends.try_into().unwrap();
    assert!(finished.is_ok());
    assert_eq!(reset_in(reset).code(), ResetCode::GATED);
    assert_eq!(close_in(unfinished), reason);
    assert!(matches!(server.accept_stream().await, Err(Error::Closed(info)) if info == reason));
    assert!(matches!(server.open_stream().await, Err(Error::Closed(info)) if info == reason));
}

#[tokio::test(start_paused = true)]
async fn what_arrived_before_our_own_close_stays_readable() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    peer.send(&[data(2, SYN, &pattern(WINDOW))]).await;
    idle().await;
    ours.close(CloseCode::CLOSE, "").await.unwrap();
    let (data, end) = read_all(&mut accept(&ours).await).await;
    assert_eq!((data, close_in(end).by()), (pattern(WINDOW), Origin::Local));
}

#[tokio::test(start_paused = true)]
async fn a_close_takes_effect_when_first_polled_and_survives_cancellation() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    let mut stream = open_with(&ours, b"hi").await;
    assert!(poll!(ours.close(CloseCode::GATED, "")).is_pending());
    assert_eq!(close_in(stream.write(b"more").await).code(), CloseCode::GATED);
    assert_eq!(peer.receive().await, [data(1, SYN, b"hi"), go_away(0x1007)]);
}

#[tokio::test(start_paused = true)]
async fn a_drop_closes_gracefully_with_streams_held() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    let mut stream = open_with(&ours, b"hi").await;
    drop(ours);
    assert_eq!(peer.receive().await, [data(1, SYN, b"hi"), go_away(0)]);
    assert_eq!(close_in(stream.read(&mut [0]).await).by(), Origin::Local);

    tokio::time::advance(CLOSE_TIMEOUT).await;
    idle().await;
    assert!(peer.0.write(b"x").await.is_err(), "a held stream keeps the byte stream open");
}

#[tokio::test(start_paused = true)]
async fn an_abort_sends_the_code_at_the_next_frame_boundary() {
    for write_len in [10, 1000, 16 * 1024] {
        let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default());
        let mut stream = ours.open_stream().await.unwrap();
        while at_once(stream.write(&vec![0; write_len])).await.is_some() {}
        ours.abort(CloseCode::GATED, "").unwrap();
        idle().await;

        let frames = peer.receive().await;
        let (last, begun) = frames.split_last().unwrap();
        assert_eq!(*last, go_away(0x1007));
        // The pipe also holds yamux's first ping.
        assert_eq!(begun.len(), (NARROW - 12).div_ceil(12 + write_len));
    }
}

#[tokio::test(start_paused = true)]
async fn an_abort_cuts_a_graceful_close_short_and_keeps_its_reason() {
    let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default());
    let mut stream = ours.open_stream().await.unwrap();
    fill(&mut stream).await;
    let abort = async {
        idle().await;
        ours.abort(CloseCode::GATED, "").unwrap();
        idle().await;
        let frames = peer.receive().await;
        drop(peer);
        frames
    };
    let (closed, frames) = join!(ours.close(CloseCode::SHUTDOWN, ""), abort);
    assert!(matches!(closed, Err(Error::Undelivered { .. })));
    assert_eq!(frames[1..], [go_away(0x1006)]);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_never_reads_cannot_hold_a_close() {
    let timeout = Duration::from_secs(2);
    let (ours, mut peer) =
        RawPeer::with_client(NARROW, Config::default().with_close_timeout(timeout));
    let _stream = open_with(&ours, &[0; 1000]).await;
    let start = Instant::now();
    assert!(matches!(ours.close(CloseCode::CLOSE, "").await, Err(Error::Undelivered { .. })));
    assert_eq!(start.elapsed(), timeout + GRACE);
    assert!(peer.0.write(b"x").await.is_err());
    assert!(now(ours.close(CloseCode::CLOSE, "")).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_never_hangs_up_is_read_until_the_deadline() {
    let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default());
    let start = Instant::now();
    let chatter = async {
        while peer.0.write_all(&[0xEE; 10 * NARROW]).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let close = async {
        ours.close(CloseCode::CLOSE, "").await.unwrap();
        start.elapsed()
    };
    assert_eq!(join!(biased; close, chatter).0, CLOSE_TIMEOUT);
}

#[tokio::test(start_paused = true)]
async fn a_close_that_stops_lingering_sends_its_code_and_waits_for_nothing() {
    let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default());
    let start = Instant::now();
    join!(biased; ours.close(CloseCode::GATED, ""), async { ours.stop_lingering() }).0.unwrap();
    assert_eq!(start.elapsed(), Duration::ZERO);
    assert_eq!(peer.receive().await, [go_away(0x1007)]);
}

#[tokio::test(start_paused = true)]
async fn a_close_reads_so_that_a_peer_stuck_in_a_write_gets_its_data() {
    let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default());
    let _stream = open_with(&ours, &[0; 1000]).await;
    let write_then_read = async {
        peer.send(&[data(1, ACK, &[0; 5000])]).await;
        let frames = peer.receive().await;
        drop(peer);
        frames
    };
    let (closed, frames) = join!(biased; ours.close(CloseCode::GATED, ""), write_then_read);
    assert!(closed.is_ok());
    assert_eq!(frames, [data(1, SYN, &[0; 1000]), go_away(0x1007)]);
}

#[tokio::test(start_paused = true)]
async fn both_ends_can_close_at_once_with_data_queued() {
    let (client, server) = pair(NARROW, Config::default());
    let _streams = (open_with(&client, &[0; 99_000]).await, open_with(&server, &[0; 9000]).await);
    let both =
        async { join!(client.close(CloseCode::GATED, ""), server.close(CloseCode::SHUTDOWN, "")) };
    assert!(matches!(now(both).await, (Err(Error::Undelivered { .. }), Ok(()))));
    assert_eq!(client.closed().await.code(), CloseCode::GATED);
    assert_eq!(server.closed().await.code(), CloseCode::SHUTDOWN);
}

#[tokio::test(start_paused = true)]
async fn extreme_close_timeouts_still_send_the_code() {
    for timeout in [Duration::ZERO, Duration::MAX] {
        let (client, server) = pair(ROOMY, Config::default().with_close_timeout(timeout));
        now(client.close(CloseCode::GATED, "")).await.unwrap();
        assert_eq!(server.closed().await.code(), CloseCode::GATED);
    }
}

#[test]
fn a_runtime_that_shuts_down_ends_the_connection() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (ours, mut stream, _peer) = runtime().block_on(async {
        let (ours, peer) = RawPeer::with_client(ROOMY, Config::default());
        let stream = ours.open_stream().await.unwrap();
        (ours, stream, peer)
    });
    runtime().block_on(async {
        assert_eq!(close_in(stream.read(&mut [0]).await).by(), Origin::Network);
        assert!(ours.close(CloseCode::NONE, "").await.is_ok());
    });
}
