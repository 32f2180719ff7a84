//! The clock of `srt_time_now`: microseconds of `CLOCK_MONOTONIC`, which `Instant` reads too.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use crate::system;

/// The clock's zero. Reading it first keeps `srt_time_now` from ever being behind the system's clock.
static ORIGIN: LazyLock<Instant> = LazyLock::new(|| {
    let instant = Instant::now();
    instant - system::monotonic_time()
});

pub(crate) fn micros(time: Instant) -> i64 {
    time.saturating_duration_since(*ORIGIN).as_micros() as i64
}

pub(crate) fn instant(micros: i64) -> Option<Instant> {
    ORIGIN.checked_add(Duration::from_micros(micros.try_into().ok()?))
}

/// The end of a wait. A negative timeout has none.
pub(crate) fn deadline(millis: i64) -> Option<Instant> {
    Instant::now().checked_add(Duration::from_millis(millis.try_into().ok()?))
}
