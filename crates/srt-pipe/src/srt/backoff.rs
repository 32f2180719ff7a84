//! How long a caller waits before it reconnects.

use std::time::Duration;

use closecode::{Advice, CloseCode, Error};
use srt_socket::{CloseReason, RejectCode};

use crate::CONFIGURATION_ERROR;

/// Even a peer that invites a redial is not called in a tight loop.
const SHORTEST: Duration = Duration::from_millis(250);
/// A path that comes back, a peer that has restarted or a place that is freed should carry the programme
/// again within 2 s.
const LONGEST_STANDING_BY: Duration = Duration::from_secs(1);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A connection that lasted this long wipes out the failures before it.
const STABLE: Duration = Duration::from_secs(10);

/// What the user has set.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reconnect {
    pub(crate) max_pause: Option<Duration>,
    /// Whether to back off where the advice is not to retry.
    pub(crate) keeps_trying: bool,
}

#[derive(Default)]
pub(super) struct Backoff {
    /// The first and the longest pause for the last failure, and how many of its kind came in a row.
    streak: Option<((Duration, Duration), u32)>,
}

impl Backoff {
    /// The pause after a connection that `lasted` and ended with `cause`, or `None` to give up.
    pub(super) fn pause(
        &mut self,
        settings: Reconnect,
        cause: &Error,
        lasted: Duration,
    ) -> Option<Duration> {
        let range @ (first, longest) = match advice(cause) {
            Advice::DoNotRetry | Advice::UseOtherConnection if !settings.keeps_trying => {
                return None;
            }
            Advice::RedialWhenNeeded => (SHORTEST, SHORTEST),
            Advice::BackOff if is_restarting(cause) => (FIRST_BACK_OFF, LONGEST_STANDING_BY),
            Advice::BackOff | Advice::DoNotRetry | Advice::UseOtherConnection => {
                (FIRST_BACK_OFF, LONGEST_BACK_OFF)
            }
            _ => (SHORTEST, LONGEST_STANDING_BY),
        };
        let streak = self.streak.filter(|&(last, _)| last == range && lasted < STABLE);
        let failures = streak.map_or(0, |(_, failures)| failures);
        self.streak = Some((range, failures.saturating_add(1)));
        let pause = first.saturating_mul(2_u32.saturating_pow(failures)).min(longest);
        Some(pause.min(settings.max_pause.unwrap_or(pause)))
    }
}

fn is_restarting(cause: &Error) -> bool {
    matches!(cause, Error::Closed(info) | Error::Refused(info) if info.code() == CloseCode::SHUTDOWN)
}

fn advice(cause: &Error) -> Advice {
    let raw = |info: &closecode::CloseInfo| info.raw().and_then(|raw| u32::try_from(raw).ok());
    match cause {
        Error::Closed(info) => match raw(info) {
            Some(CONFIGURATION_ERROR) => Advice::BackOff,
            Some(raw) if raw == CloseReason::LATE.value() => Advice::NoneGiven,
            _ => info.advice(),
        },
        Error::Refused(info) => match raw(info).map(RejectCode::new) {
            // These have no shared code, and the same credentials would fail again.
            Some(RejectCode::BADSECRET | RejectCode::UNSECURE | RejectCode::UNAUTHORIZED) => {
                Advice::DoNotRetry
            }
            // The place is taken, as with LATE, and a standby has to notice soon when it is not.
            Some(RejectCode::OVERLOAD | RejectCode::BACKLOG | RejectCode::CONFLICT) => {
                Advice::NoneGiven
            }
            _ => info.advice(),
        },
        _ => Advice::NoneGiven,
    }
}

#[cfg(test)]
mod tests {
    use closecode::CloseInfo;
    use closecode_srt::{read_rejection, read_shutdown};

    use super::*;

    fn pauses_with(settings: Reconnect, cause: &Error) -> Vec<u128> {
        let mut backoff = Backoff::default();
        (0..100)
            .map_while(|_| backoff.pause(settings, cause, Duration::ZERO))
            .map(|d| d.as_millis())
            .collect()
    }

    fn pauses(cause: &Error) -> Vec<u128> {
        pauses_with(Reconnect::default(), cause)
    }

    fn closed(code: CloseCode) -> Error {
        Error::Closed(CloseInfo::remote(code))
    }

    #[test]
    fn each_advice_has_its_pauses() {
        let backing_off = pauses(&closed(CloseCode::REJECTED));
        assert_eq!((&backing_off[..3], backing_off[99]), (&[1000, 2000, 4000][..], 30_000));
        assert_eq!(pauses(&Error::Closed(CloseInfo::timeout()))[..5], [250, 500, 1000, 1000, 1000]);
        assert_eq!(pauses(&closed(CloseCode::CLOSE)), [250; 100]);
        assert_eq!(pauses(&closed(CloseCode::SHUTDOWN)), [1000; 100]);
        assert!(pauses(&closed(CloseCode::GATED)).is_empty());
        assert!(pauses(&Error::Refused(read_rejection(RejectCode::BADSECRET))).is_empty());
    }

    #[test]
    fn a_standby_calls_every_second() {
        let refused = [RejectCode::OVERLOAD, RejectCode::BACKLOG, RejectCode::CONFLICT];
        let refused = refused.map(|code| Error::Refused(read_rejection(code)));
        for cause in refused.iter().chain([&Error::Closed(read_shutdown(CloseReason::LATE))]) {
            assert_eq!(pauses(cause).into_iter().max(), Some(1000), "{cause}");
        }
    }

    #[test]
    fn the_user_can_cap_the_pause_and_keep_trying() {
        let settings = Reconnect { max_pause: Some(Duration::from_secs(3)), keeps_trying: true };
        let pauses = pauses_with(settings, &closed(CloseCode::GATED));
        assert_eq!((&pauses[..3], pauses[99]), (&[1000, 2000, 3000][..], 3000));
    }

    #[test]
    fn a_stable_connection_or_another_kind_of_failure_starts_the_pauses_afresh() {
        let (rejected, silence) =
            (closed(CloseCode::REJECTED), Error::Closed(CloseInfo::timeout()));
        for (earlier, lasted) in [(&rejected, STABLE), (&silence, Duration::ZERO)] {
            let (mut backoff, settings) = (Backoff::default(), Reconnect::default());
            for _ in 0..5 {
                backoff.pause(settings, earlier, Duration::ZERO);
            }
            assert_eq!(backoff.pause(settings, &rejected, lasted), Some(FIRST_BACK_OFF));
        }
    }
}
