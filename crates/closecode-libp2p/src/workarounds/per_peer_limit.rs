//! Tells the stock limit on connections per peer from the other limits, whose kind is private.
//!
//! Pinned by `peer_manager::a_second_connection_*` in `tests/plugin`.

use libp2p_connection_limits::Exceeded;
use libp2p_swarm::ConnectionDenied;

pub(crate) fn is_exceeded(cause: &ConnectionDenied) -> bool {
    cause.downcast_ref::<Exceeded>().is_some_and(|limit| limit.to_string().contains("per peer"))
}
