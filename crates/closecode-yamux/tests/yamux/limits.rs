//! Each limit costs one stream, or slows the peer down, and spares the connection.

use std::sync::Arc;

use closecode::{CloseCode, Connection as _, Error, ResetCode};
use closecode_yamux::Config;
use futures::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

/// More frames than a connection may answer without the peer reading.
const FLOOD: u32 = 20_000;

#[tokio::test(start_paused = true)]
async fn one_inbound_stream_too_many_is_refused_alone() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default().with_max_streams(2));
    peer.send(&[syn(2), syn(4), data(6, SYN, b"refused"), data(6, FIN, b"too")]).await;
    assert_eq!(encode(&peer.receive().await), hex("00 01 0008 00000006 00001002"));

    drop(accept(&ours).await);
    let _held = accept(&ours).await;
    peer.send(&[data(8, SYN | FIN, b"fits")]).await;
    assert_eq!(read_all(&mut accept(&ours).await).await.0, b"fits");
    assert_eq!(ours.close_info(), None);
}

#[tokio::test(start_paused = true)]
async fn a_full_accept_queue_refuses_with_rejected() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default().with_accept_backlog(1));
    peer.send(&[syn(2), syn(4)]).await;
    assert_eq!(peer.receive().await, [reset(4, 0x1003)]);

    let _held = accept(&ours).await;
    peer.send(&[syn(6)]).await;
    assert_eq!(peer.receive().await, []);
}

#[tokio::test(start_paused = true)]
async fn one_outbound_stream_too_many_is_an_error() {
    let (client, server) = pair(ROOMY, Config::default().with_max_streams(1));
    for _ in 0..10 {
        let mut stream = open_with(&client, b"hi").await;
        assert!(matches!(client.open_stream().await, Err(Error::TooManyStreams)));
        stream.reset(ResetCode::GATED).unwrap();
        let (data, end) = read_all(&mut accept(&server).await).await;
        assert_eq!((&*data, reset_in(end).code()), (&b"hi"[..], ResetCode::GATED));
    }
}

