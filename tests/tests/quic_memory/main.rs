//! What a payload costs on QUIC and WebTransport, however it is framed, with bare quinn as the
//! control. A program of its own, since it replaces the allocator.
//!
//! `--show-output` prints the figures.

mod receiving;
mod sending;
mod subject;
mod upstream;

/// What memory may be taken for each byte of payload.
const FACTOR: usize = 4;
