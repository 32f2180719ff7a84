//! QUIC with close and reset codes, in place of `libp2p-quic`.
//!
//! It serves the same addresses, `/ip4/A/udp/N/quic-v1` and `/ip6/A/udp/N/quic-v1`, and talks to any
//! libp2p node. Where a node had `.with_quic()`, it has
//! `.with_other_transport(closecode_libp2p::quic::Transport::new)?`, and in place of
//! `.with_quic_config(…)` it uses [`Transport::with_config`].
//!
//! A listener on a wildcard address follows the machine's interfaces. Dials leave from a listening
//! port if one is on the network that the system's route to the peer leaves from, which is what hole
//! punching with DCUtR relies on. A dial in the listener's role that asks for a new port punches a
//! hole instead, and waits for the peer to dial.
//!
//! Before its handshake is over, QUIC can refuse a client with `REJECTED` only. So that is what a
//! client reads when a behaviour denies it while it is still pending.
//!
//! # Errors
//!
//! The transport's error is an [`io::Error`]. A combined transport hides its kind, but not a record,
//! which [`Reason::find`](crate::Reason::find) finds in the swarm's `DialError`.
//!
//! The repository's `docs/libp2p.md` has what each `libp2p_quic::Error` becomes, and all else that
//! differs from `libp2p-quic`.

mod alpn;
mod config;
mod handshake;
mod hole_punching;
mod port;
mod secret;
mod shared_socket;
mod stateless_reset;

use std::{
    fmt, io,
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll},
};

use futures::{FutureExt, future::BoxFuture};
use libp2p_core::{
    Endpoint, Multiaddr,
    multiaddr::Protocol,
    transport::{DialOpts, ListenerId, PortUse, TransportError, TransportEvent},
};
use libp2p_identity::{Keypair, PeerId};

pub use self::config::Config;
pub(crate) use self::{alpn::Alpn, config::Quinn, port::Port};
#[cfg(feature = "webtransport")]
pub(crate) use self::{handshake::peer_certificate, secret::derive_secret};
use crate::{
    connection::Muxer,
    transport::udp::{Ports, Scheme, holding, within},
};

/// The QUIC transport.
///
/// A dial that is refused or times out fails with an error in which
/// [`CloseInfo::find`](closecode::CloseInfo::find) finds the reason.
pub struct Transport {
    config: Config,
    quinn: io::Result<Quinn>,
    ports: Ports<Port>,
}

impl Transport {
    /// A transport with the default settings, for the node with this identity.
    pub fn new(key: &Keypair) -> Self {
        Self::with_config(key, Config::default())
    }

    /// A transport for the node with this identity.
    ///
    /// If the key cannot sign a certificate, listening and dialing fail and say so.
    pub fn with_config(key: &Keypair, config: Config) -> Self {
        let ports = Ports::new(Scheme(&[Protocol::QuicV1]));
        Self { quinn: Quinn::new(key, &config), config, ports }
    }
}

fn usable(quinn: &io::Result<Quinn>) -> io::Result<&Quinn> {
    quinn.as_ref().map_err(|error| io::Error::other(format!("cannot set up TLS: {error}")))
}

impl libp2p_core::Transport for Transport {
    type Output = (PeerId, Muxer);
    type Error = io::Error;
    type ListenerUpgrade = BoxFuture<'static, io::Result<Self::Output>>;
    type Dial = BoxFuture<'static, io::Result<Self::Output>>;

    fn listen_on(
        &mut self,
        id: ListenerId,
        address: Multiaddr,
    ) -> Result<(), TransportError<io::Error>> {
        self.ports.listen(id, address, self.config.limits.backlog, |local, backlog| {
            let settings = (usable(&self.quinn)?, &self.config);
            Port::listening(local, backlog, Alpn::Libp2p, settings, |endpoint, incoming| {
                handshake::answer(endpoint, incoming).boxed()
            })
        })
    }

    fn remove_listener(&mut self, id: ListenerId) -> bool {
        self.ports.remove_listener(id)
    }

    fn dial(
        &mut self,
        address: Multiaddr,
        options: DialOpts,
    ) -> Result<Self::Dial, TransportError<io::Error>> {
        let remote = self.ports.remote(address)?;
        let mut start = || {
            if (options.role, options.port_use) == (Endpoint::Listener, PortUse::New) {
                let port = self.ports.listener_for(remote).ok_or_else(|| no_listener(remote))?;
                let hole_punches = port.hole_punches().ok_or_else(|| no_listener(remote))?;
                let endpoint = port.endpoint.clone();
                let incoming = within(
                    self.config.limits.handshake_timeout,
                    remote,
                    hole_punches.start(remote)?,
                );
                let answer = async move { handshake::answer(endpoint, incoming.await?).await };
                return Ok(holding(port, answer));
            }
            let quinn = usable(&self.quinn)?;
            let serve = |socket| Port::dialing(socket, quinn, &self.config);
            let port = self.ports.dialer_for(remote, options.port_use, serve)?;
            let dial = handshake::dial(port.endpoint.clone(), quinn.client.clone(), remote);
            Ok(holding(port, dial))
        };
        start().map_err(TransportError::Other)
    }

    fn poll(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        self.ports.poll(cx)
    }
}

fn no_listener(remote: SocketAddr) -> io::Error {
    let text = format!("a hole punch needs a QUIC listener that can reach {remote}");
    io::Error::new(io::ErrorKind::AddrNotAvailable, text)
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").field("config", &self.config).finish_non_exhaustive()
    }
}
