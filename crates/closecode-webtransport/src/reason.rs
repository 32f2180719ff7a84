//! How the ends of a session's stream and of its QUIC connection read in the shared vocabulary.

use std::io;

use closecode::{CloseCode, CloseInfo, Message};
use quinn::{ConnectionError, TransportErrorCode, VarInt};

use crate::{codes, http3};

/// The record of a code and its text, from a capsule or in place of one.
pub(crate) fn peers_close(value: u32, text: &[u8]) -> CloseInfo {
    let info =
        CloseInfo::remote(CloseCode::new(value)).with_raw(value.into()).with_authenticated(true);
    Message::from_wire(text).into_iter().fold(info, CloseInfo::with_message)
}

/// The record of a session that the peer ended with an HTTP/3 error code, and no capsule.
pub(crate) fn http3_error(code: VarInt, text: &[u8]) -> CloseInfo {
    if let Some(value) = codes::from_http3(code.into()) {
        return peers_close(value, text);
    }
    let (shared, reason) = match code {
        http3::NO_ERROR => (CloseCode::NONE, "H3_NO_ERROR"),
        _ => (CloseCode::CODE_OUT_OF_RANGE, "HTTP/3 error"),
    };
    let info = CloseInfo::remote(shared).with_raw(code.into());
    info.with_transport_reason(reason).with_authenticated(true)
}

pub(crate) fn connection_lost(error: &ConnectionError) -> CloseInfo {
    match error {
        ConnectionError::ApplicationClosed(close) => http3_error(close.error_code, &close.reason),
        // Neither's text is kept, since the peer can choose some of it.
        ConnectionError::ConnectionClosed(close) => quic_error(CloseInfo::remote, close.error_code),
        ConnectionError::TransportError(error) => quic_error(CloseInfo::local, error.code),
        ConnectionError::TimedOut => CloseInfo::timeout(),
        ConnectionError::Reset => CloseInfo::network(&io::Error::other("stateless reset")),
        ConnectionError::VersionMismatch => {
            CloseInfo::remote(CloseCode::PROTOCOL_NEGOTIATION_FAILED)
                .with_transport_reason("no common QUIC version")
        }
        ConnectionError::CidsExhausted => CloseInfo::local(CloseCode::RESOURCE_ALLOCATION_FAILED)
            .with_transport_reason("out of connection IDs"),
        ConnectionError::LocallyClosed => {
            CloseInfo::local(CloseCode::NONE).with_transport_reason("closed through quinn")
        }
    }
}

fn quic_error(ended_by: fn(CloseCode) -> CloseInfo, error: TransportErrorCode) -> CloseInfo {
    let raw = u64::from(error);
    // From 0x100, the low byte is a TLS alert.
    let code = match raw {
        0x02 => CloseCode::REJECTED,
        0x03..=0x0a | 0x0e | 0x10a | 0x12f | 0x132 | 0x16d | 0x16e => CloseCode::PROTOCOL_VIOLATION,
        0x0d => CloseCode::RESOURCE_ALLOCATION_FAILED,
        0x128 | 0x146 | 0x147 | 0x178 => CloseCode::PROTOCOL_NEGOTIATION_FAILED,
        _ => CloseCode::NONE,
    };
    let reason = match raw {
        0x12a..=0x12e | 0x130 | 0x131 => {
            format!("TLS alert {}: certificate not trusted", raw as u8)
        }
        0x100..=0x1ff => format!("TLS alert {}", raw as u8),
        _ => format!("QUIC's {error:?}"),
    };
    ended_by(code).with_raw(raw).with_transport_reason(reason)
}
