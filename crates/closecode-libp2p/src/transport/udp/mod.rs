//! What the transports on UDP share: addresses, listeners, and the choice of a port to dial from.

mod address;
mod backlog;
mod draining;
mod interfaces;
mod listener;
mod port;
mod route;
mod socket;
mod timeout;
#[cfg(any(feature = "srt", feature = "webtransport"))]
mod unfinished;

use std::{
    collections::VecDeque,
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use async_compat::CompatExt;
use futures::{FutureExt, future::BoxFuture};
use libp2p_core::{
    Multiaddr,
    transport::{ListenerId, PortUse, TransportError, TransportEvent},
};
use libp2p_identity::PeerId;

#[cfg(any(feature = "srt", feature = "webtransport"))]
pub(crate) use self::unfinished::{code_when_dropped, handshake_error};
pub(crate) use self::{address::Scheme, backlog::Backlog, port::Endpoint, timeout::within};
use self::{
    draining::Draining, interfaces::Interfaces, listener::Listener, port::Port, route::Fit,
};
use crate::{connection::Muxer, runtime};

pub(crate) const DEFAULT_BACKLOG: usize = 1024;
/// The most that tokio can count.
pub(crate) const LARGEST_BACKLOG: usize = tokio::sync::Semaphore::MAX_PERMITS;

pub(crate) type Upgrade = BoxFuture<'static, io::Result<(PeerId, Muxer)>>;
pub(crate) type Event = TransportEvent<Upgrade, io::Error>;

/// The UDP ports of one transport.
pub(crate) struct Ports<E: Endpoint> {
    scheme: Scheme,
    listeners: VecDeque<Listener<E>>,
    /// Listeners whose end the swarm has yet to hear of.
    removed: VecDeque<ListenerId>,
    draining: Draining<E>,
    /// For dials that no listener can make, one port per IP version.
    spare_v4: Option<Arc<E>>,
    spare_v6: Option<Arc<E>>,
    waker: Waker,
}

impl<E: Endpoint> Ports<E> {
    pub(crate) fn new(scheme: Scheme) -> Self {
        Self {
            scheme,
            listeners: VecDeque::new(),
            removed: VecDeque::new(),
            draining: Draining::new(),
            spare_v4: None,
            spare_v6: None,
            waker: Waker::noop().clone(),
        }
    }

    /// Has `serve` get a socket on `address`, and offer its callers to a backlog of this size. It returns
    /// a second handle to the socket. A port that is draining on that address is taken up as it is.
    pub(crate) fn listen(
        &mut self,
        id: ListenerId,
        address: Multiaddr,
        backlog: usize,
        serve: impl FnOnce(SocketAddr, Backlog) -> io::Result<(UdpSocket, E)>,
    ) -> Result<(), TransportError<io::Error>> {
        let Some(local) = self.scheme.parse(&address) else {
            return Err(TransportError::MultiaddrNotSupported(address));
        };
        let start = || {
            let interfaces = Interfaces::of(local.ip())?;
            let port = match self.draining.take(local) {
                Some(port) => port,
                None => Port::new(backlog, |backlog| serve(local, backlog))?,
            };
            Ok(Listener { id, port, interfaces })
        };
        let listener = runtime::enter(start).map_err(TransportError::Other)?;
        self.listeners.push_back(listener);
        self.waker.wake_by_ref();
        Ok(())
    }

    pub(crate) fn remove_listener(&mut self, id: ListenerId) -> bool {
        let index = self.listeners.iter().position(|listener| listener.id == id);
        let Some(listener) = index.and_then(|index| self.listeners.remove(index)) else {
            return false;
        };
        self.draining.insert(listener.port);
        self.removed.push_back(id);
        self.waker.wake_by_ref();
        true
    }

    pub(crate) fn remote(
        &self,
        address: Multiaddr,
    ) -> Result<SocketAddr, TransportError<io::Error>> {
        self.scheme.parse_remote(&address).ok_or(TransportError::MultiaddrNotSupported(address))
    }

    /// The listener to talk to `remote` from. It is always the same one, as a NAT needs it to be.
    fn best_listener(&self, remote: SocketAddr) -> Option<(Fit, Arc<E>)> {
        let ports = self.listeners.iter().map(|listener| &listener.port);
        let able = ports.filter_map(|port| Some((route::fit(port.address.ip(), remote)?, port)));
        let (fit, port) = able.min_by_key(|(fit, port)| (*fit, port.address))?;
        Some((fit, port.endpoint.clone()))
    }

    /// For a hole punch, which no other port can make, so that even a poor fit is worth a try.
    #[cfg(feature = "quic")]
    pub(crate) fn listener_for(&self, remote: SocketAddr) -> Option<Arc<E>> {
        self.best_listener(remote).map(|(_, endpoint)| endpoint)
    }

    /// The port to dial `remote` from. If that is a new one, `serve` sets it up.
    pub(crate) fn dialer_for(
        &mut self,
        remote: SocketAddr,
        port_use: PortUse,
        serve: impl FnOnce(UdpSocket) -> io::Result<E>,
    ) -> io::Result<Arc<E>> {
        let fresh =
            || runtime::enter(|| serve(socket::bind(route::wildcard_for(remote))?)).map(Arc::new);
        if port_use == PortUse::New {
            return fresh();
        }
        if let Some((fit, endpoint)) = self.best_listener(remote)
            && fit != Fit::OtherNetwork
        {
            return Ok(endpoint);
        }
        match if remote.is_ipv4() { &mut self.spare_v4 } else { &mut self.spare_v6 } {
            Some(endpoint) => Ok(endpoint.clone()),
            spare => Ok(spare.insert(fresh()?).clone()),
        }
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Event> {
        if let Some(listener_id) = self.removed.pop_front() {
            return Poll::Ready(TransportEvent::ListenerClosed { listener_id, reason: Ok(()) });
        }
        // Each goes to the back after its turn, so that a busy one cannot starve the others.
        for _ in 0..self.listeners.len() {
            let Some(mut listener) = self.listeners.pop_front() else { break };
            let event = listener.poll(&self.scheme, cx);
            if !matches!(event, Poll::Ready(TransportEvent::ListenerClosed { .. })) {
                self.listeners.push_back(listener);
            }
            if event.is_ready() {
                return event;
            }
        }
        self.waker.clone_from(cx.waker());
        Poll::Pending
    }
}

impl<E: Endpoint> Drop for Ports<E> {
    fn drop(&mut self) {
        for listener in self.listeners.drain(..) {
            self.draining.insert(listener.port);
        }
    }
}

/// Binds a listener's socket, at the cost of any draining port that is in the way.
pub(crate) fn bind_to_listen(local: SocketAddr) -> io::Result<UdpSocket> {
    // An address that is not this machine's must not cost any connections.
    UdpSocket::bind(SocketAddr::new(local.ip(), 0))?;
    draining::evict(local);
    socket::bind(local)
}

/// A handshake as the swarm takes it, which keeps `held` until it is over.
pub(crate) fn holding(
    held: impl Send + 'static,
    handshake: impl Future<Output = io::Result<(PeerId, Muxer)>> + Send + 'static,
) -> Upgrade {
    async move {
        let _held = held;
        handshake.await.map_err(timeout::with_record)
    }
    .compat()
    .boxed()
}
