//! The controller's cycle: try for more, drain the queue that this made, hold.

use std::time::{Duration, Instant};

/// Startup ends after this many rounds in which the rate grew by less than a quarter.
const STARTUP_FLAT_ROUNDS: u8 = 3;
/// While a hole holds the ACK back the flight looks fuller than it is, so draining has a limit.
const MAX_DRAIN_ROUNDS: u8 = 3;
const HOLD_ROUNDS: u8 = 6;
/// A try that gained this much found room, and the next follows at once.
const GOOD_PROBE: f64 = 1.15;
const RTT_PROBE_DURATION: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub(super) enum Phase {
    /// Doubles the rate every round.
    Startup {
        rate: f64,
        flat_rounds: u8,
    },
    /// Tries for more, for one round.
    Probe,
    /// The result of the try comes in meanwhile.
    Drain {
        rate_before: f64,
        rounds: u8,
    },
    Hold {
        rounds: u8,
    },
    /// Keeps the queue empty for a moment, to see the round-trip time without it.
    ProbeRtt {
        until: Instant,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RoundSummary {
    pub(super) best_rate: f64,
    pub(super) app_limited: bool,
    pub(super) heavy_loss: bool,
    pub(super) has_queue: bool,
}

impl Phase {
    pub(super) const START: Self = Self::Startup { rate: 0.0, flat_rounds: 0 };

    /// The pacing rate, as a multiple of the best delivery rate.
    pub(super) fn gain(self) -> f64 {
        match self {
            Self::Startup { .. } => 2.77,
            Self::Probe => 1.25,
            Self::Drain { .. } => 0.75,
            Self::Hold { .. } | Self::ProbeRtt { .. } => 1.0,
        }
    }

    pub(super) fn after_round(self, now: Instant, round: RoundSummary) -> Self {
        let drain = Self::Drain { rate_before: round.best_rate, rounds: 1 };
        match self {
            Self::Startup { rate, .. } if round.best_rate >= 1.25 * rate => {
                Self::Startup { rate: round.best_rate, flat_rounds: 0 }
            }
            Self::Startup { .. } if round.app_limited => self,
            Self::Startup { rate, flat_rounds }
                if flat_rounds + 1 < STARTUP_FLAT_ROUNDS && !round.heavy_loss =>
            {
                Self::Startup { rate, flat_rounds: flat_rounds + 1 }
            }
            Self::Startup { .. } | Self::Probe => drain,

            Self::Drain { rate_before, .. }
                if round.best_rate >= GOOD_PROBE * rate_before && !round.heavy_loss =>
            {
                Self::Probe
            }
            Self::Drain { rate_before, rounds } if round.has_queue && rounds < MAX_DRAIN_ROUNDS => {
                Self::Drain { rate_before, rounds: rounds + 1 }
            }
            Self::Drain { .. } => Self::Hold { rounds: 1 },

            Self::Hold { rounds } if rounds < HOLD_ROUNDS => Self::Hold { rounds: rounds + 1 },
            Self::ProbeRtt { until } if now < until => self,
            Self::Hold { .. } | Self::ProbeRtt { .. } => Self::Probe,
        }
    }

    /// `drained_at` is when the queue will have emptied.
    pub(super) fn on_min_rtt_expired(self, drained_at: Instant) -> Self {
        match self {
            Self::Startup { .. } => self,
            _ => Self::ProbeRtt { until: drained_at + RTT_PROBE_DURATION },
        }
    }
}
