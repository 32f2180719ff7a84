//! An endpoint's settings.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
};

use rand::{TryRng, rngs::SysRng};
use srt_proto::EndpointConfig;
use tokio::runtime;

use super::Endpoint;
use crate::{
    admission::{Admission, Listening, Registry},
    driver::Driver,
    multiplexer::{Closing, Handle, Multiplexer},
    udp::{self, Udp, steering::Steering},
};

/// The settings of an [`Endpoint`].
#[derive(Clone, Debug)]
#[must_use]
pub struct EndpointBuilder {
    limits: EndpointConfig,
    backlog: usize,
    max_closing: usize,
    batched: bool,
    /// Without them, there is one worker on the current runtime.
    runtimes: Option<Vec<runtime::Handle>>,
    pub(crate) groups: Option<Registry>,
}

impl Default for EndpointBuilder {
    fn default() -> Self {
        Self {
            limits: EndpointConfig::default(),
            backlog: 128,
            max_closing: 2048,
            batched: true,
            runtimes: None,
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
    /// With them, a port on Linux that has 32 or more connections lets live messages
    /// [wait for a batch](srt_proto::Connection::set_coalescing).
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
        self.groups = Some(other.listening.groups.clone());
        self
    }

    /// Spreads the connections over workers, one on each of these 1 to 255 runtimes, so that the port
    /// can use as many cores. More than one needs Linux, and [`bind`](Self::bind). Default: one, on
    /// the current runtime.
    ///
    /// A hash of the peer's address and port picks a connection's [worker](crate::Connection::worker).
    /// The listener, the limits and the counters are the endpoint's as a whole. Workers share no lock
    /// outside handshakes, closes and groups, and on runtimes of their own not even tokio's.
    ///
    /// If a worker's runtime stops, its connections end, and the endpoint accepts no more.
    ///
    /// ```
    /// # use srt_socket::{Config, Endpoint};
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # if cfg!(not(target_os = "linux")) { return Ok(()); }
    /// let workers = std::iter::repeat_n(tokio::runtime::Handle::current(), 4);
    /// let endpoint = Endpoint::builder().with_workers(workers).bind("127.0.0.1:0".parse()?)?;
    /// let listener = endpoint.listen(Config::live())?;
    /// # Ok(()) }
    /// ```
    pub fn with_workers(mut self, runtimes: impl IntoIterator<Item = runtime::Handle>) -> Self {
        // One too many is enough to refuse them.
        self.runtimes = Some(runtimes.into_iter().take(usize::from(u8::MAX) + 1).collect());
        self
    }

    /// Binds a UDP port with large socket buffers and spawns a task for each worker. `[::]` takes
    /// IPv4 callers too.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound. Kind `InvalidInput` for no worker or more than 255, and
    /// `Unsupported` for more than one on a system other than Linux.
    ///
    /// # Panics
    ///
    /// Unless each worker has a tokio runtime with I/O and time enabled.
    pub fn bind(self, address: SocketAddr) -> io::Result<Endpoint> {
        let workers = self.workers()?;
        if workers == 1 {
            return self.adopt(udp::bind(address)?);
        }
        let steering = Steering::new(u32::from_ne_bytes(random()?), workers);
        self.spawn(steering.bind(address)?, steering)
    }

    /// Like [`bind`](Self::bind), on a socket that the application has bound and set up.
    ///
    /// # Errors
    ///
    /// If the runtime cannot take the socket, or the system has no random numbers to give. Kind
    /// `InvalidInput` for no worker, and `Unsupported` for more than one.
    ///
    /// # Panics
    ///
    /// Unless each worker has a tokio runtime with I/O and time enabled.
    pub fn adopt(self, socket: UdpSocket) -> io::Result<Endpoint> {
        if self.workers()? > 1 {
            let problem = "an adopted socket can have only one worker";
            return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
        }
        self.spawn(vec![socket], Steering::SINGLE)
    }

    fn workers(&self) -> io::Result<u8> {
        let count = u8::try_from(self.runtimes.as_ref().map_or(1, Vec::len));
        count.ok().filter(|&count| count > 0).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidInput, "an endpoint needs from 1 to 255 workers")
        })
    }

    fn spawn(self, sockets: Vec<UdpSocket>, steering: Steering) -> io::Result<Endpoint> {
        let runtimes = self.runtimes.clone().unwrap_or_else(|| vec![runtime::Handle::current()]);
        let endpoint = self.endpoint(sockets[0].local_addr()?, steering)?;
        // Every task keeps all sockets open, as steering needs, so they close with the last.
        let shared = if sockets.len() > 1 { &sockets[..] } else { &[] };
        let kept = shared.iter().map(UdpSocket::try_clone).collect::<io::Result<Arc<[_]>>>()?;
        for ((port, socket), runtime) in endpoint.ports.iter().zip(sockets).zip(runtimes) {
            let _context = runtime.enter();
            runtime.spawn(self.task(&endpoint, port, socket, kept.clone())?);
        }
        Ok(endpoint)
    }

    /// Returns an endpoint with one worker, and its task for the current runtime.
    pub(crate) fn build(
        self,
        socket: UdpSocket,
    ) -> io::Result<(Endpoint, impl Future<Output = ()> + Send)> {
        let endpoint = self.endpoint(socket.local_addr()?, Steering::SINGLE)?;
        let task = self.task(&endpoint, &endpoint.ports[0], socket, Arc::default())?;
        Ok((endpoint, task))
    }

    fn endpoint(&self, address: SocketAddr, steering: Steering) -> io::Result<Endpoint> {
        let engines = srt_proto::Endpoint::workers(self.limits.clone(), random()?, self.workers()?);
        let closing = Closing::new(self.max_closing);
        let ports: Vec<_> = (engines.into_iter().enumerate())
            .map(|(worker, engine)| Multiplexer::new(engine, address, worker, closing.clone()))
            .collect();
        Ok(Endpoint {
            ports: ports.iter().map(|port| Arc::new(Handle(port.clone()))).collect(),
            steering,
            listening: Listening::new(ports, self.backlog, self.groups.clone().unwrap_or_default()),
        })
    }

    /// One worker's task, for the current runtime.
    fn task(
        &self,
        endpoint: &Endpoint,
        port: &Arc<Multiplexer>,
        socket: UdpSocket,
        kept: Arc<[UdpSocket]>,
    ) -> io::Result<impl Future<Output = ()> + Send + use<>> {
        let port = port.clone();
        let admission = Admission::new(port.clone(), endpoint.listening.clone());
        let udp = Udp::new(socket, self.batched)?;
        let driver = Driver::new(port.clone(), admission, udp);
        Ok(async move {
            driver.await;
            drop(kept);
            port.unbound.notify_one();
        })
    }
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SysRng.try_fill_bytes(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}
