//! Socket options by name, as libsrt's `srt_setsockflag` and `srt_getsockflag` have them. The draft
//! leaves options to the implementation. [`table`](super::table) lists them.

use std::{fmt, ops::RangeInclusive, time::Duration};

use zeroize::Zeroize;

use super::{Config, ConfigError, ConfigErrorKind, SocketOption};

/// What an option counts, which also decides the type of its [value](OptionValue). The units are
/// libsrt's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptionUnit {
    /// A `Bool`.
    Switch,
    /// An `Int` that stands for one of a few choices.
    Choice,
    /// An `Int` of bytes.
    Bytes,
    /// An `Int` of bytes per second.
    BytesPerSecond,
    /// An `Int` of packets.
    Packets,
    /// An `Int` of percent.
    Percent,
    /// An `Int` with a byte each for major, minor and patch, as in `0x010402`.
    Version,
    /// A `Duration`. It may also be set as an `Int` of milliseconds.
    Milliseconds,
    /// A `Duration`. It may also be set as an `Int` of seconds.
    Seconds,
    /// A `Text`, which is empty for none. A stream id or a passphrase may also be `Bytes`.
    Text,
}

/// The value of a [`SocketOption`]. `Debug` leaves text out, since it may be a passphrase.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionValue {
    /// On or off.
    Bool(bool),
    /// A number in the option's unit, or the -1 or 0 to which the option gives a meaning.
    Int(i64),
    /// A time.
    Duration(Duration),
    /// A string.
    Text(String),
    /// A stream id or a passphrase that need not be UTF-8. A stream id reads as this only if it is not.
    Bytes(Vec<u8>),
}

impl fmt::Debug for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(on) => f.debug_tuple("Bool").field(on).finish(),
            Self::Int(number) => f.debug_tuple("Int").field(number).finish(),
            Self::Duration(time) => f.debug_tuple("Duration").field(time).finish(),
            Self::Text(_) => f.debug_tuple("Text").finish_non_exhaustive(),
            Self::Bytes(_) => f.debug_tuple("Bytes").finish_non_exhaustive(),
        }
    }
}

/// One option's entry in the table.
pub(super) struct Row {
    /// libsrt's name, and then the aliases.
    pub(super) names: &'static [&'static str],
    pub(super) unit: OptionUnit,
    /// What an error calls the value, and its range.
    pub(super) range: Option<(&'static str, RangeInclusive<i64>)>,
    pub(super) get: fn(&Config) -> Option<OptionValue>,
    pub(super) set: fn(Config, &Argument) -> Result<Config, ConfigError>,
    pub(super) can_change_once_connected: bool,
}

