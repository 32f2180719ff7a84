//! One listening port, as the events that a swarm expects of it.

use std::{
    io,
    net::SocketAddr,
    task::{Context, Poll},
};

use libp2p_core::transport::{ListenerId, TransportEvent};
use tokio::sync::mpsc;

use super::{
    Event, Scheme,
    backlog::Caller,
    interfaces::{Change, Interfaces},
};

pub(super) struct Listener<E> {
    pub(super) id: ListenerId,
    pub(super) bound: SocketAddr,
    pub(super) endpoint: E,
    pub(super) interfaces: Interfaces,
    pub(super) callers: mpsc::Receiver<Caller>,
}

impl<E> Listener<E> {
    /// Whether a datagram from this port can get to `remote` and be answered.
    pub(super) fn reaches(&self, remote: SocketAddr) -> bool {
        let ip = self.bound.ip();
        ip.is_ipv4() == remote.is_ipv4()
            && (ip.is_unspecified() || ip.is_loopback() == remote.ip().is_loopback())
    }

    pub(super) fn poll(&mut self, scheme: &Scheme, cx: &mut Context<'_>) -> Poll<Event> {
        let (listener_id, bound) = (self.id, self.bound);
        let local = |ip| scheme.format(ip, bound.port());
        if let Poll::Ready(change) = self.interfaces.poll(cx) {
            return Poll::Ready(match change {
                Ok(Change::Up(ip)) => {
                    TransportEvent::NewAddress { listener_id, listen_addr: local(ip) }
                }
                Ok(Change::Down(ip)) => {
                    TransportEvent::AddressExpired { listener_id, listen_addr: local(ip) }
                }
                Err(error) => TransportEvent::ListenerError { listener_id, error },
            });
        }
        self.callers.poll_recv(cx).map(|caller| match caller {
            Some(Caller { remote, local_ip, upgrade }) => TransportEvent::Incoming {
                listener_id,
                upgrade,
                local_addr: local(local_ip.unwrap_or(bound.ip())),
                send_back_addr: scheme.format(remote.ip(), remote.port()),
            },
            None => TransportEvent::ListenerClosed {
                listener_id,
                reason: Err(io::Error::other(format!("the socket on {bound} has failed"))),
            },
        })
    }
}
