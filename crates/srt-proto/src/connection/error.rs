//! The errors of reading and writing.

use super::peer_error::FILE_SYSTEM_ERROR;
use crate::{CloseRecord, ConnectError};

/// Why a read or write moved no data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// Try again once the matching `is_*` method of [`Connection`](crate::Connection) holds.
    #[error("the connection is not ready")]
    Blocked,
    /// The handshake failed.
    #[error("not connected: {0}")]
    NotConnected(ConnectError),
    /// The connection has ended, and for a reader not as a complete transfer does.
    #[error("connection ended: {0}")]
    Closed(CloseRecord),
    /// The peer closed as if it had finished, but some of what it sent never came.
    #[error("the transfer was cut off with data missing: {0}")]
    Truncated(CloseRecord),
    /// The peer sent a Peer Error: it cannot store what it receives, acknowledged or not. Every write
    /// fails from then on. The connection stays open until either end closes it.
    #[error("the peer reported {} (Peer Error {code})", describe_peer_error(*code))]
    #[non_exhaustive]
    PeerError {
        /// 4000 is a file system error, and no other is defined.
        code: u32,
    },
    /// A message or user data is empty or too large. Nothing was sent.
    #[error("the size must be from 1 to {limit} bytes, not {len}")]
    #[non_exhaustive]
    Size {
        /// What was given.
        len: usize,
        /// The most that this connection takes.
        limit: usize,
    },
    /// This connection cannot do that, for the reason given. Nothing was sent.
    #[error("{0}")]
    Unsupported(&'static str),
}

fn describe_peer_error(code: u32) -> &'static str {
    if code == FILE_SYSTEM_ERROR { "that it cannot write its file" } else { "an unknown error" }
}

pub(super) fn check_size(data: &[u8], limit: usize) -> Result<(), TransferError> {
    if (1..=limit).contains(&data.len()) {
        Ok(())
    } else {
        Err(TransferError::Size { len: data.len(), limit })
    }
}
