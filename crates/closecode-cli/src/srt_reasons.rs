//! SRT's own reasons, where they say more than the shared code that they read as.

use closecode::{CloseInfo, Error};
use srt_pipe::{CONFIGURATION_ERROR, TRANSMISSION_INTERRUPTED};
use srt_socket::{ConnectError, RejectCode};

/// What a SHUTDOWN with one of the user codes of libsrt's test application means.
pub(crate) fn user_code_meaning(raw: u64) -> Option<&'static str> {
    match u32::try_from(raw).ok()? {
        TRANSMISSION_INTERRUPTED => Some("transmission interrupted"),
        CONFIGURATION_ERROR => Some("configuration error"),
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
fn reject_code(refusal: &CloseInfo) -> Option<RejectCode> {
    Some(RejectCode::new(refusal.raw()?.try_into().ok()?))
}

/// A refusal or a close on SRT, followed by what its number means.
pub(crate) fn in_words(ending: &Error) -> String {
    // SRT has no words for an application's number.
    if let Error::Refused(info) = ending
        && let Some(own) = info.definition()
    {
        let meaning = own.meaning().map(|text| format!("; {} is \"{text}\"", own.name()));
        return format!("{ending}{}", meaning.unwrap_or_default());
    }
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
