//! Dials: the port that they leave from, and how they fail.

use closecode_libp2p::{CloseCode, Origin};
use libp2p::{Multiaddr, PeerId, swarm::dial_opts::DialOpts};

use crate::support::{Bare, UDP, socket_address};

async fn source_port(client: &mut Bare, server: &mut Bare, options: impl Into<DialOpts>) -> u16 {
    client.dial(options).await;
    client.connected(server.id).await;
    socket_address(server.connected(client.id).await.1.get_remote_address()).port()
}

fn from_new_port(address: Multiaddr) -> DialOpts {
    DialOpts::unknown_peer_id().address(address).allocate_new_port().build()
}

#[tokio::test]
async fn both_ends_learn_the_identity_and_an_authenticated_reason() {
    for wire in UDP {
        let (mut server, mut client) = (Bare::ours(), Bare::ours());
        let address = server.listen(wire.any_port()).await;
        source_port(&mut client, &mut server, address).await;

        client.handle().close_peer(server.id, CloseCode::SHUTDOWN, "upgrading").unwrap();
        let info = server.ending().await;
        assert_eq!(info.to_string(), r#"closed by the peer with SHUTDOWN: "upgrading""#);
        assert!(info.is_authenticated(), "{wire:?}");
    }
}

#[tokio::test]
async fn a_dial_leaves_from_the_listening_port_unless_it_asks_for_a_new_one() {
    for wire in UDP {
        for ip in ["127.0.0.1", "0.0.0.0"] {
            let (mut server, mut client) = (Bare::ours(), Bare::ours());
            let address = server.listen(wire.any_port()).await;
            client.listen(wire.address("::1", 0)).await;
            let own = socket_address(&client.listen(wire.address(ip, 0)).await).port();

            assert_eq!(source_port(&mut client, &mut server, address.clone()).await, own);
            assert_ne!(source_port(&mut client, &mut server, from_new_port(address)).await, own);
        }
    }
}

/// Linux answers to all of 127.0.0.0/8, and routes to any of it from 127.0.0.1.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_dial_prefers_the_listener_on_the_routes_source_to_another_on_its_network() {
    for wire in UDP {
        let (mut server, mut client) = (Bare::ours(), Bare::ours());
        let address = server.listen(wire.any_port()).await;
        for (ip, is_best) in [("127.0.0.2", true), ("127.0.0.1", true), ("127.0.0.0", false)] {
            let own = socket_address(&client.listen(wire.address(ip, 0)).await).port();
            let source = source_port(&mut client, &mut server, address.clone()).await;
            assert_eq!(source == own, is_best, "{wire:?} {ip}");
        }
    }
}

#[tokio::test]
async fn without_a_listener_dials_share_one_port() {
    for wire in UDP {
        let (mut server, mut client) = (Bare::ours(), Bare::ours());
        let address = server.listen(wire.any_port()).await;
        let first = source_port(&mut client, &mut server, address.clone()).await;
        assert_eq!(source_port(&mut client, &mut server, address).await, first);
    }
}

#[tokio::test]
async fn two_nodes_can_dial_each_other_at_once_from_their_listening_ports() {
    for wire in UDP {
        let (mut one, mut other) = (Bare::ours(), Bare::ours());
        let (here, there) =
            (one.listen(wire.any_port()).await, other.listen(wire.any_port()).await);
        let as_listener = DialOpts::unknown_peer_id().address(here).override_role().build();
        tokio::join!(one.dial(there.clone()), other.dial(as_listener));

        let (first, second) = (one.connected(other.id).await.1, one.connected(other.id).await.1);
        assert_ne!(first.is_dialer(), second.is_dialer());
        assert_eq!([first.get_remote_address(), second.get_remote_address()], [&there; 2]);
    }
}

#[tokio::test]
async fn the_wrong_peer_is_an_error_and_is_told() {
    for wire in UDP {
        let (mut server, mut client) = (Bare::ours(), Bare::ours());
        let address = server.listen(wire.any_port()).await;
        client.dial(address.with_p2p(PeerId::random()).unwrap()).await;
        let error = client.dial_error().await;
        assert!(error.contains(&server.id.to_string()), "{error}");
        assert_eq!(server.ending().await.by(), Origin::Remote);
    }
}

#[tokio::test]
async fn an_address_without_a_port_is_not_dialed() {
    for wire in UDP {
        let mut client = Bare::ours();
        client.dial(wire.any_port()).await;
        let error = client.dial_error().await;
        assert!(error.contains("not supported"), "{error}");
    }
}