#[tokio::test(start_paused = true)]
async fn dropped_streams_make_room_at_once() {
    let (ours, _peer) = RawPeer::with_client(ROOMY, Config::default().with_max_streams(1));
    for _ in 0..1000 {
        assert!(now(ours.open_stream()).await.is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn extreme_limits_are_valid() {
    let (none, mut peer) = RawPeer::with_client(ROOMY, Config::default().with_max_streams(0));
    assert!(matches!(none.open_stream().await, Err(Error::TooManyStreams)));
    peer.send(&[syn(2)]).await;
    assert_eq!(peer.receive().await, [reset(2, 0x1002)]);

    let (most, _peer) = RawPeer::with_client(ROOMY, Config::default().with_max_streams(usize::MAX));
    assert!(most.open_stream().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn openers_wait_for_the_peer_to_answer_and_any_answer_will_do() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    let ours = Arc::new(ours);
    let mut held = Vec::new();
    for _ in 0..256 {
        held.push(open_with(&ours, b"x").await);
    }
    assert!(at_once(ours.open_stream()).await.is_none());

    let [first, second, third] = [(); 3].map(|()| {
        let ours = ours.clone();
        tokio::spawn(async move { ours.open_stream().await })
    });
    idle().await;
    peer.send(&[bare(WINDOW_UPDATE, ACK, 1, 0)]).await;
    held.push(now(first).await.unwrap().unwrap());
    peer.send(&[reset(3, 0x1003)]).await;
    held.push(now(second).await.unwrap().unwrap());
    peer.send(&[go_away(0)]).await;
    assert!(matches!(now(third).await.unwrap(), Err(Error::Closed(_))));
}

#[tokio::test(start_paused = true)]
async fn every_waiting_acceptor_is_served_and_a_cancelled_one_loses_nothing() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    let ours = Arc::new(ours);
    assert!(at_once(ours.accept_stream()).await.is_none());
    let acceptors = [(); 3].map(|()| {
        let ours = ours.clone();
        tokio::spawn(async move { ours.accept_stream().await.is_ok() })
    });
    idle().await;
    peer.send(&[syn(2), syn(4), go_away(0)]).await;
    let accepted = now(futures::future::try_join_all(acceptors)).await.unwrap();
    assert_eq!(accepted, [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_flood_from_a_peer_that_does_not_read_is_stalled_and_loses_no_answer() {
    let pings = (1..=FLOOD).map(|n| (ping(n), pong(n)));
    let syns = (1..=FLOOD).map(|n| (syn(2 * n), reset(2 * n, 0x1003)));
    for (flood, answers) in [pings.unzip(), syns.unzip()] as [(Vec<_>, Vec<_>); 2] {
        let (ours, mut peer) =
            RawPeer::with_client(NARROW, Config::default().with_accept_backlog(0));
        let flood = encode(&flood);
        let mut taken = 0;
        while let Some(written) = at_once(peer.0.write(&flood[taken..])).await {
            taken += written.unwrap();
            assert!(taken < 32 * 1024, "reading goes on while the answers pile up");
        }

        let (mut reader, mut writer) = peer.0.split();
        let mut received = vec![0; 12 + flood.len()];
        let exchange = async {
            tokio::try_join!(writer.write_all(&flood[taken..]), reader.read_exact(&mut received))
        };
        now(exchange).await.unwrap();
        assert_eq!(decode(&received), answers);
        assert_eq!(ours.close_info(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stalled_flood_does_not_hold_up_a_close() {
    let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default());
    let flood = encode(&vec![ping(1); FLOOD as usize]);
    assert!(at_once(peer.0.write_all(&flood)).await.is_none());
    let close = tokio::time::timeout(CLOSE_TIMEOUT + 2 * GRACE, ours.close(CloseCode::GATED, ""));
    assert!(matches!(close.await, Ok(Ok(()))));
}

#[tokio::test(start_paused = true)]
async fn streams_that_come_and_go_while_writes_are_blocked_are_bounded() {
    let (ours, mut peer) = RawPeer::with_client(NARROW, Config::default().with_max_streams(4));
    let mut blocked = ours.open_stream().await.unwrap();
    fill(&mut blocked).await;

    let mut accepted = 0;
    for id in (1..=100).map(|n| 2 * n) {
        peer.send(&[syn(id), reset(id, 0)]).await;
        accepted += at_once(ours.accept_stream()).await.iter().count();
    }
    assert_eq!(accepted, 7);

    peer.receive().await;
    peer.send(&[data(1000, SYN | FIN, b"recovered")]).await;
    assert_eq!(read_all(&mut accept(&ours).await).await.0, b"recovered");
}

#[tokio::test(start_paused = true)]
async fn windows_grow_no_further_than_allowed() {
    for (growth, grows_past) in [(0, 0), (WINDOW, WINDOW), (usize::MAX, 2 * WINDOW)] {
        let config = Config::default().with_max_window_growth(growth);
        let (ours, mut peer) = RawPeer::with_client(ROOMY, config);
        let mut first_ping = [0; 12];
        now(peer.0.read_exact(&mut first_ping)).await.unwrap();
        // Windows grow on a long round trip, which yamux measures on the real clock.
        std::thread::sleep(std::time::Duration::from_millis(100));
        peer.send(&[pong(u32::from_be_bytes(*first_ping.last_chunk().unwrap())), syn(2)]).await;
        let mut stream = accept(&ours).await;

        let (mut credit, mut most) = (WINDOW, 0);
        for _ in 0..50 {
            peer.send(&[data(2, 0, &[0; WINDOW / 2])]).await;
            now(stream.read_exact(&mut [0; WINDOW / 2])).await.unwrap();
            credit -= WINDOW / 2;
            assert!(at_once(stream.read(&mut [0])).await.is_none());
            credit += peer.receive().await.iter().map(|f| f.length as usize).sum::<usize>();
            most = most.max(credit);
        }
        assert!(grows_past < most && most - WINDOW <= growth, "{most} with {growth} to grow");
    }
}
