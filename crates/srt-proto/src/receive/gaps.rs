//! Doing without packets.

use std::{ops::Range, time::Instant};

use super::Receiver;
use crate::{Stats, seq::SeqNo};

impl Receiver {
    /// A stream cannot do without any of its bytes, so there the request is ignored.
    pub(crate) fn on_drop_request(
        &mut self,
        now: Instant,
        first: SeqNo,
        last: SeqNo,
        stats: &mut Stats,
    ) {
        if let Some(last) = self.index(last).filter(|_| !self.inbox.is_stream()) {
            self.skip_what_the_group_has(last + 1);
            let packets = self.index(first).unwrap_or(0)..self.limit.min(last + 1);
            if !self.rate_limiter.try_acquire(
                now,
                packets.end.saturating_sub(packets.start.max(self.reorder.next())),
            ) {
                return;
            }
            self.give_up(now, packets, stats);
            self.acks.request_full();
            self.advance(now, stats);
        }
    }

    pub(super) fn give_up(&mut self, now: Instant, packets: Range<u64>, stats: &mut Stats) {
        // From the front, a gap of any length costs the work of one packet.
        while packets.contains(&self.reorder.next()) {
            let last = self.losses.first_end().map_or(packets.end, |end| end.min(packets.end)) - 1;
            stats.packets_dropped += last - self.reorder.next();
            self.skip_to(last);
            self.settle(now, last, None, stats);
        }
        for index in packets.start.max(self.reorder.next())..packets.end {
            if self.reorder.is_missing(index) {
                self.settle(now, index, None, stats);
            }
        }
    }

    /// Forgets the packets before `index`, of which none may be held.
    pub(super) fn skip_to(&mut self, index: u64) {
        if index > self.reorder.next() {
            self.reorder.skip_to(index);
            self.losses.remove_before(index);
            self.update_limit();
        }
    }
}
