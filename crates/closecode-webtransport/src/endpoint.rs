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
    handshake::{dial_error, refuse},
    listener::Listener,
    socket,
};
use quinn::{ClientConfig, EndpointConfig, Incoming, ServerConfig, TokioRuntime};
use tokio::runtime::Handle;
use url::{Host, Url};

use crate::{Config, Connection, handshake};

/// A UDP socket that dials WebTransport sessions and, given a server configuration, accepts them.
///
/// quinn's configurations are used as they come. One that you build yourself, as for a certificate
/// from an authority, needs the protocol [`ALPN`](crate::ALPN), and should hold
/// [`transport_config`](crate::transport_config).
///
/// Dropping the endpoint stops the listening, and closes with `SHUTDOWN` what was not accepted yet.
/// Other sessions live on. To share it between tasks, put it in an `Arc`.
#[derive(Debug)]
pub struct Endpoint {
    quinn: quinn::Endpoint,
    config: Config,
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
        let socket = socket::wrap(socket, |socket, transmit| socket.try_send(transmit))?;
        let runtime = Arc::new(TokioRuntime);
        let quinn = quinn::Endpoint::new_with_abstract_socket(endpoint, server, socket, runtime)?;
        let listener =
            if listens { listen(quinn.clone(), config.clone()) } else { Listener::none() };
        Ok(Self { quinn, config, listener })
    }

    /// Dials `addr`, and asks for a session at `url`, such as `https://example.com/chat`.
    /// Cancel-safe: dropping the future gives up the attempt.
    ///
    /// The URL's host goes into the TLS handshake and the request, and is not looked up.
    ///
    /// # Errors
    ///
    /// - [`Error::Refused`] if either end turned the session down: with an HTTP
    ///   [status](crate::read_refusal), with `REJECTED` for a full backlog, or with
    ///   `PROTOCOL_NEGOTIATION_FAILED` if the server has no WebTransport. For a certificate that is
    ///   not trusted, the transport's reason says so.
    /// - [`Error::Io`] of kind `TimedOut` after the [handshake timeout](Config::with_handshake_timeout)
    ///   or the idle timeout, whichever is shorter.
    /// - [`Error::Io`] of kind `InvalidInput` for an address or URL that cannot be dialed.
    pub async fn connect(
        &self,
        client: ClientConfig,
        addr: SocketAddr,
        url: &str,
    ) -> Result<Connection, Error> {
        connect(&self.quinn, client, addr, url, &self.config).await
    }

    /// Waits for the next session that was granted. Cancel-safe.
    ///
    /// Handshakes run side by side in the background, whether or not this is being awaited, and
    /// [`Config::with_admission`] can refuse them. A session that has ended in the meantime still comes out,
    /// with its streams and its reason.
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
        let refusal = self.listener.refused().await;
        crate::Refusal { remote_addr: refusal.remote_addr, info: refusal.info }
    }

    /// The address that the socket is bound to.
    ///
    /// # Errors
    ///
    /// If the system does not tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.quinn.local_addr()
    }

    /// The quinn endpoint, for its statistics, or to give it a new certificate.
    pub fn quinn(&self) -> &quinn::Endpoint {
        &self.quinn
    }
}

/// [`Endpoint::connect`] on a socket that `closecode-libp2p` shares with libp2p's QUIC.
#[doc(hidden)]
pub async fn connect(
    quinn: &quinn::Endpoint,
    client: ClientConfig,
    addr: SocketAddr,
    url: &str,
    config: &Config,
) -> Result<Connection, Error> {
    let url = Url::parse(url).map_err(invalid_input)?;
    let has_user = !url.username().is_empty() || url.password().is_some();
    let name = match url.host().filter(|_| url.scheme() == "https" && !has_user) {
        // Without its brackets.
        Some(Host::Ipv6(ip)) => ip.to_string(),
        Some(host) => host.to_string(),
        None => return Err(invalid_input("the URL's form is https://HOST/PATH")),
    };
    let connecting = quinn.connect_with(client, addr, &name).map_err(dial_error)?;
    handshake::dial(connecting, url, config).await
}

/// Sees one client's handshake through, on such a socket.
#[doc(hidden)]
pub async fn answer(
    incoming: Incoming,
    server: Arc<ServerConfig>,
    config: &Config,
) -> Result<Connection, Error> {
    handshake::answer(incoming.accept_with(server).map_err(handshake::lost_early)?, config).await
}

fn listen(quinn: quinn::Endpoint, config: Config) -> Listener<Connection> {
    Listener::spawn(quinn.clone(), config.limits.backlog, move |incoming| {
        if quinn.open_connections() >= config.limits.max_connections {
            return Err(refuse(incoming, "too many connections"));
        }
        let (connecting, config) =
            (incoming.accept().map_err(handshake::lost_early)?, config.clone());
        Ok(async move { handshake::answer(connecting, &config).await })
    })
}

fn invalid_input(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause).into()
}
