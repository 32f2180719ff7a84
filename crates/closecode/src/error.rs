use std::{error::Error as StdError, io};

use crate::{CloseCode, CloseInfo, ResetCode, ResetInfo};

/// What can go wrong with a connection or stream, on any transport.
///
/// A record is this error's `source()` as well as part of its text. Wrappers such as [`io::Error`]
/// leave their direct contents out of the source chain, and a record one level deeper survives that.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The connection has ended.
    #[error("connection {0}")]
    Closed(#[source] CloseInfo),
    /// The connection was turned down during its handshake.
    #[error("connection refused {}", .0.account())]
    Refused(#[source] CloseInfo),
    /// The stream was reset.
    #[error("stream {0}")]
    Reset(#[source] ResetInfo),
    /// A graceful close ended the connection with written data still undelivered.
    #[error("the connection ended before all written data was delivered")]
    #[non_exhaustive]
    Undelivered {
        /// How many of the last written bytes may not have arrived, where the transport can tell.
        bytes: Option<usize>,
    },
    /// This end already has as many streams open as it allows.
    #[error("too many open streams")]
    TooManyStreams,
    /// The close code is one that is only ever read. Nothing was sent.
    #[error("close code {0} is only ever read; send a named code, or one from 0x10000 up")]
    UnsendableCloseCode(CloseCode),
    /// The reset code is one that is only ever read. Nothing was sent.
    #[error("reset code {0} is only ever read; send another named code, or one from 128 to 255")]
    UnsendableResetCode(ResetCode),
    /// The transport lacks what is named here; see [`Capabilities`](crate::Capabilities).
    #[error("this transport has no {0}")]
    Unsupported(&'static str),
    /// The operating system or the transport failed in some other way.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Makes an [`Undelivered`](Self::Undelivered), for adapters.
    pub fn undelivered(bytes: Option<usize>) -> Self {
        Self::Undelivered { bytes }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        use io::ErrorKind as Kind;
        let kind = match error {
            Error::Io(error) => return error,
            Error::Closed(ref info) if info.is_timeout() => Kind::TimedOut,
            Error::Closed(_) | Error::Undelivered { .. } => Kind::ConnectionAborted,
            Error::Refused(_) => Kind::ConnectionRefused,
            Error::Reset(_) => Kind::ConnectionReset,
            Error::TooManyStreams => Kind::QuotaExceeded,
            Error::UnsendableCloseCode(_) | Error::UnsendableResetCode(_) => Kind::InvalidInput,
            Error::Unsupported(_) => Kind::Unsupported,
        };
        Self::new(kind, error)
    }
}

pub(crate) fn find_in_chain<'a, T: StdError + 'static>(
    error: &'a (dyn StdError + 'static),
) -> Option<&'a T> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // `io::Error::source` would step over the payload.
        Some(error) => error.get_ref().map(|payload| payload as &(dyn StdError + 'static)),
        None => error.source(),
    })
    .find_map(|error| error.downcast_ref())
}
