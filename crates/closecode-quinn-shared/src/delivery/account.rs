//! The totals over one connection's written data.
//!
//! quinn releases data while it holds its lock, so nothing here may call it.

use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize, Ordering::SeqCst};

use crate::assumption::Assumption;

/// How much more than their payload a connection's copies may hold of bytes that quinn did not take.
const UNUSED_ALLOWANCE: isize = 128 << 10;

static KEEPS_BUFFERS: Assumption = Assumption::new(
    "quinn released written data before it was acknowledged, so a graceful close with an \
     unfinished stream takes its whole deadline and reports the data as undelivered",
);

#[derive(Debug, Default)]
pub(crate) struct Account {
    /// Over the copies that quinn keeps: the bytes that it took, less those that it did not.
    balance: AtomicIsize,
    /// How many ACK frames must have come for the releases so far.
    acks_due: AtomicU64,
    /// The streams with data and no FIN. Only a release speaks for their delivery.
    unfinished: AtomicUsize,
    has_released_early: AtomicBool,
}

impl Account {
    pub(crate) fn add_copy(&self, len: usize, taken: usize) {
        self.balance.fetch_add(2 * taken as isize - len as isize, SeqCst);
    }

    pub(crate) fn remove_copy(&self, len: usize, taken: usize) {
        self.balance.fetch_sub(2 * taken as isize - len as isize, SeqCst);
    }

    /// How large a copy may be, given that quinn may take next to none of it.
    pub(crate) fn may_go_unused(&self) -> usize {
        (UNUSED_ALLOWANCE + self.balance.load(SeqCst)).try_into().unwrap_or(0)
    }

    pub(crate) fn begin_stream(&self) {
        self.unfinished.fetch_add(1, SeqCst);
    }

    pub(crate) fn finish_stream(&self) {
        self.unfinished.fetch_sub(1, SeqCst);
    }

    pub(crate) fn expect_acks(&self, count: u64) {
        self.acks_due.fetch_max(count, SeqCst);
    }

    pub(super) fn acks_due(&self) -> u64 {
        self.acks_due.load(SeqCst)
    }

    pub(crate) fn note_early_release(&self) {
        self.has_released_early.store(true, SeqCst);
        KEEPS_BUFFERS.has_failed();
    }

    /// Whether there is data whose delivery nothing will show.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.has_released_early.load(SeqCst) && self.unfinished.load(SeqCst) > 0
    }
}
