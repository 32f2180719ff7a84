//! One code of an application's, and the rules that it has to keep on its own.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::RegistryError;
use crate::{Advice, CloseCode, CodeRange, ResetCode, WideCode, message::escape, names};

const MAX_NAME_LEN: usize = 64;
const MAX_PROTOCOL_LEN: usize = 128;

/// A code of any of the three kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    /// It ends a connection.
    Close(CloseCode),
    /// It ends a stream.
    Reset(ResetCode),
    /// It ends a stream, and has 32 bits.
    Wide(WideCode),
}

impl Code {
    pub(super) fn is_close(self) -> bool {
        matches!(self, Self::Close(_))
    }
}

impl From<CloseCode> for Code {
    fn from(code: CloseCode) -> Self {
        Self::Close(code)
    }
}

impl From<ResetCode> for Code {
    fn from(code: ResetCode) -> Self {
        Self::Reset(code)
    }
}

impl From<WideCode> for Code {
    fn from(code: WideCode) -> Self {
        Self::Wide(code)
    }
}

/// The kind and the number, such as `close code 0x10001`.
impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Close(code) => write!(f, "close code {:#x}", code.value()),
            Self::Reset(code) => write!(f, "reset code {}", code.value()),
            Self::Wide(code) => write!(f, "wide code {code}"),
        }
    }
}

/// The name, meaning and advice of one of an application's codes.
///
/// [`codes!`](crate::codes) writes these for you. [`CodeRegistry::new`](crate::CodeRegistry::new) checks
/// them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    code: Code,
    name: String,
    meaning: String,
    advice: Advice,
    protocols: Vec<String>,
    source: String,
}

impl Definition {
    /// A code with a name, and no meaning or advice yet.
    ///
    /// The name becomes a metric's label, so it is a letter and up to 63 more letters, digits and
    /// underscores. It is put in upper case, with `_` for `-`.
    pub fn new(code: impl Into<Code>, name: &str) -> Self {
        Self {
            code: code.into(),
            name: names::canonical(name),
            meaning: String::new(),
            advice: Advice::NoneGiven,
            protocols: Vec::new(),
            source: String::new(),
        }
    }

    /// Sets [`meaning`](Self::meaning). Line breaks become spaces.
    #[must_use]
    pub fn with_meaning(mut self, meaning: &str) -> Self {
        self.meaning = meaning.split_whitespace().collect::<Vec<_>>().join(" ");
        self
    }

    /// Sets [`advice`](Self::advice).
    #[must_use]
    pub fn with_advice(mut self, advice: Advice) -> Self {
        self.advice = advice;
        self
    }

    /// Adds one to the [`protocols`](Self::protocols) of a reset or wide code: up to 128 bytes of
    /// printable ASCII without `"` or `\`.
    #[must_use]
    pub fn with_protocol(mut self, protocol: impl AsRef<str>) -> Self {
        self.protocols.push(protocol.as_ref().to_owned());
        self
    }

    /// Says where this was declared, such as a module or a file's line, for errors to name.
    #[must_use]
    pub fn with_source(mut self, source: &str) -> Self {
        self.source = source.to_owned();
        self
    }

    /// The code.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The name, such as `WRONG_FORK`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the code means, on one line.
    pub fn meaning(&self) -> Option<&str> {
        Some(self.meaning.as_str()).filter(|meaning| !meaning.is_empty())
    }

    /// What the end that reads the code should do next.
    pub fn advice(&self) -> Advice {
        self.advice
    }

    /// The protocols on whose streams the number has this meaning. With none, it has it on all.
    pub fn protocols(&self) -> &[String] {
        &self.protocols
    }

    pub(super) fn applies_to(&self, protocol: Option<&str>) -> bool {
        self.protocols.is_empty() || self.protocols.iter().any(|own| Some(&**own) == protocol)
    }

    pub(super) fn check(&self) -> Result<(), RegistryError> {
        let rules =
            [Self::check_number, Self::check_name, Self::check_protocols, Self::check_meaning];
        rules.into_iter().try_for_each(|rule| self.check_with(rule))
    }

    pub(super) fn check_with(
        &self,
        rule: fn(&Self) -> Result<(), String>,
    ) -> Result<(), RegistryError> {
        rule(self).map_err(|problem| RegistryError::new(format_args!("{self} {problem}")))
    }

