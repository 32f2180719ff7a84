use std::{fmt, str::FromStr};

use crate::{
    CodeRange, Error, ParseCodeError,
    names::{self, named_codes},
};

const LIBP2P_WIRE_BASE: u32 = 0x1000;
const APPLICATION_WIRE_BASE: u32 = 0x1_0000;

/// Why a stream was reset: an 8-bit number, so that every transport can carry it.
///
/// ```
/// use closecode::ResetCode;
///
/// assert_eq!(ResetCode::REJECTED.to_wire(), 0x1003);
/// assert_eq!(ResetCode::from_wire(0x100C8), ResetCode::new(200));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResetCode(u8);

named_codes!(ResetCode {
    NONE | NO_ERROR = 0, NoneGiven,
        "No reason was given.";
    PROTOCOL_NEGOTIATION_FAILED = 1, DoNotRetry,
        "The node does not speak the protocol that the stream asked for.";
    RESOURCE_ALLOCATION_FAILED | RESOURCE_LIMIT_EXCEEDED = 2, BackOff,
        "The node reached a limit on streams, memory or another resource.";
    REJECTED | RATE_LIMITED = 3, BackOff,
        "The node is too busy to take the stream right now.";
    PROTOCOL_VIOLATION = 4, DoNotRetry,
        "The other end sent something that the stream's protocol forbids.";
    DIAL_CANCELED | SUPPLANTED = 5, UseOtherConnection,
        "Another stream or connection took this one's place.";
    GARBAGE_COLLECTED = 6, RedialWhenNeeded,
        "The stream was idle, or was trimmed to make room.";
    SHUTDOWN = 7, BackOff,
        "The node, or the service behind the stream, is going down.";
    GATED = 8, DoNotRetry,
        "The node's policy excludes this stream.";
    CODE_OUT_OF_RANGE = 9, NoneGiven,
        "The number on the wire does not fit this code space. Never sent.";
});

impl ResetCode {
    /// The code with this number. An application's own codes are 128 to 255.
    pub const fn new(value: u8) -> Self {
        Self(value)
    }

    /// The code's number.
    pub const fn value(self) -> u8 {
        self.0
    }

    /// Who assigns this number.
    pub const fn range(self) -> CodeRange {
        match self.0 {
            0..=127 => CodeRange::Libp2p,
            _ => CodeRange::Application,
        }
    }

    /// Checks that an application may send this code.
    ///
    /// # Errors
    ///
    /// For `CODE_OUT_OF_RANGE`, which is only ever read.
    pub fn check_sendable(self) -> Result<(), Error> {
        if self == Self::CODE_OUT_OF_RANGE {
            return Err(Error::UnsendableResetCode(self));
        }
        Ok(())
    }

    /// The number that stands for this code on QUIC and yamux.
    pub const fn to_wire(self) -> u32 {
        match self.0 {
            0 => 0,
            1..=127 => LIBP2P_WIRE_BASE + self.0 as u32,
            _ => APPLICATION_WIRE_BASE + self.0 as u32,
        }
    }

    /// Reads a number from QUIC or yamux. One that stands for no code is `CODE_OUT_OF_RANGE`.
    pub const fn from_wire(raw: u64) -> Self {
        // libp2p's draft specification counts stream codes from here, one below deployed nodes.
        if raw == LIBP2P_WIRE_BASE as u64 {
            return Self::PROTOCOL_NEGOTIATION_FAILED;
        }
        let code = Self(raw as u8);
        if code.to_wire() as u64 == raw { code } else { Self::CODE_OUT_OF_RANGE }
    }
}

impl FromStr for ResetCode {
    type Err = ParseCodeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        names::parse(TABLE, u8::MAX.into(), text).map(|value| Self(value as u8))
    }
}

impl fmt::Display for ResetCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => fmt::Display::fmt(&self.0, f),
        }
    }
}

/// A 32-bit reset code, for a protocol that needs more than 128 codes of its own.
///
/// It travels as it is, where [`Capabilities::wide_codes`](crate::Capabilities::wide_codes) holds.
/// The peer gets it from [`ResetInfo::wide`](crate::ResetInfo::wide).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WideCode(u32);

impl WideCode {
    /// The lowest wide code, `0x10100`: the first number above those of the 8-bit codes.
    pub const MIN: Self = Self(APPLICATION_WIRE_BASE + 0x100);

    /// The wide code with this number, unless it is below [`MIN`](Self::MIN).
    pub const fn new(value: u32) -> Option<Self> {
        if value >= Self::MIN.0 { Some(Self(value)) } else { None }
    }

    /// The code's number.
    pub const fn value(self) -> u32 {
        self.0
    }
}

impl fmt::Display for WideCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
