//! What the transports on UDP share: addresses, listeners, and the choice of a port to dial from.

mod address;
mod backlog;
mod interfaces;
mod listener;

use std::{
    collections::VecDeque,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures::future::BoxFuture;
use libp2p_core::{
    Multiaddr,
    transport::{ListenerId, PortUse, TransportError, TransportEvent},
};
use libp2p_identity::PeerId;
use socket2::{Domain, Protocol, Socket, Type};

pub(crate) use self::{address::Scheme, backlog::Backlog};
use self::{interfaces::Interfaces, listener::Listener};
use crate::Muxer;

pub(crate) const DEFAULT_BACKLOG: usize = 1024;
/// The most that tokio can count.
pub(crate) const LARGEST_BACKLOG: usize = tokio::sync::Semaphore::MAX_PERMITS;
/// A close that finds the receive buffer full of data is dropped, so ask for a large one.
const SOCKET_BUFFER: usize = 4 << 20;

pub(crate) type Upgrade = BoxFuture<'static, io::Result<(PeerId, Muxer)>>;
pub(crate) type Event = TransportEvent<Upgrade, io::Error>;

/// The UDP ports of one transport. `E` is a handle to whatever serves a port.
pub(crate) struct Ports<E> {
    scheme: Scheme,
    listeners: VecDeque<Listener<E>>,
    /// Listeners whose end the swarm has yet to hear of.
    removed: VecDeque<ListenerId>,
    /// For dials that no listener can make, one port per IP version.
    spare_v4: Option<E>,
    spare_v6: Option<E>,
    waker: Waker,
}

impl<E: Clone> Ports<E> {
    pub(crate) fn new(scheme: Scheme) -> Self {
        Self {
            scheme,
            listeners: VecDeque::new(),
            removed: VecDeque::new(),
            spare_v4: None,
            spare_v6: None,
            waker: Waker::noop().clone(),
        }
    }

    /// Binds `address`, and has `serve` offer the socket's callers to a backlog of this size.
    pub(crate) fn listen(
        &mut self,
        id: ListenerId,
        address: Multiaddr,
        backlog: usize,
        serve: impl FnOnce(UdpSocket, Backlog) -> io::Result<E>,
    ) -> Result<(), TransportError<io::Error>> {
        let Some(local) = self.scheme.parse(&address) else {
            return Err(TransportError::MultiaddrNotSupported(address));
        };
        let start = || {
            let socket = bind(local)?;
            let bound = socket.local_addr()?;
            let interfaces = Interfaces::of(bound.ip())?;
            let (backlog, callers) = Backlog::new(backlog);
            Ok(Listener { id, bound, endpoint: serve(socket, backlog)?, interfaces, callers })
        };
        self.listeners.push_back(start().map_err(TransportError::Other)?);
        self.waker.wake_by_ref();
        Ok(())
    }

    pub(crate) fn remove_listener(&mut self, id: ListenerId) -> bool {
        let Some(index) = self.listeners.iter().position(|listener| listener.id == id) else {
            return false;
        };
        self.listeners.remove(index);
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
    pub(crate) fn listener_for(&self, remote: SocketAddr) -> Option<&E> {
        let able = self.listeners.iter().filter(|listener| listener.reaches(remote));
        able.min_by_key(|listener| listener.bound).map(|listener| &listener.endpoint)
    }

    /// The port to dial `remote` from. If that is a new one, `serve` sets it up.
    pub(crate) fn dialer_for(
        &mut self,
        remote: SocketAddr,
        port_use: PortUse,
        serve: impl FnOnce(UdpSocket) -> io::Result<E>,
    ) -> io::Result<E> {
        let any: IpAddr = if remote.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let fresh = || serve(bind(SocketAddr::new(any, 0))?);
        if port_use == PortUse::New {
            return fresh();
        }
        if let Some(endpoint) = self.listener_for(remote) {
            return Ok(endpoint.clone());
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

/// Gives a handshake with `remote` this long.
pub(crate) async fn within<T>(
    timeout: Duration,
    remote: SocketAddr,
    handshake: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(timeout, handshake).await.unwrap_or_else(|_| {
        let text = format!("the handshake with {remote} timed out");
        Err(io::Error::new(io::ErrorKind::TimedOut, text))
    })
}

fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    // Whatever serves the socket would panic without a runtime.
    tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
    if address.is_ipv6() {
        // So that `/ip4/0.0.0.0` and `/ip6/::` can listen on the same port.
        socket.set_only_v6(true)?;
    }
    // Some systems refuse what is over their limit, and the default size works too.
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER);
    let _ = socket.set_send_buffer_size(SOCKET_BUFFER);
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}
