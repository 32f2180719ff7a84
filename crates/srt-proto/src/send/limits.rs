//! How much the send buffer holds.
//!
//! To ride out an outage that the latency covers, a live sender has to hold a latency's worth of the
//! stream. So the default limits grow by that much, at the rate that was last sent without delay. A
//! writer that keeps no pace never shows such a rate, and is held up at the base size.

use std::time::{Duration, Instant};

use crate::{Config, handshake::Negotiated};

const MEASURING_PERIOD: Duration = Duration::from_secs(1);

/// A limit on bytes or on packets.
#[derive(Debug)]
struct Limit {
    current: usize,
    base: usize,
    max: usize,
    /// Written in this period.
    input: usize,
}

impl Limit {
    fn new(base: usize, max: usize) -> Self {
        Self { current: base, base, max, input: 0 }
    }

    fn end_period(&mut self, periods_per_latency: Option<f64>) {
        let input = std::mem::take(&mut self.input) as f64;
        if let Some(periods) = periods_per_latency {
            self.current = self.base.saturating_add((input * periods) as usize).min(self.max);
        }
    }
}

/// Each holds for what is unacknowledged, and again for what is unsent.
#[derive(Debug)]
pub(super) struct SendLimits {
    bytes: Limit,
    packets: Limit,
    /// Zero without timed delivery.
    latency: Duration,
    period_began: Instant,
}

impl SendLimits {
    pub(super) fn new(now: Instant, config: &Config, negotiated: &Negotiated) -> Self {
        Self {
            bytes: Limit::new(config.send_buffer, config.max_sizes.send_buffer),
            packets: Limit::new(config.flow_window, config.max_sizes.flow_window),
            latency: negotiated.send_latency.unwrap_or_default(),
            period_began: now,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.current
    }

    pub(super) fn packets(&self) -> u64 {
        self.packets.current as u64
    }

    /// Takes a live message, and the bytes and messages that are unsent with it.
    pub(super) fn on_input(&mut self, now: Instant, len: usize, unsent: (usize, usize)) {
        let elapsed = now.saturating_duration_since(self.period_began);
        if elapsed >= MEASURING_PERIOD {
            let keeps_up = unsent.0 < self.bytes.base / 4 && unsent.1 < self.packets.base / 4;
            let periods = keeps_up.then(|| self.latency.div_duration_f64(elapsed));
            self.bytes.end_period(periods);
            self.packets.end_period(periods);
            self.period_began = now;
        }
        self.bytes.input += len;
        self.packets.input += 1;
    }
}
