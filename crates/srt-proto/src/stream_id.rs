//! The stream id. Draft section 3.2.1.3, "Stream ID Extension Message", calls it UTF-8, but libsrt
//! carries any bytes.

use std::fmt;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct StreamId {
    bytes: Box<[u8]>,
    text: Box<str>,
}

impl StreamId {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), text: String::from_utf8_lossy(bytes).into() }
    }

    /// What a peer makes of it, which cannot tell NULs at the end from padding.
    pub(crate) fn without_padding(&self) -> Option<Self> {
        let last = self.bytes.iter().rposition(|&byte| byte != 0)?;
        Some(Self::new(&self.bytes[..=last]))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Decoded lossily, so two ids may have the same.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }
}

impl fmt::Debug for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.bytes.escape_ascii())
    }
}
