//! Binding, listening and connecting.

use std::{
    ffi::c_int,
    io,
    net::SocketAddr,
    os::fd::{BorrowedFd, FromRawFd, OwnedFd},
};

use libc::sockaddr;
use socket2::{SockRef, Type};

use super::{call, pointers, socket, status};
use crate::{
    abi::{SRT_ERRNO::*, SRT_SOCKOPT::SRTO_RENDEZVOUS, *},
    caller,
    error::Result,
    group::{self, Target},
    listener,
    options::{self, Value},
    settings,
};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_bind(u: SRTSOCKET, name: *const sockaddr, namelen: c_int) -> c_int {
    // SAFETY: the contract.
    status(|| socket(u)?.bind_to(unsafe { pointers::address(name, namelen)? }))
}

/// Binds to a UDP socket of the program's, which the library then owns and closes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_bind_acquire(u: SRTSOCKET, udp_socket: UDPSOCKET) -> c_int {
    status(|| {
        let (socket, failure) = (socket(u)?, |error| SRT_EINVPARAM.because_of(error));
        if udp_socket < 0 {
            return Err(failure(io::Error::from_raw_os_error(libc::EBADF)));
        }
        // SAFETY: the program keeps it open during the call, or else the system reports that.
        let borrowed = unsafe { BorrowedFd::borrow_raw(udp_socket) };
        // After a failure, the original is still the program's.
        let copy = SockRef::from(&borrowed).try_clone().map_err(failure)?;
        let address = copy.local_addr().map_err(failure)?;
        if copy.r#type().map_err(failure)? != Type::DGRAM || address.as_socket().is_none() {
            return Err(SRT_EINVPARAM.because("the descriptor is no UDP socket"));
        }
        let port = socket.bind(|ports, options| {
            options.udp().adopt(&copy).map_err(|error| SRT_ESOCKFAIL.because_of(error))?;
            ports.adopt(copy, None)
        })?;
        // SAFETY: it is open, and the program gives it up.
        port.acquired.set(unsafe { OwnedFd::from_raw_fd(udp_socket) }).ok();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_listen(u: SRTSOCKET, backlog: c_int) -> c_int {
    status(|| match usize::try_from(backlog) {
        Ok(backlog @ 1..) => listener::listen(&socket(u)?, backlog),
        _ => Err(SRT_EINVPARAM.because("the backlog must be at least 1")),
    })
}

/// `addr` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_accept(
    u: SRTSOCKET,
    addr: *mut sockaddr,
    addrlen: *mut c_int,
) -> SRTSOCKET {
    call(SRT_INVALID_SOCK, || {
        // SAFETY: the contract.
        let room = if addr.is_null() { c_int::MAX } else { unsafe { *pointers::place(addrlen)? } };
        let (id, peer) =
            listener::accept(&*socket(u)?, |like| pointers::check_room(like, room).map(drop))?;
        if !addr.is_null() {
            // SAFETY: the contract.
            unsafe { pointers::put_address(peer, addr, addrlen)? };
        }
        Ok(id)
    })
}

/// Accepts from whichever listener has a caller first. A negative timeout never ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_accept_bond(
    listeners: *const SRTSOCKET,
    lsize: c_int,
    timeout_ms: i64,
) -> SRTSOCKET {
    call(SRT_INVALID_SOCK, || {
        // SAFETY: the contract.
        let ids = unsafe { pointers::items(listeners, lsize)? };
        let listeners = ids.iter().map(|&id| socket(id)).collect::<Result<Vec<_>>>()?;
        if listeners.is_empty() {
            return Err(SRT_EINVPARAM.because("there is no listener"));
        }
        listener::accept_any(&listeners, timeout_ms)
    })
}

fn connect(
    u: SRTSOCKET,
    local: Option<SocketAddr>,
    remote: SocketAddr,
    sequence: Option<u32>,
) -> Result<c_int> {
    let socket = socket(u)?;
    if socket.group_kind.is_some() {
        return group::await_any(&socket, &group::add(&socket, &mut [Target::new(local, remote)])?);
    }
    if let Some(local) = local {
        socket.bind_to(local)?;
    }
    caller::connect(&socket, remote, sequence).map(|()| 0)
}

/// Returns 0, or for a group the new member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_connect(u: SRTSOCKET, name: *const sockaddr, namelen: c_int) -> c_int {
    // SAFETY: the contract.
    unsafe { srt_connect_debug(u, name, namelen, SRT_SEQNO_NONE) }
}

/// `srt_connect` with a chosen first sequence number, which is for debugging only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_connect_debug(
    u: SRTSOCKET,
    name: *const sockaddr,
    namelen: c_int,
    forced_isn: c_int,
) -> c_int {
    call(SRT_ERROR, || {
        // SAFETY: the contract.
        connect(u, None, unsafe { pointers::address(name, namelen)? }, forced_isn.try_into().ok())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_connect_bind(
    u: SRTSOCKET,
    source: *const sockaddr,
    target: *const sockaddr,
    len: c_int,
) -> c_int {
    call(SRT_ERROR, || {
        // SAFETY: the contract.
        let (local, remote) =
            unsafe { (pointers::address(source, len)?, pointers::address(target, len)?) };
        connect(u, Some(local), remote, None)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_rendezvous(
    u: SRTSOCKET,
    local_name: *const sockaddr,
    local_namelen: c_int,
    remote_name: *const sockaddr,
    remote_namelen: c_int,
) -> c_int {
    call(SRT_ERROR, || {
        // SAFETY: the contract.
        let (local, remote) = unsafe {
            (
                pointers::address(local_name, local_namelen)?,
                pointers::address(remote_name, remote_namelen)?,
            )
        };
        settings::set(&*socket(u)?, options::row(SRTO_RENDEZVOUS as c_int)?, Value::Number(1))?;
        connect(u, Some(local), remote, None)
    })
}
