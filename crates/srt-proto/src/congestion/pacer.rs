//! Packet pacing, for both congestion controllers. Draft section 5, "SRT Packet Pacing and
//! Congestion Control".
//!
//! The draft spaces single packets by PKT_SND_PERIOD, which takes a timer of microseconds. We send
//! batches, and make up for a timer that fires late. On Windows it ticks every 15.6 ms, so the
//! pacer measures how late it is woken, and allows bursts of that length.

use std::time::{Duration, Instant};

/// One batch holds what the rate allows in this time.
const BATCH_PERIOD: Duration = Duration::from_millis(1);
/// Even a fine timer fires this late, so sending always catches up by as much.
const CATCH_UP: Duration = Duration::from_millis(3);
/// Two ticks of Windows's timer. A longer delay is a stall, and its burst would overrun queues.
const MAX_GRANULARITY: Duration = Duration::from_millis(32);
/// How long a late wake-up counts as evidence of a coarse timer.
const GRANULARITY_WINDOW: Duration = Duration::from_secs(1);

/// Spreads batches over time. Rates are bytes per second.
#[derive(Debug)]
pub(crate) struct Pacer {
    next_batch_at: Instant,
    /// The rate at which the last batch is being paid for.
    rate: f64,
    last_batch_at: Instant,
    /// A turn has gone unused since the last batch.
    is_idle: bool,
    /// The sender has more to send at `next_batch_at`, so any delay beyond it is the timer's.
    awaits_timer: bool,
    granularity: TimerGranularity,
}

impl Pacer {
    pub(crate) fn new(now: Instant) -> Self {
        let granularity = TimerGranularity { longest: [Duration::ZERO; 2], began: now };
        Self {
            next_batch_at: now,
            rate: 0.0,
            last_batch_at: now,
            is_idle: true,
            awaits_timer: false,
            granularity,
        }
    }

    pub(crate) fn next_batch_at(&self) -> Instant {
        self.next_batch_at
    }

    /// How many packets may leave now.
    pub(crate) fn budget(&self, now: Instant, rate: f64, packet_size: usize) -> usize {
        if now < self.next_batch_at {
            return 0;
        }
        ((rate * BATCH_PERIOD.as_secs_f64()) as usize / packet_size).max(1)
    }

    /// Whether one batch holds as many bytes.
    pub(crate) fn allows_at_once(rate: f64, bytes: u64) -> bool {
        bytes as f64 <= rate * BATCH_PERIOD.as_secs_f64()
    }

    /// It was time for a batch, but there was nothing to send. The time since is not made up for.
    pub(crate) fn on_idle(&mut self) {
        self.is_idle = true;
    }

    /// The sender has run out of data or of window before its next turn, and sets no timer for it.
    pub(crate) fn on_timer_unset(&mut self) {
        self.awaits_timer = false;
    }

    /// A bandwidth option has changed, so what is left of the wait passes at the new rate.
    pub(crate) fn on_rate_change(&mut self, now: Instant, rate: f64) {
        // `now` may have been read before the last batch left, and that time is no part of the wait.
        let now = now.max(self.last_batch_at);
        if let Some(wait) = self.next_batch_at.checked_duration_since(now) {
            self.next_batch_at = now + wait.mul_f64(self.rate / rate);
        }
        self.rate = rate;
    }

    pub(crate) fn on_sent(&mut self, now: Instant, rate: f64, bytes: u64) {
        self.granularity.expire(now);
        let credit = if self.is_idle {
            // A full window may have cut the catching up short.
            let unspent = self.last_batch_at.saturating_duration_since(self.next_batch_at);
            BATCH_PERIOD + unspent.min(self.granularity.estimate())
        } else {
            if self.awaits_timer {
                let due = self.next_batch_at.max(self.last_batch_at);
                self.granularity.on_wake_up(now, now.saturating_duration_since(due));
            }
            CATCH_UP + self.granularity.estimate()
        };
        let earliest = now.checked_sub(credit).unwrap_or(now);
        self.next_batch_at =
            self.next_batch_at.max(earliest) + Duration::from_secs_f64(bytes as f64 / rate);
        (self.rate, self.last_batch_at) = (rate, now);
        (self.is_idle, self.awaits_timer) = (false, true);
    }
}

