//! One listening port, as the events that a swarm expects of it.

use std::{
    io,
    task::{Context, Poll},
};

use libp2p_core::transport::{ListenerId, TransportEvent};

use super::{
    Event, Scheme,
    backlog::Incoming,
    interfaces::{Change, Interfaces},
    port::Port,
};

pub(super) struct Listener<E> {
    pub(super) id: ListenerId,
    pub(super) port: Port<E>,
    pub(super) interfaces: Interfaces,
}

impl<E> Listener<E> {
    pub(super) fn poll(&mut self, scheme: &Scheme, cx: &mut Context<'_>) -> Poll<Event> {
        let (listener_id, bound) = (self.id, self.port.address);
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
        self.port.incoming.poll_next(cx).map(|caller| match caller {
            Some(Incoming { remote, local_ip, upgrade }) => TransportEvent::Incoming {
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
