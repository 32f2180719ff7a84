//! The numbers that mean something else on libp2p's WebTransport than on the bare one (SPEC.md).

use closecode::{CloseCode, CloseInfo, Origin};

/// "GATE" in ASCII, which go-libp2p's gater puts in the capsule and in the QUIC close behind it.
const GO_GATED: u64 = 0x4741_5445;
/// The QUIC close that follows go-libp2p's capsule at once, and often takes its place.
const GO_CLOSED: u64 = 1;
/// The status of go-libp2p's resource manager. A node of ours never sends it.
const GO_LIMIT: u64 = 503;
/// The QUIC close of every connection on a port that a node of ours has to give up.
const PORT_TAKEN: u64 = CloseCode::SHUTDOWN.value() as u64;

/// The record of a session or a refusal, from the adapter's.
pub(crate) fn webtransport_record(info: CloseInfo) -> CloseInfo {
    let (Origin::Remote, Some(raw)) = (info.by(), info.raw()) else { return info };
    let record = match (raw, info.code()) {
        (GO_GATED, _) => CloseInfo::remote(CloseCode::GATED),
        (GO_CLOSED, CloseCode::CODE_OUT_OF_RANGE) => CloseInfo::remote(CloseCode::NONE),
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
