//! A port that listens, or has listened.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
};

use tokio::runtime::Handle;

use super::backlog::{AcceptQueue, Backlog};

/// What serves a port.
pub(crate) trait Endpoint: Send + Sync + 'static {
    /// Whether a connection or a handshake still needs to hear from its peer.
    fn has_connections(&self) -> bool;

    /// Ends every connection with `SHUTDOWN`, without waiting for its data.
    fn shut_down(&self);

    /// Gives up the socket. False if another transport still has it, with its connections.
    fn leave(&self) -> bool {
        true
    }
}

pub(super) struct Port<E> {
    pub(super) address: SocketAddr,
    /// A second handle to the endpoint's socket.
    pub(super) socket: UdpSocket,
    /// Every dial from this port holds a clone.
    pub(super) endpoint: Arc<E>,
    pub(super) incoming: AcceptQueue,
    /// A transport can be dropped on any thread.
    pub(super) runtime: Handle,
}

impl<E: Endpoint> Port<E> {
    pub(super) fn new(
        backlog: usize,
        serve: impl FnOnce(Backlog) -> io::Result<(UdpSocket, E)>,
    ) -> io::Result<Self> {
        let (backlog, incoming) = Backlog::new(backlog);
        let (socket, endpoint) = serve(backlog)?;
        Ok(Self {
            address: socket.local_addr()?,
            endpoint: Arc::new(endpoint),
            socket,
            incoming,
            runtime: Handle::current(),
        })
    }

    /// Connections are looked at last, because a dial or a caller may just be turning into one.
    pub(super) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.endpoint) > 1
            || self.incoming.any_in_handshake()
            || self.endpoint.has_connections()
    }
}
