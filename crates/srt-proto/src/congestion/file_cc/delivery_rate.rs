//! Delivery rate estimation, at the sender. It takes the place of the receiver's estimates of draft
//! section 5.2.1.3, "Link Capacity and Receiving Rate Estimation".
//!
//! SRT has no selective acknowledgement, so this counts transmissions instead of packets: once one
//! is known to have arrived, everything sent before it has left the network, and what was not
//! reported lost was delivered.

use std::time::{Duration, Instant};

/// The sampler's state at the moment of one transmission.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transmission {
    /// Bytes ever sent, this transmission included. It orders transmissions.
    pub(crate) position: u64,
    pub(crate) sent_at: Instant,
    delivered: u64,
    last_arrival: Arrival,
    app_limited: bool,
}

/// The latest transmission known to have arrived.
#[derive(Clone, Copy, Debug)]
struct Arrival {
    sent_at: Instant,
    learned_at: Instant,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RateSample {
    pub(super) bytes: u64,
    pub(super) interval: Duration,
    /// The sender had too little to send, so the path may be faster than this.
    pub(super) app_limited: bool,
}

/// All counts are bytes on the wire.
#[derive(Debug)]
pub(super) struct Sampler {
    pub(super) sent: u64,
    /// Those that were delivered or lost.
    pub(super) resolved: u64,
    pub(super) lost: u64,
    last_arrival: Arrival,
    app_limited_until: u64,
}

impl Sampler {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            sent: 0,
            resolved: 0,
            lost: 0,
            last_arrival: Arrival { sent_at: now, learned_at: now },
            app_limited_until: 0,
        }
    }

    pub(super) fn in_flight(&self) -> u64 {
        self.sent - self.resolved
    }

    fn delivered(&self) -> u64 {
        self.resolved.saturating_sub(self.lost)
    }

    pub(super) fn on_sent(&mut self, now: Instant, bytes: u64) -> Transmission {
        // Idle time says nothing about the path.
        if self.in_flight() == 0 {
            self.last_arrival = Arrival { sent_at: now, learned_at: now };
        }
        self.sent += bytes;
        Transmission {
            position: self.sent,
            sent_at: now,
            delivered: self.delivered(),
            last_arrival: self.last_arrival,
            app_limited: self.resolved < self.app_limited_until,
        }
    }

    pub(super) fn on_app_limited(&mut self) {
        self.app_limited_until = self.sent + 1;
    }

    /// `None` if a later transmission was already known to have arrived.
    pub(super) fn on_arrived(
        &mut self,
        now: Instant,
        transmission: &Transmission,
    ) -> Option<RateSample> {
        if transmission.position <= self.resolved {
            return None;
        }
        self.resolved = transmission.position;
        self.last_arrival = Arrival { sent_at: transmission.sent_at, learned_at: now };
        // Bunched ACKs shorten one interval and bursts the other, so the longer is the true one.
        let sending =
            transmission.sent_at.saturating_duration_since(transmission.last_arrival.sent_at);
        let learning = now.saturating_duration_since(transmission.last_arrival.learned_at);
        Some(RateSample {
            bytes: self.delivered().saturating_sub(transmission.delivered),
            interval: sending.max(learning),
            app_limited: transmission.app_limited,
        })
    }
}
