//! The yamux frame header, which the `yamux` crate keeps private.

pub(crate) const HEADER_LEN: usize = 12;
/// The longest body that the `yamux` crate takes.
const MAX_BODY_LEN: usize = 1 << 20;
const VERSION: u8 = 0;

pub(crate) const SYN: u16 = 1;
pub(crate) const ACK: u16 = 2;
pub(crate) const FIN: u16 = 4;
pub(crate) const RST: u16 = 8;

/// The stream number of frames that concern the whole connection.
pub(crate) const SESSION: u32 = 0;

/// A rule of the protocol that the peer broke, in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Violation(pub(crate) &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Data = 0,
    WindowUpdate = 1,
    Ping = 2,
    GoAway = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) kind: Kind,
    pub(crate) flags: u16,
    pub(crate) stream: u32,
    /// The size of the body, a credit, a ping's number or a code, depending on the kind.
    pub(crate) length: u32,
}

impl Header {
    /// Carries flags alone: a window update without credit.
    pub(crate) fn signal(stream: u32, flags: u16) -> Self {
        Self { kind: Kind::WindowUpdate, flags, stream, length: 0 }
    }

    pub(crate) fn reset(stream: u32, code: u32) -> Self {
        Self { kind: Kind::WindowUpdate, flags: RST, stream, length: code }
    }

    pub(crate) fn pong(number: u32) -> Self {
        Self { kind: Kind::Ping, flags: ACK, stream: SESSION, length: number }
    }

    pub(crate) fn go_away(code: u32) -> Self {
        Self { kind: Kind::GoAway, flags: 0, stream: SESSION, length: code }
    }

    pub(crate) fn decode(bytes: &[u8; HEADER_LEN]) -> Result<Self, Violation> {
        let [version, kind, f0, f1, s0, s1, s2, s3, length @ ..] = *bytes;
        if version != VERSION {
            return Err(Violation("unknown yamux version"));
        }
        let header = Self {
            kind: match kind {
                0 => Kind::Data,
                1 => Kind::WindowUpdate,
                2 => Kind::Ping,
                3 => Kind::GoAway,
                _ => return Err(Violation("unknown frame type")),
            },
            flags: u16::from_be_bytes([f0, f1]),
            stream: u32::from_be_bytes([s0, s1, s2, s3]),
            length: u32::from_be_bytes(length),
        };
        if header.body_len() > MAX_BODY_LEN {
            return Err(Violation("frame longer than 1 MiB"));
        }
        Ok(header)
    }

    pub(crate) fn encode(self) -> [u8; HEADER_LEN] {
        let [f0, f1] = self.flags.to_be_bytes();
        let [s0, s1, s2, s3] = self.stream.to_be_bytes();
        let [l0, l1, l2, l3] = self.length.to_be_bytes();
        [VERSION, self.kind as u8, f0, f1, s0, s1, s2, s3, l0, l1, l2, l3]
    }

    /// Whether any of `flags` is set.
    pub(crate) fn has(self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    pub(crate) fn is_for_stream(self) -> bool {
        matches!(self.kind, Kind::Data | Kind::WindowUpdate)
    }

    pub(crate) fn body_len(self) -> usize {
        if self.kind == Kind::Data { self.length as usize } else { 0 }
    }
}
