use std::time::{Duration, Instant};

/// One batch holds what the rate allows in this time.
const BATCH_PERIOD: Duration = Duration::from_millis(1);
/// Timers fire up to a few milliseconds late. Sending catches up by this much, and no more.
const CATCH_UP: Duration = Duration::from_millis(3);

/// Spreads batches over time. Rates are bytes per second.
#[derive(Debug)]
pub(crate) struct Pacer {
    next_batch_at: Instant,
    /// The rate at which the last batch is being paid for.
    rate: f64,
    /// A turn went unused, so the time since is not owed to the sender.
    passed: bool,
}

impl Pacer {
    pub(crate) fn new(now: Instant) -> Self {
        Self { next_batch_at: now, rate: 0.0, passed: true }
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

    /// It was time for a batch, but there was nothing that could be sent.
    pub(crate) fn on_idle(&mut self) {
        self.passed = true;
    }

    /// A bandwidth option has changed, so what is left of the wait passes at the new rate.
    pub(crate) fn on_rate_change(&mut self, now: Instant, rate: f64) {
        if let Some(wait) = self.next_batch_at.checked_duration_since(now) {
            self.next_batch_at = now + wait.mul_f64(self.rate / rate);
        }
        self.rate = rate;
    }

    pub(crate) fn on_sent(&mut self, now: Instant, rate: f64, bytes: u64) {
        self.rate = rate;
        let owed = if std::mem::take(&mut self.passed) { BATCH_PERIOD } else { CATCH_UP };
        let earliest = now.checked_sub(owed).unwrap_or(now);
        self.next_batch_at =
            self.next_batch_at.max(earliest) + Duration::from_secs_f64(bytes as f64 / rate);
    }
}
