//! Holds a steady live stream's messages back, so that several leave in one GSO batch.
//!
//! The draft has none of this. GSO cannot join packets for different addresses, so a port with many
//! viewers otherwise pays the kernel's whole path for each. A message keeps its timestamp, and so its
//! play time. The wait comes out of the time for retransmissions, so only a little of what is spare is
//! used, and none on a path that is losing packets.

use std::time::{Duration, Instant};

use crate::SocketId;

/// The most messages in a batch, which is within the burst that RFC 9002 allows in section 7.7.
pub(crate) const MAX_MESSAGES: usize = 8;
/// Below this, a timer's rounding would be most of the wait.
const MIN_PERIOD: Duration = Duration::from_millis(2);
const MAX_PERIOD: Duration = Duration::from_millis(20);
/// The latency that retransmissions keep to themselves, in round trips.
const RESERVED_ROUND_TRIPS: u32 = 4;
/// A period is this share of the rest. A lost batch costs two: its own, and the next, which shows the gap.
const SHARE_OF_SPARE: u32 = 16;
/// After a loss, nothing is held for this long. If the next comes as soon after that, the batches may be
/// its cause, and the pause doubles.
const MIN_PAUSE: Duration = Duration::from_secs(2);
const MAX_PAUSE: Duration = Duration::from_secs(512);

#[derive(Debug)]
pub(super) struct Coalescing {
    is_enabled: bool,
    /// From one batch to the next. Zero until the peer has reported the round trip.
    period: Duration,
    /// Shortens the first batch after a break, in time and in number. It differs between connections,
    /// so that the batches of one stream's viewers do not add up to one burst.
    phase: u8,
    /// Absent unless the stream is steady.
    next_batch_at: Option<Instant>,
    max_messages: usize,
    is_holding: bool,
    /// Whether a message has been held since one last found nothing unsent, even if its wait is over.
    was_held: bool,
    /// Its time and length.
    last_message: (Instant, usize),
    pause: Duration,
    paused_until: Instant,
}

impl Coalescing {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            is_enabled: false,
            period: Duration::ZERO,
            phase: 0,
            next_batch_at: None,
            max_messages: MAX_MESSAGES,
            is_holding: false,
            was_held: false,
            last_message: (now, 0),
            pause: Duration::ZERO,
            paused_until: now,
        }
    }

    pub(super) fn set_enabled(&mut self, is_enabled: bool, id: SocketId) {
        self.is_enabled = is_enabled;
        self.is_holding &= is_enabled;
        // Random, where the lowest bits may name a worker.
        self.phase = id.value().to_le_bytes()[2];
    }

    pub(super) fn on_rtt(&mut self, rtt: Duration, latency: Duration) {
        let period = latency.saturating_sub(rtt * RESERVED_ROUND_TRIPS) / SHARE_OF_SPARE;
        self.period = if period < MIN_PERIOD { Duration::ZERO } else { period.min(MAX_PERIOD) };
    }

    pub(super) fn on_loss(&mut self, now: Instant) {
        if let Some(since) = now.checked_duration_since(self.paused_until) {
            let pause = if since < MIN_PAUSE { 2 * self.pause } else { MIN_PAUSE };
            self.pause = pause.clamp(MIN_PAUSE, MAX_PAUSE);
        }
        self.paused_until = self.paused_until.max(now + self.pause);
        self.is_holding = false;
    }

    /// Takes a message with the timestamp `origin`, which makes `unsent` of them. If it may not wait,
    /// those before it leave too.
    pub(super) fn on_message(
        &mut self,
        now: Instant,
        (origin, len): (Instant, usize),
        unsent: usize,
        may_wait: bool,
    ) {
        let (last_at, last_len) = std::mem::replace(&mut self.last_message, (now, len));
        self.was_held &= unsent > 1;
        if !self.is_enabled {
            return;
        }
        let gap = now.saturating_duration_since(last_at);
        let is_recent = |time: Instant| now.saturating_duration_since(time) < self.period;
        // GSO cuts a batch at one size.
        let may_wait = may_wait && len == last_len && is_recent(origin) && now >= self.paused_until;
        if unsent == 1 {
            self.is_holding = may_wait && gap < self.period;
            (self.next_batch_at, self.max_messages) = match self.next_batch_at {
                _ if !self.is_holding => (None, 1),
                Some(at) if now < at => (Some(at), MAX_MESSAGES),
                Some(at) if is_recent(at) => (Some(at + self.period), MAX_MESSAGES),
                _ => (
                    Some(now + self.period * self.phase.into() / 256),
                    1 + usize::from(self.phase) % MAX_MESSAGES,
                ),
            };
        }
        // The batch does not wait for its time if no further message is likely by then.
        let may_grow = unsent < self.max_messages && Some(now + gap) < self.next_batch_at;
        self.is_holding &= may_wait && may_grow;
        self.was_held |= self.is_holding;
    }

    pub(super) fn was_held(&self) -> bool {
        self.was_held
    }

    /// When the unsent messages may leave, if they have been held.
    pub(super) fn held_until(&self) -> Option<Instant> {
        self.next_batch_at.filter(|_| self.is_holding)
    }
}
