//! A node that is killed and comes back on its port ends its old QUIC connections with stateless
//! resets.

use std::{net::SocketAddr, time::Duration};

use closecode_libp2p::{Origin, quic, srt};
use libp2p::{identity::Keypair, ping, swarm::SwarmEvent};
use tokio::net::UdpSocket;

use crate::{
    node::{Make, Node, PartsEvent, Wire, in_time},
    process::Process,
    support::{Bare, socket_address},
};

const KEEP_ALIVE: Duration = Duration::from_millis(200);

type Pinging = Node<ping::Behaviour>;

fn pinging(key: &Keypair, make: Make) -> Pinging {
    Node::start_as(key.clone(), make, |_, _| ping::Behaviour::default())
}

/// A peer with an idle connection to a node that has since been restarted, and that node.
async fn after_a_restart(make: Make, peer_dials: bool) -> (Pinging, Pinging) {
    let key = Keypair::generate_ed25519();
    let (process, mut node) = Process::spawn(|| pinging(&key, Make::ours()));
    let mut peer = pinging(&Keypair::generate_ed25519(), make);
    let here = node.listen(Wire::Quic.any_port()).await;
    let there = peer.listen(Wire::Quic.any_port()).await;
    if peer_dials {
        peer.dial(here.clone()).await;
    } else {
        node.dial(there).await;
    }
    // A dialer's first reset token comes only after the handshake.
    for end in [&mut node, &mut peer] {
        end.take(|event| matches!(event, SwarmEvent::Behaviour(PartsEvent::App(_)))).await;
    }

    process.kill();
    drop(node);
    let mut node = pinging(&key, Make::ours());
    node.listen(here).await;
    (peer, node)
}

#[tokio::test]
async fn a_peer_with_the_plug_in_learns_at_its_next_keep_alive() {
    let config = quic::Config::default().with_keep_alive_interval(KEEP_ALIVE);
    for peer_dials in [true, false] {
        let make =
            Make::Ours(Box::new((config.clone(), srt::Config::default(), Default::default())));
        let (mut peer, _node) = after_a_restart(make, peer_dials).await;
        let info = peer.ending().await;
        assert_eq!(
            (info.by(), info.transport_reason()),
            (Origin::Network, Some("stateless reset"))
        );
    }
}

#[tokio::test]
async fn a_stock_peer_learns_at_its_next_keep_alive() {
    for peer_dials in [true, false] {
        let (mut peer, _node) =
            after_a_restart(Make::StockKeepingAlive(KEEP_ALIVE), peer_dials).await;
        let closed = peer.take(|event| matches!(event, SwarmEvent::ConnectionClosed { .. })).await;
        assert!(format!("{closed:?}").contains("ConnectionError(Reset)"), "{closed:?}");
    }
}

/// The reset token with which `port` answers the shortest packet that a peer can send: a short
/// header, one byte of frames padded to be sampled (RFC 9001, section 5.4.2), and the tag.
async fn reset_token(port: SocketAddr) -> Vec<u8> {
    let (socket, mut answer) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), [0; 100]);
    let packet = [0x40; 1 + 8 + 4 + 16];
    socket.send_to(&packet, port).await.unwrap();
    let length = in_time(socket.recv(&mut answer)).await.unwrap();
    assert!((21..packet.len()).contains(&length), "{length}");
    answer[length - 16..length].to_vec()
}

/// RFC 9000, section 21.11.
#[tokio::test]
async fn no_port_gives_away_the_reset_tokens_of_another() {
    let (mut node, mut peer) = (Bare::ours(), Bare::ours());
    node.dial(peer.listen(Wire::Quic.any_port()).await).await;
    let mut ports = vec![socket_address(peer.connected(node.id).await.1.get_remote_address())];
    for _ in 0..2 {
        ports.push(socket_address(&node.listen(Wire::Quic.any_port()).await));
    }
    if cfg!(target_os = "linux") {
        let same_port = Wire::Quic.address("127.0.0.2", ports[1].port());
        ports.push(socket_address(&node.listen(same_port).await));
    }

    let mut tokens = Vec::new();
    for port in ports {
        let token = reset_token(port).await;
        assert!(!tokens.contains(&token), "{port}");
        tokens.push(token);
    }
}

#[tokio::test]
async fn another_identity_on_the_port_has_other_reset_tokens() {
    let (mut address, mut tokens) = (Wire::Quic.any_port(), Vec::new());
    for _ in 0..2 {
        let (process, mut node) = Process::spawn(Bare::ours);
        address = node.listen(address).await;
        tokens.push(reset_token(socket_address(&address)).await);
        process.kill();
    }
    assert_ne!(tokens[0], tokens[1]);
}
