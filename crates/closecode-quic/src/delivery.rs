//! Knows when the peer has acknowledged what was written.
//!
//! quinn reports that only for a finished stream. But it keeps a written [`Bytes`] until all of it
//! is acknowledged or the stream is reset, so a buffer that notices its own release tells the rest.

use std::{
    mem,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use quinn::{StoppedError, VarInt};
use tokio::sync::Notify;

/// Counts the [`Hold`]s that are alive.
#[derive(Debug, Default)]
pub(crate) struct Outstanding {
    holds: AtomicUsize,
    released: Notify,
}

impl Outstanding {
    pub(crate) fn hold(self: &Arc<Self>) -> Hold {
        self.holds.fetch_add(1, Ordering::AcqRel);
        Hold(self.clone())
    }

    pub(crate) fn is_empty(&self) -> bool {
        // A writer takes a hold and then looks for a close; a closer records the close and then
        // looks here. With a plain load, each could miss the other.
        self.holds.fetch_add(0, Ordering::AcqRel) == 0
    }

    pub(crate) async fn emptied(&self) {
        loop {
            let released = self.released.notified();
            if self.is_empty() {
                return;
            }
            released.await;
        }
    }
}

pub(crate) struct Hold(Arc<Outstanding>);

impl Drop for Hold {
    fn drop(&mut self) {
        if self.0.holds.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.released.notify_waiters();
        }
    }
}

/// A copy of `data` that keeps `holds` for as long as quinn keeps any part of it.
pub(crate) fn tracked_copy(data: &[u8], holds: [Hold; 2]) -> Bytes {
    struct Tracked {
        data: Box<[u8]>,
        _holds: [Hold; 2],
    }

    impl AsRef<[u8]> for Tracked {
        fn as_ref(&self) -> &[u8] {
            &self.data
        }
    }

    Bytes::from_owner(Tracked { data: data.into(), _holds: holds })
}

/// From [`quinn::SendStream::stopped`]. It outlives the stream's handle.
pub(crate) type FinReceipt = BoxFuture<'static, Result<Option<VarInt>, StoppedError>>;

/// The finished streams whose FIN may not have been acknowledged yet.
#[derive(Default)]
pub(crate) struct Fins(Mutex<Vec<FinReceipt>>);

impl Fins {
    pub(crate) fn push(&self, receipt: FinReceipt) {
        let mut receipts = self.lock();
        if receipts.len() == receipts.capacity() {
            // Sweeping only when full, and then making as much room again, costs a constant amount
            // per stream and needs no task.
            receipts.retain_mut(|receipt| receipt.now_or_never().is_none());
            let unacknowledged = receipts.len();
            receipts.reserve(unacknowledged);
        }
        receipts.push(receipt);
    }

    /// Waits for all of them. False if the connection ended first.
    pub(crate) async fn acknowledged(&self) -> bool {
        let receipts = mem::take(&mut *self.lock());
        for receipt in receipts {
            if let Err(StoppedError::ConnectionLost(_)) = receipt.await {
                return false;
            }
        }
        true
    }

    fn lock(&self) -> MutexGuard<'_, Vec<FinReceipt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures::future;

    use super::*;

    #[test]
    fn a_copy_is_outstanding_until_its_last_part_is_released() {
        let outstanding = Arc::<Outstanding>::default();
        let mut tail = tracked_copy(b"head tail", [outstanding.hold(), outstanding.hold()]);
        drop(tail.split_to(5));
        assert_eq!(outstanding.emptied().now_or_never(), None);
        drop(tail);
        assert_eq!(outstanding.emptied().now_or_never(), Some(()));
    }

    #[test]
    fn acknowledged_fins_do_not_pile_up() {
        let fins = Fins::default();
        fins.push(future::pending().boxed());
        for _ in 0..1000 {
            fins.push(future::ok(None).boxed());
        }
        assert!(fins.lock().len() <= 8);
        assert_eq!(fins.acknowledged().now_or_never(), None);
    }
}
