//! What the adapters take for granted about quinn, beyond its documentation.
//!
//! `quic_memory` pins when quinn frees its table for `stopped`.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Weak, atomic::Ordering},
    task::Poll,
};

use bytes::Bytes;
use closecode::Connection as _;
use closecode_quic::{
    Connection,
    quinn::{ConnectionStats, VarInt, WriteError},
};
use closecode_tests::relay::Link;
use futures::FutureExt;
use tokio::task::yield_now;

use crate::{CODE, Path, bounded, is_close, long_message};

const STOP: VarInt = VarInt::from_u32(7);

async fn on_a_pair(test: impl AsyncFn(&Path, &Connection, &Connection)) {
    bounded(async {
        let path = Path::new(Link::default());
        let (client, server) = path.pair().await;
        test(&path, &client, &server).await;
    })
    .await;
}

async fn until(connection: &Connection, condition: impl Fn(ConnectionStats) -> bool) {
    while !condition(connection.quinn().stats()) {
        yield_now().await;
    }
}

/// A buffer, and what shows whether anything still holds it.
fn watched(len: usize) -> (Bytes, Weak<[u8]>) {
    let owner = Arc::<[u8]>::from(vec![0; len]);
    (Bytes::from_owner(owner.clone()), Arc::downgrade(&owner))
}

#[tokio::test]
async fn a_written_buffer_is_kept_until_it_is_acknowledged_and_no_longer() {
    for len in [1, 100, 3000] {
        on_a_pair(async |path, client, server| {
            path.relay.drop_if(|is_to_server, _| !is_to_server);
            let (mut send, _recv) = client.quinn().open_bi().await.unwrap();
            let (buffer, watch) = watched(len);
            send.write_chunk(buffer).await.unwrap();
            let (_send, mut recv) = server.quinn().accept_bi().await.unwrap();
            recv.read_exact(&mut vec![0; len]).await.unwrap();
            assert!(watch.strong_count() > 0, "{len} bytes were released unacknowledged");

            let acks = client.quinn().stats().frame_rx.acks;
            path.relay.drop_if(|_, _| false);
            until(client, |_| watch.strong_count() == 0).await;
            assert!(client.quinn().stats().frame_rx.acks > acks);
        })
        .await;
    }
}

