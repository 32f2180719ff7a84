//! How a change in a socket reaches the threads that block on it, and the epolls that watch it.

use std::{
    ffi::c_int,
    sync::{Arc, Mutex, Weak},
    time::Instant,
};

use event_listener::{Event, Listener};
use srt_socket::internal::Observer;

use crate::{
    abi::{SRT_EPOLL_IN, SRT_EPOLL_OUT, SRTSOCKET},
    epoll::Epoll,
    lock,
};

/// Repeats `attempt` after each notification, until it gives a value or the deadline has passed.
pub(crate) fn wait_for<T>(
    event: &Event,
    deadline: Option<Instant>,
    mut attempt: impl FnMut() -> Option<T>,
) -> Option<T> {
    let mut outcome = attempt();
    while outcome.is_none() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let listener = event.listen();
        outcome = attempt().or_else(|| {
            match deadline {
                Some(deadline) => drop(listener.wait_deadline(deadline)),
                None => listener.wait(),
            }
            attempt()
        });
    }
    outcome
}

#[derive(Debug)]
pub(crate) struct Signal {
    id: SRTSOCKET,
    pub(crate) changed: Event,
    /// Absent once the socket is closed.
    subscribers: Mutex<Option<Vec<Weak<Epoll>>>>,
}

impl Signal {
    pub(crate) fn new(id: SRTSOCKET) -> Arc<Self> {
        Arc::new(Self { id, changed: Event::new(), subscribers: Mutex::new(Some(Vec::new())) })
    }

    /// Has everyone look again. `edges` are the events that count as new even if they held before.
    pub(crate) fn raise(&self, edges: c_int) {
        self.changed.notify(usize::MAX);
        if let Some(subscribers) = &mut *lock(&self.subscribers) {
            subscribers.retain(|epoll| epoll.upgrade().is_some_and(|it| it.raise(self.id, edges)));
        }
    }

    /// Runs `insert` and adds `epoll` as one step, unless the socket is closed.
    pub(crate) fn subscribe(&self, epoll: &Arc<Epoll>, insert: impl FnOnce()) -> Option<()> {
        let mut subscribers = lock(&self.subscribers);
        let subscribers = subscribers.as_mut()?;
        insert();
        subscribers.retain(|it| it.strong_count() > 0 && it.as_ptr() != Arc::as_ptr(epoll));
        subscribers.push(Arc::downgrade(epoll));
        Some(())
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.subscribers).is_none()
    }

    /// Takes the socket out of every epoll, for good.
    pub(crate) fn close(&self) {
        let subscribers = lock(&self.subscribers).take();
        for epoll in subscribers.iter().flatten().filter_map(Weak::upgrade) {
            epoll.remove(self.id);
        }
        self.changed.notify(usize::MAX);
    }
}

impl Observer for Signal {
    fn on_events(&self, is_readable: bool, is_writable: bool) {
        self.raise(flag(is_readable, SRT_EPOLL_IN) | flag(is_writable, SRT_EPOLL_OUT));
    }
}

pub(crate) fn flag(holds: bool, event: c_int) -> c_int {
    if holds { event } else { 0 }
}
