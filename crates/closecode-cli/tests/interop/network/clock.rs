//! A clock that runs only while the machine keeps up.
//!
//! A time limit on it is as strict as it says on an idle machine, and stretches on a loaded one by
//! as much as a waking thread has to wait.

use std::{
    sync::{LazyLock, Mutex},
    thread,
    time::{Duration, Instant},
};

const TICK: Duration = Duration::from_millis(2);
/// A sleep overruns a little even on an idle machine.
const LONGEST_TICK: Duration = Duration::from_micros(2500);

#[derive(Default)]
struct Reading {
    now: Duration,
    longest_stall: Duration,
}

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static READING: LazyLock<Mutex<Reading>> = LazyLock::new(|| {
    thread::spawn(|| {
        let mut last = wall();
        loop {
            thread::sleep(TICK);
            let elapsed = wall() - last;
            last += elapsed;
            let mut reading = READING.lock().unwrap();
            reading.now += elapsed.min(LONGEST_TICK);
            reading.longest_stall = reading.longest_stall.max(elapsed);
        }
    });
    Mutex::default()
});

pub(super) fn now() -> Duration {
    READING.lock().unwrap().now
}

/// The time with the stalls left in.
pub(super) fn wall() -> Duration {
    START.elapsed()
}

pub(super) fn longest_stall() -> Duration {
    READING.lock().unwrap().longest_stall
}

pub(super) fn sleep_until(time: Duration) {
    while let Some(rest) = time.checked_sub(now()) {
        thread::sleep(rest.max(TICK));
    }
}

pub(super) fn sleep(time: Duration) {
    sleep_until(now() + time);
}

/// What `look` finds, as soon as it does, or `None` after `limit`.
pub(super) fn find<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = now() + limit;
    loop {
        let is_last_look = now() >= deadline;
        let found = look();
        if found.is_some() || is_last_look {
            return found;
        }
        thread::sleep(5 * TICK);
    }
}

pub(super) fn within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    find(limit, || holds().then_some(())).is_some()
}
