//! The errors of an endpoint, a handshake or a close.

use std::io;

use srt_proto::{ConfigError, ConnectError, TransferError};

/// What can go wrong with an endpoint, a handshake or a close.
///
/// Reads and writes fail with an [`io::Error`] that holds a [`TransferError`]. A `WouldBlock` may
/// hold none, so match on its kind.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings do not suit what was asked for.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The handshake failed.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The connection ended with written data unacknowledged, or live messages not yet played.
    #[error(
        "the connection ended before all was delivered, with {bytes} written bytes unacknowledged"
    )]
    #[non_exhaustive]
    Undelivered {
        /// How many bytes, from the end of what was written, may not have arrived.
        bytes: usize,
    },
    /// The peer cannot store what it receives, acknowledged or not. It holds the
    /// [`TransferError::PeerError`] that writes fail with.
    #[error(transparent)]
    PeerError(TransferError),
    /// An endpoint has one listener at a time.
    #[error("the endpoint already has a listener")]
    AlreadyListening,
    /// [`Endpoint::shutdown`](crate::Endpoint::shutdown) was called, or its runtime has stopped.
    #[error("the endpoint has shut down")]
    EndpointClosed,
    /// The UDP socket could not be bound, or cannot send to the peer's address. With kind
    /// `InvalidInput`, the address or the links of a group could never work.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Io(error) => return error,
            Error::PeerError(error) => return transfer_failure(error),
            Error::Connect(ConnectError::TimedOut) => io::ErrorKind::TimedOut,
            Error::Connect(ConnectError::Rejected(_) | ConnectError::Incompatible(_)) => {
                io::ErrorKind::ConnectionRefused
            }
            Error::Config(_) => io::ErrorKind::InvalidInput,
            Error::AlreadyListening => io::ErrorKind::AddrInUse,
            _ => io::ErrorKind::ConnectionAborted,
        };
        Self::new(kind, error)
    }
}

pub(crate) fn invalid_input(problem: &str) -> Error {
    io::Error::new(io::ErrorKind::InvalidInput, problem).into()
}

pub(crate) fn transfer_failure(error: TransferError) -> io::Error {
    let kind = match &error {
        TransferError::Closed(record) if record.is_timeout() => io::ErrorKind::TimedOut,
        TransferError::Blocked => io::ErrorKind::WouldBlock,
        TransferError::Size { .. } => io::ErrorKind::InvalidInput,
        TransferError::Unsupported(_) => io::ErrorKind::Unsupported,
        TransferError::Truncated(_) => io::ErrorKind::UnexpectedEof,
        _ => io::ErrorKind::ConnectionAborted,
    };
    io::Error::new(kind, error)
}
