//! A TCP-like flow that takes every loss for congestion, to share a bottleneck with.

use std::time::Instant;

use super::{Path, Wire};

/// CUBIC's constants, from RFC 9438.
const DECREASE: f64 = 0.7;
const GROWTH: f64 = 0.4;

/// Sizes are in packets. It counts what arrives, and repairs nothing.
pub(crate) struct CubicFlow {
    pub(crate) wire: Wire,
    acks: Wire,
    window: f64,
    /// When the window was last cut, what it was before, and the first packet sent after.
    cut: Option<(Instant, f64, u64)>,
    next: u64,
    /// Packets before this one have been acknowledged or lost.
    resolved: u64,
    pub(crate) delivered: u64,
}

impl CubicFlow {
    pub(crate) fn new(now: Instant, path: Path) -> Self {
        let (wire, acks) =
            (Wire::new(now, path, 0), Wire::new(now, Path { bottleneck: None, ..path }, 0));
        Self { wire, acks, window: 10.0, cut: None, next: 0, resolved: 0, delivered: 0 }
    }

    pub(crate) fn step(&mut self, now: Instant) {
        while let Some(packet) = self.wire.receive(now) {
            self.acks.send(now, &packet[..8]);
        }
        while let Some(ack) = self.acks.receive(now) {
            self.on_ack(now, u64::from_be_bytes(*ack.first_chunk().unwrap()));
        }
        // With a whole window lost, it starts over.
        if self.next_event().is_none() && self.next > self.resolved {
            (self.resolved, self.window) = (self.next, 2.0);
        }
        while ((self.next - self.resolved) as f64) < self.window {
            let mut packet = [0; 1472];
            packet[..8].copy_from_slice(&self.next.to_be_bytes());
            self.wire.send(now, &packet);
            self.next += 1;
        }
    }

    fn on_ack(&mut self, now: Instant, number: u64) {
        let has_lost = number > self.resolved;
        (self.resolved, self.delivered) = (number + 1, self.delivered + 1);
        match self.cut {
            cut if has_lost && cut.is_none_or(|(.., first)| number > first) => {
                self.cut = Some((now, self.window, self.next));
                self.window = (self.window * DECREASE).max(2.0);
            }
            None => self.window += 1.0,
            Some((at, peak, _)) => {
                let back_at_peak = (peak * (1.0 - DECREASE) / GROWTH).cbrt();
                let cubic = GROWTH * ((now - at).as_secs_f64() - back_at_peak).powi(3) + peak;
                // It is never slower than Reno would be on average.
                self.window += (cubic - self.window).clamp(0.53, self.window / 2.0) / self.window;
            }
        }
    }

    pub(crate) fn next_event(&self) -> Option<Instant> {
        crate::timing::earliest([self.wire.next_arrival(), self.acks.next_arrival()])
    }
}
