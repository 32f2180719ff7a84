//! The monotonic clock as a number, which unlike an `Instant` means the same in every process.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub(crate) type Nanos = u64;

pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1000 * MILLISECOND;

pub(crate) fn now() -> Nanos {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as Nanos * SECOND + time.tv_nsec as Nanos
}

pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos() as Nanos
}

pub(crate) fn until(time: Nanos) -> Duration {
    Duration::from_nanos(time.saturating_sub(now()))
}

pub(crate) async fn sleep_until(time: Nanos) {
    tokio::time::sleep(until(time)).await;
}
