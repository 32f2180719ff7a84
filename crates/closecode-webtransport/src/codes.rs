//! The shared codes as HTTP/3 error codes and HTTP statuses.

use closecode::{CloseCode, CloseInfo, Origin, ResetCode, ResetInfo};
use quinn::VarInt;
use web_transport_proto::{error_from_http3, error_to_http3, http::StatusCode};

/// The first row of a code is the one that is sent.
const STATUSES: [(CloseCode, StatusCode); 9] = [
    (CloseCode::GATED, StatusCode::FORBIDDEN),
    (CloseCode::REJECTED, StatusCode::TOO_MANY_REQUESTS),
    (CloseCode::RESOURCE_ALLOCATION_FAILED, StatusCode::INSUFFICIENT_STORAGE),
    (CloseCode::SHUTDOWN, StatusCode::SERVICE_UNAVAILABLE),
    (CloseCode::PROTOCOL_VIOLATION, StatusCode::BAD_REQUEST),
    (CloseCode::PROTOCOL_NEGOTIATION_FAILED, StatusCode::NOT_FOUND),
    (CloseCode::PROTOCOL_NEGOTIATION_FAILED, StatusCode::METHOD_NOT_ALLOWED),
    (CloseCode::PROTOCOL_NEGOTIATION_FAILED, StatusCode::NOT_ACCEPTABLE),
    (CloseCode::PROTOCOL_NEGOTIATION_FAILED, StatusCode::NOT_IMPLEMENTED),
];

/// The HTTP status that refuses a session with `code`.
///
/// Six codes have a status of their own. Any other is sent as 409, which reads as `NONE`.
///
/// ```
/// use closecode::CloseCode;
/// use closecode_webtransport::{read_refusal, refusal_status};
///
/// assert_eq!(refusal_status(CloseCode::GATED), 403);
/// assert_eq!(read_refusal(403).code(), CloseCode::GATED);
/// ```
pub fn refusal_status(code: CloseCode) -> u16 {
    status_of(code).as_u16()
}

pub(crate) fn status_of(code: CloseCode) -> StatusCode {
    STATUSES.iter().find(|row| row.0 == code).map_or(StatusCode::CONFLICT, |row| row.1)
}

/// The record of a session that the server refused with this HTTP status.
pub fn read_refusal(status: u16) -> CloseInfo {
    let code = STATUSES.iter().find(|row| row.1 == status).map_or(CloseCode::NONE, |row| row.0);
    CloseInfo::remote(code)
        .with_raw(status.into())
        .with_transport_reason(format!("HTTP status {status}"))
        .with_authenticated(true)
}

/// The record of a stream that the peer reset or stopped with this HTTP/3 error code.
///
/// Its raw value is the number that a page sees as `streamErrorCode`. A code that stands for no
/// such number is `CODE_OUT_OF_RANGE`, and is the raw value itself.
pub fn read_reset(http3_code: u64) -> ResetInfo {
    match from_http3(http3_code) {
        Some(value) => reset_info(Origin::Remote, value),
        None => ResetInfo::remote(ResetCode::CODE_OUT_OF_RANGE)
            .with_foreign_raw(http3_code)
            .with_authenticated(true),
    }
}

pub(crate) fn reset_info(by: Origin, value: u32) -> ResetInfo {
    let code = u8::try_from(value).map_or(ResetCode::CODE_OUT_OF_RANGE, ResetCode::new);
    let info = if by == Origin::Local { ResetInfo::local(code) } else { ResetInfo::remote(code) };
    info.with_raw(value.into()).with_authenticated(true)
}

pub(crate) fn to_http3(value: u32) -> VarInt {
    VarInt::from_u64(error_to_http3(value)).expect("WebTransport's range is below 2^47")
}

pub(crate) fn from_http3(code: u64) -> Option<u32> {
    // HTTP/3 reserves every 31st code, and `error_from_http3` reads those as their neighbours.
    error_from_http3(code).filter(|&value| error_to_http3(value) == code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_codes_inside_the_range_are_never_sent_and_stand_for_nothing() {
        let (first, last) = (error_to_http3(0), error_to_http3(u32::MAX));
        for code in (first..first + 1000).chain(last - 1000..=last) {
            let is_reserved = (code - 0x21) % 0x1f == 0;
            assert_eq!(from_http3(code).is_none(), is_reserved, "{code:#x}");
        }
        assert_eq!((from_http3(first - 1), from_http3(last + 1)), (None, None));
    }
}
