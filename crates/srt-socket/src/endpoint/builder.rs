//! An endpoint's settings.

use std::{io, net::SocketAddr, sync::Arc};

use rand::{TryRng, rngs::SysRng};
use srt_proto::EndpointConfig;

use super::Endpoint;
use crate::{
    admission::{Admission, Registry},
    driver::Driver,
    multiplexer::{Handle, Multiplexer},
    udp::{self, Udp},
};

/// The settings of an [`Endpoint`].
#[derive(Clone, Debug)]
#[must_use]
pub struct EndpointBuilder {
    limits: EndpointConfig,
    backlog: usize,
    max_closing: usize,
    batched: bool,
    pub(crate) groups: Option<Registry>,
}

impl Default for EndpointBuilder {
    fn default() -> Self {
        Self {
            limits: EndpointConfig::default(),
            backlog: 128,
            max_closing: 2048,
            batched: true,
            groups: None,
        }
    }
}

impl EndpointBuilder {
    /// The limits on connections, pending handshakes and close records. Default: those of
    /// [`EndpointConfig::default`].
    ///
    /// At the limit on connections, a caller takes the place of the one that has been closing or closed
    /// for longest. That one gives up its undelivered data, and sends its reason once.
    pub fn with_limits(mut self, limits: EndpointConfig) -> Self {
        self.limits = limits;
        self
    }

    /// The most connections that may await [`Listener::accept`](crate::Listener::accept). Further
    /// callers get `BACKLOG`. Default: 128.
    pub fn with_backlog(mut self, connections: usize) -> Self {
        self.backlog = connections;
        self
    }

    /// The most dropped connections whose close may go on in the background. Beyond that, the oldest
    /// gives up its undelivered data and its repeats, and sends its reason once. Default: 2048.
    pub fn with_max_closing(mut self, connections: usize) -> Self {
        self.max_closing = connections;
        self
    }

    /// Whether to use GSO, GRO and `recvmmsg` where the system has them. Default: yes.
    ///
    /// Without them each datagram costs a system call, and a listener on a wildcard address answers
    /// from whichever local address the system picks.
    pub fn with_batching(mut self, batched: bool) -> Self {
        self.batched = batched;
        self
    }

    /// Lets the links of one caller's group come in on this endpoint and on `other`, as they do when
    /// each network has a port or an address of its own. The group comes out of the listener that
    /// its first link reached. Default: a group stays on one endpoint.
    pub fn with_groups_of(mut self, other: &Endpoint) -> Self {
        self.groups = Some(other.admission.groups.clone());
        self
    }

    /// Binds a UDP port with large socket buffers and spawns the endpoint's task. `[::]` takes IPv4
    /// callers too.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub fn bind(self, address: SocketAddr) -> io::Result<Endpoint> {
        self.adopt(udp::bind(address)?)
    }

    /// Like [`bind`](Self::bind), on a socket that the application has bound and set up.
    ///
    /// # Errors
    ///
    /// If the runtime cannot take the socket, or the system has no random numbers to give.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub fn adopt(self, socket: std::net::UdpSocket) -> io::Result<Endpoint> {
        let (endpoint, driver) = self.build(socket)?;
        tokio::spawn(driver);
        Ok(endpoint)
    }

    /// Returns the endpoint and its task.
    pub(crate) fn build(
        self,
        socket: std::net::UdpSocket,
    ) -> io::Result<(Endpoint, impl Future<Output = ()> + Send)> {
        let mut seed = [0; 32];
        SysRng.try_fill_bytes(&mut seed).map_err(|error| io::Error::other(error.to_string()))?;
        let engine = srt_proto::Endpoint::new(self.limits, seed);
        let port = Multiplexer::new(engine, socket.local_addr()?);
        let admission = Admission::new(port.clone(), self.backlog, self.groups.unwrap_or_default());
        let udp = Udp::new(socket, self.batched)?;
        let driver = Driver::new(port.clone(), admission.clone(), udp, self.max_closing);
        let endpoint = Endpoint { port: Arc::new(Handle(port.clone())), admission };
        Ok((endpoint, async move {
            driver.await;
            port.unbound.notify_one();
        }))
    }
}
