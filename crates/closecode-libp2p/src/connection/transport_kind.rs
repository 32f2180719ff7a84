//! Which transport a connection runs on.

use std::fmt;

use libp2p_core::{Multiaddr, multiaddr::Protocol};

/// What carried a connection's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransportKind {
    /// This crate's QUIC transport.
    Quic,
    /// This crate's yamux upgrade: on TCP, WebSocket, a relayed circuit or anything else.
    Yamux,
    /// This crate's SRT transport.
    Srt,
    /// Nothing did: the muxer is not this crate's, or there was none yet.
    Other,
    /// This crate's WebTransport transport.
    WebTransport,
}

impl TransportKind {
    /// For a connection that never got a muxer. Only these transports can refuse with a code.
    pub(crate) fn of_handshake(address: &Multiaddr) -> Self {
        let kinds = address.iter().filter_map(|protocol| match protocol {
            Protocol::QuicV1 => Some(Self::Quic),
            Protocol::Udt => Some(Self::Srt),
            Protocol::WebTransport => Some(Self::WebTransport),
            Protocol::P2pCircuit => Some(Self::Other),
            _ => None,
        });
        kinds.last().filter(|kind| Self::built().any(|built| built == *kind)).unwrap_or(Self::Other)
    }

    /// The kinds that this build's features can give.
    pub(crate) fn built() -> impl Iterator<Item = Self> {
        let kinds = [
            cfg!(feature = "quic").then_some(Self::Quic),
            cfg!(feature = "yamux").then_some(Self::Yamux),
            cfg!(feature = "srt").then_some(Self::Srt),
            cfg!(feature = "webtransport").then_some(Self::WebTransport),
        ];
        kinds.into_iter().flatten().chain([Self::Other])
    }

    /// Whether its streams are QUIC's, where a reset discards what was written.
    pub(crate) fn has_quic_streams(self) -> bool {
        matches!(self, Self::Quic | Self::WebTransport)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Quic => "quic",
            Self::Yamux => "yamux",
            Self::Srt => "srt",
            Self::WebTransport => "webtransport",
            Self::Other => "other",
        }
    }
}

/// `quic`, `yamux`, `srt`, `webtransport` or `other`.
impl fmt::Display for TransportKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

pub(crate) fn is_relayed(address: &Multiaddr) -> bool {
    address.iter().any(|protocol| protocol == Protocol::P2pCircuit)
}
