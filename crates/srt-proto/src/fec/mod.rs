//! libsrt's built-in packet filter: forward error correction by XOR over the rows and columns of a
//! matrix of packets. A row or column that lacks one packet is completed from its parity packet.
//!
//! The draft has only the handshake's filter extension (section 3.2.1, "Handshake"). The rest
//! follows libsrt, but our parity packets are not padded to the payload size.

mod decoder;
mod encoder;
mod filter;
mod matrix;
mod sum;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;
pub(crate) use filter::{Arq, Fec, Filter};
pub(crate) use sum::PARITY_OVERHEAD;
