//! Holds a steady live stream's messages back, so that several leave in one GSO batch.
//!
//! The draft has none of this. GSO cannot join packets for different addresses, so a port with many
//! viewers otherwise pays the kernel's whole path for each. A message keeps its timestamp, and so its
//! play time. The wait comes out of the time for retransmissions, so only a little of what is spare is
//! used, and none on a path that is losing packets.

use std::time::{Duration, Instant};

use crate::seq::SeqNo;

/// The most messages that wait, which is within the burst that RFC 9002 allows in section 7.7.
pub(super) const MAX_MESSAGES: usize = 8;
const MAX_PERIOD: Duration = Duration::from_millis(20);
/// The latency that retransmissions keep to themselves, in round trips.
const RESERVED_ROUND_TRIPS: u32 = 4;
/// A period is this share of the rest. A lost batch costs two: its own, and the next, which shows the gap.
const SHARE_OF_SPARE: u32 = 16;
/// For this long after a loss, nothing is held.
const LOSS_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Coalescing {
    is_enabled: bool,
    /// From one batch to the next. Zero until the peer has reported the round trip.
    period: Duration,
    /// Where in a period the first batch leaves, in 256ths. It differs between connections, so that
    /// the batches of one stream's viewers do not add up to one burst.
    phase: u8,
    /// Absent unless the stream is steady.
    next_batch_at: Option<Instant>,
    is_holding: bool,
    last_message_at: Instant,
    paused_until: Instant,
}

impl Coalescing {
    pub(super) fn new(now: Instant, initial_seq: SeqNo) -> Self {
        Self {
            is_enabled: false,
            period: Duration::ZERO,
            phase: initial_seq.value() as u8,
            next_batch_at: None,
            is_holding: false,
            last_message_at: now,
            paused_until: now,
        }
    }

    pub(super) fn set_enabled(&mut self, is_enabled: bool) {
        self.is_enabled = is_enabled;
        self.is_holding &= is_enabled;
    }

    pub(super) fn on_rtt(&mut self, rtt: Duration, latency: Duration) {
        let spare = latency.saturating_sub(rtt * RESERVED_ROUND_TRIPS);
        self.period = (spare / SHARE_OF_SPARE).min(MAX_PERIOD);
    }

    pub(super) fn on_loss(&mut self, now: Instant) {
        (self.is_holding, self.paused_until) = (false, now + LOSS_PAUSE);
    }

    /// Takes a message with the timestamp `origin`, which makes `unsent` of them. If it may not wait,
    /// those before it leave too.
    pub(super) fn on_message(
        &mut self,
        now: Instant,
        origin: Instant,
        unsent: usize,
        may_wait: bool,
    ) {
        if !self.is_enabled {
            return;
        }
        let gap = now.saturating_duration_since(std::mem::replace(&mut self.last_message_at, now));
        let is_recent = |time: Instant| now.saturating_duration_since(time) < self.period;
        let may_wait = may_wait && is_recent(origin) && now >= self.paused_until;
        if unsent == 1 {
            self.is_holding = may_wait && gap < self.period;
            self.next_batch_at = self.is_holding.then(|| match self.next_batch_at {
                Some(at) if now < at => at,
                Some(at) if is_recent(at) => at + self.period,
                _ => now + self.period * self.phase.into() / 256,
            });
        }
        // The batch does not wait for its time if no further message is likely by then.
        let may_grow = unsent < MAX_MESSAGES && Some(now + gap) < self.next_batch_at;
        self.is_holding &= may_wait && may_grow;
    }

    /// When the unsent messages may leave, if they have been held.
    pub(super) fn held_until(&self) -> Option<Instant> {
        self.next_batch_at.filter(|_| self.is_holding)
    }
}
