//! Shared codes to and from SRT's own numbers.

use closecode::{CloseCode, CloseInfo, CodeRange, Error, Message};
use srt_socket::{CloseNotice, CloseReason, CloseRecord, ConnectError, RejectCode};

/// Each shared code that SRT has a word for, with the word that is sent for it first.
const REJECTIONS: &[(CloseCode, &[RejectCode])] = &[
    (CloseCode::NONE, &[RejectCode::FALLBACK]),
    (CloseCode::GATED, &[RejectCode::FORBIDDEN]),
    (CloseCode::REJECTED, &[RejectCode::OVERLOAD, RejectCode::BACKLOG]),
    (CloseCode::RESOURCE_ALLOCATION_FAILED, &[RejectCode::RESOURCE]),
    (CloseCode::SHUTDOWN, &[RejectCode::DOWN]),
    (CloseCode::PROTOCOL_VIOLATION, &[RejectCode::ROGUE]),
    (
        CloseCode::PROTOCOL_NEGOTIATION_FAILED,
        &[
            RejectCode::NOTSUP_MEDIA,
            RejectCode::VERSION,
            RejectCode::MESSAGEAPI,
            RejectCode::CONGESTION,
            RejectCode::FILTER,
        ],
    ),
];

/// The reject code that makes a caller read `code`. `NONE` is `FALLBACK`, and so is a code too large
/// for the handshake's field.
///
/// # Errors
///
/// [`Error::UnsendableCloseCode`].
pub fn reject_code(code: CloseCode) -> Result<RejectCode, Error> {
    code.check_sendable()?;
    let known = REJECTIONS.iter().find(|(shared, _)| *shared == code);
    Ok(known.map_or(RejectCode::new(code.value()), |(_, words)| words[0]))
}

/// What a caller reads from a listener's rejection.
pub fn read_rejection(code: RejectCode) -> CloseInfo {
    rejection(CloseInfo::remote, code)
}

fn rejection(by: fn(CloseCode) -> CloseInfo, code: RejectCode) -> CloseInfo {
    let own_number = CloseCode::new(code.value());
    let shared = match REJECTIONS.iter().find(|(_, words)| words.contains(&code)) {
        Some(&(shared, _)) => shared,
        None if own_number.range() == CodeRange::Transport => CloseCode::NONE,
        None => own_number,
    };
    with_srt_name(by(shared).with_raw(code.value().into()), code.name())
}

/// Turns an error of `srt-socket` into the shared one: a failed handshake into [`Error::Refused`].
pub fn connect_error(error: srt_socket::Error) -> Error {
    match error {
        srt_socket::Error::Connect(ConnectError::Rejected(code)) => {
            Error::Refused(read_rejection(code))
        }
        srt_socket::Error::Connect(ConnectError::Incompatible(code)) => {
            Error::Refused(rejection(CloseInfo::local, code))
        }
        srt_socket::Error::Undelivered { bytes, .. } => Error::undelivered(Some(bytes)),
        other => Error::Io(other.into()),
    }
}

/// What an end reads from a SHUTDOWN with this code in its body.
pub fn read_shutdown(reason: CloseReason) -> CloseInfo {
    let name = if reason == CloseReason::UNKNOWN { CloseReason::FALLBACK } else { reason }.name();
    with_srt_name(shutdown(CloseInfo::remote, reason), name)
}

fn shutdown(by: fn(CloseCode) -> CloseInfo, reason: CloseReason) -> CloseInfo {
    let shared = match reason {
        CloseReason::API => CloseCode::CLOSE,
        CloseReason::RESOURCE | CloseReason::OVERFLOW => CloseCode::RESOURCE_ALLOCATION_FAILED,
        CloseReason::ROGUE => CloseCode::PROTOCOL_VIOLATION,
        CloseReason::LATE => CloseCode::REJECTED,
        CloseReason::CLEANUP | CloseReason::DEADLSN => CloseCode::SHUTDOWN,
        other => CloseCode::new(other.value()),
    };
    by(shared).with_raw(reason.value().into())
}

fn with_srt_name(info: CloseInfo, name: Option<&str>) -> CloseInfo {
    match name {
        Some(name) => info.with_transport_reason(name),
        None => info,
    }
}

pub(crate) fn notice(code: CloseCode, message: &str) -> Result<CloseNotice, Error> {
    code.check_sendable()?;
    let notice = match code {
        CloseCode::NONE => CloseNotice::unstated(),
        CloseCode::CLOSE => CloseNotice::plain(),
        other => CloseNotice::user(other.value()),
    };
    Ok(notice.with_message(message))
}

/// The engine's record in shared terms, except for its time.
pub(crate) fn close_info(record: &CloseRecord) -> CloseInfo {
    let info = match (record.code.map(CloseReason::new), record.peer) {
        (None, _) => CloseInfo::timeout(),
        (Some(reason), Some(_)) => read_shutdown(reason),
        (Some(reason), None) => with_srt_name(
            shutdown(CloseInfo::local, reason),
            reason.name().filter(|_| reason != CloseReason::UNKNOWN),
        ),
    };
    info.with_message(Message::new(record.message.as_deref().unwrap_or_default()))
        .with_authenticated(record.authenticated)
}
