//! WebTransport with close and reset codes, by which browsers reach this node.
//!
//! It listens on and dials `/ip4/A/udp/N/quic-v1/webtransport`, and the same with `/ip6`. Add it with
//! `.with_other_transport(closecode_libp2p::webtransport::Transport::new)?`.
//!
//! A listener's addresses end in two `/certhash` components: of its certificate, and of the next. It
//! derives both from the node's identity, so a restart keeps the address. Every 13 days the next takes
//! over, and the swarm hears of a new address and of the old one's expiry. Connections go on, and the old
//! address still connects for 13 days. The [`Behaviour`](crate::Behaviour) gives the swarm's external
//! addresses the current hashes too, so add those with any or none.
//!
//! A [`quic::Transport`](crate::quic::Transport) of the same identity may listen on the same UDP
//! address, before or after this one. If both ask for port 0, they get one port.
//!
//! Errors are as on [QUIC](crate::quic#errors).

mod address;
mod advertised;
mod certificates;
mod config;
mod handshake;
mod tls;

use std::{
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures::{FutureExt, future::BoxFuture};
use libp2p_core::{
    Multiaddr,
    transport::{DialOpts, ListenerId, TransportError, TransportEvent},
};
use libp2p_identity::{Keypair, PeerId};
/// The version of rustls that [`Config`] uses.
pub use quinn::rustls;

pub use self::config::Config;
use self::{address::Address, advertised::Advertised, handshake::Upgrades};
use crate::{
    connection::Muxer,
    transport::{
        quic::{Alpn, Port},
        udp::{Ports, holding},
    },
};

/// The WebTransport transport.
pub struct Transport {
    config: Config,
    upgrades: io::Result<Arc<Upgrades>>,
    ports: Ports<Port>,
    advertised: Advertised,
}

impl Transport {
    /// A transport with the default settings, for the node with this identity.
    pub fn new(key: &Keypair) -> Self {
        Self::with_config(key, Config::default())
    }

    /// A transport for the node with this identity.
    ///
    /// If the key cannot sign, listening and dialing fail and say so.
    pub fn with_config(key: &Keypair, config: Config) -> Self {
        let upgrades = Upgrades::new(key, &config).map(Arc::new);
        Self {
            config,
            upgrades,
            ports: Ports::new(address::SCHEME),
            advertised: Advertised::default(),
        }
    }

    fn upgrades(&self) -> Result<Arc<Upgrades>, TransportError<io::Error>> {
        let failed = |error| io::Error::other(format!("cannot set up TLS and Noise: {error}"));
        self.upgrades.as_ref().cloned().map_err(|error| TransportError::Other(failed(error)))
    }
}

impl libp2p_core::Transport for Transport {
    type Output = (PeerId, Muxer);
    type Error = io::Error;
    type ListenerUpgrade = BoxFuture<'static, io::Result<Self::Output>>;
    type Dial = BoxFuture<'static, io::Result<Self::Output>>;

    // An address that was advertised earlier may be given as it is: its hashes are not the caller's choice.
    fn listen_on(
        &mut self,
        id: ListenerId,
        address: Multiaddr,
    ) -> Result<(), TransportError<io::Error>> {
        let Some(Address { bare, .. }) = Address::parse(&address) else {
            return Err(TransportError::MultiaddrNotSupported(address));
        };
        let (upgrades, quic) = (self.upgrades()?, &self.config.quic);
        // So that a failure is this call's.
        upgrades.certificates.current().map_err(TransportError::Other)?;
        self.ports.listen(id, bare, quic.limits.backlog, |local, backlog| {
            let (for_clients, listener) = (upgrades.clone(), backlog.clone());
            Port::listening(
                local,
                backlog,
                Alpn::H3,
                (&upgrades.quinn, quic),
                move |port, client| {
                    for_clients.clone().answer(port, client, listener.clone()).boxed()
                },
            )
        })
    }

    fn remove_listener(&mut self, id: ListenerId) -> bool {
        self.ports.remove_listener(id)
    }

    // The role makes no difference, since a page cannot listen and a node punches holes with QUIC.
    fn dial(
        &mut self,
        address: Multiaddr,
        options: DialOpts,
    ) -> Result<Self::Dial, TransportError<io::Error>> {
        let parsed = Address::parse(&address)
            .and_then(|parsed| Some((self.ports.remote(parsed.bare.clone()).ok()?, parsed)));
        let (remote, address) = parsed.ok_or(TransportError::MultiaddrNotSupported(address))?;
        let upgrades = self.upgrades()?;
        let serve = |socket| Port::dialing(socket, &upgrades.quinn, &self.config.quic);
        let port = self
            .ports
            .dialer_for(remote, options.port_use, serve)
            .map_err(TransportError::Other)?;
        let dial = upgrades.dial(port.endpoint.clone(), remote, address);
        Ok(holding(port, dial))
    }

    fn poll(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        let Self { upgrades: Ok(upgrades), ports, advertised, .. } = self.get_mut() else {
            return Poll::Pending;
        };
        if let Poll::Ready(change) = advertised.poll_change(&upgrades.certificates, cx) {
            return Poll::Ready(change);
        }
        Poll::Ready(advertised.add_hashes(ready!(ports.poll(cx)), &upgrades.certificates))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").field("config", &self.config).finish_non_exhaustive()
    }
}
