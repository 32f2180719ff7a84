//! Why a pipe stopped: what its user is told, and what its peers are.

use std::{fmt, io};

use closecode::{CloseCode, CloseInfo, Error, Origin};
use srt_socket::{CloseNotice, TransferError};

use crate::{Progress, Side};

/// The code that an SRT peer reads when the pipe's other side has ended or failed. libsrt's test
/// application sends it too.
pub const TRANSMISSION_INTERRUPTED: u32 = 100;
/// The code that an SRT peer reads when the pipe's other side cannot be opened, or is refused.
/// libsrt's test application sends it too.
pub const CONFIGURATION_ERROR: u32 = 101;

/// How a pipe's run went.
///
/// A *transfer* is a pipe with a side in SRT's file mode, or one that reads a regular file and does
/// not reconnect. For a transfer, anything short of all the data is a failure.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "it says whether the pipe failed"]
pub struct Report {
    /// Why it stopped.
    pub ending: Ending,
    /// Whether all was carried, or either side ended a live stream in good order.
    pub is_ok: bool,
    /// Whether it was a transfer that began and did not finish.
    pub is_cut_off: bool,
    /// What was carried and dropped.
    pub progress: Progress,
}

impl Report {
    /// For `?`.
    ///
    /// # Errors
    ///
    /// Its ending, unless it [`is_ok`](Self::is_ok).
    pub fn into_result(self) -> Result<Self, Ending> {
        if self.is_ok { Ok(self) } else { Err(self.ending) }
    }
}

/// Why a pipe stopped.
#[derive(Debug)]
#[non_exhaustive]
pub enum Ending {
    /// A file or standard input was read to its end.
    EndOfInput,
    /// An SRT source sent all that it had.
    SourceFinished(CloseInfo),
    /// It was asked to stop.
    Stopped,
    /// The program that read the sink has left.
    ReaderLeft,
    /// An SRT connection was refused, could not be made, or ended before its data did.
    #[non_exhaustive]
    Srt {
        /// The end at which it happened.
        side: Side,
        /// What happened.
        error: Error,
    },
    /// A file or socket could not be opened.
    #[non_exhaustive]
    CannotOpen {
        /// The end at which it happened.
        side: Side,
        /// What happened.
        error: io::Error,
    },
    /// A read or a write failed, or written data was left unacknowledged.
    #[non_exhaustive]
    Failed {
        /// The end at which it happened.
        side: Side,
        /// What happened.
        error: io::Error,
    },
    /// The sink's peer has sent a Peer Error, and no reason: it cannot store the data.
    PeerError(TransferError),
    /// A transfer went into live mode, which dropped some of it at the sender.
    #[non_exhaustive]
    TooLate {
        /// How many packets were dropped.
        packets: u64,
    },
}

impl Ending {
    /// Who ended it: a peer, the network or this end.
    pub fn by(&self) -> Origin {
        let unrecorded = match self {
            Self::Srt { .. } => Origin::Network,
            Self::PeerError(_) => Origin::Remote,
            _ => Origin::Local,
        };
        self.close_info().map_or(unrecorded, CloseInfo::by)
    }

    /// The close or the refusal that ended it, if one did.
    pub fn close_info(&self) -> Option<&CloseInfo> {
        match self {
            Self::SourceFinished(info)
            | Self::Srt { error: Error::Closed(info) | Error::Refused(info), .. } => Some(info),
            _ => None,
        }
    }

    /// For an error in sending on a connection that nobody has closed.
    pub(crate) fn of_sending(error: io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error @ TransferError::PeerError { .. }) => Self::PeerError(error.clone()),
            _ => Self::Failed { side: Side::Sink, error },
        }
    }

    pub(crate) fn is_write_failure(&self) -> bool {
        matches!(
            self,
            Self::CannotOpen { side: Side::Sink, .. } | Self::Failed { side: Side::Sink, .. }
        )
    }

    pub(crate) fn is_complete(&self) -> bool {
        matches!(self, Self::EndOfInput | Self::SourceFinished(_))
    }

    /// Whether a live stream may end this way without anything being wrong.
    pub(crate) fn is_orderly(&self) -> bool {
        match self {
            Self::EndOfInput | Self::SourceFinished(_) | Self::Stopped | Self::ReaderLeft => true,
            Self::Srt { error: Error::Closed(info), .. } => {
                let codes = [CloseCode::NONE, CloseCode::CLOSE, CloseCode::SHUTDOWN];
                info.by() == Origin::Remote && codes.contains(&info.code())
            }
            Self::Srt { .. }
            | Self::CannotOpen { .. }
            | Self::Failed { .. }
            | Self::PeerError(_)
            | Self::TooLate { .. } => false,
        }
    }

    /// For the SRT peers that are still connected. Paths and addresses are none of their business,
    /// and one peer's advice is not meant for the other.
    pub(crate) fn notice(&self) -> CloseNotice {
        let (code, message) = match self {
            Self::EndOfInput | Self::SourceFinished(_) => return CloseNotice::plain(),
            Self::Stopped => (CloseCode::SHUTDOWN.value(), ""),
            Self::ReaderLeft => (CloseCode::SHUTDOWN.value(), "the pipe's reader has left"),
            Self::CannotOpen { .. } => (CONFIGURATION_ERROR, "the pipe cannot open its other end"),
            Self::Failed { .. } | Self::PeerError(_) | Self::TooLate { .. } => {
                (TRANSMISSION_INTERRUPTED, "the pipe's other end has failed")
            }
            Self::Srt { error: Error::Closed(_), .. } => {
                (TRANSMISSION_INTERRUPTED, "the pipe's other connection has ended")
            }
            Self::Srt { error: Error::Refused(_), .. } => {
                (CONFIGURATION_ERROR, "the pipe's other peer refused it")
            }
            Self::Srt { .. } => (TRANSMISSION_INTERRUPTED, "the pipe cannot reach its other peer"),
        };
        match self.system_error() {
            Some(cause) => CloseNotice::user(code).with_message(&format!("{message}: {cause}")),
            None => CloseNotice::user(code).with_message(message),
        }
    }

    /// The system's own words for what failed, which name no path or address.
    fn system_error(&self) -> Option<&io::Error> {
        let (Self::CannotOpen { error, .. } | Self::Failed { error, .. }) = self else {
            return None;
        };
        let cause = &error.get_ref()?.downcast_ref::<Cannot>()?.source;
        cause.raw_os_error().map(|_| cause)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EndOfInput => f.write_str("the input has ended"),
            Self::SourceFinished(info) => write!(f, "connection {info}"),
            Self::Stopped => f.write_str("it was asked to stop"),
            Self::ReaderLeft => f.write_str("the output's reader has left"),
            Self::Srt { error, .. } => error.fmt(f),
            Self::CannotOpen { error, .. } | Self::Failed { error, .. } => error.fmt(f),
            Self::PeerError(error) => error.fmt(f),
            Self::TooLate { packets } => {
                write!(f, "live mode dropped {packets} packets as too late")
            }
        }
    }
}

impl std::error::Error for Ending {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Srt { error, .. } => error.source(),
            Self::CannotOpen { error, .. } | Self::Failed { error, .. } => error.source(),
            _ => None,
        }
    }
}

/// Puts what could not be done before `source`, and keeps its kind.
pub(crate) fn cannot(action: impl Into<String>, source: io::Error) -> io::Error {
    io::Error::new(source.kind(), Cannot { action: action.into(), source })
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {source}")]
struct Cannot {
    action: String,
    source: io::Error,
}
