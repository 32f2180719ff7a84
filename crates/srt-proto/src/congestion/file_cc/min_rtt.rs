//! The minimum round-trip time, and when to measure it again.
//!
//! The window is a multiple of it, so behind a deep queue that another flow keeps, an old minimum
//! starves us. Like Copa, we tell whose queue it is by whether it empties when we hold back.

use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(10);
/// Covers delayed ACKs, and the smallest windows of several flows on a slow link.
const DEEP_QUEUE_MARGIN: Duration = Duration::from_millis(100);
/// More than a delayed ACK explains.
const SMALLEST_FALL: Duration = Duration::from_millis(50);

/// Why the minimum has to be measured again.
#[derive(Clone, Copy, Debug)]
pub(super) enum Expiry {
    Age,
    /// A flow has left the queue, or one of ours is probing. What is left may be all ours, which
    /// shows only if we probe together.
    Fall,
    /// More delay has stood than our window can cause at the rate that we know.
    DeepQueue {
        min_before: Duration,
    },
}

#[derive(Debug, Default)]
pub(super) struct MinRtt {
    seen: Option<(Duration, Instant)>,
    /// The minimum as the last probe left it.
    probed: Duration,
    /// A sender that does not fill its window has no share to win or to give up.
    was_path_limited: bool,
    /// The shortest round trip of the last round, if that was behind a deep queue.
    deep_rtt: Option<Duration>,
    is_queue_standing: bool,
}

impl MinRtt {
    pub(super) fn get(&self) -> Option<Duration> {
        self.seen.map(|(rtt, _)| rtt)
    }

    /// A window of twice the bandwidth-delay product at most doubles the round trip.
    fn is_behind_deep_queue(&self, rtt: Duration) -> bool {
        self.was_path_limited && self.get().is_some_and(|min| rtt > 2 * min + DEEP_QUEUE_MARGIN)
    }

    /// By more than CUBIC's cut of 30% explains.
    fn has_fallen_to(&self, rtt: Duration) -> bool {
        self.was_path_limited && self.probed > (rtt + rtt / 2).max(rtt + SMALLEST_FALL)
    }

    pub(super) fn on_probe_ended(&mut self) {
        self.probed = self.get().unwrap_or_default();
    }

    pub(super) fn on_rtt(&mut self, now: Instant, rtt: Duration) -> Option<Expiry> {
        let expiry = match self.seen {
            Some((min_before, _)) if self.is_behind_deep_queue(rtt) => {
                // Measured while another flow's slow start fills the queue, it is soon stale again.
                if !self.is_queue_standing {
                    return None;
                }
                (self.deep_rtt, self.is_queue_standing) = (None, false);
                Some(Expiry::DeepQueue { min_before })
            }
            Some((min, seen_at)) if rtt > min => {
                if now < seen_at + LIFETIME {
                    return None;
                }
                Some(Expiry::Age)
            }
            _ if self.has_fallen_to(rtt) => Some(Expiry::Fall),
            _ => None,
        };
        if expiry.is_some() || !self.was_path_limited {
            self.probed = rtt;
        }
        self.seen = Some((rtt, now));
        expiry
    }

    pub(super) fn after_round(&mut self, shortest_rtt: Option<Duration>, app_limited: bool) {
        self.was_path_limited = !app_limited;
        let Some(rtt) = shortest_rtt else { return };
        let is_deep = self.is_behind_deep_queue(rtt);
        self.is_queue_standing = is_deep && self.deep_rtt.is_some_and(|last| rtt < last + last / 4);
        self.deep_rtt = is_deep.then_some(rtt);
    }
}
