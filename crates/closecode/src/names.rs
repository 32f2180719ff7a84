//! Names of codes, and reading a code that a person typed.

use crate::{Advice, Definition};

/// One row of a code space's table.
pub(crate) struct Entry {
    pub(crate) value: u32,
    pub(crate) name: &'static str,
    pub(crate) alias: Option<&'static str>,
    pub(crate) advice: Advice,
    pub(crate) description: &'static str,
}

impl Entry {
    fn spellings(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.alias)
    }
}

/// Defines a space's constants, its table and the look-ups in it from one list, so that they cannot
/// drift apart.
macro_rules! named_codes {
    ($space:ident { $($name:ident $(| $alias:ident)? = $value:literal, $advice:ident, $text:literal;)* }) => {
        impl $space {
            $(
                #[doc = $text]
                pub const $name: Self = Self($value);
            )*

            /// Every code that has a name, in ascending order.
            pub const NAMED: &'static [Self] = &[$(Self::$name),*];

            /// The name, such as `GATED`, if it has one.
            pub fn name(self) -> Option<&'static str> {
                self.entry().map(|entry| entry.name)
            }

            /// go-libp2p's name, where it differs from ours.
            pub fn alias(self) -> Option<&'static str> {
                self.entry()?.alias
            }

            /// What the code means, as a sentence.
            pub fn description(self) -> &'static str {
                self.entry().map_or(self.range().description(), |entry| entry.description)
            }

            /// What the end that reads this code should do next.
            pub fn advice(self) -> $crate::Advice {
                self.entry().map_or($crate::Advice::NoneGiven, |entry| entry.advice)
            }

            fn entry(self) -> Option<&'static $crate::names::Entry> {
                TABLE.iter().find(|entry| entry.value == u32::from(self.0))
            }
        }

        impl std::fmt::Debug for $space {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({self})", stringify!($space))
            }
        }

        const TABLE: &[$crate::names::Entry] = &[$(
            $crate::names::Entry {
                value: $value,
                name: stringify!($name),
                alias: $crate::names::optional_name!($($alias)?),
                advice: $crate::Advice::$advice,
                description: $text,
            },
        )*];
    };
}

macro_rules! optional_name {
    () => {
        None
    };
    ($name:ident) => {
        Some(stringify!($name))
    };
}

pub(crate) use {named_codes, optional_name};

/// Why some text is not a code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseCodeError {
    /// Neither a number nor a name in this code space.
    #[error("unknown code name {text:?}{}", suggest(nearest_registered.as_deref().or(*nearest)))]
    #[non_exhaustive]
    UnknownName {
        /// What was typed.
        text: String,
        /// A name that is spelled much like it.
        nearest: Option<&'static str>,
        /// A [registry](crate::CodeRegistry)'s name that is spelled more like it still.
        nearest_registered: Option<String>,
    },
    /// It starts like a number, but is not one that this code space holds.
    #[error("{text:?} is not a whole number from 0 to {max}")]
    #[non_exhaustive]
    BadNumber {
        /// What was typed.
        text: String,
        /// The largest code of the space.
        max: u32,
    },
    /// A [registry](crate::CodeRegistry) has the name for several protocols, with different numbers.
    #[error("{} and {} have the same name; give the number", .definitions[0], .definitions[1])]
    #[non_exhaustive]
    Ambiguous {
        /// Two of them.
        definitions: Box<[Definition; 2]>,
    },
}

fn suggest(nearest: Option<&str>) -> String {
    nearest.map_or_else(String::new, |name| format!("; did you mean {name}?"))
}

/// Reads a name or alias in any letter case with `-` or `_`, or a decimal or `0x` number.
pub(crate) fn parse(table: &'static [Entry], max: u32, text: &str) -> Result<u32, ParseCodeError> {
    let text = text.trim();
    if text.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+') {
        return parse_number(text, max);
    }

    let wanted = canonical(text);
    table
        .iter()
        .find(|entry| entry.spellings().any(|name| name == wanted))
        .map(|entry| entry.value)
        .ok_or_else(|| ParseCodeError::UnknownName {
            text: text.to_owned(),
            nearest: nearest(table.iter().flat_map(Entry::spellings), &wanted),
            nearest_registered: None,
        })
}

pub(crate) fn parse_number(text: &str, max: u32) -> Result<u32, ParseCodeError> {
    let number = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number
        .ok()
        .filter(|&value| value <= max)
        .ok_or_else(|| ParseCodeError::BadNumber { text: text.to_owned(), max })
}

/// A name as the tables spell it.
pub(crate) fn canonical(name: &str) -> String {
    name.trim().to_ascii_uppercase().replace('-', "_")
}

pub(crate) fn nearest<'a>(names: impl Iterator<Item = &'a str>, wanted: &str) -> Option<&'a str> {
    const SIMILAR_ENOUGH: f64 = 0.8;
    names
        .map(|name| (strsim::jaro_winkler(name, wanted), name))
        .filter(|&(similarity, _)| similarity >= SIMILAR_ENOUGH)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
