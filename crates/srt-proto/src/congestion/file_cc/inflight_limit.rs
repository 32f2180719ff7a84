//! FileCC's response to loss: a limit on the packets in flight, like BBR's `inflight_hi`.
//!
//! Loss behind a standing queue is congestion, and gets TCP's answer: cut the window by a share,
//! and win it back a packet at a time. That evens out our own flows and leaves room for loss-based
//! ones. Loss on an empty path is taken for noise, unless it is heavy.

use std::time::Duration;

/// A round that loses more than this share has overrun a buffer, however shallow.
const HEAVY_LOSS: f64 = 0.1;
/// Less delay than this may be the peer's timers.
const SHORTEST_QUEUE: Duration = Duration::from_millis(4);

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
}

impl InflightLimit {
    pub(super) const NONE: Self = Self { packets: f64::INFINITY, step: 1.0, was_just_cut: false };

    /// Returns whether it has cut the window.
    pub(super) fn after_round(&mut self, round: RoundLoss) -> bool {
        let is_congested =
            round.has_heavy_loss() || (round.lost > 0.0 && round.has_standing_queue());
        // The round after a cut still tells of packets that were sent before it.
        self.was_just_cut = is_congested && !self.was_just_cut;
        if is_congested || round.has_standing_queue() {
            self.step = 1.0;
        }
        if self.was_just_cut {
            self.packets = 0.8 * round.most_in_flight;
        } else if !is_congested {
            // Room on the path is found quickly, and by small flows as quickly as by large ones.
            self.packets += self.step;
            self.step *= 1.5;
        }
        self.was_just_cut
    }
}
