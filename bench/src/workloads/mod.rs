//! The work, written once for every peer in Rust. `../peers` has the same for libsrt.

pub(crate) mod byte_stream;
pub(crate) mod live;
pub(crate) mod multiplexed;
