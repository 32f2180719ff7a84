//! libsrt's error codes, with a cause that libsrt would not give.

use std::{
    ffi::{CStr, c_int},
    fmt, io,
};

use crate::abi::SRT_ERRNO::{self, *};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub(crate) struct Error {
    pub(crate) code: SRT_ERRNO,
    pub(crate) errno: c_int,
    /// Any text of a peer's in it is escaped.
    pub(crate) cause: Option<String>,
}

impl From<SRT_ERRNO> for Error {
    fn from(code: SRT_ERRNO) -> Self {
        Self { code, errno: 0, cause: None }
    }
}

impl SRT_ERRNO {
    pub(crate) fn because(self, cause: impl fmt::Display) -> Error {
        Error { cause: Some(cause.to_string()), ..self.into() }
    }

    pub(crate) fn because_of(self, error: io::Error) -> Error {
        Error { errno: error.raw_os_error().unwrap_or(0), ..self.because(error) }
    }
}

const TEXTS: &[(SRT_ERRNO, &CStr)] = &[
    (SRT_SUCCESS, c"No error"),
    (SRT_ECONNSETUP, c"Cannot connect"),
    (SRT_ENOSERVER, c"The peer did not answer in time"),
    (SRT_ECONNREJ, c"The connection was refused"),
    (SRT_ESOCKFAIL, c"Cannot set up the UDP socket"),
    (SRT_ESECFAIL, c"The handshake failed a security check"),
    (SRT_ESCLOSED, c"The socket was closed during the call"),
    (SRT_ECONNFAIL, c"The connection has failed"),
    (SRT_ECONNLOST, c"The connection has ended"),
    (SRT_ENOCONN, c"The socket is not connected"),
    (SRT_ERESOURCE, c"A resource has run out"),
    (SRT_ETHREAD, c"Cannot start a thread"),
    (SRT_ENOBUF, c"Memory has run out"),
    (SRT_ESYSOBJ, c"A system call failed"),
    (SRT_EFILE, c"Cannot use the file"),
    (SRT_EINVRDOFF, c"Cannot read the file at that offset"),
    (SRT_ERDPERM, c"Cannot read the file"),
    (SRT_EINVWROFF, c"Cannot write the file at that offset"),
    (SRT_EWRPERM, c"Cannot write the file"),
    (SRT_EINVOP, c"The socket cannot do that"),
    (SRT_EBOUNDSOCK, c"That is not possible once the socket is bound"),
    (SRT_ECONNSOCK, c"That is not possible once the socket listens or connects"),
    (SRT_EINVPARAM, c"Invalid argument"),
    (SRT_EINVSOCK, c"No such socket"),
    (SRT_EUNBOUNDSOCK, c"The socket is not bound"),
    (SRT_ENOLISTEN, c"The socket is not listening"),
    (SRT_ERDVNOSERV, c"A rendezvous socket cannot listen"),
    (SRT_ERDVUNBOUND, c"A rendezvous socket has to be bound first"),
    (SRT_EINVALMSGAPI, c"The message does not suit the connection"),
    (SRT_EINVALBUFFERAPI, c"The connection carries no files"),
    (SRT_EDUPLISTEN, c"Another socket listens on that port"),
    (SRT_ELARGEMSG, c"The message is too large"),
    (SRT_EINVPOLLID, c"No such epoll"),
    (SRT_EPOLLEMPTY, c"The epoll has no sockets"),
    (SRT_EBINDCONFLICT, c"Another socket has that port, with other settings"),
    (SRT_EASYNCFAIL, c"The call would block"),
    (SRT_EASYNCSND, c"There is no room to send yet"),
    (SRT_EASYNCRCV, c"There is nothing to receive yet"),
    (SRT_ETIMEOUT, c"The wait timed out"),
    (SRT_ECONGEST, c"The path is congested"),
    (SRT_EPEERERR, c"The peer cannot store what it receives"),
];

pub(crate) fn text_of(code: c_int) -> &'static CStr {
    TEXTS.iter().find(|(known, _)| *known as c_int == code).map_or(c"Unknown error", |it| it.1)
}
