//! FileCC's response to loss: a limit on the packets in flight, like BBR's `inflight_hi`.
//!
//! Loss behind a standing queue is congestion, and gets TCP's answer: cut the window by a share,
//! and win it back as fast as Reno or CUBIC would. That evens out our own flows and leaves room for
//! loss-based ones. Loss on an empty path is taken for noise, unless it is heavy.

use std::time::{Duration, Instant};

/// A round that loses more than this share has overrun a buffer, however shallow.
const HEAVY_LOSS: f64 = 0.1;
/// Less delay than this may be the peer's timers.
const SHORTEST_QUEUE: Duration = Duration::from_millis(4);
/// The share of the window that a cut leaves.
const DECREASE: f64 = 0.8;
/// C of RFC 9438, in packets per second cubed.
const CUBIC_GROWTH: f64 = 0.4;

/// The loss and delay of one round trip. Sizes are in packets.
#[derive(Clone, Copy, Debug)]
pub(super) struct RoundLoss {
    pub(super) resolved: f64,
    pub(super) lost: f64,
    pub(super) most_in_flight: f64,
    /// The shortest round trip in this round, and of late.
    pub(super) rtts: Option<(Duration, Duration)>,
}

impl RoundLoss {
    fn has_standing_queue(&self) -> bool {
        self.rtts.is_some_and(|(now, base)| now > base + SHORTEST_QUEUE.max(base / 8))
    }

    pub(super) fn has_heavy_loss(&self) -> bool {
        let tolerated = HEAVY_LOSS * self.resolved;
        // The margin keeps chance from looking like congestion in a round of few packets.
        self.lost > tolerated + 2.0 * tolerated.sqrt() + 2.0
    }
}

/// Caps the window, in packets.
#[derive(Debug)]
pub(super) struct InflightLimit {
    pub(super) packets: f64,
    /// What the next round without a queue adds.
    step: f64,
    was_just_cut: bool,
    /// When the last cut was, and what was in flight before it.
    last_cut: Option<(Instant, f64)>,
}

impl InflightLimit {
    pub(super) const NONE: Self =
        Self { packets: f64::INFINITY, step: 1.0, was_just_cut: false, last_cut: None };

    /// Returns whether it has cut the window.
    pub(super) fn after_round(&mut self, now: Instant, round: RoundLoss) -> bool {
        let is_congested =
            round.has_heavy_loss() || (round.lost > 0.0 && round.has_standing_queue());
        // The round after a cut still tells of packets that were sent before it.
        self.was_just_cut = is_congested && !self.was_just_cut;
        if is_congested || round.has_standing_queue() {
            self.step = 1.0;
        }
        if self.was_just_cut {
            self.packets = DECREASE * round.most_in_flight;
            self.last_cut = Some((now, round.most_in_flight));
        } else if !is_congested {
            // Room on the path is found quickly, and by small flows as quickly as by large ones.
            self.packets = (self.packets + self.step).max(self.cubic_window(now));
            self.step *= 1.5;
        }
        self.was_just_cut
    }

    /// Behind a deep queue, rounds are too rare for a packet a round to keep up with CUBIC.
    fn cubic_window(&self, now: Instant) -> f64 {
        let Some((cut_at, peak)) = self.last_cut else { return 0.0 };
        let back_at_peak = ((1.0 - DECREASE) * peak / CUBIC_GROWTH).cbrt();
        let elapsed = now.saturating_duration_since(cut_at).as_secs_f64();
        peak + CUBIC_GROWTH * (elapsed - back_at_peak).powi(3)
    }
}
