//! `before.rs` with the plug-in. Five lines differ, and now the client reads GARBAGE_COLLECTED.
//!
//!     cargo run -p closecode-examples --bin after

use std::{error::Error, time::Duration};

use futures::StreamExt;
use libp2p::{
    Swarm, SwarmBuilder, noise, ping,
    swarm::{NetworkBehaviour, SwarmEvent},
    tcp,
};

#[derive(NetworkBehaviour)]
struct Behaviour {
    ping: ping::Behaviour,
    codes: closecode_libp2p::Behaviour,
}

fn node(idle: Duration) -> Result<Swarm<Behaviour>, Box<dyn Error>> {
    Ok(SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::new(), noise::Config::new, closecode_libp2p::yamux::Config::default)?
        .with_other_transport(closecode_libp2p::quic::Transport::new)?
        .with_behaviour(|_| Behaviour { ping: Default::default(), codes: Default::default() })?
        .with_swarm_config(|_| closecode_libp2p::swarm_config().with_idle_connection_timeout(idle))
        .build())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut server = node(Duration::from_millis(500))?;
    let mut client = node(Duration::from_secs(60))?;

    for address in ["/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/udp/0/quic-v1"] {
        server.listen_on(address.parse()?)?;
        loop {
            tokio::select! {
                event = server.select_next_some() => {
                    if let SwarmEvent::NewListenAddr { address, .. } = event {
                        client.dial(address)?;
                    }
                }
                event = client.select_next_some() => match event {
                    SwarmEvent::ConnectionClosed { endpoint, cause: Some(cause), .. } => {
                        println!("{}: {cause}", endpoint.get_remote_address());
                        break;
                    }
                    SwarmEvent::OutgoingConnectionError { error, .. } => return Err(error.into()),
                    _ => {}
                },
            }
        }
    }
    Ok(())
}
