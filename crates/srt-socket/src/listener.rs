//! The application's handle on a port's accept queue.

use std::net::SocketAddr;

use srt_proto::Config;

use crate::{
    Connection, Endpoint, Error, Rejection,
    admission::{Accepted, Policy},
};

/// Hands out the connections that callers make to an [`Endpoint`].
///
/// Handshakes finish in the background. Dropping the listener closes the connections that it has not
/// handed out, with `DEADLSN`, and leaves the others alone.
#[derive(Debug)]
pub struct Listener {
    endpoint: Endpoint,
}

impl Listener {
    /// Listens on an endpoint of its own; see [`Endpoint::bind`].
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the address cannot be bound.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub fn bind(address: SocketAddr, config: Config) -> Result<Self, Error> {
        Endpoint::bind(address)?.listen(config)
    }

    pub(crate) fn new(endpoint: Endpoint, policy: Policy) -> Result<Self, Error> {
        endpoint.listening.listen(policy)?;
        Ok(Self { endpoint })
    }

    /// Waits for the next connection. One that has already ended still comes out, with its data and
    /// its reason. Cancel-safe.
    ///
    /// # Errors
    ///
    /// [`Error::EndpointClosed`], once the endpoint has shut down and no connection is left to hand out.
    pub async fn accept(&self) -> Result<Connection, Error> {
        let accepted = self.endpoint.listening.wait_for(|queue| queue.backlog.pop_front()).await?;
        Ok(self.hand_out(accepted))
    }

    /// Like [`accept`](Self::accept), but it never waits: `None` while no connection is there.
    ///
    /// # Errors
    ///
    /// Those of [`accept`](Self::accept).
    pub fn try_accept(&self) -> Result<Option<Connection>, Error> {
        let accepted = self.endpoint.listening.try_take(|queue| queue.backlog.pop_front())?;
        Ok(accepted.map(|accepted| self.hand_out(accepted)))
    }

    /// Waits until [`try_accept`](Self::try_accept) has a connection or an error to give, and takes
    /// nothing. Any number of tasks may wait, and all are woken, so another may be first. Cancel-safe.
    ///
    /// # Errors
    ///
    /// Those of [`accept`](Self::accept).
    pub async fn acceptable(&self) -> Result<(), Error> {
        self.endpoint.listening.wait_for(|queue| queue.backlog.front().map(drop)).await
    }

    fn hand_out(&self, Accepted { port, socket, group }: Accepted) -> Connection {
        Connection::new(self.endpoint.clone(), port, socket, group)
    }

    /// Waits for the next caller that was turned down, for a wrong passphrase, another mode, a full
    /// backlog or by the application. As many are kept as the backlog holds, within 64 to 4,096. Cancel-safe.
    ///
    /// # Errors
    ///
    /// [`Error::EndpointClosed`], once the endpoint has shut down and none is left.
    pub async fn rejected(&self) -> Result<Rejection, Error> {
        self.endpoint.listening.wait_for(|queue| queue.rejections.pop_front()).await
    }

    /// The bound address.
    pub fn local_addr(&self) -> SocketAddr {
        self.endpoint.local_addr()
    }

    /// The endpoint that it listens on.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.endpoint.listening.stop_listening();
    }
}
