//! The last error of each thread, and the texts of codes. Nothing here has a destructor, so it works
//! while the thread or the process exits.

use std::{
    cell::{Cell, RefCell},
    ffi::{c_char, c_int},
    fmt::Display,
    io,
    thread::LocalKey,
};

use srt_socket::RejectCode;

use super::call;
use crate::error::{Error, text_of};

/// Holds an escaped message of 256 control characters.
type Buffer = RefCell<[u8; 2048]>;

thread_local! {
    /// The code, the errno, and whether `LAST_TEXT` goes with them.
    static LAST: Cell<(c_int, c_int, bool)> = const { Cell::new((0, 0, false)) };
    static LAST_TEXT: Buffer = const { RefCell::new([0; _]) };
    static STRERROR_TEXT: Buffer = const { RefCell::new([0; _]) };
}

fn store(buffer: &'static LocalKey<Buffer>, code: c_int, cause: impl Display) -> *const c_char {
    let text = format!("{}: {cause}", text_of(code).to_string_lossy());
    buffer.with_borrow_mut(|buffer| {
        let len = text.len().min(buffer.len() - 1);
        buffer[..len].copy_from_slice(&text.as_bytes()[..len]);
        buffer[len] = 0;
        buffer.as_ptr().cast()
    })
}

pub(super) fn set_last(error: &Error) {
    let stored = error.cause.as_ref().map(|cause| store(&LAST_TEXT, error.code as c_int, cause));
    LAST.set((error.code as c_int, error.errno, stored.is_some()));
}

/// This thread's latest `SRT_ERRNO`, which success does not clear. `errno_loc` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_getlasterror(errno_loc: *mut c_int) -> c_int {
    let (code, errno, _) = LAST.get();
    // SAFETY: the contract.
    if let Some(place) = unsafe { errno_loc.as_mut() } {
        *place = errno;
    }
    code
}

/// The same in words, with its cause. The text lasts until this thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn srt_getlasterror_str() -> *const c_char {
    match LAST.get() {
        (_, _, true) => LAST_TEXT.with(|text| text.as_ptr().cast_const().cast()),
        (code, ..) => text_of(code).as_ptr(),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_clearlasterror() {
    LAST.set((0, 0, false));
}

/// With an `errnoval`, the text lasts until this thread's next call.
#[unsafe(no_mangle)]
pub extern "C" fn srt_strerror(code: c_int, errnoval: c_int) -> *const c_char {
    let plain = text_of(code).as_ptr();
    if errnoval <= 0 {
        return plain;
    }
    call(plain, || Ok(store(&STRERROR_TEXT, code, io::Error::from_raw_os_error(errnoval))))
}

/// The engine's description of each named reject code, with a NUL.
static REJECTIONS: [[u8; 160]; RejectCode::NAMED.len()] = {
    let (mut texts, mut at) = ([[0; 160]; RejectCode::NAMED.len()], 0);
    while at < texts.len() {
        let description = RejectCode::NAMED[at].description().as_bytes();
        assert!(description.len() < texts[at].len());
        texts[at].split_at_mut(description.len()).0.copy_from_slice(description);
        at += 1;
    }
    texts
};

#[unsafe(no_mangle)]
pub extern "C" fn srt_rejectreason_str(id: c_int) -> *const c_char {
    let named = RejectCode::NAMED.iter().position(|code| code.value().cast_signed() == id);
    match named {
        Some(at) => REJECTIONS[at].as_ptr().cast(),
        None if id >= crate::abi::SRT_REJC_PREDEFINED => {
            c"The application refused for a reason of its own.".as_ptr()
        }
        None => c"A reason that this version does not know.".as_ptr(),
    }
}

/// Text that is never freed.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
#[allow(non_camel_case_types)]
pub struct SRT_STATIC_TEXT(*const c_char);

// SAFETY: it points at a constant.
unsafe impl Sync for SRT_STATIC_TEXT {}

/// The old form of `srt_rejectreason_str`, as long as libsrt 1.5.1's.
#[unsafe(no_mangle)]
pub static srt_rejectreason_msg: [SRT_STATIC_TEXT; 17] = {
    let (mut texts, mut at) = ([SRT_STATIC_TEXT(std::ptr::null()); 17], 0);
    while at < texts.len() {
        assert!(RejectCode::NAMED[at].value() as usize == at);
        texts[at] = SRT_STATIC_TEXT(REJECTIONS[at].as_ptr().cast());
        at += 1;
    }
    texts
};
