//! A full libp2p node, for multiaddrs. Its connections become links like those of any transport.

mod address;
mod connection;
mod dial;
mod handler;
mod key;
mod listen;
mod metrics;
mod options;
mod stream;
mod swarm;

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc};

use closecode::CloseCode;
use closecode_libp2p::Handle;
use futures::StreamExt;
use libp2p::{
    Multiaddr, PeerId, Swarm,
    identity::Keypair,
    metrics::{Metrics, Recorder, Registry},
    swarm::{ConnectionId, SwarmEvent},
};
use tokio::{net::TcpListener, sync::mpsc};

pub(crate) use self::{
    address::{NodeAddress, is_multiaddr},
    dial::dial,
    options::Options,
};
use self::{
    connection::{Connection, Ending},
    swarm::{Behaviour, BehaviourEvent},
};
use crate::{address::HostPort, event::Event, failure::Failure, output::Output, transport::Link};

/// How many connections may wait for a session. Further ones read `REJECTED`.
const BACKLOG: usize = 256;

pub(crate) struct Node {
    swarm: Swarm<Behaviour>,
    metrics: Metrics,
    endings: HashMap<ConnectionId, Ending>,
    /// What has happened before the node was ready to print it.
    announcements: Vec<Event<'static>>,
    links: mpsc::Sender<Link>,
}

impl Node {
    /// A node that neither listens nor runs yet, and the queue that its connections will come to.
    async fn new(options: &Options) -> Result<(Self, mpsc::Receiver<Link>), Failure> {
        let key = match &options.key {
            Some(path) => key::load_or_create(path)?,
            None => Keypair::generate_ed25519(),
        };
        let swarm = swarm::build(key, options.protocol())
            .map_err(|error| Failure::job(format!("cannot start a node: {error}")))?;

        let mut registry = Registry::default();
        let metrics = Metrics::new(&mut registry);
        swarm.behaviour().codes.register_metrics(&mut registry);
        let mut announcements = Vec::new();
        if let Some(place) = &options.metrics {
            let bound = serve_metrics(place, registry).await.map_err(|error| {
                Failure::job(format!("cannot serve metrics on {place}: {error}"))
            })?;
            announcements.push(Event::Metrics { url: format!("http://{bound}/metrics") });
        }

        let (links, queue) = mpsc::channel(BACKLOG);
        Ok((Self { swarm, metrics, endings: HashMap::new(), announcements, links }, queue))
    }

    /// Prints where the node can be reached, and runs it in the background from then on. Await the
    /// handle's `shutdown` before the program exits.
    pub(crate) async fn start(mut self, output: &Output) -> Handle {
        let (handle, output) = (self.swarm.behaviour().codes.handle(), output.clone());
        self.announce(&output).await;
        tokio::spawn(async move {
            loop {
                self.step().await;
                self.announce(&output).await;
            }
        });
        handle
    }

    async fn announce(&mut self, output: &Output) {
        for announcement in std::mem::take(&mut self.announcements) {
            output.event(&announcement).await;
        }
    }

    /// Deals with the swarm's next event, and returns it. Cancel-safe.
    async fn step(&mut self) -> SwarmEvent<BehaviourEvent> {
        let event = self.swarm.select_next_some().await;
        self.metrics.record(&event);
        match &event {
            SwarmEvent::NewListenAddr { address, .. } => self.on_listening(address),
            SwarmEvent::ConnectionEstablished { connection_id, peer_id, endpoint, .. } => {
                self.on_connected(*connection_id, *peer_id, endpoint.get_remote_address());
            }
            SwarmEvent::Behaviour(BehaviourEvent::Ping(ping)) => self.metrics.record(ping),
            SwarmEvent::Behaviour(BehaviourEvent::Codes(closecode_libp2p::Event::Closed {
                connection_id,
                info,
                ..
            })) => {
                if let Some(ending) = self.endings.remove(connection_id) {
                    ending.record(info.clone());
                }
            }
            _ => {}
        }
        event
    }

    fn on_listening(&mut self, address: &Multiaddr) {
        let Some((transport, _)) = address::locate(address) else { return };
        let addr = format!("{address}/p2p/{}", self.swarm.local_peer_id());
        // A script may take the first line for the address.
        let is_address = |event: &&Event| matches!(event, Event::Listening { .. });
        let index = self.announcements.iter().filter(is_address).count();
        self.announcements
            .insert(index, Event::Listening { addr, transport, certificate_sha256: None });
    }

    fn on_connected(&mut self, id: ConnectionId, peer_id: PeerId, remote: &Multiaddr) {
        let Behaviour { codes, streams, .. } = self.swarm.behaviour_mut();
        let (Some(streams), Some((transport, peer))) = (streams.claim(id), address::locate(remote))
        else {
            return;
        };
        let ending = self.endings.entry(id).or_default().clone();
        let connection = Arc::new(Connection::new(id, codes.handle(), ending, streams));
        let peer_id = Some(peer_id);
        let link =
            Link { transport, peer, peer_id, connection, bytes: None, stream_id: None, srt: None };
        if let Err(mpsc::error::TrySendError::Full(link)) = self.links.try_send(link) {
            let _ = link.connection.abort(CloseCode::REJECTED, "");
        }
    }
}

async fn serve_metrics(place: &HostPort, registry: Registry) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(&*place.resolve().await?).await?;
    let bound = listener.local_addr()?;
    tokio::spawn(metrics::serve(listener, registry));
    Ok(bound)
}

/// libp2p wraps an error in many layers that each repeat it or say nothing.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let layers = std::iter::successors(Some(error), |error| error.source());
    layers.map(ToString::to_string).filter(|text| !text.is_empty()).last().unwrap_or_default()
}
