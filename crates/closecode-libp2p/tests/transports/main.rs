//! The QUIC and SRT transports, and libp2p's own protocols over every transport. All on loopback.

mod dialing;
mod errors;
mod listening;
mod listening_again;
mod node;
mod process;
mod protocols;
mod punching;
mod quic_settings;
mod restart;
mod srt_handshake;
mod stock_peer;
mod support;
mod webtransport;
