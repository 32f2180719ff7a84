use std::{error::Error as StdError, fmt, io, time::SystemTime};

use crate::{
    Advice, CloseCode, Definition, Error, Message, error::find_in_chain, message::escape,
    registry::Annotation,
};

const TIMED_OUT: &str = "timed out";

/// Who ended a connection or stream. These three are all there will be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum Origin {
    /// This end.
    Local,
    /// The peer.
    Remote,
    /// Neither: a timeout or an I/O error.
    Network,
}

impl Origin {
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Local => "this end",
            Self::Remote => "the peer",
            Self::Network => "the network",
        }
    }
}

/// `local`, `remote` or `network`.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Local => "local",
            Self::Remote => "remote",
            Self::Network => "network",
        })
    }
}

/// The record of how a connection ended, or why it was refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CloseInfo {
    by: Origin,
    code: CloseCode,
    raw: Option<u64>,
    transport_reason: Option<Box<str>>,
    message: Option<Message>,
    time: SystemTime,
    authenticated: bool,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) annotation: Annotation,
}

impl CloseInfo {
    /// Finds the record in an error or any of its sources, also inside [`io::Error`]s.
    pub fn find<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a Self> {
        find_in_chain(error)
    }

    /// Who ended it.
    pub fn by(&self) -> Origin {
        self.by
    }

    /// Why. It is `NONE` if no reason was given, and if the network ended it.
    pub fn code(&self) -> CloseCode {
        self.code
    }

    /// The application's definition of the code, if a [registry](crate::CodeRegistry::name_close)
    /// has named this record. It is not serialized, and takes no part in comparisons.
    pub fn definition(&self) -> Option<&Definition> {
        self.annotation.get()
    }

    /// The code's name: libp2p's, or that of the [definition](Self::definition).
    pub fn name(&self) -> Option<&str> {
        self.definition().map(Definition::name).or(self.code.name())
    }

    /// The code's advice: libp2p's, or that of the [definition](Self::definition).
    pub fn advice(&self) -> Advice {
        self.definition().map_or(self.code.advice(), Definition::advice)
    }

    /// The number as the transport carried it, if it carried one.
    pub fn raw(&self) -> Option<u64> {
        self.raw
    }

    /// The transport's own account, such as SRT's `FALLBACK` or an I/O error. It holds no text
    /// that the peer chose, so it is safe to print.
    pub fn transport_reason(&self) -> Option<&str> {
        self.transport_reason.as_deref()
    }

    /// The text that came with the code.
    pub fn message(&self) -> Option<&Message> {
        self.message.as_ref()
    }

    /// When this end learned of it.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Whether the connection's keys protected the reason. If not, anyone on the path could have
    /// forged it. This says nothing about who the peer is.
    pub fn is_authenticated(&self) -> bool {
        self.authenticated
    }

    /// Whether the connection ended because the peer fell silent.
    pub fn is_timeout(&self) -> bool {
        self.by == Origin::Network && self.transport_reason() == Some(TIMED_OUT)
    }
}

/// # Making a record
///
/// For adapters and tests. An application only reads records.
impl CloseInfo {
    /// A close by this end, now.
    pub fn local(code: CloseCode) -> Self {
        Self::new(Origin::Local, code)
    }

    /// A close by the peer, now.
    pub fn remote(code: CloseCode) -> Self {
        Self::new(Origin::Remote, code)
    }

    /// A close that travels as the code's own number, now. One of over 32 bits is
    /// `CODE_OUT_OF_RANGE`.
    pub fn from_wire(by: Origin, raw: u64) -> Self {
        let code = u32::try_from(raw).map_or(CloseCode::CODE_OUT_OF_RANGE, CloseCode::new);
        Self::new(by, code).with_raw(raw)
    }

    /// A connection that the network broke, now.
    pub fn network(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut => Self::timeout(),
            _ => {
                Self::new(Origin::Network, CloseCode::NONE).with_transport_reason(error.to_string())
            }
        }
    }

    /// A connection whose peer fell silent, now.
    pub fn timeout() -> Self {
        Self::new(Origin::Network, CloseCode::NONE).with_transport_reason(TIMED_OUT)
    }

    fn new(by: Origin, code: CloseCode) -> Self {
        Self {
            by,
            code,
            raw: None,
            transport_reason: None,
            message: None,
            time: crate::clock::now(),
            authenticated: false,
            annotation: Annotation::default(),
        }
    }

    /// Sets [`raw`](Self::raw).
    #[must_use]
    pub fn with_raw(mut self, raw: u64) -> Self {
        self.raw = Some(raw);
        self
    }

    /// Sets [`transport_reason`](Self::transport_reason). Never pass text that the peer chose.
    /// In case a foreign error quotes some, control and invisible characters are escaped.
    #[must_use]
    pub fn with_transport_reason(mut self, reason: impl Into<Box<str>>) -> Self {
        self.transport_reason = Some(escape(&reason.into()).into());
        self
    }

    /// Sets [`message`](Self::message). Empty text is no message.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<Message>) -> Self {
        self.message = Some(message.into()).filter(|message| !message.as_str().is_empty());
        self
    }

    /// Sets [`time`](Self::time).
    #[must_use]
    pub fn with_time(mut self, time: SystemTime) -> Self {
        self.time = time;
        self
    }

    /// Sets [`is_authenticated`](Self::is_authenticated).
    #[must_use]
    pub fn with_authenticated(mut self, authenticated: bool) -> Self {
        self.authenticated = authenticated;
        self
    }

    /// The part of a sentence that follows "closed" or "refused".
    pub(crate) fn account(&self) -> Account<'_> {
        Account(self)
    }
}

pub(crate) struct Account<'a>(&'a CloseInfo);

impl fmt::Display for Account<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let info = self.0;
        write!(f, "by {}", info.by.in_words())?;
        match (info.by, info.name()) {
            (Origin::Network, _) => {}
            (_, Some(name)) => write!(f, " with {name}")?,
            (_, None) => write!(f, " with {}", info.code)?,
        }
        if let (CloseCode::CODE_OUT_OF_RANGE, Some(raw)) = (info.code, info.raw) {
            write!(f, " ({raw:#x})")?;
        }
        if let Some(reason) = &info.transport_reason {
            write!(f, " ({reason})")?;
        }
        if let Some(message) = &info.message {
            write!(f, ": {message}")?;
        }
        Ok(())
    }
}

impl fmt::Display for CloseInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "closed {}", self.account())
    }
}

impl StdError for CloseInfo {}

impl From<CloseInfo> for io::Error {
    fn from(info: CloseInfo) -> Self {
        Error::Closed(info).into()
    }
}
