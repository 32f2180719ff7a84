//! The program's callbacks, which run on the library's threads and may call any function.

use std::{
    ffi::{CStr, c_int, c_void},
    net::SocketAddr,
    sync::Arc,
};

use socket2::SockAddr;
use srt_socket::UserData;

use super::{socket, status};
use crate::{abi::*, session, socket::Phase};

const HANDSHAKE_VERSION: c_int = 5;

unsafe extern "C" {
    /// In `catch.cpp`. An exception counts as a refusal.
    fn closecode_call_listen_hook(
        hook: srt_listen_callback_ptr,
        opaque: *mut c_void,
        socket: SRTSOCKET,
        version: c_int,
        peer: *const libc::sockaddr,
        stream_id: *const std::ffi::c_char,
    ) -> c_int;
}

/// A pointer that is only handed back to the program.
#[derive(Clone, Copy)]
pub(super) struct Opaque(pub(super) *mut c_void);

// SAFETY: the contract.
unsafe impl Send for Opaque {}
// SAFETY: the contract.
unsafe impl Sync for Opaque {}

impl Opaque {
    /// Through a method, a closure captures the whole of it.
    pub(super) fn get(self) -> *mut c_void {
        self.0
    }
}

/// Has `hook` decide on each caller, one at a time. It may set options and a reject reason on the new
/// socket. Null removes it. After `srt_listen` it may be installed or removed, but not replaced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_listen_callback(
    listener: SRTSOCKET,
    hook: srt_listen_callback_ptr,
    opaque: *mut c_void,
) -> c_int {
    let opaque = Opaque(opaque);
    status(|| {
        let callback = hook.map(|hook| {
            Arc::new(move |id, peer: SocketAddr, stream_id: &CStr| {
                let peer = SockAddr::from(peer);
                // SAFETY: the contract, and the other pointers outlast the call.
                unsafe {
                    closecode_call_listen_hook(
                        Some(hook),
                        opaque.get(),
                        id,
                        HANDSHAKE_VERSION,
                        peer.as_ptr().cast(),
                        stream_id.as_ptr(),
                    ) != -1
                }
            }) as _
        });
        let socket = socket(listener)?;
        socket.require_single()?;
        let state = socket.lock();
        // libsrt 1.5.4 refuses any change, but GStreamer and TSDuck install theirs after they listen.
        if let (Phase::Listening(_), Some(_), Some(_)) =
            (&state.phase, &state.callbacks.listen, hook)
        {
            return Err(SRT_ERRNO::SRT_ECONNSOCK.because("remove the listener's callback first"));
        }
        drop(state);
        socket.change_callbacks(|callbacks| callbacks.listen = callback);
        Ok(())
    })
}

/// Tells `hook` when a connect that does not block has failed, and when a connection or a member of a
/// group has broken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_connect_callback(
    u: SRTSOCKET,
    hook: srt_connect_callback_ptr,
    opaque: *mut c_void,
) -> c_int {
    let opaque = Opaque(opaque);
    status(|| {
        socket(u)?.lock().callbacks.connect = hook.map(|hook| {
            Arc::new(move |id, code: SRT_ERRNO, peer: SocketAddr, token| {
                let peer = SockAddr::from(peer);
                // SAFETY: the contract, and the address outlasts the call.
                unsafe { hook(opaque.get(), id, code as c_int, peer.as_ptr().cast(), token) }
            }) as _
        });
        Ok(())
    })
}

/// Gives `hook` the peer's user data, in order. A slow one holds up nothing but loses the oldest
/// beyond 64 packets. Accepted sockets inherit it. Not for groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_userdata_callback(
    u: SRTSOCKET,
    hook: srt_userdata_callback_ptr,
    opaque: *mut c_void,
) -> c_int {
    let opaque = Opaque(opaque);
    status(|| {
        let callback = hook.map(|hook| {
            Arc::new(move |id, UserData { data, timestamp, .. }: &UserData| {
                let control = SRT_USERDATACTRL { timestamp: *timestamp };
                // SAFETY: the contract, and the other pointers outlast the call.
                unsafe {
                    hook(
                        opaque.get(),
                        id,
                        data.as_ptr().cast(),
                        data.len() as c_int,
                        &raw const control,
                    )
                };
            }) as _
        });
        let socket = socket(u)?;
        socket.require_single()?;
        socket.change_callbacks(|callbacks| callbacks.user_data = callback);
        session::deliver_user_data(&socket, &mut socket.lock());
        Ok(())
    })
}
