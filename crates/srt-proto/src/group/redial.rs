//! When a caller dials a link again. Neither the draft nor libsrt does so.

use std::time::Duration;

use crate::{CloseReason, CloseRecord, ConnectError};

const AFTER_PATH_FAILURE: Duration = Duration::from_millis(250);
/// A name that does not resolve, or an address that cannot be bound.
const AFTER_UNREACHABLE: Duration = Duration::from_secs(2);
/// An end that has said no will hardly change its mind soon.
const AFTER_REJECTION: Duration = Duration::from_secs(5);

/// The driver could not begin the handshake. `None` is never.
pub(super) fn after_dial_error(error: ConnectError) -> Option<Duration> {
    match error {
        ConnectError::Closed => None,
        ConnectError::Unreachable => Some(AFTER_UNREACHABLE),
        _ => Some(AFTER_REJECTION),
    }
}

pub(super) fn after_handshake_error(error: ConnectError) -> Duration {
    match error {
        // A driver closes a link whose network is down for now, such as a modem's.
        ConnectError::TimedOut | ConnectError::Closed => AFTER_PATH_FAILURE,
        _ => AFTER_REJECTION,
    }
}

/// `None` for a link that either end closed on purpose.
pub(super) fn after_close(record: &CloseRecord) -> Option<Duration> {
    let failures = [CloseReason::PEERIDLE, CloseReason::UNSTABLE, CloseReason::OVERFLOW];
    failures.contains(&record.peer.unwrap_or(record.agent)).then_some(AFTER_PATH_FAILURE)
}
