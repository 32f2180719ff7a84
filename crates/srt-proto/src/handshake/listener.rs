//! The listener's answers. Those to an address that has not shown a cookie are no longer than the
//! request, so the listener cannot amplify forged traffic.

use super::{
    RejectCode, Terms, VERSION,
    terms::{Role, offer},
};
use crate::{
    Config, SocketId,
    packet::handshake::{Blocks, Handshake, Kind, extension_field},
};

/// Echoes the caller's own socket id, as libsrt does.
pub(crate) fn induction_response(request: &Handshake, cookie: u32) -> Handshake {
    Handshake {
        version: VERSION,
        extension_field: extension_field::MAGIC,
        cookie,
        blocks: Blocks::default(),
        ..*request
    }
}

pub(crate) fn rejection(request: &Handshake, code: RejectCode) -> Handshake {
    Handshake {
        extension_field: 0,
        kind: Kind::Rejection(code),
        blocks: Blocks::default(),
        ..*request
    }
}

/// The terms, and the conclusion that tells the caller of them.
pub(crate) fn conclude(
    request: &Handshake,
    config: &Config,
    id: SocketId,
) -> Result<(Terms, Handshake), RejectCode> {
    let terms = Terms::agree(Role::Listener, config, request)?;
    let response = offer(Role::Listener, config, id, terms.initial_seq, terms.mss);
    Ok((terms, Handshake { cookie: request.cookie, ..response }))
}
