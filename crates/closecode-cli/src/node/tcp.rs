//! A node's TCP: libp2p's, with a timeout for a vanished peer and a limit on handshakes.

use std::{
    error::Error,
    io,
    net::Ipv4Addr,
    pin::Pin,
    task::{Context, Poll, ready},
};

use closecode::eviction::Pool;
use closecode_libp2p::yamux;
use futures::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, Either},
};
use libp2p::{
    Multiaddr, PeerId, Transport, TransportError,
    core::{
        UpgradeInfo,
        muxing::StreamMuxerBox,
        transport::{Boxed, DialOpts, ListenerId, TransportEvent},
        upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade, SelectUpgrade, Version},
    },
    identity::Keypair,
    noise, tcp, tls,
};

use super::address;
use crate::transport::tcp::watch_peer;

type Upgraded = (PeerId, StreamMuxerBox);

/// A silent caller holds a socket until its handshake times out, so a new caller evicts one.
pub(super) struct Tcp {
    inner: Boxed<Upgraded>,
    handshakes: Pool,
}

impl Tcp {
    /// As `SwarmBuilder::with_tcp` builds it, which gives no access to the sockets.
    pub(super) fn new(key: &Keypair, max_handshakes: usize) -> Result<Self, Box<dyn Error>> {
        let security = SelectUpgrade::new(noise::Config::new(key)?, tls::Config::new(key)?);
        let inner = tcp::tokio::Transport::new(tcp::Config::default())
            .map(|socket, _| {
                watch_peer(&socket.0);
                socket
            })
            .upgrade(Version::V1Lazy)
            .authenticate(EitherSecurity(security))
            .multiplex(yamux::Config::default())
            .boxed();
        Ok(Self { inner, handshakes: Pool::new(max_handshakes) })
    }
}

impl Transport for Tcp {
    type Output = Upgraded;
    type Error = io::Error;
    type ListenerUpgrade = BoxFuture<'static, io::Result<Upgraded>>;
    type Dial = Self::ListenerUpgrade;

    fn listen_on(
        &mut self,
        id: ListenerId,
        at: Multiaddr,
    ) -> Result<(), TransportError<io::Error>> {
        self.inner.listen_on(id, at)
    }

    fn remove_listener(&mut self, id: ListenerId) -> bool {
        self.inner.remove_listener(id)
    }

    fn dial(
        &mut self,
        to: Multiaddr,
        how: DialOpts,
    ) -> Result<Self::Dial, TransportError<io::Error>> {
        self.inner.dial(to, how)
    }

    fn poll(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        let event = ready!(Pin::new(&mut self.inner).poll(cx));
        let TransportEvent::Incoming { send_back_addr, .. } = &event else {
            return Poll::Ready(event);
        };
        let peer = address::locate(send_back_addr).map(|(_, peer)| peer.ip());
        let entry = self.handshakes.insert(peer.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), ());
        let evicted = || Err(io::Error::other("too many handshakes are under way"));
        Poll::Ready(event.map_upgrade(|handshake| {
            async move { entry.run(handshake).await.unwrap_or_else(evicted) }.boxed()
        }))
    }
}

/// Takes the peer id out of a choice between two secure channels, as `authenticate` wants it.
#[derive(Clone)]
struct EitherSecurity<U>(U);

impl<U: UpgradeInfo> UpgradeInfo for EitherSecurity<U> {
    type Info = U::Info;
    type InfoIter = U::InfoIter;

    fn protocol_info(&self) -> U::InfoIter {
        self.0.protocol_info()
    }
}

macro_rules! upgrade {
    ($direction:ident, $method:ident) => {
        impl<C, U, A: 'static, B: 'static> $direction<C> for EitherSecurity<U>
        where
            U: $direction<C, Output = Either<(PeerId, A), (PeerId, B)>, Future: Send + 'static>,
        {
            type Output = (PeerId, Either<A, B>);
            type Error = U::Error;
            type Future = BoxFuture<'static, Result<Self::Output, U::Error>>;

            fn $method(self, socket: C, info: U::Info) -> Self::Future {
                self.0.$method(socket, info).map_ok(Either::factor_first).boxed()
            }
        }
    };
}
upgrade!(InboundConnectionUpgrade, upgrade_inbound);
upgrade!(OutboundConnectionUpgrade, upgrade_outbound);
