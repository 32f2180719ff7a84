//! How the ends of a session's stream and of its QUIC connection read in the shared vocabulary.

use closecode::{CloseCode, CloseInfo};
use closecode_quinn_shared::reason::{self, peers_close};
use quinn::{ConnectionError, VarInt};

use crate::{codes, http3};

/// The record of a session that the peer ended with an HTTP/3 error code, and no capsule.
pub(crate) fn http3_error(code: VarInt, text: &[u8]) -> CloseInfo {
    if let Some(value) = codes::from_http3(code.into()) {
        return peers_close(value.into(), text);
    }
    let (shared, reason) = match code {
        http3::NO_ERROR => (CloseCode::NONE, "H3_NO_ERROR"),
        http3::WT_REQUIREMENTS_NOT_MET => {
            (CloseCode::PROTOCOL_NEGOTIATION_FAILED, "WT_REQUIREMENTS_NOT_MET")
        }
        _ => (CloseCode::CODE_OUT_OF_RANGE, "HTTP/3 error"),
    };
    let info = CloseInfo::remote(shared).with_raw(code.into());
    info.with_transport_reason(reason).with_authenticated(true)
}

pub(crate) fn connection_lost(error: &ConnectionError) -> CloseInfo {
    reason::connection_lost(error, http3_error)
}
