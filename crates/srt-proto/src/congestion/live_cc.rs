//! LiveCC: live mode has no congestion control, only a maximum bandwidth that retransmissions count
//! against. Draft section 5.1.1, "Configuring Maximum Bandwidth".
//!
//! Section 5.1.2, "SRT's Default LiveCC Algorithm", spaces packets by their average size. Our
//! [`Pacer`](super::Pacer) counts each packet's own bytes, IP and UDP headers included.

use std::time::{Duration, Instant};

use crate::Config;

/// 1 Gbit/s, as the draft recommends.
const DEFAULT_MAX_BANDWIDTH: f64 = 125e6;
const MEASURING_PERIOD: Duration = Duration::from_secs(1);

/// The draft's INPUTBW_SET and INPUTBW_ESTIMATED modes. The sender applies MAXBW_SET itself, since
/// that holds in file mode too.
#[derive(Clone, Copy, Debug)]
enum InputBandwidth {
    Set(u64),
    Estimated { at_least: u64 },
}

/// Sizes are bytes on the wire, and rates are those per second.
#[derive(Debug)]
pub(crate) struct LiveCc {
    input: Option<InputBandwidth>,
    overhead: f64,
    period_began: Instant,
    period_bytes: u64,
    last_period_rate: Option<f64>,
    last_input: Option<Instant>,
}

impl LiveCc {
    pub(crate) fn new(now: Instant, config: &Config) -> Self {
        let mut live_cc = Self {
            input: None,
            overhead: 1.0,
            period_began: now,
            period_bytes: 0,
            last_period_rate: None,
            last_input: None,
        };
        live_cc.configure(config);
        live_cc
    }

    /// Takes the bandwidth options, and keeps the estimate of the input rate.
    pub(crate) fn configure(&mut self, Config { live, .. }: &Config) {
        let estimated = InputBandwidth::Estimated { at_least: live.min_input_bandwidth };
        self.input =
            live.follows_input.then(|| live.input_bandwidth.map_or(estimated, InputBandwidth::Set));
        self.overhead = 1.0 + f64::from(live.overhead_percent) / 100.0;
    }

    pub(crate) fn on_input(&mut self, now: Instant, bytes: u64) {
        // A pause says nothing about the rate of what follows it.
        let resumed =
            self.last_input.replace(now).is_none_or(|last| last + MEASURING_PERIOD / 2 < now);
        let elapsed = now.saturating_duration_since(self.period_began);
        if resumed || elapsed >= MEASURING_PERIOD {
            self.last_period_rate =
                (!resumed).then(|| self.period_bytes as f64 / elapsed.as_secs_f64());
            (self.period_began, self.period_bytes) = (now, 0);
        }
        self.period_bytes += bytes;
    }

    pub(crate) fn max_bandwidth(&self) -> f64 {
        let input = match (self.input, self.last_period_rate) {
            (Some(InputBandwidth::Set(rate)), _) => rate as f64,
            (Some(InputBandwidth::Estimated { at_least }), Some(measured)) => measured
                .max(at_least as f64)
                .max(self.period_bytes as f64 / MEASURING_PERIOD.as_secs_f64()),
            _ => return DEFAULT_MAX_BANDWIDTH,
        };
        input * self.overhead
    }
}
