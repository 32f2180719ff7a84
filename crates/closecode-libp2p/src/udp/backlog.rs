//! The bounded queue between a listener's task and the swarm.
//!
//! A caller holds its place until its handshake is over, so the limit also binds a swarm that takes
//! every caller at once.

use std::{
    net::{IpAddr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
};

use tokio::sync::{Semaphore, mpsc};

use super::{Upgrade, holding};

pub(super) struct Caller {
    pub(super) remote: SocketAddr,
    /// The address that was called, where the system tells.
    pub(super) local_ip: Option<IpAddr>,
    pub(super) upgrade: Upgrade,
}

/// The swarm's end of the queue.
pub(super) struct Callers {
    state: Arc<State>,
    queue: mpsc::Receiver<Caller>,
}

impl Callers {
    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Caller>> {
        self.queue.poll_recv(cx)
    }

    /// Refuses those who wait, and all who come until it is reopened.
    pub(super) fn close(&mut self) {
        self.state.is_closed.store(true, Ordering::Relaxed);
        while self.queue.try_recv().is_ok() {}
    }

    pub(super) fn reopen(&self) {
        self.state.is_closed.store(false, Ordering::Relaxed);
    }

    pub(super) fn any_in_handshake(&self) -> bool {
        self.state.places.available_permits() < self.state.size
    }
}

struct State {
    size: usize,
    places: Arc<Semaphore>,
    is_closed: AtomicBool,
}

/// The task's end of the queue.
#[derive(Clone)]
pub(crate) struct Backlog {
    state: Arc<State>,
    queue: mpsc::Sender<Caller>,
}

impl Backlog {
    pub(super) fn new(size: usize) -> (Self, Callers) {
        let (sender, queue) = mpsc::channel(size.max(1));
        let places = Arc::new(Semaphore::new(size));
        let state = Arc::new(State { size, places, is_closed: AtomicBool::new(false) });
        (Self { state: state.clone(), queue: sender }, Callers { state, queue })
    }

    pub(crate) fn free_places(&self) -> usize {
        self.state.places.available_permits()
    }

    /// Whether the listener has been removed.
    pub(crate) fn is_closed(&self) -> bool {
        self.state.is_closed.load(Ordering::Relaxed) || self.queue.is_closed()
    }

    /// Queues a caller. If there is no place, `upgrade` is dropped, which must refuse it.
    pub(crate) fn offer(&self, remote: SocketAddr, local_ip: Option<IpAddr>, upgrade: Upgrade) {
        if self.is_closed() {
            return tracing::debug!(%remote, "refused: the listener has been removed");
        }
        let Ok(place) = self.state.places.clone().try_acquire_owned() else {
            return tracing::debug!(%remote, "refused: the accept queue is full");
        };
        let upgrade = holding(place, upgrade);
        // There is room for every place, so this fails only once the port is gone.
        let _ = self.queue.try_send(Caller { remote, local_ip, upgrade });
    }

    /// The output of `next`, unless the port is given up first.
    pub(crate) async fn while_open<T>(&self, next: impl Future<Output = Option<T>>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.queue.closed() => None,
            next = next => next,
        }
    }
}
