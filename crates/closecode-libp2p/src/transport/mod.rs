//! From an address to a [`Muxer`](crate::Muxer): the transports and the yamux upgrade.

#[cfg(feature = "quic")]
pub mod quic;
#[cfg(feature = "srt")]
pub mod srt;
#[cfg(any(feature = "quic", feature = "srt"))]
mod udp;
#[cfg(feature = "webtransport")]
pub mod webtransport;
#[cfg(feature = "yamux")]
pub mod yamux;
