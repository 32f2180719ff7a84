//! A server that is full at first and blocks its client later, and a client that does as it is
//! told: it backs off and comes back while the server is full, and stays away once it is blocked.
//!
//!     cargo run -p closecode-examples --bin gatekeeper

use std::{error::Error, time::Duration};

use closecode_libp2p::{Config, Event, RedialPolicy, quic};
use futures::StreamExt;
use libp2p::{
    Swarm, SwarmBuilder,
    allow_block_list::{self, BlockedPeers},
    connection_limits::{self, ConnectionLimits},
    multiaddr::Protocol,
    swarm::{NetworkBehaviour, SwarmEvent},
};

#[derive(NetworkBehaviour)]
struct Gatekeeper {
    blocked: closecode_libp2p::Gate<allow_block_list::Behaviour<BlockedPeers>>,
    limits: connection_limits::Behaviour,
    codes: closecode_libp2p::Behaviour,
}

fn node<B: NetworkBehaviour>(behaviour: B) -> Result<Swarm<B>, Box<dyn Error>> {
    Ok(SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_other_transport(quic::Transport::new)?
        .with_behaviour(|_| behaviour)?
        .with_swarm_config(|_| closecode_libp2p::swarm_config())
        .build())
}

/// Makes room after two refusals, and then blocks whoever comes in.
async fn keep_the_gate(mut server: Swarm<Gatekeeper>) {
    let mut refusals = 0;
    loop {
        match server.select_next_some().await {
            SwarmEvent::IncomingConnectionError { .. } => refusals += 1,
            SwarmEvent::ConnectionEstablished { peer_id, .. } => {
                server.behaviour_mut().blocked.block_peer(peer_id);
            }
            _ => {}
        }
        if refusals == 2 {
            *server.behaviour_mut().limits.limits_mut() = ConnectionLimits::default();
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let no_room = ConnectionLimits::default().with_max_established(Some(0));
    let mut server = node(Gatekeeper {
        blocked: Default::default(),
        limits: connection_limits::Behaviour::new(no_room),
        codes: Default::default(),
    })?;
    server.listen_on("/ip4/127.0.0.1/udp/0/quic-v1".parse()?)?;
    let address = loop {
        if let SwarmEvent::NewListenAddr { address, .. } = server.select_next_some().await {
            break address.with(Protocol::P2p(*server.local_peer_id()));
        }
    };
    tokio::spawn(keep_the_gate(server));

    let (first, longest) = (Duration::from_millis(200), Duration::from_secs(5));
    let config =
        Config::default().with_redial(RedialPolicy::default().with_backoff(first, longest));
    let mut client = node(closecode_libp2p::Behaviour::new(config))?;
    client.dial(address.clone())?;
    loop {
        match client.select_next_some().await {
            SwarmEvent::Behaviour(Event::Closed { info, .. }) => {
                println!("{info}; advice: {}", info.advice());
            }
            SwarmEvent::Behaviour(Event::RedialScheduled { attempt, delay, .. }) => {
                println!("attempt {attempt} in {delay:.0?}");
            }
            SwarmEvent::Behaviour(Event::RedialAbandoned { .. }) => break,
            _ => {}
        }
    }

    // The policy also holds back the application's own dials, and those of other behaviours.
    let handle = client.behaviour().handle();
    if let Some(reason) = client.dial(address).err().and_then(|error| handle.reason(&error)) {
        println!("not dialing again: {reason}");
    }
    handle.shutdown("").await;
    Ok(())
}
