//! A node that a page reaches with js-libp2p. The page pings it, is blocked, and shows why.
//!
//!     (cd examples/js-libp2p && npm ci && npm run build)
//!     cargo run -p closecode-examples --bin js-libp2p [MESSAGE]
//!
//! Then open the address that it prints.

mod site;
#[path = "../web.rs"]
mod web;

use std::{env, error::Error, process::ExitCode, time::Duration};

use closecode_libp2p::{CloseCode, Gate, quic, webtransport};
use futures::StreamExt;
use libp2p::{
    StreamProtocol, SwarmBuilder,
    allow_block_list::{self, BlockedPeers},
    multiaddr::Protocol,
    ping,
    swarm::{NetworkBehaviour, SwarmEvent},
};
use tokio::net::TcpListener;

/// Whoever opens this is blocked.
const FORBIDDEN: StreamProtocol = StreamProtocol::new("/example/forbidden/1");
/// Pings do not keep a connection open.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

type BlockList = allow_block_list::Behaviour<BlockedPeers>;

#[derive(NetworkBehaviour)]
struct Node {
    blocked: Gate<BlockList>,
    ping: ping::Behaviour,
    streams: libp2p_stream::Behaviour,
    codes: closecode_libp2p::Behaviour,
}

async fn run() -> Result<(), Box<dyn Error>> {
    let bundle = site::read_bundle()?;
    let message = env::args().nth(1).unwrap_or("You opened the forbidden protocol".into());
    let node = Node {
        blocked: Gate::new(BlockList::default()).with_code(CloseCode::GATED, &message)?,
        ping: Default::default(),
        streams: Default::default(),
        codes: Default::default(),
    };
    let mut offenders = node.streams.new_control().accept(FORBIDDEN)?;
    let mut swarm = SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_other_transport(quic::Transport::new)?
        .with_other_transport(webtransport::Transport::new)?
        .with_behaviour(|_| node)?
        .with_swarm_config(|_| {
            closecode_libp2p::swarm_config().with_idle_connection_timeout(IDLE_TIMEOUT)
        })
        .build();

    // They get the same port.
    swarm.listen_on("/ip4/127.0.0.1/udp/0/quic-v1".parse()?)?;
    let for_pages = swarm.listen_on("/ip4/127.0.0.1/udp/0/quic-v1/webtransport".parse()?)?;
    let mut bundle = Some(bundle);

    loop {
        tokio::select! {
            Some((peer, _)) = offenders.next() => {
                swarm.behaviour_mut().blocked.block_peer(peer);
            }
            event = swarm.select_next_some() => match event {
                SwarmEvent::NewListenAddr { listener_id, address } => {
                    let address = address.with(Protocol::P2p(*swarm.local_peer_id()));
                    println!("listening on {address}");
                    if let Some(bundle) = bundle.take_if(|_| listener_id == for_pages) {
                        // Loopback counts as a secure context, so the page needs no certificate.
                        let listener = TcpListener::bind("127.0.0.1:0").await?;
                        println!("open http://{}/", listener.local_addr()?);
                        tokio::spawn(site::serve(listener, bundle, address));
                    }
                }
                SwarmEvent::ConnectionEstablished { peer_id, .. } => println!("{peer_id} connected"),
                SwarmEvent::Behaviour(NodeEvent::Codes(event)) => println!("{event}"),
                _ => {}
            }
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}
