//! How each of quinn's endings reads in the shared vocabulary.

use std::io;

use closecode::{CloseCode, CloseInfo, Message, Origin};
use quinn::{ConnectionError, TransportErrorCode, VarInt};

/// The record of the code and text that the peer closed with.
pub fn peers_close(raw: u64, text: &[u8]) -> CloseInfo {
    let message = Message::from_wire(text).unwrap_or_default();
    CloseInfo::from_wire(Origin::Remote, raw).with_message(message).with_authenticated(true)
}

/// The record of a connection whose task was dropped.
pub fn runtime_gone() -> CloseInfo {
    CloseInfo::network(&io::Error::other("the runtime has shut down"))
}

/// The record of a QUIC connection's end. What an application close means is up to the protocol
/// that runs on it, so `application` reads its code and text.
pub fn connection_lost(
    error: &ConnectionError,
    application: impl FnOnce(VarInt, &[u8]) -> CloseInfo,
) -> CloseInfo {
    match error {
        ConnectionError::ApplicationClosed(close) => application(close.error_code, &close.reason),
        // The text of both is left out: the peer wrote the first, and the second can quote the
        // peer's certificate.
        ConnectionError::ConnectionClosed(close) => transport(CloseInfo::remote, close.error_code),
        ConnectionError::TransportError(error) => transport(CloseInfo::local, error.code),
        ConnectionError::TimedOut => CloseInfo::timeout(),
        // This is also what follows a close that was lost, so it must not pass for a plain one.
        ConnectionError::Reset => CloseInfo::network(&io::Error::other("stateless reset")),
        ConnectionError::VersionMismatch => {
            CloseInfo::remote(CloseCode::PROTOCOL_NEGOTIATION_FAILED)
                .with_transport_reason("no common QUIC version")
        }
        ConnectionError::CidsExhausted => CloseInfo::local(CloseCode::RESOURCE_ALLOCATION_FAILED)
            .with_transport_reason("out of connection IDs"),
        // quinn does not keep the code of a close that went around the adapter.
        ConnectionError::LocallyClosed => {
            CloseInfo::local(CloseCode::NONE).with_transport_reason("closed through quinn")
        }
    }
}

fn transport(ended_by: fn(CloseCode) -> CloseInfo, code: TransportErrorCode) -> CloseInfo {
    const VIOLATION: CloseCode = CloseCode::PROTOCOL_VIOLATION;
    let raw = u64::from(code);
    let (code, name) = match raw {
        0x00 => (CloseCode::NONE, "NO_ERROR"),
        0x01 => (CloseCode::NONE, "INTERNAL_ERROR"),
        0x02 => (CloseCode::REJECTED, "CONNECTION_REFUSED"),
        0x03 => (VIOLATION, "FLOW_CONTROL_ERROR"),
        0x04 => (VIOLATION, "STREAM_LIMIT_ERROR"),
        0x05 => (VIOLATION, "STREAM_STATE_ERROR"),
        0x06 => (VIOLATION, "FINAL_SIZE_ERROR"),
        0x07 => (VIOLATION, "FRAME_ENCODING_ERROR"),
        0x08 => (VIOLATION, "TRANSPORT_PARAMETER_ERROR"),
        0x09 => (VIOLATION, "CONNECTION_ID_LIMIT_ERROR"),
        0x0a => (VIOLATION, "PROTOCOL_VIOLATION"),
        0x0b => (CloseCode::NONE, "INVALID_TOKEN"),
        0x0c => (CloseCode::NONE, "APPLICATION_ERROR"),
        0x0d => (CloseCode::RESOURCE_ALLOCATION_FAILED, "CRYPTO_BUFFER_EXCEEDED"),
        0x0e => (VIOLATION, "KEY_UPDATE_ERROR"),
        0x0f => (CloseCode::NONE, "AEAD_LIMIT_REACHED"),
        0x10 => (CloseCode::NONE, "NO_VIABLE_PATH"),
        0x100..=0x1ff => {
            let alert = raw as u8;
            let (code, meaning) = tls_alert(alert);
            let reason = format!("TLS alert {alert}: {meaning}");
            return ended_by(code).with_raw(raw).with_transport_reason(reason);
        }
        _ => (CloseCode::NONE, "unknown transport error"),
    };
    ended_by(code).with_raw(raw).with_transport_reason(name)
}