#[tokio::test]
async fn a_reset_releases_a_buffer_and_the_end_of_the_connection_does_not() {
    on_a_pair(async |path, client, _| {
        path.relay.cut();
        let mut streams = Vec::new();
        for _ in 0..2 {
            let (mut send, recv) = client.quinn().open_bi().await.unwrap();
            let (buffer, watch) = watched(100);
            send.write_chunk(buffer).await.unwrap();
            streams.push((watch, send, recv));
        }
        streams[0].1.reset(STOP).unwrap();
        assert_eq!(streams[0].0.strong_count(), 0);

        client.quinn().close(STOP, b"");
        let (watch, ..) = streams.remove(1);
        path.client.quinn().wait_idle().await;
        assert_eq!(watch.strong_count(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_stream_has_a_priority_until_its_fin_is_acknowledged() {
    on_a_pair(async |path, client, server| {
        path.relay.drop_if(|is_to_server, _| !is_to_server);
        let (mut send, _recv) = client.quinn().open_bi().await.unwrap();
        send.finish().unwrap();
        let _accepted = server.quinn().accept_bi().await.unwrap();
        assert!(send.priority().is_ok() && send.stopped().now_or_never().is_none());

        path.relay.drop_if(|_, _| false);
        assert_eq!(send.stopped().await, Ok(None));
        assert!(send.priority().is_err());
    })
    .await;
}

#[tokio::test]
async fn an_empty_write_tells_a_stopped_stream_from_a_finished_one() {
    on_a_pair(async |_, client, server| {
        let (mut finished, _recv) = client.quinn().open_bi().await.unwrap();
        let (mut stopped, _recv) = client.quinn().open_bi().await.unwrap();
        stopped.write_all(b"!").await.unwrap();
        let _first = server.quinn().accept_bi().await.unwrap();
        let (_send, mut recv) = server.quinn().accept_bi().await.unwrap();
        recv.stop(STOP).unwrap();
        stopped.stopped().await.unwrap();

        assert_eq!((finished.finish(), stopped.finish()), (Ok(()), Ok(())));
        assert_eq!(finished.write_chunks(&mut []).await, Err(WriteError::ClosedStream));
        assert_eq!(stopped.write_chunks(&mut []).await, Err(WriteError::Stopped(STOP)));
    })
    .await;
}

#[tokio::test]
async fn an_empty_write_waits_for_credit_and_a_stop_wakes_it() {
    on_a_pair(async |_, client, server| {
        let (mut send, _recv) = client.quinn().open_bi().await.unwrap();
        send.write_all(b"!").await.unwrap();
        let (_send, mut recv) = server.quinn().accept_bi().await.unwrap();
        client.quinn().set_send_window(0);
        // A task of its own, so that only quinn wakes it.
        let blocked = tokio::spawn(poll_fn(move |cx| {
            let write = pin!(send.write_chunks(&mut [])).poll(cx);
            match send.stopped().now_or_never() {
                Some(stop) => Poll::Ready(stop),
                None => write.map(|write| panic!("{write:?} without credit")),
            }
        }));
        yield_now().await;
        recv.stop(STOP).unwrap();
        assert_eq!(blocked.await.unwrap(), Ok(Some(STOP)));
    })
    .await;
}

#[tokio::test]
async fn the_statistics_count_what_a_close_waits_for() {
    on_a_pair(async |_, client, server| {
        until(client, |stats| stats.frame_rx.handshake_done > 0).await;

        let (mut send, _recv) = client.quinn().open_bi().await.unwrap();
        send.reset(STOP).unwrap();
        assert_eq!(client.quinn().stats().frame_tx.reset_stream, 0, "counted before it was sent");
        until(client, |stats| stats.frame_tx.reset_stream > 0).await;

        let sent = client.quinn().stats().udp_tx.datagrams;
        client.abort(CODE, "").unwrap();
        server.closed().await;
        assert!(client.quinn().stats().udp_tx.datagrams > sent);
        until(client, |stats| stats.frame_rx.connection_close > 0).await;
    })
    .await;
}

#[tokio::test]
async fn a_copy_of_the_congestion_controller_opens_the_window_and_the_pacer() {
    on_a_pair(async |path, client, server| {
        // quinn's one close is all that a wrapped connection sends.
        let wrapped = Connection::new(server.quinn().clone());
        path.relay.drop_if(|is_to_server, _| is_to_server);
        let (mut send, _recv) = server.quinn().open_bi().await.unwrap();
        send.write_all(&vec![0; 1 << 20]).await.unwrap();
        let _accepted = client.quinn().accept_bi().await.unwrap();
        wrapped.abort(CODE, "").unwrap();

        assert_eq!(client.closed().await.code(), CODE);
        assert_eq!(server.quinn().stats().path.cwnd, u64::MAX);
    })
    .await;
}

/// The repeats rest on this, and so do the stateless resets that are withheld.
#[tokio::test]
async fn each_connection_sends_from_the_task_that_its_handshake_spawns() {
    on_a_pair(async |path, client, server| {
        let (other, _accepted) = path.pair().await;
        let closes = path.drop_closes(4);
        server.abort(CODE, &long_message()).unwrap();
        assert_eq!(client.closed().await.code(), CODE);
        assert!(closes.load(Ordering::Relaxed) > 4);
        assert_eq!(other.close_info(), None);
    })
    .await;
}

#[tokio::test]
async fn a_closing_connection_lives_by_the_runtimes_clock() {
    on_a_pair(async |path, _, server| {
        // Long after three probe timeouts, the answer to a late repeat still counts.
        path.relay.drop_if({
            let mut closes = 0;
            move |is_to_server, datagram| {
                closes += usize::from(!is_to_server && is_close(datagram));
                closes < 9
            }
        });
        server.abort(CODE, &long_message()).unwrap();
        path.server.quinn().wait_idle().await;
        assert!(server.quinn().stats().frame_rx.connection_close > 0);
    })
    .await;
}

#[tokio::test]
async fn every_datagram_to_an_address_that_is_not_validated_is_padded() {
    on_a_pair(async |path, client, server| {
        let (elsewhere, _stream) = path.change_address(client, server).await;
        elsewhere.set_nonblocking(true).unwrap();
        let elsewhere = tokio::net::UdpSocket::from_std(elsewhere).unwrap();
        assert!(elsewhere.recv(&mut [0; 2048]).await.unwrap() >= 1200);

        let (mut send, _recv) = server.quinn().open_bi().await.unwrap();
        send.write_all(b"!").await.unwrap();
        assert!(elsewhere.recv(&mut [0; 2048]).await.unwrap() >= 1200);
    })
    .await;
}
