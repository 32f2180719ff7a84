//! Live mode has no congestion control, only a cap on the rate that retransmissions count against.

use std::time::{Duration, Instant};

use crate::{Config, config::InputRate};

/// 1 Gbit/s, as in libsrt.
const DEFAULT_CAP: f64 = 125e6;
const MEASURING_PERIOD: Duration = Duration::from_secs(1);

/// Sizes are bytes on the wire, and rates are those per second.
#[derive(Debug)]
pub(crate) struct LiveCc {
    input: Option<InputRate>,
    overhead: f64,
    period_began: Instant,
    period_bytes: u64,
    last_period_rate: Option<f64>,
    last_input: Option<Instant>,
}

impl LiveCc {
    pub(crate) fn new(now: Instant, config: &Config) -> Self {
        Self {
            input: config.live.input_rate,
            overhead: 1.0 + f64::from(config.live.overhead_percent) / 100.0,
            period_began: now,
            period_bytes: 0,
            last_period_rate: None,
            last_input: None,
        }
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
            (Some(InputRate::Declared(rate)), _) => rate as f64,
            (Some(InputRate::Measured { at_least }), Some(measured)) => measured
                .max(at_least as f64)
                .max(self.period_bytes as f64 / MEASURING_PERIOD.as_secs_f64()),
            _ => return DEFAULT_CAP,
        };
        input * self.overhead
    }
}
