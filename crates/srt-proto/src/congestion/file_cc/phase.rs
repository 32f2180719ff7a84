//! The phases of FileCC, named after BBR's: start up, and then cycle through probing for bandwidth,
//! draining the queue that this made, and cruising.

use std::time::{Duration, Instant};

use super::min_rtt::Expiry;

/// Startup ends after this many rounds in which the rate grew by less than a quarter.
const STARTUP_FLAT_ROUNDS: u8 = 3;
/// A loss holds the cumulative ACK back, so more seems in flight than is. Draining needs a limit.
const MAX_DRAIN_ROUNDS: u8 = 3;
const CRUISE_ROUNDS: u8 = 6;
/// Long rounds end draining and cruising sooner: CUBIC grows by the clock, not by the round.
const LONGEST_PHASE: Duration = Duration::from_secs(1);
/// A probe that gained this much found room, and the next follows at once.
const GOOD_PROBE: f64 = 1.15;
const RTT_PROBE_DURATION: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub(super) enum Phase {
    /// Doubles the rate every round.
    Startup {
        rate: f64,
        flat_rounds: u8,
    },
    /// Sends faster than the path has delivered, for one round.
    ProbeUp,
    /// Sends slower to empty the queue, while the probe's result comes in.
    Drain {
        rate_before: f64,
        rounds: u8,
    },
    Cruise {
        rounds: u8,
    },
    /// Keeps the queue empty for a moment, to see the round-trip time without it.
    ProbeRtt {
        until: Instant,
        cause: Expiry,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RoundSummary {
    pub(super) max_rate: f64,
    pub(super) min_rtt: Duration,
    pub(super) app_limited: bool,
    pub(super) heavy_loss: bool,
    pub(super) has_queue: bool,
}

impl Phase {
    pub(super) const START: Self = Self::Startup { rate: 0.0, flat_rounds: 0 };

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Startup { .. } => "startup",
            Self::ProbeUp => "probe_up",
            Self::Drain { .. } => "drain",
            Self::Cruise { .. } => "cruise",
            Self::ProbeRtt { .. } => "probe_rtt",
        }
    }

    pub(super) fn is_probing_bandwidth(self) -> bool {
        !matches!(self, Self::Startup { .. } | Self::ProbeRtt { .. })
    }

    /// The pacing rate, as a multiple of the maximum delivery rate.
    pub(super) fn pacing_gain(self) -> f64 {
        match self {
            Self::Startup { .. } => 2.77,
            Self::ProbeUp => 1.25,
            Self::Drain { .. } => 0.75,
            Self::Cruise { .. } | Self::ProbeRtt { .. } => 1.0,
        }
    }

    pub(super) fn after_round(self, now: Instant, round: RoundSummary) -> Self {
        let drain = Self::Drain { rate_before: round.max_rate, rounds: 1 };
        let goes_on =
            |rounds: u8, most| rounds < most && round.min_rtt * rounds.into() < LONGEST_PHASE;
        match self {
            Self::Startup { rate, .. } if round.max_rate >= 1.25 * rate => {
                Self::Startup { rate: round.max_rate, flat_rounds: 0 }
            }
            Self::Startup { .. } if round.app_limited => self,
            Self::Startup { rate, flat_rounds }
                if flat_rounds + 1 < STARTUP_FLAT_ROUNDS && !round.heavy_loss =>
            {
                Self::Startup { rate, flat_rounds: flat_rounds + 1 }
            }
            Self::Startup { .. } | Self::ProbeUp => drain,

            Self::Drain { rate_before, .. }
                if round.max_rate >= GOOD_PROBE * rate_before && !round.heavy_loss =>
            {
                Self::ProbeUp
            }
            Self::Drain { rate_before, rounds }
                if round.has_queue && goes_on(rounds, MAX_DRAIN_ROUNDS) =>
            {
                Self::Drain { rate_before, rounds: rounds + 1 }
            }
            Self::Drain { .. } => Self::Cruise { rounds: 1 },

            Self::Cruise { rounds } if goes_on(rounds, CRUISE_ROUNDS) => {
                Self::Cruise { rounds: rounds + 1 }
            }
            Self::ProbeRtt { until, .. } if now < until => self,
            // The delay has stayed without us: it is another flow's queue, or a longer path.
            Self::ProbeRtt { cause: Expiry::DeepQueue { min_before }, .. }
                if round.min_rtt > 2 * min_before =>
            {
                Self::START
            }
            Self::Cruise { .. } | Self::ProbeRtt { .. } => Self::ProbeUp,
        }
    }

    /// `drained_at` is when the queue will have emptied.
    pub(super) fn on_min_rtt_expired(self, drained_at: Instant, cause: Expiry) -> Self {
        match (self, cause) {
            (Self::Startup { .. }, Expiry::Age | Expiry::Fall) => self,
            (Self::ProbeRtt { cause: cause @ Expiry::DeepQueue { .. }, .. }, Expiry::Fall)
            | (_, cause) => Self::ProbeRtt { until: drained_at + RTT_PROBE_DURATION, cause },
        }
    }
}
