//! Relay and DCUtR: two nodes meet on a circuit, and then connect directly.

use libp2p::{
    PeerId, dcutr, identify,
    identity::Keypair,
    multiaddr::Protocol,
    relay,
    swarm::{NetworkBehaviour, SwarmEvent},
};

use super::pairings;
use crate::node::{Make, Node, PartsEvent::App, Wire};

#[derive(NetworkBehaviour)]
struct Relay {
    relay: relay::Behaviour,
    identify: identify::Behaviour,
}

#[derive(NetworkBehaviour)]
struct Client {
    relay: relay::client::Behaviour,
    identify: identify::Behaviour,
    dcutr: dcutr::Behaviour,
}

fn identify(key: &Keypair) -> identify::Behaviour {
    // Without the cache, a direct connection can only come of DCUtR.
    identify::Behaviour::new(identify::Config::new("/test".into(), key.public()).with_cache_size(0))
}

/// A listening node that knows from the relay how it is seen.
async fn client(make: Make, wire: Wire, relay: &libp2p::Multiaddr) -> Node<Client> {
    let mut node = Node::start(make, |key, relay| Client {
        relay,
        identify: identify(key),
        dcutr: dcutr::Behaviour::new(key.public().to_peer_id()),
    });
    let own = node.listen(wire.any_port()).await;
    node.dial(relay.clone()).await;
    let seen = node.until(|event| match event {
        SwarmEvent::NewExternalAddrCandidate { address } => {
            // On WebTransport, the relay's word comes without the hashes, and then again with them.
            (address.len() == own.len()).then(|| address.clone())
        }
        _ => None,
    });
    assert_eq!(seen.await, own);
    node
}

async fn identified_over_circuit(node: &mut Node<Client>, peer: PeerId) {
    let (circuit, endpoint) = node.connected(peer).await;
    assert!(endpoint.is_relayed());
    node.take(|event| {
        matches!(event, SwarmEvent::Behaviour(App(ClientEvent::Identify(
            identify::Event::Received { connection_id, .. }
        ))) if *connection_id == circuit)
    })
    .await;
}

async fn meet(wire: Wire, relay: Make, dialer: Make, listener: Make) {
    let mut relay = Node::start(relay, |key, _| Relay {
        relay: relay::Behaviour::new(key.public().to_peer_id(), relay::Config::default()),
        identify: identify(key),
    });
    let address = relay.listen(wire.any_port()).await;
    let external = address.clone();
    relay.with(|swarm| swarm.add_external_address(external)).await;
    let address = address.with(Protocol::P2p(relay.id));

    let mut dialer = client(dialer, wire, &address).await;
    let mut listener = client(listener, wire, &address).await;
    dialer.dial(listener.listen(address.with(Protocol::P2pCircuit)).await).await;
    identified_over_circuit(&mut dialer, listener.id).await;
    identified_over_circuit(&mut listener, dialer.id).await;

    // With no NAT in between, TCP's first SYN gets through and takes the pair of ports. The other
    // side's dial then fails, among stock nodes too, so either may be the one that reports success.
    let succeeded = |event: &_| {
        matches!(
            event,
            SwarmEvent::Behaviour(App(ClientEvent::Dcutr(dcutr::Event { result: Ok(_), .. })))
        )
    };
    tokio::select! {
        _ = dialer.take(succeeded) => {}
        _ = listener.take(succeeded) => {}
    }
    assert!(!dialer.connected(listener.id).await.1.is_relayed());
    assert!(!listener.connected(dialer.id).await.1.is_relayed());
}

#[tokio::test]
async fn through_our_relay() {
    for (wire, dialer, listener) in pairings() {
        println!("{wire:?}");
        meet(wire, Make::ours(), dialer, listener).await;
    }
}

#[tokio::test]
async fn through_a_stock_relay() {
    for wire in [Wire::Quic, Wire::Tcp] {
        println!("{wire:?}");
        meet(wire, Make::Stock, Make::ours(), Make::ours()).await;
    }
}
