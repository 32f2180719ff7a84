//! The calls into the C library that have no safe wrapper.

use std::{
    ffi::c_int,
    io,
    mem::MaybeUninit,
    time::{Duration, Instant, SystemTime},
};

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// Holds off `pthread_cancel`, whose unwinding must not pass through Rust's frames. VLC cancels threads.
pub(crate) struct Uncancellable(c_int);

impl Uncancellable {
    const DISABLE: c_int = 1;

    pub(crate) fn new() -> Self {
        Self(Self::set(Self::DISABLE))
    }

    fn set(state: c_int) -> c_int {
        let mut previous = Self::DISABLE;
        // SAFETY: the pointer is to a local.
        unsafe { pthread_setcancelstate(state, &raw mut previous) };
        previous
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        Self::set(self.0);
    }
}

pub(crate) fn register(at_exit: extern "C" fn(), in_forked_child: extern "C" fn()) {
    // SAFETY: both are safe functions of this library, which is never unloaded.
    unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(in_forked_child));
    }
}

/// Waits for the program's descriptors, which may have been closed. A signal ends the wait early.
pub(crate) fn poll(descriptors: &mut [libc::pollfd], deadline: Option<Instant>) -> io::Result<()> {
    let millis = deadline.map_or(-1, |deadline| {
        let left = deadline.saturating_duration_since(Instant::now());
        c_int::try_from(left.as_micros().div_ceil(1000)).unwrap_or(c_int::MAX)
    });
    // SAFETY: the pointer and the length are a slice's, and `poll` reports a closed descriptor.
    let count = unsafe { libc::poll(descriptors.as_mut_ptr(), descriptors.len() as _, millis) };
    match (count < 0).then(io::Error::last_os_error) {
        Some(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(()),
    }
}

/// rustix looks for the vDSO itself, which crashes under valgrind 3.19.
pub(crate) fn monotonic_time() -> Duration {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is to a local, and a `timespec` of zeroes is valid.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// As in `09:05:59.000123`, in the local time zone.
pub(crate) fn time_of_day() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (seconds, mut local) = (now.as_secs() as _, MaybeUninit::<libc::tm>::zeroed());
    // SAFETY: both pointers are to locals, and a `tm` of zeroes is valid if the call leaves it so.
    let libc::tm { tm_hour, tm_min, tm_sec, .. } = unsafe {
        libc::localtime_r(&raw const seconds, local.as_mut_ptr());
        local.assume_init()
    };
    format!("{tm_hour:02}:{tm_min:02}:{tm_sec:02}.{:06}", now.subsec_micros())
}
