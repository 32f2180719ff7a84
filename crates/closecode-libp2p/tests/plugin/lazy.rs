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
use tokio::net::TcpListener;
use tokio_util::compat::TokioAsyncReadCompatExt;

use crate::support::*;

/// Has a busy client dial a listener that answers its proposal with `answer` and resets the socket,
/// as go-libp2p's gater does. Returns the client's record.
async fn answered_with(client: &mut Node, answer: &[u8]) -> CloseInfo {
    let (listener, key) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Keypair::generate_ed25519());
    let address = format!("/ip4/127.0.0.1/tcp/{}", listener.local_addr().unwrap().port());
    client.dial(&address.parse().unwrap()).await;
    let (socket, _) = listener.accept().await.unwrap();
    socket.set_nodelay(true).unwrap();
    socket2::SockRef::from(&socket).set_linger(Some(Duration::ZERO)).unwrap();
    let (name, io) = listener_select_proto(socket.compat(), ["/noise"]).await.unwrap();
    let (_, mut io) = noise::Config::new(&key).unwrap().upgrade_inbound(io, name).await.unwrap();

    io.read_exact(&mut [0; b"\x13/multistream/1.0.0\n\x0d/yamux/1.0.0\n".len()]).await.unwrap();
    io.write_all(&[b"\x13/multistream/1.0.0\n", answer].concat()).await.unwrap();
    io.flush().await.unwrap();
    drop(io);
    client.closed().await.info
}

async fn busy_client() -> Node {
    Setup { has_identify: true, ..Setup::new(Over::Tcp) }.start().await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_code_between_the_confirmation_and_a_socket_reset_is_read() {
    let mut client = busy_client().await;
    for _ in 0..20 {
        let answer = b"\x0d/yamux/1.0.0\n\0\x03\0\0\0\0\0\0\0\0\x10\x07";
        assert_told(&soon(answered_with(&mut client, answer)).await, CloseCode::GATED);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_listener_without_yamux_ends_the_connection_with_that_cause() {
    let info = soon(answered_with(&mut busy_client().await, b"\x03na\n")).await;
    assert!(info.transport_reason().unwrap().contains("negotiation failed"), "{info}");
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
