//! A dialer that goes ahead before the listener has confirmed yamux.

use std::time::Duration;

use closecode_libp2p::yamux;
use libp2p::{
    core::{
        muxing::StreamMuxerExt,
        upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade},
    },
    identity::Keypair,
    noise,
};
use multistream_select::listener_select_proto;
use tokio::{
    net::TcpListener,
    time::{Instant, sleep},
};
use tokio_util::compat::TokioAsyncReadCompatExt;

use crate::support::*;

const HEADER: &[u8] = b"\x13/multistream/1.0.0\n";
const CONFIRMATION: &[u8] = b"\x0d/yamux/1.0.0\n";

/// Has `client` dial, and reads its proposal. Returns the secure channel and the socket under it.
async fn accept(client: &mut Node) -> (impl bare::Io + use<>, socket2::Socket) {
    let (listener, key) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Keypair::generate_ed25519());
    let address = format!("/ip4/127.0.0.1/tcp/{}", listener.local_addr().unwrap().port());
    client.dial(&address.parse().unwrap()).await;
    let (socket, _) = listener.accept().await.unwrap();
    socket.set_nodelay(true).unwrap();
    let raw = socket2::SockRef::from(&socket).try_clone().unwrap();
    let (name, io) = listener_select_proto(socket.compat(), ["/noise"]).await.unwrap();
    let (_, mut io) = noise::Config::new(&key).unwrap().upgrade_inbound(io, name).await.unwrap();
    io.read_exact(&mut [0; HEADER.len() + CONFIRMATION.len()]).await.unwrap();
    (io, raw)
}

/// Answers the proposal and resets the socket, as go-libp2p's gater does. Returns the client's record.
async fn answered_with(client: &mut Node, answer: &[u8]) -> CloseInfo {
    let (mut io, socket) = accept(client).await;
    socket.set_linger(Some(Duration::ZERO)).unwrap();
    io.write_all(&[HEADER, answer].concat()).await.unwrap();
    io.flush().await.unwrap();
    drop((io, socket));
    client.closed().await.info
}

async fn busy_client() -> Node {
    Setup { has_identify: true, ..Setup::new(Over::Tcp) }.start().await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_code_between_the_confirmation_and_a_socket_reset_is_read() {
    let mut client = busy_client().await;
    for _ in 0..20 {
        let answer = &[CONFIRMATION, b"\0\x03\0\0\0\0\0\0\0\0\x10\x07"].concat();
        assert_told(&soon(answered_with(&mut client, answer)).await, CloseCode::GATED);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_listener_without_yamux_ends_the_connection_with_that_cause() {
    let info = soon(answered_with(&mut busy_client().await, b"\x03na\n")).await;
    assert!(info.transport_reason().unwrap().contains("negotiation failed"), "{info}");
}

#[tokio::test(start_paused = true)]
async fn writes_and_a_close_go_on_whenever_the_listeners_first_frame_comes() {
    const PING: [u8; 12] = [0, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 7];
    for (ping_after, len) in [(0, 60_000), (2, 60_000), (2, 1), (20, 60_000)] {
        let (near, far) = tokio::io::duplex(1 << 20);
        let mut dialer =
            yamux::Config::default().upgrade_outbound(near.compat(), "").await.unwrap();
        let mut stream = std::future::poll_fn(|cx| dialer.poll_outbound_unpin(cx)).await.unwrap();
        stream.write_all(&vec![1; len]).await.unwrap();
        let (start, mut far, mut received) = (Instant::now(), far.compat(), Vec::new());
        let listener = async {
            sleep(Duration::from_millis(ping_after)).await;
            far.write_all(&PING).await.unwrap();
            far.read_to_end(&mut received).await.unwrap();
        };
        tokio::join!(dialer.close(), listener).0.unwrap();
        assert!(
            received.len() > len && start.elapsed() < Duration::from_millis(50),
            "{ping_after}"
        );
    }
}

/// Only an end between two of Noise's messages is the peer's hang-up.
#[tokio::test]
async fn a_noise_message_that_is_cut_short_is_the_networks_doing() {
    let mut client = busy_client().await;
    let (mut io, mut socket) = soon(accept(&mut client)).await;
    io.write_all(&[HEADER, CONFIRMATION].concat()).await.unwrap();
    io.flush().await.unwrap();
    std::io::Write::write_all(&mut socket, b"\x01\x00less than 256 bytes").unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let info = soon(client.closed()).await.info;
    assert_eq!(info.by(), Origin::Network, "{info}");
}

#[tokio::test]
async fn the_upgrade_takes_any_byte_stream() {
    let (near, far) = tokio::io::duplex(4096);
    let mut dialer = yamux::Config::default().upgrade_outbound(near.compat(), "").await.unwrap();
    let mut listener = yamux::Config::default().upgrade_inbound(far.compat(), "").await.unwrap();
    let mut near = std::future::poll_fn(|cx| dialer.poll_outbound_unpin(cx)).await.unwrap();
    near.write_all(b"any").await.unwrap();
    let mut far = soon(std::future::poll_fn(|cx| listener.poll_inbound_unpin(cx))).await.unwrap();
    let mut word = [0; 3];
    far.read_exact(&mut word).await.unwrap();
    assert_eq!(&word, b"any");
}
