//! Listeners: their addresses, their accept queue and their end.

use std::{net::UdpSocket, sync::Arc};

use closecode_libp2p::{CloseCode, Origin, quic, srt};
use libp2p::{Transport, core::transport::ListenerId, identity::Keypair, swarm::SwarmEvent};
use quinn::crypto::rustls::QuicClientConfig;

use crate::{
    node::Wire,
    support::{Bare, UDP, Unattended, socket_address},
};

#[tokio::test]
async fn wildcard_listeners_of_both_families_share_a_port_and_announce_real_addresses() {
    for wire in UDP {
        let (mut server, mut client) = (Bare::ours(), Bare::ours());
        let mut port = 0;
        for (wildcard, loopback) in [("0.0.0.0", "127.0.0.1"), ("::", "::1")] {
            let address = wire.address(wildcard, port);
            let id = server.with(|swarm| swarm.listen_on(address)).await.unwrap();
            let announced = server.until(|event| match event {
                SwarmEvent::NewListenAddr { listener_id, address } if *listener_id == id => {
                    let ip = socket_address(address).ip();
                    assert!(!ip.is_unspecified() && ip.is_ipv6() == (wildcard == "::"), "{ip}");
                    (ip.to_string() == loopback).then(|| address.clone())
                }
                _ => None,
            });
            let announced = announced.await;
            port = socket_address(&announced).port();

            client.dial(announced).await;
            client.connected(server.id).await;
            let (_, endpoint) = server.connected(client.id).await;
            assert_eq!(socket_address(endpoint.get_remote_address()).ip().to_string(), loopback);
        }
    }
}

#[tokio::test]
async fn a_busy_port_is_an_error() {
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    for wire in UDP {
        let address = wire.address("127.0.0.1", taken.local_addr().unwrap().port());
        let outcome = Bare::ours().with(|swarm| swarm.listen_on(address)).await;
        assert!(format!("{outcome:?}").contains("AddrInUse"), "{outcome:?}");
    }
}

#[test]
fn listening_needs_no_runtime() {
    let (key, id) = (Keypair::generate_ed25519(), ListenerId::next());
    for outcome in [
        quic::Transport::new(&key).listen_on(id, Wire::Quic.any_port()),
        srt::Transport::new(&key).listen_on(id, Wire::Srt.any_port()),
    ] {
        assert!(outcome.is_ok(), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_removed_listener_says_so_and_leaves_its_connections_open() {
    for wire in UDP {
        let (mut server, mut client) = (Bare::ours(), Bare::ours());
        let (id, address) = server.listener(wire.any_port()).await;
        client.dial(address.clone()).await;
        client.connected(server.id).await;
        server.connected(client.id).await;

        let remove = move |swarm: &mut libp2p::Swarm<_>| swarm.remove_listener(id);
        assert_eq!((server.with(remove).await, server.with(remove).await), (true, false));
        let closed = server.until(|event| match event {
            SwarmEvent::ListenerClosed { addresses, reason: Ok(()), .. } => Some(addresses.clone()),
            _ => None,
        });
        assert_eq!(closed.await, [address]);

        server.handle().close_peer(client.id, CloseCode::GATED, "").unwrap();
        assert_eq!(client.ending().await.code(), CloseCode::GATED, "{wire:?}");
    }
}

#[tokio::test]
async fn a_full_accept_queue_reads_as_rejected_until_a_place_is_free() {
    for wire in UDP {
        let mut listener = Unattended::listen(wire, 1).await;
        let (first, mut second) = (Bare::ours(), Bare::ours());
        first.dial(listener.address.clone()).await;
        let waiting = listener.caller().await;

        second.dial(listener.address.clone()).await;
        let info = second.ending().await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::REJECTED), "{wire:?}");
        assert_eq!(info.raw(), Some(if wire == Wire::Quic { 2 } else { 1402 }));
        assert!(!info.is_authenticated());

        waiting.await.unwrap();
        second.dial(listener.address.clone()).await;
        listener.caller().await.await.unwrap();
    }
}

// Linux lets a test call from 127.0.0.2.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn stalled_handshakes_from_one_address_keep_no_other_address_out() {
    use srt::srt_socket::{Config, Endpoint};

    let elsewhere = "127.0.0.2:0".parse().unwrap();
    let tls = libp2p::tls::make_client_config(&Keypair::generate_ed25519(), None).unwrap();
    let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
    for wire in UDP {
        let mut listener = Unattended::listen(wire, 2).await;
        let to = socket_address(&listener.address);
        let (mut over_quic, mut over_srt, mut stalled) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..2 {
            if wire == Wire::Quic {
                let client = quinn::Endpoint::client(elsewhere).unwrap();
                over_quic.push(client.connect_with(config.clone(), to, "localhost").unwrap());
            } else {
                let client = Endpoint::bind(elsewhere).unwrap();
                over_srt.push(client.connect(to, Config::stream()).await.unwrap());
            }
            stalled.push(listener.caller().await);
        }

        let client = Bare::ours();
        client.dial(listener.address.clone()).await;
        listener.caller().await.await.unwrap();
        let error = stalled.remove(0).await.unwrap_err();
        assert!(error.to_string().contains("too many handshakes"), "{wire:?}: {error}");
    }
}

/// A swarm drops the handshake of a caller that a behaviour denies while it is pending.
#[tokio::test]
async fn a_caller_that_is_denied_before_its_handshake_reads_rejected() {
    for wire in UDP {
        let (mut listener, mut client) = (Unattended::listen(wire, 8).await, Bare::ours());
        client.dial(listener.address.clone()).await;
        drop(listener.caller().await);
        let info = client.ending().await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::REJECTED), "{wire:?}");
    }
}

#[tokio::test]
async fn a_quic_caller_that_is_not_libp2p_is_reported_as_refused() {
    let mut server = Bare::ours();
    let address = socket_address(&server.listen(Wire::Quic.any_port()).await);
    let mut tls = libp2p::tls::make_client_config(&Keypair::generate_ed25519(), None).unwrap();
    tls.alpn_protocols = vec![b"h3".to_vec()];
    let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
    let client = quinn::Endpoint::client("127.0.0.1:0".parse().unwrap()).unwrap();
    let _attempt = client.connect_with(config, address, "localhost").unwrap();

    let info = server.ending().await;
    assert_eq!((info.by(), info.code()), (Origin::Local, CloseCode::PROTOCOL_NEGOTIATION_FAILED));
}

#[tokio::test]
async fn an_srt_caller_that_outlasts_its_listener_reads_shutdown() {
    let (mut listener, mut client) = (Unattended::listen(Wire::Srt, 8).await, Bare::ours());
    client.dial(listener.address.clone()).await;
    let waiting = listener.caller().await;
    assert!(listener.transport.remove_listener(listener.id));
    drop(waiting);
    assert_eq!(client.ending().await.code(), CloseCode::SHUTDOWN);
}
