//! All that leans on behaviour that libp2p does not document. Each module names the test that pins it.
//!
//! Nothing here imports the rest of the crate.

pub(crate) mod deferred_drop;
#[cfg(feature = "yamux")]
pub(crate) mod lazy;
pub(crate) mod negotiation;
pub(crate) mod per_peer_limit;
pub(crate) mod probe;
pub(crate) mod protocol_name;
pub(crate) mod swarms;
pub(crate) mod tag;
