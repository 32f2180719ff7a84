//! What is particular to WebTransport: its certificates, its handshake, and the port that it shares.

mod certificates;
mod handshake;
mod shared_port;

use closecode_libp2p::{CloseCode, CloseInfo, Origin, Reason};
use libp2p::{Multiaddr, multiaddr::Protocol, swarm::SwarmEvent};

use crate::{node::Wire, support::Bare};

const WT: Wire = Wire::WebTransport;

fn hashes(address: &Multiaddr) -> Vec<Protocol<'static>> {
    let hashes = address.iter().filter(|part| matches!(part, Protocol::Certhash(_)));
    hashes.map(Protocol::acquire).collect()
}

fn without_hashes(address: &Multiaddr) -> Multiaddr {
    address.iter().filter(|part| !matches!(part, Protocol::Certhash(_))).collect()
}

async fn connect(client: &mut Bare, address: &Multiaddr, server: &mut Bare) {
    client.dial(address.clone()).await;
    client.connected(server.id).await;
    server.connected(client.id).await;
}

/// Shows that each of the client's connections is alive, by a code that travels on it.
async fn assert_hears_a_close(client: &mut Bare, server: &mut Bare, connections: usize) {
    server.handle().close_peer(client.id, CloseCode::GATED, "").unwrap();
    for _ in 0..connections {
        let told = client.until(|event| match event {
            SwarmEvent::Behaviour(crate::node::PartsEvent::Codes(
                closecode_libp2p::Event::Closed { info, .. },
            )) => Some((info.by(), info.code())),
            _ => None,
        });
        assert_eq!(told.await, (Origin::Remote, CloseCode::GATED));
    }
}

/// The record of a dial that has to fail.
async fn refusal(client: &mut Bare, address: &Multiaddr) -> CloseInfo {
    client.dial(address.clone()).await;
    let reason = client.until(|event| match event {
        SwarmEvent::OutgoingConnectionError { error, .. } => Some(Reason::find(error)),
        SwarmEvent::ConnectionEstablished { endpoint, .. } => panic!("connected to {endpoint:?}"),
        _ => None,
    });
    match reason.await {
        Some(Reason::Connection(info)) if !info.is_timeout() => info,
        other => panic!("{other:?}"),
    }
}
