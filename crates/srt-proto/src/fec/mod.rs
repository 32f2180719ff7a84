//! libsrt's built-in packet filter: forward error correction by XOR over the rows and columns of a
//! matrix of packets. A row or column that lacks one packet is completed from its parity packet.

mod decoder;
mod encoder;
mod filter;
mod matrix;
mod sum;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;
pub(crate) use filter::{Arq, Fec, Filter};
pub(crate) use sum::PARITY_OVERHEAD;