impl SocketOption {
    /// libsrt's name in lower case and without `SRTO_`, which is also the key in a URL.
    pub fn name(self) -> &'static str {
        self.row().names[0]
    }

    /// Other tools' names for it.
    pub fn aliases(self) -> &'static [&'static str] {
        &self.row().names[1..]
    }

    /// What it counts.
    pub fn unit(self) -> OptionUnit {
        self.row().unit
    }

    /// The numbers that it takes, in its unit, or the lengths of its text in bytes. A -1, a 0 or an
    /// empty text with a meaning of its own may lie outside.
    pub fn range(self) -> Option<RangeInclusive<i64>> {
        self.row().range.as_ref().map(|(_, range)| range.clone())
    }

    /// Its value in [`Config::default`]; `None` for the passphrase.
    pub fn default_value(self) -> Option<OptionValue> {
        Config::default().option(self)
    }

    /// Whether it may be set on an established connection.
    pub fn can_change_once_connected(self) -> bool {
        self.row().can_change_once_connected
    }

    /// Passes a number that is in the option's range.
    pub(super) fn check<T: Copy + TryInto<i128>>(self, value: T) -> Result<T, ConfigError> {
        let number = value.try_into().unwrap_or(i128::MAX);
        let (_, allowed) = self.limits();
        if allowed.contains(&number) { Ok(value) } else { Err(self.out_of_range(number)) }
    }

    /// Passes a time that is in the option's range.
    pub(super) fn check_time(self, time: Duration) -> Result<Duration, ConfigError> {
        let (noun, allowed) = self.limits();
        let allowed = self.time(*allowed.start() as u64)..=self.time(*allowed.end() as u64);
        if allowed.contains(&time) {
            return Ok(time);
        }
        Err(ConfigError::out_of_range(Some(self), noun, time, allowed, ""))
    }

    pub(super) fn error(self, kind: ConfigErrorKind, problem: &str) -> ConfigError {
        ConfigError::new(self, kind, format!("{} {problem}", self.name()))
    }

    fn out_of_range(self, number: i128) -> ConfigError {
        let unit = match self.unit() {
            OptionUnit::Bytes | OptionUnit::Text => " bytes",
            OptionUnit::BytesPerSecond => " bytes per second",
            OptionUnit::Packets => " packets",
            OptionUnit::Percent => " percent",
            OptionUnit::Milliseconds => " ms",
            OptionUnit::Seconds => " s",
            OptionUnit::Switch | OptionUnit::Choice | OptionUnit::Version => "",
        };
        let (noun, allowed) = self.limits();
        ConfigError::out_of_range(Some(self), noun, number, allowed, unit)
    }

    fn limits(self) -> (&'static str, RangeInclusive<i128>) {
        let (noun, range) = self.row().range.clone().unwrap_or((self.name(), 0..=i64::MAX));
        (noun, (*range.start()).into()..=(*range.end()).into())
    }

    fn time(self, count: u64) -> Duration {
        match self.unit() {
            OptionUnit::Seconds => Duration::from_secs(count),
            _ => Duration::from_millis(count),
        }
    }
}

/// A value on its way to an option's setter, which asks for the type that it needs.
pub(super) struct Argument {
    pub(super) option: SocketOption,
    pub(super) value: OptionValue,
}

impl Argument {
    pub(super) fn switch(&self) -> Result<bool, ConfigError> {
        let OptionValue::Bool(on) = self.value else { return Err(self.wrong_type("a switch")) };
        Ok(on)
    }

    pub(super) fn int<T: TryFrom<i64>>(&self) -> Result<T, ConfigError> {
        let OptionValue::Int(number) = self.value else { return Err(self.wrong_type("a number")) };
        T::try_from(number).map_err(|_| self.option.out_of_range(number.into()))
    }

    /// The item that the number is the index of.
    pub(super) fn choice<T: Copy>(&self, choices: &[T]) -> Result<T, ConfigError> {
        let index: usize = self.int()?;
        choices.get(index).copied().ok_or_else(|| self.option.out_of_range(index as i128))
    }

    pub(super) fn time(&self) -> Result<Duration, ConfigError> {
        match self.value {
            OptionValue::Duration(time) => Ok(time),
            OptionValue::Int(_) => Ok(self.option.time(self.int()?)),
            _ => Err(self.wrong_type("a time")),
        }
    }

    pub(super) fn text(&self) -> Result<&str, ConfigError> {
        let OptionValue::Text(text) = &self.value else { return Err(self.wrong_type("text")) };
        Ok(text)
    }

    pub(super) fn bytes(&self) -> Result<&[u8], ConfigError> {
        match &self.value {
            OptionValue::Bytes(bytes) => Ok(bytes),
            _ => self.text().map(str::as_bytes),
        }
    }

    fn wrong_type(&self, wanted: &str) -> ConfigError {
        self.option.error(ConfigErrorKind::Invalid, &format!("must be {wanted}"))
    }
}

impl Drop for Argument {
    /// It may be the passphrase.
    fn drop(&mut self) {
        match &mut self.value {
            OptionValue::Text(text) => text.zeroize(),
            OptionValue::Bytes(bytes) => bytes.zeroize(),
            _ => {}
        }
    }
}
