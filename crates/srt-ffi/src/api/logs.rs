//! The log's settings.

use std::{
    ffi::{CStr, c_int, c_void},
    sync::{Arc, atomic::Ordering::Relaxed},
};

use super::{call, callbacks::Opaque, pointers};
use crate::{abi::srt_log_handler_ptr, log};

/// One of syslog's levels. Default: `LOG_WARNING`. `LOG_NOTICE` adds the ordinary closes.
#[unsafe(no_mangle)]
pub extern "C" fn srt_setloglevel(level: c_int) {
    log::LEVEL.store(level, Relaxed);
}

/// Enables a functional area. Default: all.
#[unsafe(no_mangle)]
pub extern "C" fn srt_addlogfa(area: c_int) {
    log::AREAS.fetch_or(log::bit(area), Relaxed);
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_dellogfa(area: c_int) {
    log::AREAS.fetch_and(!log::bit(area), Relaxed);
}

/// Enables these functional areas alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_resetlogfa(areas: *const c_int, count: usize) {
    call((), || {
        // SAFETY: the contract.
        let areas = unsafe { pointers::items(areas, count)? };
        log::AREAS.store(areas.iter().fold(0, |bits, &area| bits | log::bit(area)), Relaxed);
        Ok(())
    });
}

/// `handler` is called on any thread, but on one at a time. Null restores standard error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_setloghandler(opaque: *mut c_void, handler: srt_log_handler_ptr) {
    let opaque = Opaque(opaque);
    call((), || {
        log::set_handler(handler.map(|handler| {
            Arc::new(move |level, file: &CStr, line, area: &CStr, text: &CStr| {
                // SAFETY: the contract, and the texts outlast the call.
                unsafe {
                    handler(opaque.get(), level, file.as_ptr(), line, area.as_ptr(), text.as_ptr())
                }
            }) as _
        }));
        Ok(())
    });
}

/// Takes the `SRT_LOGF_DISABLE_` flags. A line never has the thread's name.
#[unsafe(no_mangle)]
pub extern "C" fn srt_setlogflags(flags: c_int) {
    log::FLAGS.store(flags, Relaxed);
}
