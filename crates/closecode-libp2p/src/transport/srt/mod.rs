//! SRT as a libp2p transport: Noise and yamux over SRT's reliable stream mode.
//!
//! Add it with `.with_other_transport(closecode_libp2p::srt::Transport::new)?`.
//!
//! Its addresses are `/ip4/A/udp/N/udt` and `/ip6/A/udp/N/udt`. SRT is not UDT, only descended from
//! it, and has no multiaddr code of its own. Every libp2p implementation parses `/udt` and none
//! dials it, whereas an unknown code makes some of them throw away a whole peer record.
//!
//! A listener on a wildcard address follows the machine's interfaces. Dials leave from a listening
//! port if one is on the network that the system's route to the peer leaves from, so two nodes that
//! dial each other with DCUtR get through their NATs.
//!
//! Removing a listener leaves its connections open. Listening on the same address again keeps them,
//! and any other listener in this process that needs the port ends them with `SHUTDOWN`.
//!
//! # Before there is a muxer
//!
//! These codes travel in SRT's own packets, outside Noise, and so are not authenticated.
//!
//! | What happens here | The peer reads |
//! |---|---|
//! | The [accept queue](Config::with_backlog) is full, or a behaviour denies a pending caller | `REJECTED` |
//! | No agreement on Noise or on yamux | `PROTOCOL_NEGOTIATION_FAILED` |
//! | The peer's handshake is malformed | `PROTOCOL_VIOLATION` |
//! | The dial is given up, for example because another address won | `DIAL_CANCELED` |
//! | The listener has been removed | `SHUTDOWN` |

mod config;
mod handshake;
mod port;

use std::{
    fmt, io,
    pin::Pin,
    task::{Context, Poll},
};

/// The version of `srt-socket` that [`Config::with_srt`] takes its settings from.
pub use closecode_srt::srt_socket;
use futures::future::BoxFuture;
use libp2p_core::{
    Multiaddr,
    multiaddr::Protocol,
    transport::{DialOpts, ListenerId, TransportError, TransportEvent},
};
use libp2p_identity::{Keypair, PeerId};

pub use self::config::Config;
use self::{handshake::Upgrades, port::Port};
use crate::{
    connection::Muxer,
    transport::udp::{Ports, Scheme, bind_to_listen, holding},
};

/// The SRT transport.
///
/// A dial that is refused or times out fails with an error in which
/// [`CloseInfo::find`](closecode::CloseInfo::find) finds the reason.
pub struct Transport {
    config: Config,
    upgrades: Result<Upgrades, libp2p_noise::Error>,
    ports: Ports<Port>,
}

impl Transport {
    /// A transport with the default settings, for the node with this identity.
    pub fn new(key: &Keypair) -> Self {
        Self::with_config(key, Config::default())
    }

    /// A transport for the node with this identity.
    ///
    /// If the key cannot sign for Noise, listening and dialing fail and say so.
    pub fn with_config(key: &Keypair, config: Config) -> Self {
        let (timeout, yamux) = (config.handshake_timeout, config.yamux.clone());
        let upgrades =
            libp2p_noise::Config::new(key).map(|noise| Upgrades { noise, yamux, timeout });
        Self { config, upgrades, ports: Ports::new(Scheme(&[Protocol::Udt])) }
    }
}

fn usable(upgrades: &Result<Upgrades, libp2p_noise::Error>) -> io::Result<Upgrades> {
    upgrades
        .as_ref()
        .cloned()
        .map_err(|error| io::Error::other(format!("cannot set up Noise: {error}")))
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
        self.ports.listen(id, address, self.config.backlog, |local, backlog| {
            let (upgrades, socket) = (usable(&self.upgrades)?, bind_to_listen(local)?);
            Ok((socket.try_clone()?, Port::listening(socket, backlog, upgrades, &self.config)?))
        })
    }

    fn remove_listener(&mut self, id: ListenerId) -> bool {
        self.ports.remove_listener(id)
    }

    // The role makes no difference: when two nodes call each other, each call is a connection.
    fn dial(
        &mut self,
        address: Multiaddr,
        options: DialOpts,
    ) -> Result<Self::Dial, TransportError<io::Error>> {
        let remote = self.ports.remote(address)?;
        let upgrades = usable(&self.upgrades).map_err(TransportError::Other)?;
        let port = self
            .ports
            .dialer_for(remote, options.port_use, Port::dialing)
            .map_err(TransportError::Other)?;
        Ok(holding(port.clone(), port.dial(remote, self.config.socket.clone(), upgrades)))
    }

    fn poll(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        self.ports.poll(cx)
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").field("config", &self.config).finish_non_exhaustive()
    }
}
