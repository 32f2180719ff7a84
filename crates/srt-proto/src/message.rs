//! What goes with a message in live and message mode.
//!
//! See draft-sharabayko-srt, section 4.2.1, "Message Mode".

use std::time::{Duration, Instant};

/// How to send one message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct SendOptions {
    pub(crate) ttl: Option<Duration>,
    pub(crate) out_of_order: bool,
    pub(crate) source_time: Option<Instant>,
}

impl SendOptions {
    /// Gives up on the message after this long. The reader gets it whole or not at all. For libsrt
    /// 1.5.1 and older, which would stall, this holds only until its first packet is sent.
    /// Default: no limit of its own.
    pub fn with_ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Some(ttl);
        self
    }

    /// Whether the message may overtake earlier ones that still await a retransmission. Timed delivery
    /// ignores this. Default: no.
    pub fn with_out_of_order(mut self, allow: bool) -> Self {
        self.out_of_order = allow;
        self
    }

    /// When the message was captured. In live mode it comes out one latency after that, so the reader
    /// sees the source's spacing. A relay passes on [`MessageInfo::time`]. Default: when it is sent.
    pub fn with_source_time(mut self, time: Instant) -> Self {
        self.source_time = Some(time);
        self
    }
}

/// What is known of a received message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MessageInfo {
    /// The sender's count, from 1 and wrapping at 26 bits. A jump shows dropped messages, but gosrt
    /// always sends 1.
    pub number: u32,
    /// The sequence number of its first packet, which wraps at 31 bits. In a group it is the same on
    /// every link. A message that a sender of ours drops unsent leaves no gap here, only in `number`.
    pub sequence: u32,
    /// Its play time, or without timed delivery when it became ready.
    pub time: Instant,
}
