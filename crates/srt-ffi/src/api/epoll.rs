//! Waiting for many sockets.

use std::ffi::c_int;

use super::{call, pointers, socket, status};
use crate::{
    abi::{SRT_ERRNO::*, *},
    clock,
    epoll::{Array, Arrays, DEFAULT_EVENTS, Epoll, Events},
    library::library,
};

/// A null mask means IN, OUT and ERR.
unsafe fn mask(events: *const c_int) -> c_int {
    // SAFETY: the contract.
    unsafe { events.as_ref() }.copied().unwrap_or(DEFAULT_EVENTS)
}

fn change(eid: c_int, change: impl FnOnce(&Epoll)) -> c_int {
    status(|| library().epoll(eid).map(|epoll| change(&epoll)))
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_epoll_create() -> c_int {
    call(SRT_ERROR, || Ok(library().create_epoll()))
}

/// Ends any wait on it with `SRT_EINVPOLLID`.
#[unsafe(no_mangle)]
pub extern "C" fn srt_epoll_release(eid: c_int) -> c_int {
    status(|| library().release_epoll(eid))
}

/// Adds `SRT_EPOLL_FLAGS`. 0 clears them, and -1 changes nothing. Returns the old ones.
#[unsafe(no_mangle)]
pub extern "C" fn srt_epoll_set(eid: c_int, flags: i32) -> i32 {
    call(SRT_ERROR, || Ok(library().epoll(eid)?.set_flags(flags)))
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_epoll_clear_usocks(eid: c_int) -> c_int {
    change(eid, Epoll::clear)
}

/// Null `events` are IN, OUT and ERR. Adding a socket again replaces its events, and 0 removes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_epoll_add_usock(
    eid: c_int,
    u: SRTSOCKET,
    events: *const c_int,
) -> c_int {
    // SAFETY: the contract.
    status(|| library().epoll(eid)?.update(&socket(u)?, unsafe { mask(events) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_epoll_update_usock(
    eid: c_int,
    u: SRTSOCKET,
    events: *const c_int,
) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_epoll_add_usock(eid, u, events) }
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_epoll_remove_usock(eid: c_int, u: SRTSOCKET) -> c_int {
    change(eid, |epoll| epoll.remove(u))
}

/// Adds a file descriptor, which is level-triggered and needs `srt_epoll_wait`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_epoll_add_ssock(
    eid: c_int,
    s: SYSSOCKET,
    events: *const c_int,
) -> c_int {
    // SAFETY: the contract.
    status(|| library().epoll(eid)?.update_system_socket(s, unsafe { mask(events) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_epoll_update_ssock(
    eid: c_int,
    s: SYSSOCKET,
    events: *const c_int,
) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_epoll_add_ssock(eid, s, events) }
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_epoll_remove_ssock(eid: c_int, s: SYSSOCKET) -> c_int {
    change(eid, |epoll| epoll.remove_system_socket(s))
}

/// Each count is its array's room, and on success becomes how many are ready. A broken socket is in both
/// of the first two arrays. Returns the sum, or fails with `SRT_ETIMEOUT`. A negative timeout never ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_epoll_wait(
    eid: c_int,
    readfds: *mut SRTSOCKET,
    rnum: *mut c_int,
    writefds: *mut SRTSOCKET,
    wnum: *mut c_int,
    timeout_ms: i64,
    lrfds: *mut SYSSOCKET,
    lrnum: *mut c_int,
    lwfds: *mut SYSSOCKET,
    lwnum: *mut c_int,
) -> c_int {
    call(SRT_ERROR, || {
        let outputs = [(readfds, rnum), (writefds, wnum), (lrfds, lrnum), (lwfds, lwnum)]
            .map(|(array, count)| (!array.is_null() && !count.is_null()).then_some((array, count)));
        let epoll = library().epoll(eid)?;
        if timeout_ms < 0 && outputs.iter().all(Option::is_none) {
            return Err(SRT_EINVPARAM.because("without an array, the wait would never end"));
        }
        let mut arrays = Arrays(outputs.map(|output| {
            // SAFETY: the contract.
            let room = output.and_then(|(_, count)| unsafe { *count }.try_into().ok());
            Array { room, ready: Vec::new(), count: 0 }
        }));
        if !epoll.wait(&mut arrays, clock::deadline(timeout_ms))? {
            return Err(SRT_ETIMEOUT.into());
        }
        for (output, Array { ready, .. }) in outputs.into_iter().zip(&arrays.0) {
            let Some((array, count)) = output else { continue };
            // SAFETY: the contract, and no more are ready than there was room for.
            unsafe {
                pointers::items_mut(array, ready.len())?.copy_from_slice(ready);
                *count = ready.len() as c_int;
            }
        }
        Ok(arrays.0.iter().map(|array| array.count as c_int).sum())
    })
}

/// Returns how many it has filled in, which is 0 at the timeout. With a `size` of 0 it only counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_epoll_uwait(
    eid: c_int,
    ready: *mut SRT_EPOLL_EVENT,
    size: c_int,
    timeout_ms: i64,
) -> c_int {
    call(SRT_ERROR, || {
        // SAFETY: the contract.
        let mut events = Events::new(unsafe { pointers::items_mut(ready, size)? });
        library().epoll(eid)?.wait(&mut events, clock::deadline(timeout_ms))?;
        Ok(events.count as c_int)
    })
}