/// The alert numbers are those of RFC 8446, section 6.
fn tls_alert(alert: u8) -> (CloseCode, &'static str) {
    match alert {
        10 | 47 | 50 | 109 | 110 => (CloseCode::PROTOCOL_VIOLATION, "malformed handshake"),
        40 | 70 | 71 => (CloseCode::PROTOCOL_NEGOTIATION_FAILED, "no common TLS parameters"),
        120 => (CloseCode::PROTOCOL_NEGOTIATION_FAILED, "no common ALPN protocol"),
        42..=46 | 48 | 49 => (CloseCode::NONE, "certificate not trusted"),
        51 => (CloseCode::NONE, "bad handshake signature"),
        116 => (CloseCode::NONE, "certificate required"),
        _ => (CloseCode::NONE, "handshake failed"),
    }
}

#[cfg(test)]
mod tests {
    use quinn::ConnectionClose;

    use super::*;

    const PEER_TEXT: &str = "\x1b[2J chosen by the peer";

    fn close_info(error: &ConnectionError) -> CloseInfo {
        connection_lost(error, |_, _| panic!("this is no application close"))
    }

    fn sent_by_peer(error_code: TransportErrorCode) -> ConnectionError {
        let close = ConnectionClose { error_code, frame_type: None, reason: PEER_TEXT.into() };
        ConnectionError::ConnectionClosed(close)
    }

    fn found_here(code: TransportErrorCode) -> ConnectionError {
        quinn_proto::TransportError { code, frame: None, reason: PEER_TEXT.into() }.into()
    }

    #[test]
    fn transport_errors_keep_their_number_and_lose_their_text() {
        use {CloseCode as Shared, TransportErrorCode as Quic};
        for (sent, read, reason) in [
            (Quic::NO_ERROR, Shared::NONE, "NO_ERROR"),
            (Quic::INTERNAL_ERROR, Shared::NONE, "INTERNAL_ERROR"),
            (Quic::CONNECTION_REFUSED, Shared::REJECTED, "CONNECTION_REFUSED"),
            (Quic::FLOW_CONTROL_ERROR, Shared::PROTOCOL_VIOLATION, "FLOW_CONTROL_ERROR"),
            (Quic::PROTOCOL_VIOLATION, Shared::PROTOCOL_VIOLATION, "PROTOCOL_VIOLATION"),
            (Quic::APPLICATION_ERROR, Shared::NONE, "APPLICATION_ERROR"),
            (Quic::KEY_UPDATE_ERROR, Shared::PROTOCOL_VIOLATION, "KEY_UPDATE_ERROR"),
            (Quic::crypto(50), Shared::PROTOCOL_VIOLATION, "TLS alert 50: malformed handshake"),
            (Quic::crypto(255), Shared::NONE, "TLS alert 255: handshake failed"),
        ] {
            for (error, by) in
                [(sent_by_peer(sent), Origin::Remote), (found_here(sent), Origin::Local)]
            {
                let info = close_info(&error);
                assert_eq!((info.by(), info.code(), info.raw()), (by, read, Some(sent.into())));
                assert_eq!((info.transport_reason(), info.message()), (Some(reason), None));
                assert!(!info.is_authenticated());
            }
        }
    }

    #[test]
    fn a_stateless_reset_is_not_a_close_by_the_peer() {
        let info = close_info(&ConnectionError::Reset);
        assert_eq!((info.by(), info.code(), info.raw()), (Origin::Network, CloseCode::NONE, None));
        assert_eq!(info.transport_reason(), Some("stateless reset"));
        assert!(!info.is_authenticated());
    }
}
