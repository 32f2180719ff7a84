//! A libp2p node with the plug-in and one without, each with its defaults.

mod streams;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use libp2p::{
    Multiaddr, Stream, Swarm, SwarmBuilder,
    multiaddr::Protocol,
    noise,
    swarm::{NetworkBehaviour, SwarmEvent},
    tcp,
};
use serde::{Deserialize, Serialize};
use tokio::{
    select,
    sync::{Mutex, mpsc},
};

use self::streams::Streams;
use super::driven::{Driven, QUEUE_LEN};
use crate::{
    loopback,
    protocol::{Side, child},
    workloads::multiplexed::Transport,
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Carrier {
    /// With Noise and yamux.
    Tcp,
    Quic,
}

impl Carrier {
    fn address(self, port: u16) -> Multiaddr {
        let host = Multiaddr::from(loopback::address(port).ip());
        match self {
            Self::Tcp => host.with(Protocol::Tcp(port)),
            Self::Quic => host.with(Protocol::Udp(port)).with(Protocol::QuicV1),
        }
    }
}

#[derive(NetworkBehaviour)]
struct WithCodes {
    streams: Streams,
    codes: closecode_libp2p::Behaviour,
}

pub(super) async fn plug_in(carrier: Carrier, side: Side) -> Result<Node> {
    let (streams, established) = Streams::new();
    let yamux = closecode_libp2p::yamux::Config::default;
    let swarm = SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::new(), noise::Config::new, yamux)?
        .with_other_transport(closecode_libp2p::quic::Transport::new)?
        .with_behaviour(|_| WithCodes { streams, codes: Default::default() })?
        .with_swarm_config(|_| closecode_libp2p::swarm_config())
        .build();
    Node::start(swarm, established, carrier, side).await
}

pub(super) async fn stock(carrier: Carrier, side: Side) -> Result<Node> {
    let (streams, established) = Streams::new();
    let swarm = SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::new(), noise::Config::new, libp2p::yamux::Config::default)?
        .with_quic()
        .with_behaviour(|_| streams)?
        .build();
    Node::start(swarm, established, carrier, side).await
}

pub(super) struct Node {
    carrier: Carrier,
    port: Option<u16>,
    dials: mpsc::Sender<Multiaddr>,
    established: Mutex<mpsc::Receiver<Driven<Stream>>>,
}

impl Node {
    async fn start(
        mut swarm: Swarm<impl NetworkBehaviour<ToSwarm: Send> + Send>,
        established: mpsc::Receiver<Driven<Stream>>,
        carrier: Carrier,
        side: Side,
    ) -> Result<Self> {
        let port = match side {
            Side::Caller { .. } => None,
            Side::Listener => listen(&mut swarm, carrier).await?,
        };
        let (dials, wanted) = mpsc::channel(QUEUE_LEN);
        child::spawn_vital(drive(swarm, wanted));
        Ok(Self { carrier, port, dials, established: Mutex::new(established) })
    }
}

async fn listen(swarm: &mut Swarm<impl NetworkBehaviour>, carrier: Carrier) -> Result<Option<u16>> {
    swarm.listen_on(carrier.address(0))?;
    loop {
        if let SwarmEvent::NewListenAddr { address, .. } = swarm.select_next_some().await {
            return Ok(address.iter().find_map(|part| match part {
                Protocol::Tcp(port) | Protocol::Udp(port) => Some(port),
                _ => None,
            }));
        }
    }
}

async fn drive(
    mut swarm: Swarm<impl NetworkBehaviour>,
    mut dials: mpsc::Receiver<Multiaddr>,
) -> Result<()> {
    loop {
        select! {
            Some(address) = dials.recv() => swarm.dial(address)?,
            event = swarm.select_next_some() => {
                if let SwarmEvent::OutgoingConnectionError { error, .. } = event {
                    bail!(error);
                }
            }
        }
    }
}

impl Transport for Node {
    type Connection = Driven<Stream>;

    fn port(&self) -> Result<u16> {
        self.port.context("the node does not listen")
    }

    /// All dials go to one peer, so any new connection will do.
    async fn connect(&self, port: u16) -> Result<Self::Connection> {
        self.dials.send(self.carrier.address(port)).await?;
        self.accept().await
    }

    async fn accept(&self) -> Result<Self::Connection> {
        self.established.lock().await.recv().await.context("the swarm has stopped")
    }
}
