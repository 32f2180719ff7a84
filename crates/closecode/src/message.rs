use std::fmt;

/// The text that may go with a close code: at most 256 bytes of UTF-8.
///
/// A peer chooses this text, so `Display` and `Debug` escape it. [`as_str`](Self::as_str) does not.
/// The default is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(from = "String"))]
pub struct Message(Box<str>);

impl Message {
    /// The most bytes that a message takes on the wire.
    pub const MAX_LEN: usize = 256;

    /// Takes text to send, cut at a character boundary if it is too long.
    pub fn new(text: &str) -> Self {
        let mut end = text.len().min(Self::MAX_LEN);
        while !text.is_char_boundary(end) {
            end -= 1;
        }
        Self(text[..end].into())
    }

    /// Decodes received bytes, with U+FFFD for what is not UTF-8. Empty or oversized input is no
    /// message.
    pub fn from_wire(bytes: &[u8]) -> Option<Self> {
        (1..=Self::MAX_LEN)
            .contains(&bytes.len())
            .then(|| Self::new(&String::from_utf8_lossy(bytes)))
    }

    /// The text, unescaped.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

/// The text in double quotes, with quotes, control characters and invisible characters escaped.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `text` with its control and invisible characters escaped, and its quotes left alone.
pub(crate) fn escape(text: &str) -> String {
    let mut plain = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => plain.push(character),
            _ => plain.extend(character.escape_debug()),
        }
    }
    plain
}
