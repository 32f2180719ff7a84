//! Link stability: whether a link gets its packets acknowledged in time.
//!
//! The draft leaves this open. The states are libsrt's, whose fresh and wary links are on probation
//! here. Unlike libsrt, only an ACK that advances counts as a sign of life.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::timing::{ACK_INTERVAL, Rtt, earliest};

/// A packet may go unacknowledged at least this long, if the latency leaves time for it.
const MIN_STABILITY_TIMEOUT: Duration = Duration::from_millis(60);
/// Packets queued on a link within this time are watched as one.
const BATCH_PERIOD: Duration = Duration::from_millis(5);
/// A link has to work for this many latencies before others go back to standby.
const PROBATION_LATENCIES: u32 = 4;

#[derive(Debug)]
pub(super) struct LinkStability {
    pub(super) is_active: bool,
    /// One past the last packet that was queued on it, and that the peer acknowledged on it.
    queued: u64,
    acknowledged: u64,
    /// Where each unacknowledged batch ends, and when it was queued. Empty while the link is unstable.
    unacknowledged: VecDeque<(u64, Instant)>,
    unstable_since: Option<Instant>,
    /// Present from its activation or recovery until it has proved itself.
    probation_ends: Option<Instant>,
    stability_timeout: Duration,
    probation: Duration,
}

impl LinkStability {
    pub(super) fn new() -> Self {
        Self {
            is_active: false,
            queued: 0,
            acknowledged: 0,
            unacknowledged: VecDeque::new(),
            unstable_since: None,
            probation_ends: None,
            stability_timeout: MIN_STABILITY_TIMEOUT,
            probation: Duration::ZERO,
        }
    }

    /// Judges the link by its ACK alone: a peer whose packets still come may be getting none of ours.
    pub(super) fn observe(
        &mut self,
        now: Instant,
        acknowledged: u64,
        rtt: &Rtt,
        latency: Duration,
    ) {
        // The rest of the latency is for the link that takes over, which may be slower.
        self.stability_timeout = (rtt.upper_bound() + rtt.smoothed())
            .max(MIN_STABILITY_TIMEOUT)
            .min(latency * 2 / 3)
            .max(rtt.smoothed() + 2 * ACK_INTERVAL + BATCH_PERIOD);
        self.probation = PROBATION_LATENCIES * latency.max(self.stability_timeout);

        if acknowledged > self.acknowledged {
            self.acknowledged = acknowledged;
            self.unacknowledged.retain(|&(end, _)| end > acknowledged);
            if self.unstable_since.take().is_some() {
                self.probation_ends = Some(now + self.probation);
                self.unacknowledged
                    .extend((acknowledged < self.queued).then_some((self.queued, now)));
            }
        }
        if self.ack_deadline().is_some_and(|at| at <= now) {
            self.unacknowledged.clear();
            self.unstable_since = Some(now);
        }
        self.probation_ends.take_if(|at| *at <= now);
    }

    pub(super) fn on_queued(&mut self, now: Instant, end: u64) {
        if end > std::mem::replace(&mut self.queued, end) && !self.is_unstable() {
            match self.unacknowledged.back_mut() {
                Some((batch_end, at)) if now < *at + BATCH_PERIOD => *batch_end = end,
                _ => self.unacknowledged.push_back((end, now)),
            }
        }
    }

    fn ack_deadline(&self) -> Option<Instant> {
        self.unacknowledged.front().map(|&(_, queued_at)| queued_at + self.stability_timeout)
    }

    pub(super) fn activate(&mut self, now: Instant) {
        if !std::mem::replace(&mut self.is_active, true) {
            self.probation_ends = Some(now + self.probation);
        }
    }

    pub(super) fn is_on_probation(&self) -> bool {
        self.probation_ends.is_some()
    }

    pub(super) fn is_unstable(&self) -> bool {
        self.unstable_since.is_some()
    }

    /// While no link gets anything through, the fault may be the peer's reader.
    pub(super) fn restart_unstable_timer(&mut self, now: Instant) {
        self.unstable_since = self.unstable_since.and(Some(now));
    }

    /// When it will have been unstable for `limit`.
    pub(super) fn unstable_deadline(&self, limit: Duration) -> Option<Instant> {
        self.unstable_since.map(|since| since + limit)
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        earliest([self.ack_deadline(), self.probation_ends])
    }
}
