use std::{
    collections::HashMap,
    task::{Context, Poll},
};

use libp2p_core::Multiaddr;
use libp2p_identity::PeerId;
use libp2p_swarm::{
    ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, THandler, THandlerInEvent, ToSwarm,
};

use crate::wrapper::{deref_to_inner, forward_to_inner};

const DEFAULT_MAX_HANDSHAKES: usize = 16;

/// Wraps a behaviour that denies inbound connections before their handshake, so that the peer
/// reads the denial's code.
///
/// The stock memory limit denies that early, as do the limits on pending connections. With no muxer
/// yet, a TCP peer is told nothing, and a QUIC or SRT peer reads `REJECTED`. This puts the denial
/// off until the handshake is over, at the cost of that handshake. It dereferences to the behaviour.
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
    put_off: HashMap<ConnectionId, ConnectionDenied>,
}

impl<B> AfterHandshake<B> {
    /// Wraps `inner`.
    pub fn new(inner: B) -> Self {
        Self { inner, max_handshakes: DEFAULT_MAX_HANDSHAKES, put_off: HashMap::new() }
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
            Err(denial) if self.put_off.len() < self.max_handshakes => {
                self.put_off.insert(id, denial);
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
        match self.put_off.remove(&id) {
            Some(denial) => Err(denial),
            None => self.inner.handle_established_inbound_connection(id, peer, local, remote),
        }
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        if let FromSwarm::ListenFailure(failure) = event {
            self.put_off.remove(&failure.connection_id);
        }
        self.inner.on_swarm_event(event);
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<ToSwarm<B::ToSwarm, THandlerInEvent<Self>>> {
        self.inner.poll(cx)
    }
}
