//! Why a setting is refused.

use std::{fmt::Debug, ops::RangeInclusive};

use super::SocketOption;

/// A setting that cannot work. The text names it and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct ConfigError {
    option: Option<SocketOption>,
    kind: ConfigErrorKind,
    text: String,
}

/// What is wrong with a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConfigErrorKind {
    /// The number, or the length of the text, is not one that the option takes.
    OutOfRange,
    /// The value has the wrong type, or is malformed text.
    Invalid,
    /// The value does not go with another setting.
    Conflict,
    /// The option cannot change once the connection is made.
    Connected,
}

impl ConfigError {
    /// The option at fault. `None` for a setting that has no [`SocketOption`].
    pub fn option(&self) -> Option<SocketOption> {
        self.option
    }

    /// What is wrong with it.
    pub fn kind(&self) -> ConfigErrorKind {
        self.kind
    }

    pub(super) fn new(option: SocketOption, kind: ConfigErrorKind, text: String) -> Self {
        Self { option: Some(option), kind, text }
    }

    pub(super) fn out_of_range<T: Debug>(
        option: Option<SocketOption>,
        noun: &str,
        value: T,
        allowed: RangeInclusive<T>,
        unit: &str,
    ) -> Self {
        let (least, most) = allowed.into_inner();
        let text = format!("{noun} must be from {least:?} to {most:?}{unit}, not {value:?}");
        Self { option, kind: ConfigErrorKind::OutOfRange, text }
    }
}
