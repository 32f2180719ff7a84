//! The bounded queue between a listener's task and the swarm.
//!
//! A caller holds its permit until its handshake is over, so the limit also binds a swarm that takes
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

pub(super) struct Incoming {
    pub(super) remote: SocketAddr,
    /// The address that was called, where the system tells.
    pub(super) local_ip: Option<IpAddr>,
    pub(super) upgrade: Upgrade,
}

/// The swarm's end of the queue.
pub(super) struct AcceptQueue {
    state: Arc<State>,
    queue: mpsc::Receiver<Incoming>,
}

impl AcceptQueue {
    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Incoming>> {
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
        self.state.permits.available_permits() < self.state.size
    }
}

struct State {
    size: usize,
    permits: Arc<Semaphore>,
    is_closed: AtomicBool,
}

/// The task's end of the queue.
#[derive(Clone)]
pub(crate) struct Backlog {
    state: Arc<State>,
    queue: mpsc::Sender<Incoming>,
}

impl Backlog {
    pub(super) fn new(size: usize) -> (Self, AcceptQueue) {
        let (sender, queue) = mpsc::channel(size.max(1));
        let permits = Arc::new(Semaphore::new(size));
        let state = Arc::new(State { size, permits, is_closed: AtomicBool::new(false) });
        (Self { state: state.clone(), queue: sender }, AcceptQueue { state, queue })
    }

    pub(crate) fn available(&self) -> usize {
        self.state.permits.available_permits()
    }

    /// Whether the listener has been removed.
    pub(crate) fn is_closed(&self) -> bool {
        self.state.is_closed.load(Ordering::Relaxed) || self.queue.is_closed()
    }

    /// Queues a caller. If there is no permit, `upgrade` is dropped, which must refuse it.
    pub(crate) fn offer(&self, remote: SocketAddr, local_ip: Option<IpAddr>, upgrade: Upgrade) {
        if self.is_closed() {
            return tracing::debug!(%remote, "refused: the listener has been removed");
        }
        let Ok(permit) = self.state.permits.clone().try_acquire_owned() else {
            return tracing::debug!(%remote, "refused: the accept queue is full");
        };
        let upgrade = holding(permit, upgrade);
        // There is room for every permit, so this fails only once the port is gone.
        let _ = self.queue.try_send(Incoming { remote, local_ip, upgrade });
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
