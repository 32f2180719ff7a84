//! Close reasons and reject codes in words, for the log and the error string.

use closecode_srt::{closecode::CloseInfo, read_rejection, read_shutdown};
use srt_socket::{CloseReason, CloseRecord, ConnectError, RejectCode};

use crate::log::Level;

/// Who ended a connection, with the reason's name, its number and the escaped message.
pub(crate) fn ending(record: &CloseRecord) -> String {
    let mut text = match record.peer {
        Some(CloseReason::FALLBACK) => "the peer closed the connection without a reason".to_owned(),
        Some(reason) => format!("the peer closed the connection with {}", close_reason(reason)),
        None if record.is_timeout() => {
            format!("the peer fell silent: {}", close_reason(record.agent))
        }
        None => format!("this end closed the connection with {}", close_reason(record.agent)),
    };
    if let Some(message) = &record.message {
        text += &format!(": {message:?}");
    }
    text
}

/// An ordinary close stays below the default level.
pub(crate) fn level_of(record: &CloseRecord) -> Level {
    match record.peer {
        Some(CloseReason::API | CloseReason::FALLBACK) if record.message.is_none() => Level::Notice,
        Some(_) => Level::Error,
        None => Level::Warning,
    }
}

fn close_reason(reason: CloseReason) -> String {
    code(reason.name(), &read_shutdown(reason), reason.value())
}

pub(crate) fn reject_code(reject: RejectCode) -> String {
    let code = code(reject.name(), &read_rejection(reject), reject.value());
    format!("{code}. {}", reject.description().trim_end_matches('.'))
}

/// SRT's name with its decimal number, and the shared code that stands for it.
fn code(srt_name: Option<&str>, shared: &CloseInfo, number: u32) -> String {
    let is_specific = shared.code().value() != 0 && number >= CloseReason::FIRST_USER.value();
    match (srt_name, shared.name().filter(|_| is_specific)) {
        (Some(name), Some(shared)) => format!("{name} ({number}), which is {shared}"),
        (Some(name), None) => format!("{name} ({number})"),
        (None, Some(shared)) => format!("{shared} ({number}, {number:#x})"),
        (None, None) => format!("code {number} ({number:#x})"),
    }
}

pub(crate) fn connect_error(error: ConnectError) -> String {
    match error {
        ConnectError::Rejected(code) => format!("the peer refused with {}", reject_code(code)),
        ConnectError::Incompatible(code) => format!("this end refused with {}", reject_code(code)),
        other => other.to_string(),
    }
}
