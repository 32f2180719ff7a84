//! A UDP socket that dials and listens.

use std::{io, net::SocketAddr, sync::Arc};

use closecode::Error;
use quinn::{ClientConfig, EndpointConfig, ServerConfig, TokioRuntime};
use socket2::{Domain, Protocol, Socket, Type};
use tokio::runtime::Handle;
use url::{Host, Url};

use crate::{Config, Connection, handshake, listener::Listener};

/// A UDP socket that dials WebTransport sessions and, given a server configuration, accepts them.
///
/// quinn's configurations are used as they come. One that you build yourself, as for a certificate
/// from an authority, needs the protocol [`tls::ALPN`](crate::tls::ALPN), and should hold
/// [`transport_config`](crate::transport_config).
///
/// Dropping the endpoint stops the listening, and closes with `SHUTDOWN` what was not accepted yet.
/// Other sessions live on. To share it between tasks, put it in an `Arc`.
#[derive(Debug)]
pub struct Endpoint {
    quinn: quinn::Endpoint,
    config: Config,
    listener: Option<Listener>,
}

impl Endpoint {
    /// Binds an endpoint that only dials. `[::]` also reaches IPv4 peers, where the system allows.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, and outside a tokio runtime.
    pub fn bind(addr: SocketAddr, config: Config) -> io::Result<Self> {
        Ok(Self { quinn: bind(addr, None)?, config, listener: None })
    }

    /// Binds an endpoint that listens, and can dial from the same port. `[::]` also serves IPv4
    /// peers, where the system allows.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, and outside a tokio runtime.
    pub fn listen(addr: SocketAddr, server: ServerConfig, config: Config) -> io::Result<Self> {
        let quinn = bind(addr, Some(server))?;
        let listener = Some(Listener::spawn(quinn.clone(), config.clone()));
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
        let url = Url::parse(url).map_err(invalid_input)?;
        let has_user = !url.username().is_empty() || url.password().is_some();
        let name = match url.host().filter(|_| url.scheme() == "https" && !has_user) {
            // Without its brackets.
            Some(Host::Ipv6(ip)) => ip.to_string(),
            Some(host) => host.to_string(),
            None => return Err(invalid_input("the URL's form is https://HOST/PATH")),
        };
        let connecting = self.quinn.connect_with(client, addr, &name).map_err(invalid_input)?;
        handshake::dial(connecting, url, &self.config).await
    }

    /// Waits for the next session that was granted. Cancel-safe.
    ///
    /// Handshakes run side by side in the background, whether or not this is being awaited, and
    /// [`Config::with_admission`] can refuse them. A session that has ended in the meantime still comes out,
    /// with its streams and its reason.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the endpoint does not listen, or no longer can. A caller's failed
    /// handshake is not an error here.
    pub async fn accept(&self) -> Result<Connection, Error> {
        let deaf = || io::Error::new(io::ErrorKind::NotConnected, "the endpoint is not listening");
        Ok(self.listener.as_ref().ok_or_else(deaf)?.accept().await.ok_or_else(deaf)?)
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.quinn.local_addr()
    }

    /// The quinn endpoint, for its statistics, or to give it a new certificate.
    pub fn quinn(&self) -> &quinn::Endpoint {
        &self.quinn
    }
}

fn bind(addr: SocketAddr, server: Option<ServerConfig>) -> io::Result<quinn::Endpoint> {
    /// Above a stream's window, so that a burst is not dropped.
    const RECEIVE_BUFFER: usize = 4 << 20;

    Handle::try_current().map_err(io::Error::other)?;
    let socket = Socket::new(Domain::for_address(addr), Type::DGRAM, Some(Protocol::UDP))?;
    // Some systems refuse these, and neither is essential.
    let _ = socket.set_recv_buffer_size(RECEIVE_BUFFER);
    if addr.is_ipv6() {
        let _ = socket.set_only_v6(false);
    }
    socket.bind(&addr.into())?;
    quinn::Endpoint::new(EndpointConfig::default(), server, socket.into(), Arc::new(TokioRuntime))
}

fn invalid_input(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause).into()
}

/// Turns an IPv4-mapped address back into IPv4. An IPv6 address keeps its scope.
pub(crate) fn canonical(mut addr: SocketAddr) -> SocketAddr {
    addr.set_ip(addr.ip().to_canonical());
    addr
}
