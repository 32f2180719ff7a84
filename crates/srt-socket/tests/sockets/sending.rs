//! Sending without waiting, and waiting for what was sent.

use std::{
    io::ErrorKind,
    pin::pin,
    task::{Context, Waker},
};

use srt_socket::{CloseNotice, Config, Connection, Error, Listener};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{bounded, content, loopback};

const SMALL_BUFFER: usize = 64 * 1024;

async fn small_pair(config: Config) -> (Connection, Connection) {
    let config = config.with_receive_buffer(SMALL_BUFFER).unwrap();
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let caller = bounded(Connection::connect(listener.local_addr(), config)).await.unwrap();
    (caller, listener.accept().await.unwrap())
}

#[tokio::test]
async fn a_peer_that_does_not_read_blocks_only_its_own_connection() {
    let config = Config::live().with_late_drop(false).with_send_buffer(SMALL_BUFFER).unwrap();
    let config = config.with_latency(std::time::Duration::ZERO).unwrap();
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let connect = async |config| {
        let caller = bounded(Connection::connect(listener.local_addr(), config)).await.unwrap();
        (caller, listener.accept().await.unwrap())
    };
    let (_stuck, to_stuck) = connect(config.clone().with_flow_window(32).unwrap()).await;
    let (player, to_player) = connect(config).await;

    let (mut message, mut refusals) = (Vec::new(), Vec::new());
    for number in 0..200 {
        refusals.extend(to_stuck.try_send(&[number; 1316]).err().map(|error| error.kind()));
        to_player.try_send(&[number; 1316]).unwrap();
        bounded(player.recv(&mut message)).await.unwrap();
        assert_eq!(message, [number; 1316]);
    }
    refusals.dedup();
    assert_eq!(refusals, [ErrorKind::WouldBlock]);
}

#[tokio::test]
async fn every_waiter_learns_when_all_is_acknowledged_and_the_connection_goes_on() {
    let (mut writer, mut reader) = small_pair(Config::stream()).await;
    writer.acknowledged().await.unwrap();
    let data = content(4 * SMALL_BUFFER);
    for _ in 0..2 {
        writer.write_all(&data).await.unwrap();
        let cancelled = pin!(writer.acknowledged()).poll(&mut Context::from_waker(Waker::noop()));
        assert!(cancelled.is_pending());

        let mut received = vec![0; data.len()];
        let read = async { Ok(reader.read_exact(&mut received).await?) };
        let all = async { tokio::try_join!(writer.acknowledged(), writer.acknowledged(), read) };
        bounded(all).await.unwrap();
        assert_eq!((writer.stats().send_buffer_bytes, writer.close_record()), (0, None));
    }
}

#[tokio::test]
async fn the_wait_for_acknowledgement_fails_when_the_peer_leaves() {
    let (mut writer, reader) = small_pair(Config::stream()).await;
    writer.write_all(&content(4 * SMALL_BUFFER)).await.unwrap();
    let leave = async { reader.abort(CloseNotice::user(4001)) };
    let (outcome, ()) = bounded(async { tokio::join!(writer.acknowledged(), leave) }).await;
    assert!(matches!(outcome, Err(Error::Undelivered { bytes: 1.., .. })), "{outcome:?}");
}

#[tokio::test]
async fn a_connection_knows_its_address_and_its_peer() {
    let (caller, accepted) = small_pair(Config::live().with_stream_id("#!::r=a").unwrap()).await;
    assert_eq!(accepted.local_addr(), caller.remote_addr());
    assert_eq!([caller.peer_version(), accepted.peer_version()], [[1, 5, 5]; 2]);
    assert_eq!(accepted.parsed_stream_id().unwrap().resource(), Some("a"));
}

#[tokio::test]
async fn a_sender_learns_that_a_receiver_which_deferred_its_acks_has_failed() {
    let (mut writer, mut reader) = small_pair(Config::stream().with_deferred_ack(true)).await;
    writer.write_all(b"a small file").await.unwrap();
    bounded(reader.read_exact(&mut [0; 12])).await.unwrap();
    reader.send_peer_error();
    reader.abort(CloseNotice::user(4001).with_message("disk full"));

    let outcome = bounded(writer.acknowledged()).await;
    assert!(matches!(outcome, Err(Error::PeerError(_))), "{outcome:?}");
    assert_eq!(bounded(writer.closed()).await.message.as_deref(), Some("disk full"));
    let outcome = bounded(writer.close(CloseNotice::plain())).await;
    assert!(matches!(outcome, Err(Error::PeerError(_))), "{outcome:?}");
}

#[tokio::test]
async fn deferred_acks_resume() {
    let (mut writer, mut reader) = small_pair(Config::stream().with_deferred_ack(true)).await;
    writer.write_all(b"a small file").await.unwrap();
    bounded(reader.read_exact(&mut [0; 12])).await.unwrap();
    assert_eq!(writer.stats().bytes_acknowledged, 0);
    reader.resume_acks();
    bounded(writer.close(CloseNotice::plain())).await.unwrap();
}
