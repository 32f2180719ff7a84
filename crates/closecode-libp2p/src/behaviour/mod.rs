//! What the swarm and the application see: the behaviour and its handle, events, denials, redialing and
//! metrics.

mod after_handshake;
mod certhashes;
mod config;
mod denial;
mod event;
mod executor;
mod gate;
mod handle;
mod node;
mod reason;
mod redial;
mod report;
#[cfg(feature = "request-response")]
mod requests;
mod shutdown;
mod swarm_events;
#[cfg(test)]
mod tests;
mod wrapper;

use std::{
    collections::VecDeque,
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use closecode::CloseInfo;
use libp2p_core::{Endpoint, Multiaddr, transport::PortUse};
use libp2p_identity::PeerId;
use libp2p_swarm::{
    CloseConnection, ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, THandler,
    THandlerInEvent, THandlerOutEvent, ToSwarm, behaviour::ConnectionEstablished, dummy,
};

pub use self::{
    after_handshake::AfterHandshake,
    config::Config,
    event::Event,
    executor::{swarm_config, swarm_config_with_executor},
    gate::Gate,
    handle::Handle,
    reason::{HasReason, Reason},
    redial::RedialPolicy,
};
use self::{certhashes::CertHashes, node::Node, redial::Redial};
use crate::{
    connection::{CloseReason, is_relayed, wiring::Checks},
    workarounds::tag,
};

/// Gives each connection that this node ends the right code, and reports every ending as an
/// [`Event`].
///
/// Put one anywhere in the node's behaviour, and build the swarm with
/// [`swarm_config`](crate::swarm_config). It speaks no protocol and keeps no connection alive.
///
/// Dropping it, with the swarm, closes all connections with `SHUTDOWN` in the background. Before
/// the process exits, await [`Handle::shutdown`].
pub struct Behaviour {
    node: Arc<Node>,
    redial: Option<Redial>,
    checks: Checks,
    certhashes: CertHashes,
    events: VecDeque<Event>,
    max_events: usize,
    cancels_duplicates: bool,
}

impl Behaviour {
    /// A behaviour with these settings.
    pub fn new(config: Config) -> Self {
        Self {
            node: Node::new(&config),
            redial: config
                .redial
                .map(|it| Redial::new(it).redialing_canceled(config.cancels_duplicates)),
            checks: Checks::default(),
            certhashes: CertHashes::default(),
            events: VecDeque::new(),
            max_events: config.max_events,
            cancels_duplicates: config.cancels_duplicates,
        }
    }

    /// A handle on this behaviour's swarm.
    pub fn handle(&self) -> Handle {
        Handle(self.node.clone())
    }

    /// Adds this node's counters to a registry, such as the one that `libp2p::metrics` uses.
    ///
    /// They are `libp2p_closecode_connections_closed_total`, `…_connections_refused_total` and
    /// `…_streams_reset_total`, and [with codes of the application's](Config::with_codes) also
    /// `…_protocol_streams_reset_total`. Every series starts at zero, and a peer cannot make one up.
    ///
    /// The repository's `docs/monitoring.md` has the labels.
    #[cfg(feature = "metrics")]
    pub fn register_metrics(&self, registry: &mut prometheus_client::registry::Registry) {
        let recorder = self.recorder();
        crate::TransportKind::built()
            .for_each(|transport| recorder.add_transport(transport.name()));
        recorder.register(registry);
    }

    /// The counters that [`register_metrics`](Self::register_metrics) adds, for the program's
    /// connections outside the swarm to count in too.
    #[cfg(feature = "metrics")]
    pub fn recorder(&self) -> crate::Recorder {
        self.node.reporter.metrics.clone()
    }

    /// Makes the [`RedialPolicy`](crate::RedialPolicy) forget a peer: it may be dialed at once, and
    /// is not redialed. Returns whether there was anything to forget.
    pub fn forget_peer(&mut self, peer_id: PeerId) -> bool {
        self.redial.as_mut().is_some_and(|redial| redial.forget(peer_id))
    }

    /// The last step before a connection is established, unless another behaviour denies it.
    ///
    /// This one never does: the fields before it have taken the connection for established, and
    /// would not be told otherwise (rust-libp2p#4773).
    fn admit(&mut self, id: ConnectionId, peer: PeerId, address: &Multiaddr) -> THandler<Self> {
        let connection = self.node.connection(id).unwrap_or_else(|| self.node.add(id, None));
        // A field before this one hears of the connection first, and may close the peer then.
        self.node.set_peer(id, peer);
        connection.cancel_losing_dials();
        self.checks.established(connection.is_tagged(), connection.muxed().is_some());
        if let Some(muxed) = connection.muxed().filter(|_| is_relayed(address)) {
            muxed.mark_relayed();
        }
        tag::clear_parked();
        tag::announce(id, connection);
        dummy::ConnectionHandler
    }

    fn on_established(&mut self, established: ConnectionEstablished<'_>) {
        let ConnectionEstablished { peer_id, connection_id, endpoint, .. } = established;
        self.node.establish(connection_id, peer_id, endpoint.is_relayed());
        if let Some(muxed) =
            self.node.connection(connection_id).and_then(|connection| connection.muxed())
        {
            muxed.mark_established();
        }
        if let Some(redial) = self.redial.as_mut().filter(|_| established.other_established == 0) {
            redial.on_first_connection(peer_id);
        }
    }

    fn emit(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.node.reporter.event(&event);
            self.events.push_back(event);
            if self.events.len() > self.max_events {
                tracing::warn!("dropping an event, because the swarm is not taking them");
                self.events.pop_front();
            }
        }
    }
}

