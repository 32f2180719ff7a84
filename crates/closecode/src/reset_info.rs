use std::{error::Error as StdError, fmt, io, time::SystemTime};

use crate::{
    Advice, Definition, Error, Origin, ResetCode, WideCode, error::find_in_chain,
    registry::Annotation,
};

/// The record of how a stream was reset.
///
/// No transport carries text with a reset, so there is no message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ResetInfo {
    by: Origin,
    code: ResetCode,
    raw: Option<u64>,
    raw_is_foreign: bool,
    time: SystemTime,
    authenticated: bool,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) annotation: Annotation,
}

impl ResetInfo {
    /// Finds the record in an error or any of its sources, also inside [`io::Error`]s.
    pub fn find<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a Self> {
        find_in_chain(error)
    }

    /// Who reset it.
    pub fn by(&self) -> Origin {
        self.by
    }

    /// Why. For a [`wide`](Self::wide) code this is `CODE_OUT_OF_RANGE`.
    pub fn code(&self) -> ResetCode {
        self.code
    }

    /// The wide code, if the stream was reset with one.
    pub fn wide(&self) -> Option<WideCode> {
        WideCode::new(self.raw.filter(|_| !self.raw_is_foreign)?.try_into().ok()?)
    }

    /// The application's definition of the code or wide code, if a
    /// [registry](crate::CodeRegistry::name_reset) has named this record. It is not serialized, and
    /// takes no part in comparisons.
    pub fn definition(&self) -> Option<&Definition> {
        self.annotation.get()
    }

    /// The name of the code or wide code: libp2p's, or that of the [definition](Self::definition).
    pub fn name(&self) -> Option<&str> {
        let builtin = self.code.name().filter(|_| self.wide().is_none());
        self.definition().map(Definition::name).or(builtin)
    }

    /// The code's advice: libp2p's, or that of the [definition](Self::definition).
    pub fn advice(&self) -> Advice {
        self.definition().map_or(self.code.advice(), Definition::advice)
    }

    /// The number as the transport carried it, if it carried one.
    pub fn raw(&self) -> Option<u64> {
        self.raw
    }

    /// When this end learned of it.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Whether the connection's keys protected the reason.
    pub fn is_authenticated(&self) -> bool {
        self.authenticated
    }
}

/// # Making a record
///
/// For adapters and tests. An application only reads records.
impl ResetInfo {
    /// A reset by this end, now.
    pub fn local(code: ResetCode) -> Self {
        Self::new(Origin::Local, code)
    }

    /// A reset by the peer, now.
    pub fn remote(code: ResetCode) -> Self {
        Self::new(Origin::Remote, code)
    }

    /// A reset that travels as this number on QUIC or yamux, now.
    pub fn from_wire(by: Origin, raw: u64) -> Self {
        Self::new(by, ResetCode::from_wire(raw)).with_raw(raw)
    }

    fn new(by: Origin, code: ResetCode) -> Self {
        let (time, annotation) = (crate::clock::now(), Annotation::default());
        Self { by, code, raw: None, raw_is_foreign: false, time, authenticated: false, annotation }
    }

    /// Sets [`raw`](Self::raw).
    #[must_use]
    pub fn with_raw(mut self, raw: u64) -> Self {
        (self.raw, self.raw_is_foreign) = (Some(raw), false);
        self
    }

    /// Sets [`raw`](Self::raw) to one of the transport's own numbers, such as an HTTP/3 error code.
    /// That is never a [`wide`](Self::wide) code.
    #[must_use]
    pub fn with_foreign_raw(mut self, raw: u64) -> Self {
        (self.raw, self.raw_is_foreign) = (Some(raw), true);
        self
    }

    /// Sets [`is_authenticated`](Self::is_authenticated).
    #[must_use]
    pub fn with_authenticated(mut self, authenticated: bool) -> Self {
        self.authenticated = authenticated;
        self
    }
}

impl fmt::Display for ResetInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reset by {} with ", self.by.in_words())?;
        if let Some(definition) = self.definition() {
            return f.write_str(definition.name());
        }
        match (self.wide(), self.code, self.raw) {
            (Some(wide), ..) => write!(f, "wide code {wide}"),
            (None, code @ ResetCode::CODE_OUT_OF_RANGE, Some(raw)) => {
                write!(f, "{code} ({raw:#x})")
            }
            (None, code, _) => write!(f, "{code}"),
        }
    }
}

impl StdError for ResetInfo {}

impl From<ResetInfo> for io::Error {
    fn from(info: ResetInfo) -> Self {
        Error::Reset(info).into()
    }
}
