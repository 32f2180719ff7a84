//! Closing connections and looking up reasons from outside the swarm's loop.

use std::{fmt, sync::Arc};

use async_compat::CompatExt;
use closecode::{CloseCode, Error};
use libp2p_identity::PeerId;
use libp2p_swarm::ConnectionId;

use super::{
    node::Node,
    reason::{HasReason, Lookup, Reason, Sealed},
    shutdown,
};
use crate::{connection::CloseReason, workarounds::swarms};

/// Closes a swarm's connections with a code, and looks up why they ended.
///
/// Get one from [`Behaviour::handle`](crate::Behaviour::handle) or [`for_connection`](Self::for_connection).
/// It is cheap to clone, works from any task, and sends its codes whether or not the swarm is being polled.
///
/// A connection whose muxer is not this crate's closes without a code, when the swarm is next
/// polled.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Node>);

impl Handle {
    /// The handle of the swarm that has this connection, for a behaviour or a connection handler that
    /// was given none.
    ///
    /// It is there from `handle_established_*_connection` until the connection has closed. Inside that
    /// call, name the connection and not its peer, whom the handle may not know yet.
    ///
    /// It is `None` in a swarm without a [`Behaviour`](crate::Behaviour), so that a library can fall back
    /// on the swarm's own close:
    ///
    /// ```
    /// use closecode_libp2p::{CloseCode, Handle};
    /// use libp2p::{PeerId, swarm::{CloseConnection, ConnectionId, ToSwarm}};
    ///
    /// fn dismiss<E, I>(peer_id: PeerId, id: ConnectionId) -> Option<ToSwarm<E, I>> {
    ///     let closed = Handle::for_connection(id)
    ///         .and_then(|handle| handle.close_peer(peer_id, CloseCode::GATED, "spam").ok());
    ///     let connection = CloseConnection::All;
    ///     closed.is_none().then_some(ToSwarm::CloseConnection { peer_id, connection })
    /// }
    /// ```
    pub fn for_connection(connection_id: ConnectionId) -> Option<Self> {
        swarms::find(|node: &Node| node.connection(connection_id).is_some()).map(Self)
    }

    /// Closes one connection: delivers what was written, then sends `code` and `message`.
    ///
    /// The message is cut to 256 bytes; pass `""` for none. A connection that is still in its
    /// handshake is told when that is over, and the swarm reports it as failed. Returns whether there
    /// is such a connection. If it is already closing, the first reason stands.
    ///
    /// The swarm lets go without waiting for the peer, and the close finishes in the background.
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableCloseCode`], which leaves the connection open.
    pub fn close_connection(
        &self,
        connection_id: ConnectionId,
        code: CloseCode,
        message: &str,
    ) -> Result<bool, Error> {
        code.check_sendable()?;
        Ok(self.0.close(connection_id, &CloseReason::new(code, message)))
    }

    /// Like [`close_connection`](Self::close_connection), for all connections and dials to a peer.
    /// Returns whether there were any.
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableCloseCode`], which leaves the connections open.
    pub fn close_peer(
        &self,
        peer_id: PeerId,
        code: CloseCode,
        message: &str,
    ) -> Result<bool, Error> {
        code.check_sendable()?;
        Ok(self.end_all(peer_id, &CloseReason::new(code, message)))
    }

    /// Like [`close_connection`](Self::close_connection), but gives up what was written and sends the
    /// code at once. It also cuts short a close that the swarm is waiting for, whose reason stands.
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableCloseCode`], which leaves the connection open.
    pub fn abort_connection(
        &self,
        connection_id: ConnectionId,
        code: CloseCode,
        message: &str,
    ) -> Result<bool, Error> {
        code.check_sendable()?;
        Ok(self.0.close(
            connection_id,
            &CloseReason { is_abort: true, ..CloseReason::new(code, message) },
        ))
    }

    /// Like [`abort_connection`](Self::abort_connection), for all connections and dials to a peer.
    /// Returns whether there were any.
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableCloseCode`], which leaves the connections open.
    pub fn abort_peer(
        &self,
        peer_id: PeerId,
        code: CloseCode,
        message: &str,
    ) -> Result<bool, Error> {
        code.check_sendable()?;
        Ok(self
            .end_all(peer_id, &CloseReason { is_abort: true, ..CloseReason::new(code, message) }))
    }

    fn end_all(&self, peer_id: PeerId, reason: &CloseReason) -> bool {
        let connections = self.0.connections_of(peer_id);
        for &connection in &connections {
            self.0.close(connection, reason);
        }
        !connections.is_empty()
    }

    /// Closes every connection with `SHUTDOWN`, and turns all later ones down with it. When this
    /// returns, the process may exit without losing the codes.
    ///
    /// It takes at most the [shutdown timeout](crate::Config::with_shutdown_timeout) and 1 s.
    /// It also works after the swarm was dropped.
    ///
    /// Cancel-safe: once polled, the closes go on in the background, each with its own deadline.
    pub async fn shutdown(&self, message: &str) {
        shutdown::run(&self.0, message).compat().await;
    }

    /// Why the connection or stream behind an event or error ended, if it is about such an ending.
    ///
    /// [`HasReason`] lists what this takes. Some events name only a connection, and the [last
    /// ones](crate::Config::with_close_history) that ended are remembered for those.
    ///
    /// If a relay's close ended a reservation or a dial through it, this is [the relay's
    /// record](Reason::is_from_relay).
    ///
    /// ```
    /// # use libp2p::swarm::SwarmEvent;
    /// fn log<T>(handle: &closecode_libp2p::Handle, event: &SwarmEvent<T>) {
    ///     if let Some(reason) = handle.reason(event) {
    ///         println!("{reason}; advice: {}", reason.advice());
    ///     }
    /// }
    /// ```
    pub fn reason(&self, source: &impl HasReason) -> Option<Reason> {
        match Sealed::lookup(source)? {
            Lookup::Found(reason) => Some(self.0.name(reason)),
            Lookup::Connection(id) => self.0.recall(id),
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
