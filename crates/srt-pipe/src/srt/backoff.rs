//! How long a caller waits before it reconnects.

use std::time::Duration;

use closecode::{Advice, Error};
use srt_socket::RejectCode;

use crate::CONFIGURATION_ERROR;

/// Even a peer that invites a redial is not called in a tight loop.
const SHORTEST: Duration = Duration::from_millis(250);
/// A path that comes back should carry the programme again soon.
const LONGEST_UNADVISED: Duration = Duration::from_secs(2);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A connection that lasted this long wipes out the failures before it.
const STABLE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The pause after a connection that `lasted` and ended with `cause`, or `None` to give up.
    pub(super) fn pause(&mut self, cause: &Error, lasted: Duration) -> Option<Duration> {
        if lasted >= STABLE {
            self.failures = 0;
        }
        let growth = 2_u32.saturating_pow(self.failures);
        self.failures = self.failures.saturating_add(1);
        match advice(cause) {
            Advice::DoNotRetry | Advice::UseOtherConnection => None,
            Advice::RedialWhenNeeded => Some(SHORTEST),
            Advice::BackOff => Some(FIRST_BACK_OFF.saturating_mul(growth).min(LONGEST_BACK_OFF)),
            _ => Some(SHORTEST.saturating_mul(growth).min(LONGEST_UNADVISED)),
        }
    }
}

fn advice(cause: &Error) -> Advice {
    match cause {
        Error::Closed(info) if info.raw() == Some(CONFIGURATION_ERROR.into()) => Advice::BackOff,
        Error::Closed(info) => info.code().advice(),
        // These have no shared code, and the same credentials would fail again.
        Error::Refused(info) => {
            match info.raw().and_then(|raw| raw.try_into().ok()).map(RejectCode::new) {
                Some(RejectCode::BADSECRET | RejectCode::UNSECURE | RejectCode::UNAUTHORIZED) => {
                    Advice::DoNotRetry
                }
                _ => info.code().advice(),
            }
        }
        _ => Advice::NoneGiven,
    }
}

#[cfg(test)]
mod tests {
    use closecode::{CloseCode, CloseInfo};

    use super::*;

    fn pauses(cause: &Error) -> Vec<u128> {
        let mut backoff = Backoff::default();
        (0..100)
            .map_while(|_| backoff.pause(cause, Duration::ZERO))
            .map(|d| d.as_millis())
            .collect()
    }

    fn closed(code: CloseCode) -> Error {
        Error::Closed(CloseInfo::remote(code))
    }

    #[test]
    fn each_advice_has_its_pauses() {
        let backing_off = pauses(&closed(CloseCode::SHUTDOWN));
        assert_eq!((&backing_off[..3], backing_off[99]), (&[1000, 2000, 4000][..], 30_000));
        assert_eq!(pauses(&Error::Closed(CloseInfo::timeout()))[..5], [250, 500, 1000, 2000, 2000]);
        assert_eq!(pauses(&closed(CloseCode::CLOSE)), [250; 100]);
        assert!(pauses(&closed(CloseCode::GATED)).is_empty());
        let wrong_passphrase = closecode_srt::read_rejection(RejectCode::BADSECRET);
        assert!(pauses(&Error::Refused(wrong_passphrase)).is_empty());
    }

    #[test]
    fn a_stable_connection_starts_the_pauses_afresh() {
        let mut backoff = Backoff { failures: 5 };
        assert_eq!(backoff.pause(&closed(CloseCode::SHUTDOWN), STABLE), Some(FIRST_BACK_OFF));
    }
}
