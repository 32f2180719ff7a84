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

/// Turns a client down, and returns this end's record of that. The client reads `REJECTED`.
pub fn refuse(incoming: Incoming, why: &'static str) -> Error {
    incoming.refuse();
    Error::Refused(CloseInfo::local(CloseCode::REJECTED).with_transport_reason(why))
}

/// Runs a handshake for at most `limit`. quinn's idle timeout ends it with the same error.
pub async fn within<C>(
    limit: Duration,
    peer: SocketAddr,
    handshake: impl Future<Output = Result<C, Error>>,
) -> Result<C, Error> {
    let peer = canonical(peer);
    let timed_out =
        || io::Error::new(io::ErrorKind::TimedOut, format!("the handshake with {peer} timed out"));
    let outcome = match timeout(limit, handshake).await {
        Ok(Err(Error::Refused(info))) if info.is_timeout() => Err(timed_out().into()),
        Ok(outcome) => outcome,
        Err(_) => Err(timed_out().into()),
    };
    outcome.inspect_err(|reason| tracing::debug!(%peer, %reason, "handshake failed"))
}
