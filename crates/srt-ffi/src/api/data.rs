//! Sending and receiving.

use std::{
    ffi::{OsStr, c_char, c_int},
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr,
};

use super::{call, groups, pointers, socket};
use crate::{abi::*, error::Result, socket::Socket, transfer};

// SAFETY: the only one that is shared is `srt_msgctrl_default`, whose pointer is null.
unsafe impl Sync for SRT_MsgCtrl_ {}

#[unsafe(no_mangle)]
pub static srt_msgctrl_default: SRT_MSGCTRL = SRT_MSGCTRL::DEFAULT;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_msgctrl_init(mctrl: *mut SRT_MSGCTRL) {
    call((), || {
        // SAFETY: the contract.
        *unsafe { pointers::place(mctrl)? } = SRT_MSGCTRL::DEFAULT;
        Ok(())
    });
}

/// Moves data, and then lists a group's members if the program has asked for them.
unsafe fn with_control(
    u: SRTSOCKET,
    control: *mut SRT_MSGCTRL,
    transfer: impl FnOnce(&Socket, &mut SRT_MSGCTRL) -> Result<usize>,
) -> c_int {
    call(SRT_ERROR, || {
        let (socket, mut default) = (socket(u)?, SRT_MSGCTRL::DEFAULT);
        // SAFETY: the contract.
        let control = unsafe { control.as_mut() }.unwrap_or(&mut default);
        let outcome = transfer(&socket, control).map(|len| len as c_int);
        if socket.group_kind.is_some() && !control.grpdata.is_null() {
            let result = *outcome.as_ref().unwrap_or(&SRT_ERROR);
            // SAFETY: the contract.
            if unsafe { groups::list(&socket, control.grpdata, &mut control.grpdata_size, result) }
                .is_err()
            {
                control.grpdata = ptr::null_mut();
            }
        }
        outcome
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_send(u: SRTSOCKET, buf: *const c_char, len: c_int) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_sendmsg2(u, buf, len, ptr::null_mut()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_sendmsg(
    u: SRTSOCKET,
    buf: *const c_char,
    len: c_int,
    ttl: c_int,
    inorder: c_int,
) -> c_int {
    let mut control = SRT_MSGCTRL { msgttl: ttl, inorder, ..SRT_MSGCTRL::DEFAULT };
    // SAFETY: the contract.
    unsafe { srt_sendmsg2(u, buf, len, &raw mut control) }
}

/// Sends a whole message, or in stream mode as much as fits. `mctrl` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_sendmsg2(
    u: SRTSOCKET,
    buf: *const c_char,
    len: c_int,
    mctrl: *mut SRT_MSGCTRL,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        with_control(u, mctrl, |socket, control| {
            transfer::send(socket, pointers::items(buf.cast(), len)?, control)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_recv(u: SRTSOCKET, buf: *mut c_char, len: c_int) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_recvmsg2(u, buf, len, ptr::null_mut()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_recvmsg(u: SRTSOCKET, buf: *mut c_char, len: c_int) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_recvmsg2(u, buf, len, ptr::null_mut()) }
}

/// In stream mode, 0 is the end of a complete transfer. Every other end is `SRT_ECONNLOST`, after the
/// last data. `mctrl` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_recvmsg2(
    u: SRTSOCKET,
    buf: *mut c_char,
    len: c_int,
    mctrl: *mut SRT_MSGCTRL,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        with_control(u, mctrl, |socket, control| {
            transfer::receive(socket, pointers::items_mut(buf.cast(), len)?, control)
        })
    }
}

/// Sends one unreliable packet ahead of all data, and returns `len`. `ctrl` is ignored. Not for groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_senduserdata(
    u: SRTSOCKET,
    buf: *const c_char,
    len: c_int,
    _ctrl: *mut SRT_USERDATACTRL,
) -> c_int {
    call(SRT_ERROR, || {
        let socket = socket(u)?;
        socket.require_single()?;
        // SAFETY: the contract.
        transfer::send_user_data(&socket, unsafe { pointers::items(buf.cast(), len)? })?;
        Ok(len)
    })
}

type FileTransfer = fn(&Socket, &Path, &mut i64, i64) -> Result<i64>;

unsafe fn move_file(
    u: SRTSOCKET,
    path: *const c_char,
    offset: *mut i64,
    size: i64,
    transfer: FileTransfer,
) -> i64 {
    call(-1, || {
        // SAFETY: the contract.
        let (path, offset) = unsafe { (pointers::text(path)?, pointers::place(offset)?) };
        transfer(&*socket(u)?, Path::new(OsStr::from_bytes(path.to_bytes())), offset, size)
    })
}

/// A `size` of -1 sends the rest of the file. `block` is a hint.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_sendfile(
    u: SRTSOCKET,
    path: *const c_char,
    offset: *mut i64,
    size: i64,
    _block: c_int,
) -> i64 {
    // SAFETY: the contract.
    unsafe { move_file(u, path, offset, size, transfer::send_file) }
}

/// The file is emptied first only if `*offset` is 0. `block` is a hint.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_recvfile(
    u: SRTSOCKET,
    path: *const c_char,
    offset: *mut i64,
    size: i64,
    _block: c_int,
) -> i64 {
    // SAFETY: the contract.
    unsafe { move_file(u, path, offset, size, transfer::receive_file) }
}
