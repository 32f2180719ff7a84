//! Closing, and the reasons for a close or a refusal.

use std::ffi::{c_char, c_int};

use srt_socket::{CloseNotice, RejectCode};

use super::{call, pointers, socket, status};
use crate::{
    abi::{SRT_ERRNO::SRT_EINVPARAM, *},
    clock, closing,
    library::library,
};

/// Tells the peer `SRT_CLS_API`. What was written to a live stream is still delivered.
#[unsafe(no_mangle)]
pub extern "C" fn srt_close(u: SRTSOCKET) -> c_int {
    srt_close_withreason(u, SRT_CLOSE_REASON::SRT_CLS_API as c_int)
}

/// Tells the peer `reason`. One below `SRT_CLSC_USER` is a plain `srt_close`.
#[unsafe(no_mangle)]
pub extern "C" fn srt_close_withreason(u: SRTSOCKET, reason: c_int) -> c_int {
    // SAFETY: null is allowed.
    unsafe { srt_close_withmessage(u, reason, std::ptr::null()) }
}

/// Tells the peer `reason` and a message, which may be null. It is UTF-8, and is cut to
/// `SRT_CLOSE_MAX_MESSAGE` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_close_withmessage(
    u: SRTSOCKET,
    reason: c_int,
    message: *const c_char,
) -> c_int {
    status(|| {
        // SAFETY: the contract.
        let message = unsafe { pointers::text(message) }.unwrap_or_default().to_string_lossy();
        let notice = CloseNotice::user(reason.try_into().unwrap_or(0)).with_message(&message);
        if let Ok(socket) = socket(u) {
            closing::close(&socket, notice);
        }
        Ok(())
    })
}

/// Says who ended the connection and why, also for the 1024 sockets that were closed last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_close_getreason(u: SRTSOCKET, info: *mut SRT_CLOSE_INFO) -> c_int {
    status(|| {
        let found = library().close_record(u)?.map(|record| SRT_CLOSE_INFO {
            agent: record.agent.value().cast_signed(),
            peer: record.peer.map_or(0, |reason| reason.value().cast_signed()),
            time: clock::micros(record.time),
        });
        // SAFETY: the contract.
        *unsafe { pointers::place(info)? } = found.unwrap_or_default();
        Ok(())
    })
}

/// Gives the message that goes with `srt_close_getreason`, or an empty one. `*len` is the room, for
/// which `SRT_CLOSE_MAX_MESSAGE` + 1 is enough, and becomes the length without the final NUL. It is
/// UTF-8, but may hold control characters: escape it before printing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_close_getmessage(
    u: SRTSOCKET,
    buf: *mut c_char,
    len: *mut c_int,
) -> c_int {
    status(|| {
        let mut message = library().close_record(u)?.and_then(|it| it.message).unwrap_or_default();
        // Replacing what was not UTF-8 may have made it longer.
        while message.len() > SRT_CLOSE_MAX_MESSAGE as usize {
            message.pop();
        }
        // SAFETY: the contract.
        unsafe { pointers::put_text(message.as_bytes(), buf.cast(), len) }
    })
}

/// Why the latest connect failed.
#[unsafe(no_mangle)]
pub extern "C" fn srt_getrejectreason(u: SRTSOCKET) -> c_int {
    call(0, || {
        let reason = socket(u).ok().and_then(|socket| socket.lock().reject_reason);
        Ok(reason.map_or(0, |reason| reason.value().cast_signed()))
    })
}

/// In a listen callback: what the caller is told if it is refused. It must be 1000 or more.
#[unsafe(no_mangle)]
pub extern "C" fn srt_setrejectreason(u: SRTSOCKET, value: c_int) -> c_int {
    status(|| {
        let socket = socket(u)?;
        if value < SRT_REJC_PREDEFINED {
            return Err(SRT_EINVPARAM.because("a program's reject reasons begin at 1000"));
        }
        socket.lock().reject_reason = Some(RejectCode::new(value.cast_unsigned()));
        Ok(())
    })
}
