//! A full libp2p node, for multiaddrs. Its connections go to sessions like those of any transport.

mod address;
mod connection;
mod dial;
mod handler;
mod key;
mod listen;
mod options;
mod stream;
mod swarm;
mod tcp;

use std::{collections::HashMap, sync::Arc};

use closecode::{CloseCode, CloseInfo, Origin};
use closecode_libp2p::{Handle, Reason};
use futures::StreamExt;
pub(crate) use libp2p::PeerId;
use libp2p::{
    Multiaddr, Swarm, TransportError,
    identity::Keypair,
    metrics::{Metrics, Recorder, Registry},
    swarm::{ConnectionId, ListenError, SwarmEvent},
};
use tokio::sync::mpsc;

pub(crate) use self::{
    address::NodeAddress,
    dial::{DialMetrics, dial},
    options::Options,
};
use self::{
    connection::{Connection, Ending},
    swarm::{Behaviour, BehaviourEvent},
};
use crate::{
    codes::Codes,
    event::{Event, Subject},
    failure::Failure,
    output::Output,
    transport::Established,
};

/// How many connections may wait for a session. Further ones read `REJECTED`.
const BACKLOG: usize = 256;

pub(crate) struct Node {
    swarm: Swarm<Behaviour>,
    metrics: Metrics,
    endings: HashMap<ConnectionId, Ending>,
    /// What has happened before the node was ready to print it.
    announcements: Vec<Event<'static>>,
    connections: mpsc::Sender<Established>,
    refusals: mpsc::Sender<(Subject, CloseInfo)>,
}

/// Where a node's connections and failed handshakes come out.
pub(crate) struct Queues {
    pub(crate) connections: mpsc::Receiver<Established>,
    pub(crate) refusals: mpsc::Receiver<(Subject, CloseInfo)>,
}

impl Node {
    /// A node that neither listens nor runs yet. It allows `share` handshakes on TCP, and as many
    /// closing connections.
    fn new(
        options: &Options,
        codes: &Codes,
        share: usize,
        registry: &mut Registry,
    ) -> Result<(Self, Queues), Failure> {
        let key = match &options.key {
            Some(path) => key::load_or_create(path)?,
            None => Keypair::generate_ed25519(),
        };
        let swarm = swarm::build(key, options.protocol(), codes.if_given(), share)
            .map_err(|error| Failure::job(format!("cannot start a node: {error}")))?;

        let metrics = Metrics::new(registry);
        swarm.behaviour().codes.register_metrics(registry);

        let (endings, announcements) = Default::default();
        let (connections, queued_connections) = mpsc::channel(BACKLOG);
        let (refusals, queued_refusals) = mpsc::channel(BACKLOG);
        let node = Self { swarm, metrics, endings, announcements, connections, refusals };
        Ok((node, Queues { connections: queued_connections, refusals: queued_refusals }))
    }

    /// The counters of its endings.
    pub(crate) fn recorder(&self) -> closecode_libp2p::Recorder {
        self.swarm.behaviour().codes.recorder()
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
        match &event {
            // A peer names this address, and each stack of protocols would be a series for good.
            SwarmEvent::NewExternalAddrCandidate { address } if !address::is_usual(address) => {}
            event => self.metrics.record(event),
        }
        match &event {
            SwarmEvent::NewListenAddr { address, .. } => self.on_listening(address),
            SwarmEvent::ConnectionEstablished { connection_id, peer_id, endpoint, .. } => {
                self.on_connected(*connection_id, *peer_id, endpoint.get_remote_address());
            }
            SwarmEvent::IncomingConnectionError {
                send_back_addr,
                peer_id,
                error: ListenError::Transport(TransportError::Other(error)),
                ..
            } => {
                if let Some(((transport, peer), info)) =
                    address::locate(send_back_addr).zip(refusal(error))
                {
                    // A slow reader of the output loses lines, and does not hold up the swarm.
                    let _ = self
                        .refusals
                        .try_send((Subject { transport, peer, peer_id: *peer_id }, info));
                }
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
        self.announcements.push(Event::Listening { addr, transport, certificate_sha256: None });
    }

    fn on_connected(&mut self, id: ConnectionId, peer_id: PeerId, remote: &Multiaddr) {
        let Behaviour { codes, streams, .. } = self.swarm.behaviour_mut();
        let (Some(streams), Some((transport, peer))) = (streams.claim(id), address::locate(remote))
        else {
            return;
        };
        let ending = self.endings.entry(id).or_default().clone();
        let connection = Arc::new(Connection::new(id, codes.handle(), ending, streams));
        let established =
            Established { peer_id: Some(peer_id), ..Established::new(transport, peer, connection) };
        if let Err(mpsc::error::TrySendError::Full(established)) =
            self.connections.try_send(established)
        {
            let _ = established.connection.abort(CloseCode::REJECTED, "");
        }
    }
}

/// The reason in a failed handshake's error, if one of its ends gave one.
fn refusal(error: &(dyn std::error::Error + 'static)) -> Option<CloseInfo> {
    match Reason::find(error)? {
        Reason::Connection(info) if info.by() != Origin::Network => Some(info),
        _ => None,
    }
}

/// libp2p wraps an error in many layers that each repeat it or say nothing.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let layers = std::iter::successors(Some(error), |error| error.source());
    // A timeout's record leaves out the address that the layer above it names.
    let layers = layers.filter(|error| !error.downcast_ref().is_some_and(CloseInfo::is_timeout));
    layers.map(ToString::to_string).filter(|text| !text.is_empty()).last().unwrap_or_default()
}
