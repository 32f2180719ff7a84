//! The codes in a SHUTDOWN.

use crate::named::named_values;

/// Why a connection ended, in libsrt's numbers. From 100 on they are the application's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CloseReason(u32);

impl CloseReason {
    /// The first of the application's own codes.
    pub const FIRST_USER: Self = Self(100);

    /// The reason with this number.
    pub const fn new(value: u32) -> Self {
        Self(value)
    }

    /// Whether a SHUTDOWN with this code says that the sender had nothing more to send.
    pub(crate) fn vouches_for_transfer(self) -> bool {
        self == Self::UNKNOWN || self == Self::API
    }
}

const fn describe_unnamed(value: u32) -> &'static str {
    if value < CloseReason::FIRST_USER.0 {
        "A close reason of SRT that this version does not know."
    } else {
        "A close reason that the application defines."
    }
}

named_values!(CloseReason, unnamed: describe_unnamed, {
    UNKNOWN = 0, "No reason was given.";
    INTERNAL = 1, "The connection ended without a proper close, so data may be missing.";
    PEER = 2, "The other end closed the connection.";
    RESOURCE = 3, "Memory or another resource ran out.";
    ROGUE = 4, "The other end broke the protocol.";
    OVERFLOW = 5, "A live stream overran the receive buffer.";
    IPE = 6, "The SRT implementation met a fault of its own.";
    API = 7, "The application closed the connection on purpose.";
    FALLBACK = 8, "The peer closed without a reason, as libsrt before 1.6 always does.";
    LATE = 9, "The connection was turned down after one end had finished the handshake.";
    CLEANUP = 10, "The endpoint was shut down.";
    DEADLSN = 11, "The listener closed before the application accepted the connection.";
    PEERIDLE = 12, "Nothing came from the peer within the idle timeout.";
    UNSTABLE = 13, "A link of a group was given up as unstable.";
});
