//! A handshake's time limit, and an error for it that survives boxing.

use std::{io, net::SocketAddr, time::Duration};

use closecode::CloseInfo;

/// The `Either` of a combined transport hides an error's kind, and passes on only its `source()`.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
struct TimedOut {
    error: io::Error,
    source: CloseInfo,
}

/// Gives a handshake with `remote` this long.
pub(crate) async fn within<T>(
    timeout: Duration,
    remote: SocketAddr,
    handshake: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(timeout, handshake).await.unwrap_or_else(|_| {
        let text = format!("the handshake with {remote} timed out");
        Err(io::Error::new(io::ErrorKind::TimedOut, text))
    })
}

/// Puts a record into a timeout's error, which keeps its kind and its text.
pub(super) fn with_record(error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::TimedOut || CloseInfo::find(&error).is_some() {
        return error;
    }
    io::Error::new(error.kind(), TimedOut { error, source: CloseInfo::timeout() })
}
