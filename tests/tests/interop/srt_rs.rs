//! srt-tokio, which has no sealed control, FEC or groups.

use std::{io, net::SocketAddr, time::Instant};

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use srt_socket::{Config, ConnectError, Connection, GroupKind, Listener, RejectCode, Sealing};
use srt_tokio::{SrtSocket, SrtSocketBuilder, options::ByteCount};
use tokio::{net::UdpSocket, task::JoinHandle};

use crate::{
    cases::check_all,
    libsrt::{ANY_PORT, BOTH_ROLES, Role},
    numbered::compose,
    setup::{LATENCY, PASSPHRASE, connect_error},
};

const MESSAGES: u32 = 50;

/// A task, so that a panic of srt-tokio's is not the test's.
type Opening = JoinHandle<io::Result<SrtSocket>>;

fn config() -> Config {
    Config::live().with_latency(LATENCY).unwrap().with_passphrase(PASSPHRASE).unwrap()
}

async fn builder() -> (SrtSocketBuilder, SocketAddr) {
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    let address = socket.local_addr().unwrap();
    let builder = SrtSocket::builder().socket(socket).latency(LATENCY).encryption(16, PASSPHRASE);
    // By default it holds only 32 packets.
    (builder.set(|options| options.sender.buffer_size = ByteCount(1 << 20)), address)
}

async fn it_listens() -> (Opening, SocketAddr) {
    let (builder, address) = builder().await;
    (tokio::spawn(builder.listen_on(address)), address)
}

async fn it_calls(config: Config) -> (Opening, Listener) {
    let listener = Listener::bind(ANY_PORT, config).unwrap();
    (tokio::spawn(builder().await.0.call(listener.local_addr(), None)), listener)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_streams_both_ways_when_we_offer_a_seal() {
    check_all(BOTH_ROLES, async |role| {
        let (opening, ours) = if matches!(role, Role::Caller) {
            let (opening, address) = it_listens().await;
            (opening, Connection::connect(address, config()).await.unwrap())
        } else {
            let (opening, listener) = it_calls(config()).await;
            (opening, listener.accept().await.unwrap())
        };
        let mut theirs = opening.await.unwrap().unwrap();
        assert!(!ours.is_sealed() && ours.stats().key_length.is_some());

        // It gives its payload size, 1316, as its MSS, and sends payloads of that size all the same.
        let largest = ours.max_message_len() as u32;
        let messages =
            || (0..MESSAGES).map(|number| (compose(number, largest), compose(number, 1316)));
        for (sent, message) in messages() {
            ours.send(&sent).await.unwrap();
            theirs.feed((Instant::now(), Bytes::from(message))).await.unwrap();
        }
        let mut received = Vec::new();
        for (sent, message) in messages() {
            assert_eq!(theirs.next().await.unwrap().unwrap().1, sent);
            ours.recv(&mut received).await.unwrap().unwrap();
            assert_eq!(received, message);
        }
    })
    .await;
}

async fn assert_its_call_is_rejected(config: Config, code: RejectCode) {
    let (opening, listener) = it_calls(config).await;
    let error = opening.await.unwrap().map(drop).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused, "{error}");
    assert_eq!(listener.rejected().await.unwrap().code, code);
}

#[tokio::test]
async fn it_is_refused_when_we_require_a_seal() {
    check_all([config().with_sealing(Sealing::Required)], async |config| {
        let (_opening, address) = it_listens().await;
        let error = connect_error(Connection::connect(address, config.clone()).await);
        assert_eq!(error, ConnectError::Incompatible(RejectCode::UNSECURE));
        assert_its_call_is_rejected(config, RejectCode::UNSECURE).await;
    })
    .await;
}

#[tokio::test]
async fn fec_fails_with_it_in_both_roles() {
    check_all([config().with_packet_filter("fec,cols:5").unwrap()], async |config| {
        assert_its_call_is_rejected(config.clone(), RejectCode::FILTER).await;
        // Its listener cannot parse a filter, and drops the request unanswered.
        let (_opening, address) = it_listens().await;
        let error = connect_error(Connection::connect(address, config).await);
        assert_eq!(error, ConnectError::TimedOut);
    })
    .await;
}

/// Its listener panics on the group block, so no answer comes.
#[tokio::test]
async fn our_group_gives_up_at_the_connect_timeout() {
    let (opening, address) = it_listens().await;
    let call = Connection::connect_group(GroupKind::Broadcast, [address], config());
    assert_eq!(connect_error(call.await), ConnectError::TimedOut);
    assert!(opening.await.is_err_and(|error| error.is_panic()));
}
