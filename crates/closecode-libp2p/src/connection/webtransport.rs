//! The numbers that mean something else on libp2p's WebTransport than on the bare one (SPEC.md).

use closecode::{CloseCode, CloseInfo, Origin};

/// "GATE" in ASCII, which go-libp2p's gater puts in the capsule and in the QUIC close behind it.
const GO_GATED: u64 = 0x4741_5445;
/// The QUIC close that follows go-libp2p's capsule at once, and often takes its place.
const GO_CLOSED: u64 = 1;
/// WT_SESSION_GONE, with which Go resets the request if its capsule is not written within 10 ms.
const GO_GAVE_UP: u64 = 0x170d_7b68;
/// The status of go-libp2p's resource manager. A node of ours never sends it.
const GO_LIMIT: u64 = 503;
/// The QUIC close of every connection on a port that a node of ours has to give up.
const PORT_TAKEN: u64 = CloseCode::SHUTDOWN.value() as u64;

/// The record of a session or a refusal, from the adapter's.
pub(crate) fn webtransport_record(info: CloseInfo) -> CloseInfo {
    let (Origin::Remote, Some(raw)) = (info.by(), info.raw()) else { return info };
    let record = match (raw, info.code()) {
        (GO_GATED, _) => CloseInfo::remote(CloseCode::GATED),
        (GO_CLOSED | GO_GAVE_UP, CloseCode::CODE_OUT_OF_RANGE) => {
            CloseInfo::remote(CloseCode::NONE)
        }
        (PORT_TAKEN, CloseCode::CODE_OUT_OF_RANGE) => CloseInfo::remote(CloseCode::SHUTDOWN),
        (GO_LIMIT, CloseCode::SHUTDOWN) => CloseInfo::remote(CloseCode::RESOURCE_ALLOCATION_FAILED)
            .with_transport_reason("HTTP status 503"),
        _ => return info,
    };
    record
        .with_raw(raw)
        .with_message(info.message().cloned().unwrap_or_default())
        .with_time(info.time())
        .with_authenticated(info.is_authenticated())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No test of the real peer can make it miss its deadline.
    #[test]
    fn a_reset_in_place_of_the_capsule_is_a_plain_close() {
        let reset = CloseInfo::remote(CloseCode::CODE_OUT_OF_RANGE).with_raw(GO_GAVE_UP);
        let info = webtransport_record(reset);
        assert_eq!((info.code(), info.raw()), (CloseCode::NONE, Some(GO_GAVE_UP)));
    }
}