fn deny(CloseReason { code, message, .. }: CloseReason) -> ConnectionDenied {
    ConnectionDenied::new(CloseInfo::local(code).with_message(message))
}

impl NetworkBehaviour for Behaviour {
    type ConnectionHandler = dummy::ConnectionHandler;
    type ToSwarm = Event;

    /// Lets it through even during a shutdown, since only a finished handshake can carry the code.
    fn handle_pending_inbound_connection(
        &mut self,
        id: ConnectionId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<(), ConnectionDenied> {
        tag::park(self.node.add(id, None), &self.node.shared);
        Ok(())
    }

    fn handle_pending_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: Option<PeerId>,
        _: &[Multiaddr],
        _: Endpoint,
    ) -> Result<Vec<Multiaddr>, ConnectionDenied> {
        if let Some(reason) = self.node.shutdown_reason() {
            return Err(deny(reason));
        }
        if let (Some(redial), Some(peer)) = (&self.redial, peer) {
            redial.check_dial(peer).map_err(ConnectionDenied::new)?;
        }
        tag::park(self.node.add(id, peer), &self.node.shared);
        Ok(Vec::new())
    }

    fn handle_established_inbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        local: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        Ok(self.admit(id, peer, local))
    }

    fn handle_established_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        address: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        Ok(self.admit(id, peer, address))
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        match event {
            FromSwarm::ConnectionEstablished(established) => self.on_established(established),
            FromSwarm::ConnectionClosed(closed) => self.on_closed(closed),
            FromSwarm::DialFailure(failure) => self.on_dial_failure(failure),
            FromSwarm::ListenFailure(failure) => self.on_listen_failure(failure),
            _ => self.certhashes.on_swarm_event(&event),
        }
    }

    fn on_connection_handler_event(
        &mut self,
        _: PeerId,
        _: ConnectionId,
        event: THandlerOutEvent<Self>,
    ) {
        match event {}
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<ToSwarm<Event, THandlerInEvent<Self>>> {
        tag::clear_parked();
        if let Some(event) = self.events.pop_front() {
            return Poll::Ready(ToSwarm::GenerateEvent(event));
        }
        if let Some((peer_id, id)) = self.node.next_to_close(cx) {
            let connection = CloseConnection::One(id);
            return Poll::Ready(ToSwarm::CloseConnection { peer_id, connection });
        }
        if let Some(action) = self.certhashes.next_action() {
            return Poll::Ready(action);
        }
        match &mut self.redial {
            Some(redial) => redial.poll(cx).map(|opts| ToSwarm::Dial { opts }),
            None => Poll::Pending,
        }
    }
}

impl Default for Behaviour {
    fn default() -> Self {
        Self::new(Config::default())
    }
}

impl Drop for Behaviour {
    fn drop(&mut self) {
        shutdown::begin(&self.node, "");
    }
}

impl fmt::Debug for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Behaviour").finish_non_exhaustive()
    }
}
