//! The bounded queue between a listener's task and the swarm.
//!
//! A caller holds its permit until its handshake is over, so the limit also binds a swarm that takes
//! every caller at once. When there is none, a caller takes that of an address which holds more.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
};

use closecode::eviction::Pool;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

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
    holders: Pool<OwnedSemaphorePermit>,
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
        let (holders, is_closed) = (Pool::new(size), AtomicBool::new(false));
        let state = Arc::new(State { size, permits, holders, is_closed });
        (Self { state: state.clone(), queue: sender }, AcceptQueue { state, queue })
    }

    #[cfg(feature = "quic")]
    pub(crate) fn size(&self) -> usize {
        self.state.size
    }

    pub(crate) fn available(&self) -> usize {
        self.state.permits.available_permits()
    }

    #[cfg(feature = "srt")]
    pub(crate) fn has_room_for(&self, remote: SocketAddr) -> bool {
        self.available() > 0 || self.state.holders.can_evict_for(remote.ip())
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
        let State { permits, holders, .. } = &*self.state;
        // The slot comes first, so that nobody is evicted for a caller that cannot be queued.
        let place = self.queue.try_reserve().ok().and_then(|slot| {
            let free = permits.clone().try_acquire_owned().ok();
            Some((slot, free.or_else(|| holders.evict_for(remote.ip()))?))
        });
        let Some((slot, permit)) = place else {
            return tracing::debug!(%remote, "refused: the accept queue is full");
        };
        let entry = holders.insert(remote.ip(), permit);
        let evicted = || Err(io::Error::other("too many handshakes are under way"));
        let upgrade = holding((), async move { entry.run(upgrade).await.unwrap_or_else(evicted) });
        slot.send(Incoming { remote, local_ip, upgrade });
    }

    /// The output of `next`, unless the port is given up first.
    #[cfg(feature = "srt")]
    pub(crate) async fn while_open<T>(&self, next: impl Future<Output = Option<T>>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.queue.closed() => None,
            next = next => next,
        }
    }
}
