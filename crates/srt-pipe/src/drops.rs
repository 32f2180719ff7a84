//! What a pipe has lost, by cause.

use std::ops::{Index, IndexMut};

/// Why packets did not get from the source to the sink's far end, in the order of their way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DropCause {
    /// The kernel had no room for them at a UDP source. Only Linux tells.
    InputOverflow,
    /// An RTP source got something else.
    Malformed,
    /// An SRT source gave them up as too late, or could not decrypt them.
    Lost,
    /// An SRT source still held them when the pipe ended.
    Unread,
    /// An SRT sink had no connection.
    Unconnected,
    /// An SRT connection's send buffer was full. Each caller that missed a packet counts it.
    SendBufferFull,
    /// The sink did not take them in time.
    OutputBlocked,
    /// The system refused to send them to a UDP sink.
    SendFailed,
    /// An SRT sink gave them up as too late. The peer may have got some, and counts the others too.
    Expired,
    /// A live SRT sink's connection ended before they were acknowledged. The peer may have got some.
    Unacknowledged,
}

impl DropCause {
    const ALL: [Self; 10] = [
        Self::InputOverflow,
        Self::Malformed,
        Self::Lost,
        Self::Unread,
        Self::Unconnected,
        Self::SendBufferFull,
        Self::OutputBlocked,
        Self::SendFailed,
        Self::Expired,
        Self::Unacknowledged,
    ];

    /// Its name in JSON and in metrics, such as `input_overflow`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InputOverflow => "input_overflow",
            Self::Malformed => "malformed",
            Self::Lost => "lost",
            Self::Unread => "unread",
            Self::Unconnected => "unconnected",
            Self::SendBufferFull => "send_buffer_full",
            Self::OutputBlocked => "output_blocked",
            Self::SendFailed => "send_failed",
            Self::Expired => "expired",
            Self::Unacknowledged => "unacknowledged",
        }
    }
}

/// A count of packets for each [`DropCause`], which is its index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drops([u64; DropCause::ALL.len()]);

impl Drops {
    /// Every cause with its count, also where that is 0.
    pub fn iter(&self) -> impl Iterator<Item = (DropCause, u64)> + use<> {
        DropCause::ALL.into_iter().zip(self.0)
    }

    /// The sum of the counts.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl Index<DropCause> for Drops {
    type Output = u64;

    fn index(&self, cause: DropCause) -> &u64 {
        &self.0[cause as usize]
    }
}

impl IndexMut<DropCause> for Drops {
    fn index_mut(&mut self, cause: DropCause) -> &mut u64 {
        &mut self.0[cause as usize]
    }
}
