//! The library's start and end, new sockets, and the clock.

use std::{ffi::c_int, time::Instant};

use super::{call, socket, status};
use crate::{
    abi::{SRT_ERRNO::SRT_ENOCONN, *},
    clock,
    library::library,
    socket::{Socket, State},
};

/// Calls are counted. Returns 1 if the library had been started already.
#[unsafe(no_mangle)]
pub extern "C" fn srt_startup() -> c_int {
    call(SRT_ERROR, || Ok(library().start().into()))
}

/// The call that matches the first `srt_startup` closes all sockets, waits a bounded time for their
/// data and reasons to be delivered, and stops the library's threads.
#[unsafe(no_mangle)]
pub extern "C" fn srt_cleanup() -> c_int {
    status(|| {
        library().clean_up();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_create_socket() -> SRTSOCKET {
    call(SRT_INVALID_SOCK, || {
        library().start_once();
        Ok(Socket::new(None, State::default()).id)
    })
}

/// The old name of `srt_create_socket`. The arguments are ignored.
#[unsafe(no_mangle)]
pub extern "C" fn srt_socket(_family: c_int, _type: c_int, _protocol: c_int) -> SRTSOCKET {
    srt_create_socket()
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_getversion() -> u32 {
    SRT_VERSION_VALUE.cast_unsigned()
}

/// Microseconds of `CLOCK_MONOTONIC`.
#[unsafe(no_mangle)]
pub extern "C" fn srt_time_now() -> i64 {
    call(-1, || Ok(clock::micros(Instant::now())))
}

/// When the connection began, on the clock of `srt_time_now`.
#[unsafe(no_mangle)]
pub extern "C" fn srt_connection_time(u: SRTSOCKET) -> i64 {
    call(-1, || Ok(clock::micros(socket(u)?.lock().any_session().ok_or(SRT_ENOCONN)?.began)))
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_clock_type() -> c_int {
    SRT_SYNC_CLOCK_GETTIME_MONOTONIC
}