/// Tells a coarse timer, which is late again and again, from a single stall.
#[derive(Debug)]
struct TimerGranularity {
    /// The two longest delays since `began`, the longer first.
    longest: [Duration; 2],
    began: Instant,
}

impl TimerGranularity {
    /// Forgets delays that a whole window has passed without renewing.
    fn expire(&mut self, now: Instant) {
        if now >= self.began + 2 * GRANULARITY_WINDOW {
            self.longest = [Duration::ZERO; 2];
        }
    }

    fn on_wake_up(&mut self, now: Instant, late: Duration) {
        if now >= self.began + GRANULARITY_WINDOW {
            // One more late wake-up renews the estimate.
            (self.longest, self.began) = ([self.longest[1], Duration::ZERO], now);
        }
        if late > CATCH_UP && late <= MAX_GRANULARITY {
            let [first, second] = self.longest;
            self.longest = [first.max(late), second.max(first.min(late))];
        }
    }

    /// Zero for a timer that [`CATCH_UP`] covers.
    fn estimate(&self) -> Duration {
        self.longest[1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::ms;

    /// How many batches of a millisecond each leave at once.
    fn burst(pacer: &mut Pacer, now: Instant) -> usize {
        let send = || (pacer.budget(now, 1e6, 1000) > 0).then(|| pacer.on_sent(now, 1e6, 1000));
        std::iter::from_fn(send).count()
    }

    #[test]
    fn only_a_timer_that_is_late_repeatedly_earns_longer_bursts() {
        let start = Instant::now();
        let mut pacer = Pacer::new(start);
        let bursts = [0, 16, 32, 48].map(|at| burst(&mut pacer, start + ms(at)));
        assert_eq!(bursts, [1, 4, 16, 16]);
        pacer.on_idle();
        assert_eq!(burst(&mut pacer, start + ms(64)), 2, "a pause earns nothing");
        assert_eq!(burst(&mut pacer, start + ms(3000)), 4, "nor does a stall");
    }

    #[test]
    fn pauses_between_frames_say_nothing_of_the_timer() {
        let start = Instant::now();
        let mut pacer = Pacer::new(start);
        let bursts = [0, 16, 32, 48].map(|at| {
            pacer.on_timer_unset();
            burst(&mut pacer, start + ms(at))
        });
        assert_eq!(bursts, [1, 4, 4, 4]);
    }

    #[test]
    fn a_long_pause_ends_the_longer_bursts() {
        let start = Instant::now();
        let mut pacer = Pacer::new(start);
        assert_eq!([0, 16, 32].map(|at| burst(&mut pacer, start + ms(at))), [1, 4, 16]);
        pacer.on_timer_unset();
        // Only the first batch: any further one counts as a wake-up.
        pacer.on_sent(start + ms(60_000), 1e6, 1000);
        assert_eq!(burst(&mut pacer, start + ms(60_000)), 3);
    }

    #[test]
    fn a_new_rate_does_not_stretch_the_time_before_the_last_batch() {
        let start = Instant::now();
        let mut pacer = Pacer::new(start);
        pacer.on_sent(start + ms(5), 125e6, 126_000);
        pacer.on_rate_change(start, 1000.0);
        assert!(pacer.next_batch_at().duration_since(start).abs_diff(ms(1005)) < ms(1));
    }

    #[test]
    fn a_new_rate_applies_to_the_wait_in_progress() {
        let now = Instant::now();
        let mut pacer = Pacer::new(now);
        pacer.on_sent(now, 1000.0, 1001);
        pacer.on_rate_change(now + ms(500), 4000.0);
        assert!(pacer.next_batch_at().duration_since(now).abs_diff(ms(625)) < ms(1));
    }
}
