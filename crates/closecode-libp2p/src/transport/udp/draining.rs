//! Ports whose listener is gone, for as long as their connections live.
//!
//! The transport that had one can listen on it again. Any other listener in this process that needs
//! the port ends those connections, as `libp2p-quic` does when their listener is removed.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use super::{
    port::{Endpoint, Port},
    socket,
};
use crate::lock;

/// Neither kind of endpoint says when its last connection has ended.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Those of every transport, also of dropped ones.
static ALL: Mutex<Vec<(SocketAddr, Weak<dyn Evict>)>> = Mutex::new(Vec::new());

/// The draining ports of one transport. Each is owned by a task, and so ends with its runtime.
pub(super) struct Draining<E>(Vec<Weak<Slot<E>>>);

struct Slot<E>(Mutex<Option<Port<E>>>);

impl<E: Endpoint> Draining<E> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn insert(&mut self, mut port: Port<E>) {
        port.incoming.close();
        let (address, runtime) = (port.address, port.runtime.clone());
        let slot = Arc::new(Slot(Mutex::new(Some(port))));
        let weak = Arc::downgrade(&slot);
        self.0.retain(|slot| slot.strong_count() > 0);
        self.0.push(weak.clone());
        let mut all = lock(&ALL);
        all.retain(|(_, slot)| slot.strong_count() > 0);
        all.push((address, weak));
        drop(all);
        runtime.spawn(async move {
            while slot.keep_if_in_use() {
                tokio::time::sleep(CHECK_INTERVAL).await;
            }
        });
    }

    /// The port with exactly this address, open to callers again.
    pub(super) fn take(&mut self, address: SocketAddr) -> Option<Port<E>> {
        let mut slots = self.0.iter().filter_map(Weak::upgrade);
        let port = slots.find_map(|slot| lock(&slot.0).take_if(|port| port.address == address))?;
        port.incoming.reopen();
        Some(port)
    }
}

/// Clears the way for a new socket on `address`.
pub(super) fn evict(address: SocketAddr) {
    let in_the_way: Vec<_> = (lock(&ALL).iter())
        .filter(|(held, _)| socket::overlap(*held, address))
        .filter_map(|(_, slot)| slot.upgrade())
        .collect();
    in_the_way.iter().for_each(|slot| slot.evict());
}

impl<E: Endpoint> Slot<E> {
    fn keep_if_in_use(&self) -> bool {
        let mut slot = lock(&self.0);
        let Some(port) = &mut *slot else { return false };
        // One more caller can slip into the queue as it closes.
        port.incoming.close();
        if !port.is_in_use() {
            if port.endpoint.leave() {
                socket::release(&port.socket, port.address);
            }
            *slot = None;
        }
        slot.is_some()
    }
}

trait Evict: Send + Sync {
    fn evict(&self);
}

impl<E: Endpoint> Evict for Slot<E> {
    fn evict(&self) {
        let mut slot = lock(&self.0);
        if let Some(port) = slot.take()
            && port.endpoint.leave()
        {
            port.endpoint.shut_down();
            socket::release(&port.socket, port.address);
        }
    }
}
