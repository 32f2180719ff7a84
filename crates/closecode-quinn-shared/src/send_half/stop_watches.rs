//! Bounds quinn's table for `stopped`, which never loses a stream that this end resets.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MAX_WATCHES: usize = 4096;

/// How many streams of a connection have an entry because a write of theirs was blocked.
#[derive(Debug, Default)]
pub(crate) struct StopWatches(AtomicUsize);

impl StopWatches {
    /// Whether one more stream may have an entry.
    pub(super) fn begin(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |n| (n < MAX_WATCHES).then_some(n + 1)).is_ok()
    }

    /// For a stream that was finished or stopped, whose entry quinn does remove.
    pub(super) fn end(&self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_watch_that_ends_makes_room() {
        let watches = StopWatches::default();
        assert!((0..MAX_WATCHES).all(|_| watches.begin()) && !watches.begin());
        watches.end();
        assert!(watches.begin() && !watches.begin());
    }
}
