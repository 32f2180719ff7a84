//! How a connection ends that has no muxer yet: on SRT and WebTransport, while Noise is under way.

use std::io;

use closecode::{CloseCode, CloseInfo, Error, Origin};

use super::Backlog;

/// The code for a handshake that the swarm has dropped. One that was accepted has its listener's backlog.
pub(crate) fn code_when_dropped(listener: Option<&Backlog>) -> CloseCode {
    match listener {
        None => CloseCode::DIAL_CANCELED,
        Some(backlog) if backlog.is_closed() => CloseCode::SHUTDOWN,
        Some(_) => CloseCode::REJECTED,
    }
}

/// The error for a fault found here. If the connection had `ended` already, that is the real cause.
pub(crate) fn handshake_error(
    ended: Option<CloseInfo>,
    code: CloseCode,
    fault: String,
) -> io::Error {
    match ended {
        Some(info) if info.by() == Origin::Network => Error::Closed(info),
        Some(info) => Error::Refused(info),
        None => Error::Refused(CloseInfo::local(code).with_transport_reason(fault)),
    }
    .into()
}
