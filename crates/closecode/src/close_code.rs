use std::{fmt, str::FromStr};

use crate::{
    Error, ParseCodeError,
    names::{self, named_codes},
};

/// Why a connection ended: a 32-bit number, with go-libp2p's values for the named ones.
///
/// A value without a name is kept, and shown as a number.
///
/// ```
/// use closecode::CloseCode;
///
/// assert_eq!("rate-limited".parse(), Ok(CloseCode::REJECTED));
/// assert_eq!(CloseCode::new(0x1007).to_string(), "GATED");
/// assert_eq!(CloseCode::new(0x10001).to_string(), "0x10001");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CloseCode(u32);

named_codes!(CloseCode {
    NONE | NO_ERROR = 0, NoneGiven,
        "No reason was given.";
    PROTOCOL_NEGOTIATION_FAILED = 0x1000, DoNotRetry,
        "The two ends have no protocol in common.";
    RESOURCE_ALLOCATION_FAILED | RESOURCE_LIMIT_EXCEEDED = 0x1001, BackOff,
        "The node reached a limit on connections, memory or another resource.";
    REJECTED | RATE_LIMITED = 0x1002, BackOff,
        "The node is too busy right now, for example its accept queue is full.";
    PROTOCOL_VIOLATION = 0x1003, DoNotRetry,
        "The other end sent something that the protocol forbids.";
    DIAL_CANCELED | SUPPLANTED = 0x1004, UseOtherConnection,
        "Another connection between the same two nodes took this one's place.";
    GARBAGE_COLLECTED = 0x1005, RedialWhenNeeded,
        "The connection was idle, or was trimmed to make room.";
    SHUTDOWN = 0x1006, BackOff,
        "The node is going down.";
    GATED = 0x1007, DoNotRetry,
        "The node's policy excludes this peer or address.";
    CODE_OUT_OF_RANGE = 0x1008, NoneGiven,
        "The number on the wire does not fit this code space. Never sent.";
    CLOSE = 0x10FF, RedialWhenNeeded,
        "The application closed the connection on purpose.";
});

impl CloseCode {
    /// The code with this number. An application's own codes start at `0x10000`.
    pub const fn new(value: u32) -> Self {
        Self(value)
    }

    /// The code's number.
    pub const fn value(self) -> u32 {
        self.0
    }

    /// Who assigns this number.
    pub const fn range(self) -> CodeRange {
        match self.0 {
            1..=0xFFF => CodeRange::Transport,
            0 | 0x1000..=0xFFFF => CodeRange::Libp2p,
            _ => CodeRange::Application,
        }
    }

    /// Checks that an application may send this code.
    ///
    /// # Errors
    ///
    /// For the codes that are only ever read: the transports' and `CODE_OUT_OF_RANGE`.
    pub fn check_sendable(self) -> Result<(), Error> {
        if self.range() == CodeRange::Transport || self == Self::CODE_OUT_OF_RANGE {
            return Err(Error::UnsendableCloseCode(self));
        }
        Ok(())
    }
}

impl FromStr for CloseCode {
    type Err = ParseCodeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        names::parse(TABLE, u32::MAX, text).map(Self)
    }
}

impl fmt::Display for CloseCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => f.pad(&format!("{:#x}", self.0)),
        }
    }
}

/// Who assigns the numbers in a part of a code space. Every number has one of these owners for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeRange {
    /// The transport. The same number means different things on each.
    Transport,
    /// libp2p. Every named code is here.
    Libp2p,
    /// The application.
    Application,
}

impl CodeRange {
    pub(crate) const fn description(self) -> &'static str {
        match self {
            Self::Transport => "A code of the transport itself.",
            Self::Libp2p => "A code reserved for libp2p that this version does not know.",
            Self::Application => "A code that the application defines.",
        }
    }
}

/// What the end that reads a code should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Advice {
    /// The code says nothing about it.
    NoneGiven,
    /// Another attempt would end the same way.
    DoNotRetry,
    /// Wait before the next attempt, and longer each time.
    BackOff,
    /// There is another connection to this peer.
    UseOtherConnection,
    /// Nothing is wrong: connect again when there is something to send.
    RedialWhenNeeded,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NoneGiven => "none given",
            Self::DoNotRetry => "do not retry",
            Self::BackOff => "back off",
            Self::UseOtherConnection => "use the other connection",
            Self::RedialWhenNeeded => "redial when needed",
        })
    }
}
