//! A UDP socket that dials and listens.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
};

use closecode::Error;
#[cfg(feature = "tls")]
use closecode_quinn_shared::udp;
use closecode_quinn_shared::{
    handshake::refuse, listener::Listener, socket::Observer, udp::canonical,
};
use quinn::{ClientConfig, EndpointConfig, Incoming, ServerConfig};
use tokio::runtime::Handle;

use crate::{
    Config, Connection,
    handshake::Handshake,
    socket::{Runtime, Sender},
    tap::Taps,
};

/// A UDP socket that dials QUIC connections and, given a server configuration, accepts them.
///
/// quinn's configurations are used as they come. Those from the `tls` module hold
/// [`transport_config`](crate::transport_config); put it in any that you build yourself.
///
/// Dropping the endpoint stops the listening, and closes with `SHUTDOWN` what was not accepted yet.
/// Other connections live on. To share it between tasks, put it in an `Arc`.
///
/// A close that the peer does not answer is repeated for 2.5 s, and keeps the port bound and
/// quinn's `wait_idle` waiting that long.
/// For a minute after such a close, the endpoint sends that peer's address no stateless reset.
#[derive(Debug)]
pub struct Endpoint {
    quinn: quinn::Endpoint,
    config: Config,
    taps: Arc<Taps>,
    observer: Observer,
    listener: Listener<Connection>,
}

impl Endpoint {
    /// Binds an endpoint that only dials. `[::]` also reaches IPv4 peers, where the system allows.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, and outside a tokio runtime.
    #[cfg(feature = "tls")]
    pub fn bind(addr: SocketAddr, config: Config) -> io::Result<Self> {
        Self::from_socket(udp::bind(addr)?, EndpointConfig::default(), None, config)
    }

    /// Binds an endpoint that listens, and can dial from the same port. `[::]` also serves IPv4
    /// peers, where the system allows.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, and outside a tokio runtime.
    #[cfg(feature = "tls")]
    pub fn listen(addr: SocketAddr, server: ServerConfig, config: Config) -> io::Result<Self> {
        Self::from_socket(udp::bind(addr)?, EndpointConfig::default(), Some(server), config)
    }

    /// Makes an endpoint of a bound socket. It listens if there is a `server` configuration.
    ///
    /// Give the socket a receive buffer of some 4 MiB: a close that finds it full of data is dropped.
    ///
    /// # Errors
    ///
    /// If the socket cannot be set up, and outside a tokio runtime.
    pub fn from_socket(
        socket: UdpSocket,
        endpoint: EndpointConfig,
        server: Option<ServerConfig>,
        config: Config,
    ) -> io::Result<Self> {
        Handle::try_current().map_err(io::Error::other)?;
        let listens = server.is_some();
        let (taps, observer) = (Arc::<Taps>::default(), Observer::default());
        let runtime = Arc::new(Runtime(observer.clone()));
        let quinn = Sender::Endpoint(taps.clone())
            .starts(|| quinn::Endpoint::new(endpoint, server, socket, runtime))?;
        let listener = if listens {
            listen(quinn.clone(), taps.clone(), config.clone())
        } else {
            Listener::none()
        };
        Ok(Self { quinn, config, taps, observer, listener })
    }

    /// Dials `addr`. Cancel-safe: dropping the future gives up the attempt.
    ///
    /// `server_name` goes into the TLS handshake, as a DNS name or an IP address.
    ///
    /// # Errors
    ///
    /// - [`Error::Refused`] if either end turned the handshake down. The code is `REJECTED` for a
    ///   listener that takes no connection now, and `PROTOCOL_NEGOTIATION_FAILED` without a common
    ///   ALPN protocol. For a certificate that is not trusted, the transport's reason says so.
    /// - [`Error::Io`] of kind `TimedOut` after the [handshake timeout](Config::with_handshake_timeout)
    ///   or the idle timeout, whichever is shorter.
    /// - [`Error::Io`] of kind `InvalidInput` for an address or name that cannot be dialed.
    pub async fn connect(
        &self,
        client: ClientConfig,
        addr: SocketAddr,
        server_name: &str,
    ) -> Result<Connection, Error> {
        let start = || self.quinn.connect_with(client, addr, server_name);
        Handshake::dial(&self.taps, start)?.finish(self.config.limits).await
    }

    /// Waits for the next connection that has finished its handshake. Cancel-safe.
    ///
    /// Handshakes run side by side in the background, whether or not this is being awaited, and
    /// [`Config::with_admission`] can refuse them. A connection that has ended in the meantime still comes
    /// out, with its streams and its reason.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the endpoint does not listen, or no longer can. A client's failed
    /// handshake is not an error here.
    pub async fn accept(&self) -> Result<Connection, Error> {
        self.listener.accept().await
    }

    /// Waits for the next client whose handshake was turned down, by either end. Cancel-safe.
    ///
    /// Not calling this holds nothing up: 64 refusals wait, and further ones are dropped. An endpoint that
    /// does not listen has none.
    pub async fn refused(&self) -> crate::Refusal {
        self.listener.refused().await
    }

    /// Sees one client's handshake through. Not cancel-safe: dropping the future loses the client,
    /// which reads `REJECTED` if that was before the first poll.
    ///
    /// This is for an application that keeps its own queue of clients. It makes an endpoint that
    /// does not listen, and gives [`quinn`](Self::quinn) a server configuration itself.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] and `TimedOut`, as for [`connect`](Self::connect). At
    /// [`Config::with_max_connections`], the client is refused with `REJECTED`.
    pub async fn answer(&self, incoming: Incoming) -> Result<Connection, Error> {
        Handshake::answer(&self.taps, incoming, self.config.limits)?
            .finish(self.config.limits)
            .await
    }

    /// The address that the socket is bound to.
    ///
    /// # Errors
    ///
    /// If the system does not tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.quinn.local_addr()
    }

    /// The quinn endpoint, for its statistics and the like.
    pub fn quinn(&self) -> &quinn::Endpoint {
        &self.quinn
    }
}

/// For `closecode-libp2p`, which serves WebTransport on the same socket.
#[doc(hidden)]
impl Endpoint {
    /// A second endpoint on this socket, with other settings. It does not listen.
    pub fn with_config(&self, config: Config) -> Self {
        let (quinn, taps, observer) =
            (self.quinn.clone(), self.taps.clone(), self.observer.clone());
        Self { quinn, config, taps, observer, listener: Listener::none() }
    }

    /// Shows `observe` each datagram from now on, before quinn sees it. The first observer stands.
    pub fn observe_datagrams(&self, observe: impl Fn(SocketAddr, &[u8]) + Send + Sync + 'static) {
        self.observer.0.get_or_init(|| Box::new(observe));
    }
}

fn listen(quinn: quinn::Endpoint, taps: Arc<Taps>, config: Config) -> Listener<Connection> {
    Listener::spawn(quinn, config.limits.backlog, move |incoming| {
        if !(config.admit)(canonical(incoming.remote_address())) {
            return Err(refuse(incoming, "not admitted"));
        }
        Ok(Handshake::answer(&taps, incoming, config.limits)?.finish(config.limits))
    })
}
