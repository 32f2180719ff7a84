//! The bounded queue between a listener's task and the swarm.
//!
//! A caller holds its place until its handshake is over, so the limit also binds a swarm that takes
//! every caller at once.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Upgrade;

pub(super) struct Caller {
    pub(super) remote: SocketAddr,
    /// The address that was called, where the system tells.
    pub(super) local_ip: Option<IpAddr>,
    pub(super) upgrade: Upgrade,
}

#[derive(Clone)]
pub(crate) struct Backlog {
    places: Arc<Semaphore>,
    queue: mpsc::Sender<Caller>,
}

impl Backlog {
    pub(super) fn new(size: usize) -> (Self, mpsc::Receiver<Caller>) {
        let (queue, callers) = mpsc::channel(size.max(1));
        (Self { places: Arc::new(Semaphore::new(size)), queue }, callers)
    }

    pub(crate) fn free_places(&self) -> usize {
        self.places.available_permits()
    }

    /// Whether the listener has been removed.
    #[cfg(feature = "srt")]
    pub(crate) fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    /// Queues a caller. If there is no place, `upgrade` is dropped, which must refuse it.
    pub(crate) fn offer(&self, remote: SocketAddr, local_ip: Option<IpAddr>, upgrade: Upgrade) {
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            return tracing::debug!(%remote, "refused: the accept queue is full");
        };
        let upgrade = holding(place, upgrade).boxed();
        // There is room for every place, so this fails only once the listener is gone.
        let _ = self.queue.try_send(Caller { remote, local_ip, upgrade });
    }

    /// The output of `next`, unless the listener is removed first.
    pub(crate) async fn while_open<T>(&self, next: impl Future<Output = Option<T>>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.queue.closed() => None,
            next = next => next,
        }
    }
}

async fn holding<T>(_place: OwnedSemaphorePermit, work: impl Future<Output = T>) -> T {
    work.await
}