    pub(super) fn check_number(&self) -> Result<(), String> {
        let (range, builtin, own) = match self.code {
            Code::Close(code) => (code.range(), code.name(), "start at 0x10000"),
            Code::Reset(code) => (code.range(), code.name(), "are 128 to 255"),
            Code::Wide(_) => return Ok(()),
        };
        let taken = match (range, builtin) {
            (CodeRange::Application, _) => return Ok(()),
            (_, Some(name)) => format!("has the number of libp2p's {name}"),
            (CodeRange::Libp2p, None) => "is in libp2p's range".to_owned(),
            (CodeRange::Transport, None) => "is in the transports' range".to_owned(),
        };
        Err(format!("{taken}; an application's {own}"))
    }

    fn check_name(&self) -> Result<(), String> {
        let name = self.name.as_bytes();
        if !name.first().is_some_and(u8::is_ascii_uppercase)
            || !name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            || name.len() > MAX_NAME_LEN
        {
            return Err(format!(
                "needs another name: up to {MAX_NAME_LEN} of A to Z, 0 to 9 and _, with a letter first"
            ));
        }
        let builtin = match self.code {
            Code::Close(_) => self.name.parse().map(Code::Close),
            Code::Reset(_) | Code::Wide(_) => self.name.parse().map(Code::Reset),
        };
        builtin.map_or(Ok(()), |code| Err(format!("has the name of libp2p's {code}")))
    }

    fn check_protocols(&self) -> Result<(), String> {
        if self.code.is_close() && !self.protocols.is_empty() {
            return Err("cannot have a protocol, since all protocols share a connection".to_owned());
        }
        let is_safe = |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        let is_valid = |protocol: &String| {
            protocol.starts_with('/')
                && protocol.len() <= MAX_PROTOCOL_LEN
                && protocol.bytes().all(is_safe)
        };
        if self.protocols.iter().all(is_valid) {
            return Ok(());
        }
        Err(format!(
            "needs a protocol that starts with /, in up to {MAX_PROTOCOL_LEN} characters of \
             printable ASCII without \" or \\"
        ))
    }

    /// Those could rewrite a terminal's line. Other scripts' invisible characters are a part of words.
    fn check_meaning(&self) -> Result<(), String> {
        let is_bidi = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match self.meaning.chars().find(|&c| c.is_control() || is_bidi(c)) {
            Some(c) => Err(format!("has the control character {c:?} in its meaning")),
            None => Ok(()),
        }
    }

    /// Two protocols may both bring a third one's codes, so saying the same thing twice is no clash.
    pub(super) fn check_beside(&self, other: &Self) -> Result<(), RegistryError> {
        let shares_streams = self.protocols.is_empty()
            || self.protocols.iter().any(|protocol| other.applies_to(Some(protocol)));
        let problem = match (self.code == other.code, self.name == other.name) {
            _ if self.code.is_close() != other.code.is_close() || !shares_streams => return Ok(()),
            (true, false) => "have the same number",
            (false, true) => "have the same name",
            (true, true) if self.advice != other.advice => "differ in their advice",
            (true, true) if self.meaning != other.meaning => "differ in their meaning",
            _ => return Ok(()),
        };
        Err(RegistryError::new(format_args!("{other} and {self} {problem}")))
    }

    pub(super) fn repeats(&self, other: &Self) -> bool {
        (self.code, &self.protocols) == (other.code, &other.protocols)
    }
}

/// Such as `NO_SUCH_BLOCK (reset code 130 for /blocks/1, line 7)`.
impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.name.is_empty() { "\"\"" } else { &self.name };
        write!(f, "{} ({}", escape(name), self.code)?;
        if !self.protocols.is_empty() {
            write!(f, " for {}", escape(&self.protocols.join(" and ")))?;
        }
        if !self.source.is_empty() {
            write!(f, ", {}", escape(&self.source))?;
        }
        f.write_str(")")
    }
}

/// A record's definition. It is how this end reads the record and not what happened, so all are equal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Annotation(pub(super) Option<Arc<Definition>>);

impl Annotation {
    pub(crate) fn get(&self) -> Option<&Definition> {
        self.0.as_deref()
    }
}

impl PartialEq for Annotation {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Annotation {}

impl Hash for Annotation {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
