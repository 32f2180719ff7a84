//! From the program's pointers to references, with libsrt's error for a null or a bad length. Each
//! function requires that a pointer which is not null is valid for what it is turned into.

use std::{
    ffi::{CStr, c_char, c_int},
    net::SocketAddr,
    ptr, slice,
};

use libc::{sockaddr, sockaddr_in, sockaddr_in6, sockaddr_storage};
use socket2::SockAddr;

use crate::{
    abi::SRT_ERRNO::SRT_EINVPARAM,
    error::{Error, Result},
};

fn null() -> Error {
    SRT_EINVPARAM.because("a pointer is null")
}

fn length(is_null: bool, len: impl TryInto<isize>) -> Result<usize> {
    match len.try_into().ok().and_then(|len| usize::try_from(len).ok()) {
        Some(1..) if is_null => Err(null()),
        len => len.ok_or_else(|| SRT_EINVPARAM.because("a length is negative")),
    }
}

pub(super) unsafe fn place<'a, T>(pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: as the module requires.
    unsafe { pointer.as_mut() }.ok_or_else(null)
}

pub(super) unsafe fn items<'a, T>(pointer: *const T, len: impl TryInto<isize>) -> Result<&'a [T]> {
    let len = length(pointer.is_null(), len)?;
    // SAFETY: as the module requires.
    Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(pointer, len) } })
}

pub(super) unsafe fn items_mut<'a, T>(
    pointer: *mut T,
    len: impl TryInto<isize>,
) -> Result<&'a mut [T]> {
    let len = length(pointer.is_null(), len)?;
    // SAFETY: as the module requires.
    Ok(if len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(pointer, len) } })
}

pub(super) unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a CStr> {
    // SAFETY: as the module requires, for text up to a NUL.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }).ok_or_else(null)
}

/// Stores `bytes` and a NUL. `*len` is the room, and becomes the length without the NUL.
pub(super) unsafe fn put_text(bytes: &[u8], buffer: *mut u8, len: *mut c_int) -> Result<()> {
    // SAFETY: as the module requires.
    let (buffer, len) = unsafe { (items_mut(buffer, *place(len)?)?, place(len)?) };
    let needed = bytes.len() + 1;
    let buffer = buffer.get_mut(..needed).ok_or_else(|| too_short(needed))?;
    buffer[..bytes.len()].copy_from_slice(bytes);
    (buffer[bytes.len()], *len) = (0, bytes.len() as c_int);
    Ok(())
}

pub(super) fn too_short(needed: usize) -> Error {
    SRT_EINVPARAM.because(format!("the buffer needs {needed} bytes"))
}

pub(super) unsafe fn address(
    pointer: *const sockaddr,
    len: impl TryInto<isize>,
) -> Result<SocketAddr> {
    // SAFETY: as the module requires.
    let bytes = unsafe { items(pointer.cast::<u8>(), len)? };
    let family = bytes.first_chunk().map(|&family| c_int::from(u16::from_ne_bytes(family)));
    let size = match family {
        Some(libc::AF_INET) => size_of::<sockaddr_in>(),
        Some(libc::AF_INET6) => size_of::<sockaddr_in6>(),
        _ => return Err(SRT_EINVPARAM.because("an address is neither IPv4 nor IPv6")),
    };
    let bytes =
        bytes.get(..size).ok_or_else(|| SRT_EINVPARAM.because("an address is too short"))?;
    // SAFETY: the storage holds any address, and this copies a whole one of its family.
    let copied = unsafe {
        SockAddr::try_init(|storage, len| {
            ptr::copy_nonoverlapping(bytes.as_ptr(), storage.cast(), size);
            *len = size as _;
            Ok(())
        })
    };
    Ok(copied.ok().and_then(|((), address)| address.as_socket()).ok_or(SRT_EINVPARAM)?)
}

/// An address in a struct. `None` if it has no family.
pub(super) fn stored_address(storage: &sockaddr_storage) -> Result<Option<SocketAddr>> {
    // SAFETY: the pointer and the length are a reference's.
    let read = || unsafe { address(ptr::from_ref(storage).cast(), size_of_val(storage)) };
    (c_int::from(storage.ss_family) != libc::AF_UNSPEC).then(read).transpose()
}

pub(super) fn storage(address: Option<SocketAddr>) -> sockaddr_storage {
    // SAFETY: zeroes are an address without a family.
    let mut storage: sockaddr_storage = unsafe { std::mem::zeroed() };
    if let Some(address) = address {
        let mut len = size_of_val(&storage) as c_int;
        // SAFETY: both pointers are to locals, and the length is the first's.
        unsafe { put_address(address, (&raw mut storage).cast(), &raw mut len).ok() };
    }
    storage
}

/// Checks that `len` is room for an address of this one's family.
pub(super) fn check_room(address: SocketAddr, len: c_int) -> Result<usize> {
    let size = SockAddr::from(address).len() as usize;
    if len >= size as c_int { Ok(size) } else { Err(too_short(size)) }
}

/// `*len` is the room, and becomes the address's size.
pub(super) unsafe fn put_address(
    address: SocketAddr,
    to: *mut sockaddr,
    len: *mut c_int,
) -> Result<()> {
    // SAFETY: as the module requires, and the source is a whole address of that size.
    unsafe {
        let (len, source) = (place(len)?, SockAddr::from(address));
        let size = check_room(address, *len)?;
        items_mut(to.cast::<u8>(), size)?.copy_from_slice(items(source.as_ptr().cast(), size)?);
        *len = size as c_int;
    }
    Ok(())
}
