//! The listener's answers. Those to an address that has not shown a cookie are no longer than the
//! request, so the listener cannot amplify forged traffic.

use super::{
    Concluded, RejectCode, VERSION,
    negotiation::{respond, template},
};
use crate::{
    Config, KeyLength, SocketId,
    crypto::Entropy,
    packet::handshake::{Handshake, HandshakeType, extension_field},
    timing::PeerTime,
};

/// Echoes the caller's own socket id, as libsrt does.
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
        &template(config, id, request.initial_seq, request.cookie),
        request,
        time,
        entropy,
    )
}
