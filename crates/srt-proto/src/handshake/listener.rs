//! The listener's side. Draft sections 4.3.1.1.2, "The Induction Response", and 4.3.1.2.2, "The
//! Conclusion Response".
//!
//! A response to an address that has not shown a SYN cookie is no longer than the request, so the
//! listener cannot amplify forged traffic.

use tracing::debug;

use super::{
    Concluded, RejectCode, VERSION,
    negotiation::{common_fields, respond},
};
use crate::{
    Config, KeyLength, SocketId,
    crypto::Entropy,
    packet::handshake::{Handshake, HandshakeType, extension_field},
    timing::PeerTime,
};

/// Echoes the caller's own socket id, as libsrt does. The draft has the listener's.
pub(crate) fn induction_response(
    request: &Handshake,
    cookie: u32,
    key_length: Option<KeyLength>,
) -> Handshake {
    Handshake {
        version: VERSION,
        key_length,
        extension_field: extension_field::MAGIC,
        cookie,
        ..request.without_extensions(HandshakeType::Induction)
    }
}

/// The listener uses the caller's initial sequence number too; libsrt's callers insist on it.
pub(crate) fn conclude(
    request: &Handshake,
    time: PeerTime,
    config: &Config,
    id: SocketId,
    entropy: Entropy,
) -> Result<(Concluded, Handshake), RejectCode> {
    respond(
        config,
        &common_fields(config, id, request.initial_seq, request.cookie),
        request,
        time,
        entropy,
    )
    .inspect_err(|code| debug!(%code, peer_id = %request.socket_id, "cannot accept the conclusion"))
}
