//! The copies of written data that quinn keeps, and what they cost.

use std::{
    cell::Cell,
    slice,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    task::{Poll, Waker},
};

use bytes::Bytes;
use futures_util::task::AtomicWaker;
use quinn::WriteError;
use smallvec::SmallVec;

use crate::delivery::{Account, Delivery, Hold};

/// A copy of which quinn takes no more than this costs several times its payload. One of up to this
/// size shares an allocation with its bookkeeping.
const SHORT: usize = 96;

thread_local! {
    static HAS_RELEASED: Cell<bool> = const { Cell::new(false) };
}

/// What is known of one stream's unacknowledged copies. It goes with the last of them.
#[derive(Debug)]
pub struct Copies {
    account: Arc<Account>,
    /// How many ACK frames must have come before they can all be gone, or 0.
    acks_due: AtomicU64,
    short: AtomicUsize,
    waker: AtomicWaker,
}

impl Copies {
    pub(super) fn new(account: Arc<Account>) -> Self {
        Self { account, acks_due: 0.into(), short: 0.into(), waker: AtomicWaker::new() }
    }

    /// How many are short.
    pub(super) fn short(&self) -> usize {
        self.short.load(Relaxed)
    }

    /// Has `waker` woken when a short one is released.
    pub(super) fn register(&self, waker: &Waker) {
        self.waker.register(waker);
    }

    /// Call this before a reset, which releases them without an acknowledgement.
    pub(super) fn expect_no_ack(&self) {
        self.acks_due.store(0, Relaxed);
    }

    fn release_short(&self) {
        self.short.fetch_sub(1, Relaxed);
        self.waker.wake();
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        self.account.expect_acks(*self.acks_due.get_mut());
    }
}

/// Offers `write` a copy of `data`, which keeps `hold` for as long as any part of it is kept.
pub(super) fn write(
    delivery: &Delivery,
    hold: &Arc<Hold<Copies>>,
    data: &[u8],
    write: impl FnOnce(&mut [Bytes]) -> Poll<Result<usize, WriteError>>,
) -> Poll<Result<usize, WriteError>> {
    let copies = &hold.state;
    let acks = (copies.acks_due.load(Relaxed) == 0).then(|| delivery.checked_acks());
    let (mut copy, charge) = if data.len() <= SHORT {
        copies.short.fetch_add(1, Relaxed);
        (
            Bytes::from_owner(ShortCopy { data: SmallVec::from_slice(data), hold: hold.clone() }),
            None,
        )
    } else {
        let charge = Arc::new(Charge { hold: hold.clone(), len: data.len(), taken: 0.into() });
        (Bytes::from_owner(LongCopy { data: data.into(), _charge: charge.clone() }), Some(charge))
    };

    HAS_RELEASED.set(false);
    let outcome = write(slice::from_mut(&mut copy));
    if let Poll::Ready(Ok(taken @ 1..)) = outcome {
        // No acknowledgement is read on this thread in the middle of a write.
        if HAS_RELEASED.get() {
            copies.account.note_early_release();
        }
        if let Some(acks) = acks {
            copies.acks_due.store(acks + 1, Relaxed);
        }
        if let Some(charge) = charge {
            charge.enter(taken);
        }
    }
    outcome
}

struct ShortCopy {
    data: SmallVec<[u8; SHORT]>,
    hold: Arc<Hold<Copies>>,
}

impl AsRef<[u8]> for ShortCopy {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for ShortCopy {
    fn drop(&mut self) {
        HAS_RELEASED.set(true);
        self.hold.state.release_short();
    }
}

struct LongCopy {
    data: Box<[u8]>,
    _charge: Arc<Charge>,
}

impl AsRef<[u8]> for LongCopy {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for LongCopy {
    fn drop(&mut self) {
        HAS_RELEASED.set(true);
    }
}

/// A long copy's entry in the account. It is apart from the copy, which is out of reach by the time
/// that quinn says how much it took.
struct Charge {
    hold: Arc<Hold<Copies>>,
    len: usize,
    taken: AtomicUsize,
}

impl Charge {
    fn enter(&self, taken: usize) {
        let copies = &self.hold.state;
        self.taken.store(taken, Relaxed);
        copies.account.add_copy(self.len, taken);
        if taken <= SHORT {
            copies.short.fetch_add(1, Relaxed);
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let (copies, taken) = (&self.hold.state, *self.taken.get_mut());
        if taken > 0 {
            copies.account.remove_copy(self.len, taken);
            if taken <= SHORT {
                copies.release_short();
            }
        }
    }
}

/// These stand in for versions of quinn that treat a written buffer differently.
#[cfg(all(test, feature = "tls"))]
mod tests {
    use std::{mem, pin::pin};

    use futures_util::FutureExt;

    use super::*;
    use crate::delivery::tests::connect;

    /// Writes on a stream that stays unfinished. Returns the copy, unless the write `releases` it.
    fn write_once(delivery: &Delivery, len: usize, releases: bool) -> Option<Bytes> {
        let copies = Copies::new(delivery.account.clone());
        let (hold, mut kept) = (Hold::within(delivery.hold().unwrap(), copies), None);
        delivery.account.begin_stream();
        let outcome = write(delivery, &hold, &vec![0; len], |chunks| {
            kept = Some(mem::take(&mut chunks[0])).filter(|_| !releases);
            Poll::Ready(Ok(len))
        });
        assert_eq!(outcome, Poll::Ready(Ok(len)));
        kept
    }

    async fn receive_an_ack(connection: &quinn::Connection) {
        let (mut stream, _) = connection.open_bi().await.unwrap();
        stream.finish().unwrap();
        stream.stopped().await.unwrap();
    }

    #[tokio::test]
    async fn a_copy_is_waited_for_until_its_last_part_is_released() {
        let (connection, _peer) = connect().await;
        let delivery = Delivery::new(connection.clone());
        let mut tail = write_once(&delivery, 9, false).unwrap();
        receive_an_ack(&connection).await;
        let mut acknowledged = pin!(delivery.acknowledged());
        drop(tail.split_to(5));
        assert_eq!((&mut acknowledged).now_or_never(), None);
        assert!(delivery.hold().is_none());
        drop(tail);
        assert_eq!(acknowledged.now_or_never(), Some(true));
    }

    #[tokio::test]
    async fn data_that_quinn_copies_counts_as_delivered_only_with_its_fin() {
        let (connection, _peer) = connect().await;
        for (len, is_finished) in [(1, false), (1000, false), (1, true)] {
            let delivery = Delivery::new(connection.clone());
            write_once(&delivery, len, true);
            receive_an_ack(&connection).await;
            if is_finished {
                delivery.account.finish_stream();
            }
            assert_eq!(delivery.acknowledged().now_or_never(), is_finished.then_some(true));
            assert_eq!(delivery.give_up(), !is_finished);
        }
    }

    #[tokio::test]
    async fn data_that_is_released_before_any_ack_does_not_count_as_delivered() {
        let (connection, _peer) = connect().await;
        let delivery = Delivery::new(connection.clone());
        drop(write_once(&delivery, 1000, false));
        assert_eq!(delivery.acknowledged().now_or_never(), None);

        // The next write finds out too, and later acknowledgements do not make up for it.
        let delivery = Delivery::new(connection.clone());
        drop(write_once(&delivery, 1000, false));
        let second = write_once(&delivery, 1000, false);
        receive_an_ack(&connection).await;
        drop(second);
        assert_eq!(delivery.acknowledged().now_or_never(), None);
    }
}
