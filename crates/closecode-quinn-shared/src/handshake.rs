//! The ways in which a handshake fails.

use std::{io, net::SocketAddr, time::Duration};

use closecode::{CloseCode, CloseInfo, Error};
use quinn::{ConnectError, Incoming};
use tokio::time::timeout;

use crate::udp::canonical;

/// Why a dial could not start.
pub fn dial_error(error: ConnectError) -> io::Error {
    match error {
        ConnectError::EndpointStopping | ConnectError::CidsExhausted => io::Error::other(error),
        _ => io::Error::new(io::ErrorKind::InvalidInput, error),
    }
}

/// Turns a caller down, and returns this end's record of that. The caller reads `REJECTED`.
pub fn refuse(caller: Incoming, why: &'static str) -> Error {
    caller.refuse();
    Error::Refused(CloseInfo::local(CloseCode::REJECTED).with_transport_reason(why))
}

/// Runs a handshake for at most `limit`. quinn's idle timeout ends it with the same error.
pub async fn within<C>(
    limit: Duration,
    peer: SocketAddr,
    handshake: impl Future<Output = Result<C, Error>>,
) -> Result<C, Error> {
    match timeout(limit, handshake).await {
        Ok(Err(Error::Refused(info))) if info.is_timeout() => {}
        Ok(outcome) => return outcome,
        Err(_) => {}
    }
    let text = format!("the handshake with {} timed out", canonical(peer));
    Err(io::Error::new(io::ErrorKind::TimedOut, text).into())
}
