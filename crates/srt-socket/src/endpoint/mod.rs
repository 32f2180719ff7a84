//! The application's handle on a UDP port.

mod builder;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Instant,
};

pub use builder::EndpointBuilder;
use srt_proto::{
    CloseNotice, CloseReason, CloseRecord, Config, ConnectError, EndpointStats, OptionValue,
    RejectCode, SocketId, SocketOption,
};

use crate::{
    Connection, Error, Listener, Request,
    admission::{Listening, Policy},
    multiplexer::Handle,
    now,
    udp::{self, steering::Steering},
};

/// One UDP port, on which any number of connections run in both roles.
///
/// Clones share the port. It is released once every clone, listener and connection has been dropped
/// and the last close has run its course.
#[derive(Clone)]
pub struct Endpoint {
    /// One for each worker.
    ports: Arc<[Arc<Handle>]>,
    steering: Steering,
    pub(crate) listening: Arc<Listening>,
}

/// What a send that the system refuses does to a handshake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailedSend {
    IsLoss,
    /// For when there is another address to try first.
    EndsIt,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.local_addr()).finish()
    }
}

impl Endpoint {
    /// Binds with the default settings; see [`EndpointBuilder::bind`].
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        Self::builder().bind(address)
    }

    /// Starts from the default settings.
    pub fn builder() -> EndpointBuilder {
        EndpointBuilder::default()
    }

    /// A port of the system's choosing, from which `remote` can be called.
    pub(crate) fn for_calling(remote: SocketAddr) -> io::Result<Self> {
        Self::bind(match udp::canonical(remote) {
            SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
            SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
        })
    }

    /// The bound address, with the port that the system chose if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.ports[0].local_addr
    }

    /// The worker that gets the datagrams of `remote`.
    pub(crate) fn port_for(&self, remote: SocketAddr) -> &Arc<Handle> {
        &self.ports[self.steering.socket_of(remote)]
    }

    /// Calls a listener from this port. Cancelling gives up the attempt.
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if the handshake fails, and [`Error::EndpointClosed`]. A failed send counts as
    /// loss: [`Error::Io`] names it if the system still cannot send to `remote` at the connect timeout.
    pub async fn connect(&self, remote: SocketAddr, config: Config) -> Result<Connection, Error> {
        self.open(remote, config, srt_proto::Endpoint::connect, FailedSend::IsLoss).await
    }

    /// Connects to a peer that does the same towards this port at about the same time, which gets
    /// through many firewalls and NATs. Cancelling gives up the attempt.
    ///
    /// # Errors
    ///
    /// Those of [`connect`](Self::connect).
    pub async fn rendezvous(
        &self,
        remote: SocketAddr,
        config: Config,
    ) -> Result<Connection, Error> {
        self.open(remote, config, srt_proto::Endpoint::rendezvous, FailedSend::IsLoss).await
    }

    pub(crate) async fn open(
        &self,
        remote: SocketAddr,
        config: Config,
        begin: fn(
            &mut srt_proto::Endpoint,
            Instant,
            SocketAddr,
            Config,
        ) -> Result<srt_proto::Connection, ConnectError>,
        failed_send: FailedSend,
    ) -> Result<Connection, Error> {
        let remote = self.reachable(remote)?;
        let port = &self.port_for(remote).0;
        let socket = port.connect(|engine| begin(engine, now(), remote, config))?;
        let connection = Connection::new(self.clone(), port.clone(), socket.clone(), None);
        let handshake = socket.wait_for(|state| match state.engine.handshake_result() {
            Some(result) => Some(result.map_err(|error| state.explain(error))),
            None if failed_send == FailedSend::EndsIt => Some(Err(state.send_error.take()?.into())),
            None => None,
        });
        handshake.await?;
        Ok(connection)
    }

    /// Waits until the port can be bound again. Nothing else may hold the endpoint.
    pub(crate) async fn unbind(self) {
        let ports: Vec<_> = self.ports.iter().map(|port| port.0.clone()).collect();
        drop(self);
        for port in ports {
            port.unbound.notified().await;
        }
    }

    pub(crate) fn reachable(&self, remote: SocketAddr) -> io::Result<SocketAddr> {
        let remote = udp::canonical(remote);
        let problem = if remote.port() == 0 {
            "port 0 cannot be called"
        } else if remote.ip().is_unspecified() {
            "a wildcard address cannot be called"
        } else if remote.is_ipv6() && self.local_addr().is_ipv4() {
            "an IPv4 endpoint cannot call an IPv6 address"
        } else {
            return Ok(remote);
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, problem))
    }

    /// Accepts every caller whose settings fit `config`.
    ///
    /// # Errors
    ///
    /// [`Error::AlreadyListening`] and [`Error::EndpointClosed`]. [`Error::Config`] if it is to accept
    /// groups with settings that no group can have.
    pub fn listen(&self, config: Config) -> Result<Listener, Error> {
        // The setters that can spoil a group's settings afterwards cannot fail.
        if config.option(SocketOption::GroupConnect) == Some(OptionValue::Bool(true)) {
            config.clone().with_groups(true)?;
        }
        Listener::new(self.clone(), Policy::AcceptAll(Box::new(config)))
    }

    /// The key length that a later [`listen_with`](Self::listen_with) asks callers to use. They make
    /// their key before `decide` sees them, so the length in the settings that it returns comes too late.
    pub fn advertise_key_length(&self, length: crate::KeyLength) {
        self.listening.advertise(Some(length));
    }

    /// Asks `decide` about each caller: it returns the connection's settings, or a code to reject with.
    ///
    /// Each decision runs as a task of its own, so a slow one holds up nobody else. One that takes
    /// over 10 s rejects with `TIMEOUT`, and one that panics with `ISE`.
    ///
    /// ```
    /// # use srt_socket::{Config, Endpoint, RejectCode};
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let endpoint = Endpoint::bind("127.0.0.1:0".parse()?)?;
    /// let listener = endpoint.listen_with(|request| async move {
    ///     match request.stream_id() {
    ///         Some("backups") => Ok(Config::stream()),
    ///         _ => Err(RejectCode::NOTFOUND),
    ///     }
    /// })?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::AlreadyListening`] and [`Error::EndpointClosed`].
    pub fn listen_with<F>(
        &self,
        decide: impl Fn(Request) -> F + Send + Sync + 'static,
    ) -> Result<Listener, Error>
    where
        F: Future<Output = Result<Config, RejectCode>> + Send + 'static,
    {
        Listener::new(
            self.clone(),
            Policy::Callback(Arc::new(move |request| Box::pin(decide(request)))),
        )
    }

    /// Stops listening, aborts every connection with `CLEANUP`, and waits until the program may exit
    /// without that being lost. Once first polled, cancelling stops only the wait.
    ///
    /// Data that is still under way is lost. To deliver it, [close](Connection::close) the connections first.
    /// A connection or group that is already closing keeps its reason.
    pub async fn shutdown(&self) {
        let ports = self.ports.iter().map(|port| &port.0);
        let sockets = self.listening.shut_down(ports, |connection, now| {
            connection.abort(now, CloseNotice::engine(CloseReason::CLEANUP));
        });
        for socket in sockets {
            socket.settled().await;
        }
    }

    /// Why the connection with this id ended. It stays readable after the connection was dropped,
    /// within [`EndpointConfig::with_close_history`](crate::EndpointConfig::with_close_history).
    pub fn close_record(&self, id: SocketId) -> Option<CloseRecord> {
        self.ports[id.value() as usize % self.ports.len()].close_record(id)
    }

    /// The counters so far.
    pub fn stats(&self) -> EndpointStats {
        self.ports.iter().map(|port| port.router().engine.stats()).sum()
    }
}
