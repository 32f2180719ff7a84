//! SRT's own reasons, where they say more than the shared code that they read as.

use closecode::{CloseInfo, Error};
use srt_socket::{ConnectError, RejectCode};

/// The user codes that libsrt's test application sends, and `pipe` with it.
pub(crate) const INTERRUPTED: u32 = 100;
pub(crate) const MISCONFIGURED: u32 = 101;

/// What a SHUTDOWN with one of those codes means.
pub(crate) fn user_code_meaning(raw: u64) -> Option<&'static str> {
    match u32::try_from(raw).ok()? {
        INTERRUPTED => Some("transmission interrupted"),
        MISCONFIGURED => Some("configuration error"),
        _ => None,
    }
}

/// The record of a caller that this end turned down.
pub(crate) fn own_refusal(code: RejectCode) -> Option<CloseInfo> {
    match closecode_srt::connect_error(ConnectError::Incompatible(code).into()) {
        Error::Refused(info) => Some(info),
        _ => None,
    }
}

/// The reject code of a refused SRT handshake.
pub(crate) fn reject_code(refusal: &CloseInfo) -> Option<RejectCode> {
    Some(RejectCode::new(refusal.raw()?.try_into().ok()?))
}

/// A refusal or a close on SRT, followed by what its number means.
pub(crate) fn in_words(ending: &Error) -> String {
    let meaning = match ending {
        Error::Closed(info) => {
            info.raw().and_then(|raw| Some(format!("{raw} is \"{}\"", user_code_meaning(raw)?)))
        }
        Error::Refused(info) => reject_code(info).map(|code| {
            let (first, rest) = code.description().trim_end_matches('.').split_at(1);
            format!("{} is \"{}{rest}\"", code.value(), first.to_lowercase())
        }),
        _ => None,
    };
    match meaning {
        Some(meaning) => format!("{ending}; SRT's {meaning}"),
        None => ending.to_string(),
    }
}
