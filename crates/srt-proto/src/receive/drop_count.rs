//! The live messages that a reader misses besides those that the receiver drops one by one.

#[derive(Debug, Default)]
pub(super) struct DropCount {
    /// What the sender has dropped unsent. Its low 32 bits are the latest count on the wire.
    expired: u64,
    /// From which packet on nothing reaches the reader, and how many were dropped before it.
    given_up: Option<(u64, u64)>,
    /// One past the sender's last packet, if it has said so.
    stated_end: u64,
}

impl DropCount {
    pub(super) fn on_expired_count(&mut self, count: u32) {
        let news = count.wrapping_sub(self.expired as u32) as i32;
        self.expired = self.expired.saturating_add(news.max(0) as u64);
    }

    pub(super) fn give_up(&mut self, from: u64, dropped_before: u64) {
        self.given_up.get_or_insert((from, dropped_before));
    }

    pub(super) fn on_stated_end(&mut self, end: u64) {
        self.stated_end = end;
    }

    /// Adds to those `dropped` one by one. `end` is one past the highest packet that has come.
    pub(super) fn total(&self, dropped: u64, end: u64) -> u64 {
        let (from, dropped) = self.given_up.unwrap_or((end, dropped));
        (dropped + end.max(self.stated_end) - from).saturating_add(self.expired)
    }
}
