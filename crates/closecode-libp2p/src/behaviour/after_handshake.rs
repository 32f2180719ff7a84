//! Moves a behaviour's denial of a pending inbound connection to where a code can be sent.

use std::{
    collections::HashMap,
    sync::Arc,
    task::{Context, Poll},
};

use libp2p_core::{Endpoint, Multiaddr, transport::PortUse};
use libp2p_identity::PeerId;
use libp2p_swarm::{
    ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, THandler, THandlerInEvent, ToSwarm,
};

use super::wrapper::{deref_to_inner, forward_to_inner};
use crate::workarounds::tag;

const DEFAULT_MAX_HANDSHAKES: usize = 16;

/// Wraps a behaviour that denies inbound connections before their handshake, so that the peer
/// reads the denial's code.
///
/// The stock memory limit denies that early, as do the limits on pending connections. With no muxer
/// yet, a TCP peer is told nothing, and a QUIC or SRT peer reads `REJECTED`. This puts the denial
/// off until the handshake is over, at the cost of that handshake. It dereferences to the behaviour.
///
/// The swarm reports such a caller as a failed handshake, and no behaviour sees it established. Only
/// over a muxer without codes is it denied afterwards, the way a block list denies: if the node has
/// such a muxer, put this field where a block list has to be, before request-response.
///
/// ```
/// use closecode_libp2p::AfterHandshake;
/// use libp2p::memory_connection_limits::Behaviour;
///
/// let memory_limit = AfterHandshake::new(Behaviour::with_max_percentage(0.8));
/// ```
pub struct AfterHandshake<B> {
    inner: B,
    max_handshakes: usize,
    deferred: HashMap<ConnectionId, Arc<ConnectionDenied>>,
}

impl<B> AfterHandshake<B> {
    /// Wraps `inner`.
    pub fn new(inner: B) -> Self {
        Self { inner, max_handshakes: DEFAULT_MAX_HANDSHAKES, deferred: HashMap::new() }
    }

    /// The most denied connections in their handshake at one time. The default is 16. Beyond it,
    /// a denial takes effect at once.
    #[must_use]
    pub fn with_max_handshakes(mut self, handshakes: usize) -> Self {
        self.max_handshakes = handshakes;
        self
    }
}

deref_to_inner!(AfterHandshake);

impl<B: NetworkBehaviour> NetworkBehaviour for AfterHandshake<B> {
    forward_to_inner!();

    fn handle_pending_inbound_connection(
        &mut self,
        id: ConnectionId,
        local: &Multiaddr,
        remote: &Multiaddr,
    ) -> Result<(), ConnectionDenied> {
        match self.inner.handle_pending_inbound_connection(id, local, remote) {
            Err(denial) if self.deferred.len() < self.max_handshakes => {
                let denial = Arc::new(denial);
                tag::park_denial(id, &denial);
                self.deferred.insert(id, denial);
                Ok(())
            }
            decision => decision,
        }
    }

    fn handle_established_inbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        local: &Multiaddr,
        remote: &Multiaddr,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        match self.deferred.remove(&id) {
            // Our muxers have failed the handshake before this.
            Some(denial) => Err(Arc::try_unwrap(denial).unwrap_or_else(ConnectionDenied::new)),
            None => self.inner.handle_established_inbound_connection(id, peer, local, remote),
        }
    }

    fn handle_pending_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: Option<PeerId>,
        addresses: &[Multiaddr],
        role: Endpoint,
    ) -> Result<Vec<Multiaddr>, ConnectionDenied> {
        self.inner.handle_pending_outbound_connection(id, peer, addresses, role)
    }

    fn handle_established_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        address: &Multiaddr,
        role: Endpoint,
        port_use: PortUse,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        self.inner.handle_established_outbound_connection(id, peer, address, role, port_use)
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        if let FromSwarm::ListenFailure(failure) = event {
            self.deferred.remove(&failure.connection_id);
        }
        self.inner.on_swarm_event(event);
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<ToSwarm<B::ToSwarm, THandlerInEvent<Self>>> {
        self.inner.poll(cx)
    }
}
