//! The codes file.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

use super::{Code, CodeRegistry, Definition, RegistryError};
use crate::{Advice, CloseCode, ResetCode, WideCode, message::escape, names};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, deserialize_with = "tables")]
    close: Vec<Entry>,
    #[serde(default, deserialize_with = "tables")]
    reset: Vec<Entry>,
    #[serde(default, deserialize_with = "tables")]
    wide: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[close]], [[reset]] or [[wide]]")]
struct Entry {
    code: Spanned<Number>,
    name: Spanned<String>,
    meaning: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "advice_in_any_case")]
    advice: Option<Advice>,
    protocol: Option<Spanned<String>>,
}

impl CodeRegistry {
    /// The most bytes that a codes file may have: 256 KiB.
    pub const MAX_FILE_LEN: usize = 256 * 1024;

    /// Reads the contents of a codes file.
    ///
    /// Each `[[close]]`, `[[reset]]` or `[[wide]]` table has a `code` and a `name`, and may have a
    /// `meaning`, an `advice` such as `do_not_retry`, and unless it is a close code a `protocol`.
    ///
    /// ```
    /// let codes = closecode::CodeRegistry::from_toml(r#"
    ///     [[close]]
    ///     code = 0x10001
    ///     name = "WRONG_FORK"
    ///     advice = "do_not_retry"
    /// "#)?;
    /// assert_eq!(codes.parse_close("WRONG_FORK").unwrap().value(), 0x10001);
    /// # Ok::<(), closecode::RegistryError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// With the line and the cause, if it is not such a file or [`new`](Self::new) refuses its codes.
    pub fn from_toml(contents: impl AsRef<[u8]>) -> Result<Self, RegistryError> {
        let contents = contents.as_ref();
        if contents.len() > Self::MAX_FILE_LEN {
            let limit = Self::MAX_FILE_LEN / 1024;
            return Err(RegistryError::new(format_args!("a codes file has at most {limit} KiB")));
        }
        let lines = Lines::of(contents);
        let text = str::from_utf8(contents).map_err(|error| {
            lines.error(error.valid_up_to(), "this is not UTF-8; save it as that")
        })?;
        let File { close, reset, wide } = toml::from_str(text).map_err(|error| {
            lines.error(error.span().unwrap_or_default().start, &escape(error.message()))
        })?;

        let mut definitions = Vec::new();
        let kinds: [(_, ToCode); 3] = [(close, close_code), (reset, reset_code), (wide, wide_code)];
        for (entries, to_code) in kinds {
            for entry in entries {
                definitions.push(entry.define(to_code, &lines)?);
            }
        }
        Self::new(definitions)
    }
}

type ToCode = fn(u32) -> Result<Code, &'static str>;

fn close_code(number: u32) -> Result<Code, &'static str> {
    Ok(CloseCode::new(number).into())
}

fn reset_code(number: u32) -> Result<Code, &'static str> {
    let too_wide =
        "an application's reset codes are 128 to 255; those from 0x10100 go under [[wide]]";
    u8::try_from(number).map(|number| ResetCode::new(number).into()).map_err(|_| too_wide)
}

fn wide_code(number: u32) -> Result<Code, &'static str> {
    let too_low = "wide codes start at 0x10100; 128 to 255 go under [[reset]]";
    WideCode::new(number).map(Code::Wide).ok_or(too_low)
}

impl Entry {
    fn define(self, to_code: ToCode, lines: &Lines) -> Result<Definition, RegistryError> {
        let (code_at, name_at) = (self.code.span().start, self.name.span().start);
        let code = to_code(self.code.get_ref().0).map_err(|cause| lines.error(code_at, cause))?;
        // Checked as it grows, so that an error has the line of the key at fault.
        let checked = |definition: Definition, offset| {
            let definition = definition.with_source(&lines.at(offset));
            definition.check().map(|()| definition)
        };
        let named = Definition::new(code, self.name.get_ref()).with_source(&lines.at(code_at));
        named.check_with(Definition::check_number)?;
        let mut definition = checked(named, name_at)?;
        if let Some(meaning) = self.meaning {
            definition = checked(definition.with_meaning(meaning.get_ref()), meaning.span().start)?;
        }
        if let Some(protocol) = self.protocol {
            let scoped = definition.with_protocol(protocol.get_ref().trim());
            definition = checked(scoped, protocol.span().start)?;
        }
        let advice = self.advice.unwrap_or(Advice::NoneGiven);
        Ok(definition.with_advice(advice).with_source(&lines.at(code_at)))
    }
}

/// The offsets at which lines end.
struct Lines(Vec<usize>);

impl Lines {
    fn of(contents: &[u8]) -> Self {
        Self((0..contents.len()).filter(|&offset| contents[offset] == b'\n').collect())
    }

    fn at(&self, offset: usize) -> String {
        format!("line {}", 1 + self.0.partition_point(|&end| end < offset))
    }

    fn error(&self, offset: usize, cause: &str) -> RegistryError {
        RegistryError::new(format_args!("{}: {cause}", self.at(offset)))
    }
}

/// A `Vec`, with an error that helps someone who wrote single brackets.
fn tables<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Entry>, D::Error> {
    struct Tables;

    impl<'de> de::Visitor<'de> for Tables {
        type Value = Vec<Entry>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a heading in double brackets, such as [[close]]")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, tables: A) -> Result<Vec<Entry>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(tables))
        }
    }

    from.deserialize_seq(Tables)
}

fn advice_in_any_case<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Advice>, D::Error> {
    let text = String::deserialize(from)?.trim().to_ascii_lowercase().replace(['-', ' '], "_");
    // As the advice is displayed.
    let text = text.replace("use_the_other", "use_other");
    Advice::deserialize(de::value::StrDeserializer::new(&text)).map(Some)
}

/// A code's number, in quotes or not.
struct Number(u32);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor)
    }
}

struct NumberVisitor;

impl de::Visitor<'_> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a decimal or 0x number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Number, E> {
        names::parse_number(text.trim(), u32::MAX).map(Number).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Number, E> {
        self.visit_str(&number.to_string())
    }
}
