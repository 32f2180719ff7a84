//! A block list whose denials and closes send `GATED`, or a code of the application's.

use std::{
    collections::HashMap,
    sync::Arc,
    task::{Context, Poll, ready},
};

use closecode::{CloseCode, CloseInfo, Error};
use libp2p_core::{Endpoint, Multiaddr, transport::PortUse};
use libp2p_identity::PeerId;
use libp2p_swarm::{
    CloseConnection, ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, THandler,
    THandlerInEvent, ToSwarm,
};

use super::wrapper::{deref_to_inner, forward_to_inner};
use crate::{
    connection::{CloseReason, PoolConnection},
    workarounds::tag,
};

/// Wraps an allow or block list, so that the connections it closes are closed with `GATED`.
///
/// The swarm gives no cause for such a close, so without this a peer that is blocked while
/// connected reads `CLOSE`. It wraps any behaviour, and dereferences to it.
///
/// ```
/// use closecode_libp2p::Gate;
/// use libp2p::{PeerId, allow_block_list::{self, BlockedPeers}};
///
/// let mut list: Gate<allow_block_list::Behaviour<BlockedPeers>> = Gate::default();
/// list.block_peer(PeerId::random());
/// ```
#[derive(Default)]
pub struct Gate<B> {
    inner: B,
    reason: Option<CloseReason>,
    connections: HashMap<PeerId, Vec<Arc<PoolConnection>>>,
}

impl<B> Gate<B> {
    /// Wraps `inner`.
    pub fn new(inner: B) -> Self {
        Self { inner, reason: None, connections: HashMap::new() }
    }

    /// Sends this code and message for the connections that the behaviour closes, and for those that it
    /// denies. The [denial hook](crate::Config::with_denial_code) and a cause that holds a `CloseInfo`
    /// come first. An [`AfterHandshake`](crate::AfterHandshake) belongs outside the gate.
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableCloseCode`].
    pub fn with_code(mut self, code: CloseCode, message: &str) -> Result<Self, Error> {
        code.check_sendable()?;
        self.reason = Some(CloseReason::new(code, message));
        Ok(self)
    }

    /// The cause stays as it is, since the application may downcast it.
    fn on_denial(&self, id: ConnectionId) {
        if let Some(CloseReason { code, message, .. }) = self.reason.clone() {
            tag::park_denial_reason(id, CloseInfo::local(code).with_message(message));
        }
    }
}

deref_to_inner!(Gate);

impl<B: NetworkBehaviour> NetworkBehaviour for Gate<B> {
    forward_to_inner!();

    fn handle_pending_inbound_connection(
        &mut self,
        id: ConnectionId,
        local: &Multiaddr,
        remote: &Multiaddr,
    ) -> Result<(), ConnectionDenied> {
        self.inner
            .handle_pending_inbound_connection(id, local, remote)
            .inspect_err(|_| self.on_denial(id))
    }

    fn handle_established_inbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        local: &Multiaddr,
        remote: &Multiaddr,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        self.inner
            .handle_established_inbound_connection(id, peer, local, remote)
            .inspect_err(|_| self.on_denial(id))
    }

    fn handle_pending_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: Option<PeerId>,
        addresses: &[Multiaddr],
        role: Endpoint,
    ) -> Result<Vec<Multiaddr>, ConnectionDenied> {
        self.inner
            .handle_pending_outbound_connection(id, peer, addresses, role)
            .inspect_err(|_| self.on_denial(id))
    }

    fn handle_established_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        address: &Multiaddr,
        role: Endpoint,
        port_use: PortUse,
    ) -> Result<THandler<Self>, ConnectionDenied> {
        self.inner
            .handle_established_outbound_connection(id, peer, address, role, port_use)
            .inspect_err(|_| self.on_denial(id))
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        match event {
            FromSwarm::ConnectionEstablished(established) => {
                if let Some(connection) =
                    tag::announced::<PoolConnection>(established.connection_id)
                {
                    connection.mark_gated();
                    self.connections.entry(established.peer_id).or_default().push(connection);
                }
            }
            FromSwarm::ConnectionClosed(closed) if closed.remaining_established == 0 => {
                self.connections.remove(&closed.peer_id);
            }
            FromSwarm::ConnectionClosed(closed) => {
                if let Some(connections) = self.connections.get_mut(&closed.peer_id) {
                    connections.retain(|connection| connection.id != closed.connection_id);
                }
            }
            _ => {}
        }
        self.inner.on_swarm_event(event);
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<ToSwarm<B::ToSwarm, THandlerInEvent<Self>>> {
        let action = ready!(self.inner.poll(cx));
        if let ToSwarm::CloseConnection { peer_id, connection: which } = &action {
            for connection in self.connections.get(peer_id).into_iter().flatten() {
                if !matches!(which, CloseConnection::One(id) if *id != connection.id) {
                    connection.end(self.reason.clone().unwrap_or(CloseCode::GATED.into()));
                }
            }
        }
        Poll::Ready(action)
    }
}
