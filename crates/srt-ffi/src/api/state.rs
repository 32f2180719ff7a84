//! A socket's state, addresses, options and statistics.

use std::ffi::{c_int, c_void};

use libc::sockaddr;

use super::{call, pointers, socket, status};
use crate::{
    abi::*,
    library::library,
    options::{self, Type, Value},
    settings, stats,
};

#[unsafe(no_mangle)]
pub extern "C" fn srt_getsockstate(u: SRTSOCKET) -> SRT_SOCKSTATUS {
    call(SRT_SOCKSTATUS::SRTS_NONEXIST, || {
        Ok(socket(u).map_or_else(|_| library().state_of_closed(u), |socket| socket.status()))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_getsockname(
    u: SRTSOCKET,
    name: *mut sockaddr,
    namelen: *mut c_int,
) -> c_int {
    // SAFETY: the contract.
    status(|| unsafe { pointers::put_address(socket(u)?.local_address()?, name, namelen) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_getpeername(
    u: SRTSOCKET,
    name: *mut sockaddr,
    namelen: *mut c_int,
) -> c_int {
    // SAFETY: the contract.
    status(|| unsafe { pointers::put_address(socket(u)?.peer_address()?, name, namelen) })
}

/// `opt` is an `SRT_SOCKOPT`. A switch is 1 or 4 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_setsockflag(
    u: SRTSOCKET,
    opt: c_int,
    optval: *const c_void,
    optlen: c_int,
) -> c_int {
    status(|| {
        let (socket, row) = (socket(u)?, options::row(opt)?);
        // libsrt takes a number whose length is not given.
        let optlen = match row.kind {
            Type::Int(_) if optlen <= 0 => size_of::<c_int>() as c_int,
            Type::Int64(_) if optlen <= 0 => size_of::<i64>() as c_int,
            _ => optlen,
        };
        // SAFETY: the contract.
        let bytes = unsafe { pointers::items(optval.cast(), optlen)? };
        settings::set(&socket, row, Value::decode(row, bytes)?)
    })
}

/// `*optlen` is the room, and becomes the value's size. A switch is 1 byte. Text needs room for a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_getsockflag(
    u: SRTSOCKET,
    opt: c_int,
    optval: *mut c_void,
    optlen: *mut c_int,
) -> c_int {
    status(|| {
        let (socket, row) = (socket(u)?, options::row(opt)?);
        let bytes = settings::get(&socket, row)?.encode(row);
        // SAFETY: the contract. Programs rely on libsrt's not checking the room for an `int` or a
        // switch, and pass 0 or whatever was in the variable.
        unsafe {
            let len = pointers::place(optlen)?;
            match row.kind {
                Type::Text => return pointers::put_text(&bytes, optval.cast(), len),
                Type::Int64(_) | Type::Linger if *len < bytes.len() as c_int => {
                    return Err(pointers::too_short(bytes.len()));
                }
                Type::Int(_) if (1..bytes.len() as c_int).contains(len) => {
                    return Err(pointers::too_short(bytes.len()));
                }
                _ => pointers::items_mut(optval.cast(), bytes.len())?.copy_from_slice(&bytes),
            }
            *len = bytes.len() as c_int;
        }
        Ok(())
    })
}

/// `srt_setsockflag`, with a level that is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_setsockopt(
    u: SRTSOCKET,
    _level: c_int,
    opt: c_int,
    optval: *const c_void,
    optlen: c_int,
) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_setsockflag(u, opt, optval, optlen) }
}

/// `srt_getsockflag`, with a level that is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_getsockopt(
    u: SRTSOCKET,
    _level: c_int,
    opt: c_int,
    optval: *mut c_void,
    optlen: *mut c_int,
) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_getsockflag(u, opt, optval, optlen) }
}

/// Gives the unacknowledged packets and bytes, and returns how many milliseconds they span. Either
/// pointer may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_getsndbuffer(
    u: SRTSOCKET,
    blocks: *mut usize,
    bytes: *mut usize,
) -> c_int {
    call(SRT_ERROR, || {
        let stats = stats::of(&socket(u)?.lock())?;
        for (pointer, value) in
            [(blocks, stats.send_buffer_packets as usize), (bytes, stats.send_buffer_bytes)]
        {
            // SAFETY: the contract.
            if let Some(place) = unsafe { pointer.as_mut() } {
                *place = value;
            }
        }
        Ok(stats.send_buffer_span.as_millis().try_into().unwrap_or(c_int::MAX))
    })
}

/// `clear` restarts the intervals.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_bstats(
    u: SRTSOCKET,
    perf: *mut SRT_TRACEBSTATS,
    clear: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the contract.
        let (socket, perf) = (socket(u)?, unsafe { pointers::place(perf)? });
        *perf = stats::read(&socket, clear != 0)?;
        Ok(())
    })
}

/// `srt_bstats`. The buffers' levels are those of the moment, whatever `instantaneous` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_bistats(
    u: SRTSOCKET,
    perf: *mut SRT_TRACEBSTATS,
    clear: c_int,
    _instantaneous: c_int,
) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_bstats(u, perf, clear) }
}
