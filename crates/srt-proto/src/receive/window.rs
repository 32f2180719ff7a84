//! The receive window: how many more packets the sender may send.
//!
//! In draft-sharabayko-srt, section 3.2.4, "ACK (Acknowledgment)", it is what is left of a buffer of
//! fixed size. A live buffer has to hold latency times rate, and the peer chooses both. So here the
//! packets that await their play time come on top of the base size, up to a limit, while those that
//! only await the reader do not. It counts packets, so tiny ones get no more room than full ones.

use std::time::Duration;

use crate::{Config, Stats, handshake::Negotiated, send::LIVE_WINDOW_RESERVE};

/// The packets in the receive buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Occupancy {
    /// In order, and waiting for nothing but the reader.
    pub(super) due: u64,
    /// In order, and before their play time.
    pub(super) waiting: u64,
    /// After a gap, and given to the reader at their play time at the latest.
    pub(super) held: u64,
}

#[derive(Debug)]
pub(super) struct ReceiveWindow {
    /// What the handshake states.
    base: u64,
    max: u64,
    /// Zero without timed delivery.
    latency: Duration,
    /// The share of the latency that two round trips take, up to all of it.
    flight_share: f32,
    is_full: bool,
}

impl ReceiveWindow {
    pub(super) fn new(config: &Config, negotiated: &Negotiated) -> Self {
        let base = config.receive_window(config.mss);
        let max = negotiated.receive_latency.map_or(base, |_| config.max_receive_window());
        Self {
            base: base as u64,
            max: max as u64,
            latency: negotiated.receive_latency.unwrap_or_default(),
            flight_share: 0.0,
            is_full: false,
        }
    }

    pub(super) fn base(&self) -> u64 {
        self.base
    }

    pub(super) fn can_grow(&self) -> bool {
        self.max > self.base
    }

    pub(super) fn on_rtt(&mut self, rtt: Duration) {
        if !self.latency.is_zero() {
            self.flight_share = (2.0 * rtt.div_duration_f32(self.latency)).min(1.0);
        }
    }

    /// How many packets there is room for, from the first missing one on.
    pub(super) fn room(&self, Occupancy { due, waiting, held }: Occupancy) -> u64 {
        // On a long, fast path more than the base size is in flight.
        let flight = self.base.max(((waiting + held) as f32 * self.flight_share) as u64);
        (flight + held).saturating_sub(due).min(self.max.saturating_sub(due + waiting))
    }

    /// Counts each time that it fills up with packets that are not yet due.
    pub(super) fn count_if_full(&mut self, occupancy: Occupancy, stats: &mut Stats) {
        let early = occupancy.waiting + occupancy.held;
        if self.is_full {
            self.is_full = early >= self.max / 2;
            return;
        }
        // A sender stops short of the end, and any reader is a little behind.
        let slack = LIVE_WINDOW_RESERVE.min(self.base / 4) + occupancy.due.min(self.max / 8);
        self.is_full = early + slack >= self.max;
        stats.receive_buffer_full += u64::from(self.is_full);
    }
}
