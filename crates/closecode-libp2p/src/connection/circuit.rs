//! Keeps what a relay does apart from what the peer behind it does.

use closecode::{CloseInfo, Origin};

const RELAY: &str = "relay";

/// The record of a relayed connection, from its muxer's.
///
/// A relay that cuts a circuit ends its stream just as a peer that hangs up does. Only a GoAway or a
/// close note, which have a raw value, come from the peer for certain.
pub(crate) fn relayed_record(info: CloseInfo) -> CloseInfo {
    let reason = match (info.by(), info.transport_reason()) {
        (Origin::Remote, _) if info.raw().is_none() => "the relay's circuit ended".to_owned(),
        // The peer of the stream underneath is the relay.
        (Origin::Network, Some(reason)) if !info.is_timeout() => {
            format!("the relay's circuit failed: {}", reason.replace("by the peer", "by the relay"))
        }
        _ => return info,
    };
    CloseInfo::network(&std::io::Error::other(reason)).with_time(info.time())
}

/// Marks a record that was found in the failure of a reservation, or of a circuit's handshake.
pub(crate) fn relays_record(info: CloseInfo) -> CloseInfo {
    let reason = match (info.by(), info.transport_reason()) {
        (Origin::Remote, None) => RELAY.to_owned(),
        (Origin::Remote, Some(reason)) => format!("{RELAY}: {reason}"),
        _ => return info,
    };
    info.with_transport_reason(reason)
}

pub(crate) fn is_relays_record(info: &CloseInfo) -> bool {
    info.by() == Origin::Remote && info.transport_reason().is_some_and(|it| it.starts_with(RELAY))
}
