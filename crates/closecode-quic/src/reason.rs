//! How quinn's endings read in the shared vocabulary.

use closecode::{CloseInfo, Origin, ResetInfo};
use closecode_quinn_shared::reason::{connection_lost, peers_close};
use quinn::{ConnectionError, VarInt};

/// The record of an established connection's end, from quinn's error.
///
/// This is for code that uses quinn directly. A [`Connection`](crate::Connection) keeps its own
/// record, which also has the code of a close by this end.
///
/// ```
/// use closecode_quic::{closecode::CloseCode, quinn::{ApplicationClose, ConnectionError}};
///
/// let close = ApplicationClose { error_code: 0x1007u32.into(), reason: "banned".into() };
/// let reason = closecode_quic::read_close(&ConnectionError::ApplicationClosed(close));
/// assert_eq!(reason.code(), CloseCode::GATED);
/// ```
pub fn read_close(error: &ConnectionError) -> CloseInfo {
    connection_lost(error, |code, text| peers_close(code.into(), text))
}

/// The record of a handshake that failed, from the error of a [`quinn::Connecting`].
///
/// It is never authenticated: quinn takes a close even from an Initial packet, which anyone can
/// forge.
pub fn read_refusal(error: &ConnectionError) -> CloseInfo {
    read_close(error).with_authenticated(false)
}

/// The record of a RESET_STREAM or STOP_SENDING frame.
pub(crate) fn reset_info(by: Origin, code: VarInt) -> ResetInfo {
    ResetInfo::from_wire(by, code.into_inner()).with_authenticated(true)
}

#[cfg(test)]
mod tests {
    use quinn::ApplicationClose;

    use super::*;

    #[test]
    fn an_application_close_in_the_handshake_is_not_authenticated() {
        let close = ApplicationClose { error_code: VarInt::from_u32(0x1007), reason: "".into() };
        assert!(!read_refusal(&ConnectionError::ApplicationClosed(close)).is_authenticated());
    }
}
