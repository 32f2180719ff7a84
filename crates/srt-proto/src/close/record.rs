//! Who ended a connection, and why.

use std::{fmt, time::Instant};

use super::{CloseNotice, CloseReason};
use crate::packet::Shutdown;

/// Who ended a connection, why and when. The first cause is recorded and never replaced, so two ends
/// that close at once each name themselves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CloseRecord {
    /// This end's reason, or `PEER` if the peer closed first.
    pub agent: CloseReason,
    /// The peer's reason if it closed first; `FALLBACK` if it gave none.
    pub peer: Option<CloseReason>,
    /// When it happened.
    pub time: Instant,
    /// The number in the peer's SHUTDOWN, or the one that this end set out to send. A timeout has
    /// none.
    pub code: Option<u32>,
    /// The text that goes with the code. Escape the peer's before printing.
    pub message: Option<String>,
    /// Whether the code and the text are protected by the connection's keys, which they are if it is
    /// [sealed](crate::Config::with_sealing). Otherwise anyone who knows the socket id can forge them.
    pub authenticated: bool,
}

impl CloseRecord {
    pub(super) fn local(time: Instant, notice: &CloseNotice, authenticated: bool) -> Self {
        Self {
            agent: if notice.reason == CloseReason::UNKNOWN {
                CloseReason::API
            } else {
                notice.reason
            },
            peer: None,
            time,
            code: Some(notice.reason.value()),
            message: decode(notice.message.as_bytes()),
            authenticated,
        }
    }

    pub(super) fn remote(time: Instant, shutdown: Shutdown<'_>, authenticated: bool) -> Self {
        Self {
            agent: CloseReason::PEER,
            peer: Some(match CloseReason::new(shutdown.code) {
                CloseReason::UNKNOWN => CloseReason::FALLBACK,
                reason => reason,
            }),
            time,
            code: Some(shutdown.code),
            message: decode(shutdown.message),
            authenticated,
        }
    }

    pub(super) fn peer_idle(time: Instant) -> Self {
        Self {
            agent: CloseReason::PEERIDLE,
            peer: None,
            time,
            code: None,
            message: None,
            authenticated: false,
        }
    }

    /// Whether the connection ended because the peer fell silent.
    pub fn is_timeout(&self) -> bool {
        self.code.is_none()
    }

    /// Whether the peer closed in the way that ends a complete transfer.
    pub(crate) fn peer_finished(&self) -> bool {
        self.peer.is_some()
            && self.code.is_some_and(|code| CloseReason::new(code).vouches_for_transfer())
    }
}

fn decode(message: &[u8]) -> Option<String> {
    (!message.is_empty()).then(|| String::from_utf8_lossy(message).into_owned())
}

impl fmt::Display for CloseRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.peer {
            Some(reason) => write!(f, "closed by the peer with {reason}")?,
            None if self.is_timeout() => write!(f, "the peer fell silent ({})", self.agent)?,
            None => write!(f, "closed by this end with {}", self.agent)?,
        }
        match &self.message {
            Some(message) => write!(f, ": {message:?}"),
            None => Ok(()),
        }
    }
}
