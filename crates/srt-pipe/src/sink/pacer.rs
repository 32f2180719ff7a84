//! Keeping a sink to the user's rate.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::transport_stream::USUAL_PAYLOAD;

/// How far pacing may fall behind and still catch up, which covers the timer's coarseness.
const MAX_BURST: Duration = Duration::from_millis(20);

pub(super) struct Pacer {
    bits_per_second: Option<u64>,
    next_send_time: Instant,
}

impl Pacer {
    pub(super) fn new(bits_per_second: Option<u64>) -> Self {
        Self { bits_per_second, next_send_time: Instant::now() }
    }

    pub(super) fn has_rate(&self) -> bool {
        self.bits_per_second.is_some()
    }

    /// How much of a byte stream goes in one write: little, if the rate is to be even.
    pub(super) fn step(&self) -> usize {
        self.bits_per_second.map_or(usize::MAX, |_| USUAL_PAYLOAD)
    }

    /// Waits until `len` more bytes may go.
    pub(super) async fn wait(&mut self, len: usize) {
        let Some(rate) = self.bits_per_second else { return };
        let now = Instant::now();
        let send_time = self.next_send_time.max(now.checked_sub(MAX_BURST).unwrap_or(now));
        self.next_send_time = send_time + Duration::from_secs_f64(len as f64 * 8.0 / rate as f64);
        if send_time > now {
            sleep_until(send_time).await;
        }
    }
}
