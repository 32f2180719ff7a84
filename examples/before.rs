//! A stock rust-libp2p node. When the server drops an idle connection, the client cannot tell why.
//! `after.rs` is the same program with five lines changed.
//!
//!     cargo run -p closecode-examples --bin before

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
}

fn node(idle: Duration) -> Result<Swarm<Behaviour>, Box<dyn Error>> {
    Ok(SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::new(), noise::Config::new, libp2p::yamux::Config::default)?
        .with_quic()
        .with_behaviour(|_| Behaviour { ping: Default::default() })?
        .with_swarm_config(|config| config.with_idle_connection_timeout(idle))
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
