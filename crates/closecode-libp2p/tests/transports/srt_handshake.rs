//! What an SRT peer reads when it never gets as far as a muxer.

use std::time::Duration;

use closecode::Connection as _;
use closecode_libp2p::{CloseCode, Origin, quic, srt};
use closecode_srt::{
    Connection,
    srt_socket::{Config, Endpoint, Listener, RejectCode},
};
use futures::AsyncWriteExt;
use libp2p::{core::upgrade::InboundConnectionUpgrade, identity::Keypair, noise};
use multistream_select::{Version, dialer_select_proto, listener_select_proto};

use crate::{
    node::{Make, Wire, in_time},
    support::{Bare, socket_address},
};

/// A node, and the bare SRT connection that it has dialed.
async fn dialed_by_node() -> (Bare, Connection) {
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), Config::stream()).unwrap();
    let node = Bare::ours();
    node.dial(Wire::Srt.address("127.0.0.1", listener.local_addr().port())).await;
    (node, Connection::new(in_time(listener.accept()).await.unwrap()))
}

async fn call(node: &mut Bare) -> Connection {
    let address = socket_address(&node.listen(Wire::Srt.any_port()).await);
    Connection::connect(address, Config::stream()).await.unwrap()
}

#[tokio::test]
async fn no_common_muxer_reads_as_a_failed_negotiation_at_both_ends() {
    let (mut node, srt) = dialed_by_node().await;
    let (name, plain) = in_time(listener_select_proto(srt.io(), ["/noise"])).await.unwrap();
    let noise = noise::Config::new(&Keypair::generate_ed25519()).unwrap();
    let (peer, secured) = in_time(noise.upgrade_inbound(plain, name)).await.unwrap();
    assert_eq!(peer, node.id);
    assert!(in_time(listener_select_proto(secured, ["/mplex/6.7.0"])).await.is_err());

    let failed = CloseCode::PROTOCOL_NEGOTIATION_FAILED;
    let (read, sent) = (in_time(srt.closed()).await, node.ending().await);
    assert_eq!((read.by(), read.code()), (Origin::Remote, failed));
    assert_eq!((sent.by(), sent.code()), (Origin::Local, failed));
    assert_eq!(sent.transport_reason(), Some("no agreement on /yamux/1.0.0"));
}

#[tokio::test]
async fn a_listener_hears_why_its_caller_gave_up() {
    let mut node = Bare::ours();
    let srt = call(&mut node).await;
    assert!(in_time(dialer_select_proto(srt.io(), ["/tls/1.0.0"], Version::V1)).await.is_err());
    srt.abort(CloseCode::PROTOCOL_NEGOTIATION_FAILED, "").unwrap();

    let info = node.ending().await;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::PROTOCOL_NEGOTIATION_FAILED));
    assert!(!info.is_authenticated());
}

#[tokio::test]
async fn a_malformed_handshake_is_a_protocol_violation() {
    let bad_noise = b"\x13/multistream/1.0.0\n\x07/noise\n\x00\x03abc";
    for bytes in [&[0xff; 8][..], bad_noise] {
        let mut node = Bare::ours();
        let srt = call(&mut node).await;
        srt.io().write_all(bytes).await.unwrap();
        assert_eq!(in_time(srt.closed()).await.code(), CloseCode::PROTOCOL_VIOLATION);
    }
}

#[tokio::test]
async fn a_caller_that_says_nothing_is_closed_in_time() {
    let config = srt::Config::default().with_handshake_timeout(Duration::from_millis(50));
    let mut node =
        Bare::bare(Make::Ours(Box::new((quic::Config::default(), config, Default::default()))));
    let srt = call(&mut node).await;
    assert_eq!(in_time(srt.closed()).await.by(), Origin::Remote);
}

#[tokio::test]
async fn a_dial_that_is_given_up_reads_as_canceled() {
    let (node, srt) = dialed_by_node().await;
    // The dialer is past SRT's handshake once it has made its proposal.
    let _plain = in_time(listener_select_proto(srt.io(), ["/noise"])).await.unwrap();
    drop(node);
    assert_eq!(in_time(srt.closed()).await.code(), CloseCode::DIAL_CANCELED);
}

#[tokio::test]
async fn a_rejection_reaches_the_swarm_with_its_code() {
    let endpoint = Endpoint::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let _listener = endpoint.listen_with(|_| async { Err(RejectCode::FORBIDDEN) }).unwrap();
    let mut node = Bare::ours();
    node.dial(Wire::Srt.address("127.0.0.1", endpoint.local_addr().port())).await;
    let info = node.ending().await;
    assert_eq!((info.code(), info.raw()), (CloseCode::GATED, Some(1403)));
}
