//! The part after the `?`, as known options and their decoded values.

use std::{fmt, str::FromStr};

use zeroize::Zeroizing;

use super::{UrlError, names};

/// The options whose values need not be UTF-8.
const OF_BYTES: &[&str] = &["passphrase", "passphrasefile", "streamid"];
const NOT_TEXT: &str = "its %XX escapes are not UTF-8; a % itself is written %25";

#[derive(Clone)]
pub(super) struct Query(Vec<Pair>);

#[derive(Clone)]
struct Pair {
    name: &'static str,
    spelling: &'static str,
    /// Any of them may be the passphrase.
    value: Zeroizing<Vec<u8>>,
}

impl Query {
    /// The option's value, if it was given. A complaint of `parse` gets the option's name.
    pub(super) fn get<'a, T>(
        &'a self,
        name: &str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<Option<T>, UrlError> {
        self.get_bytes(name, |bytes| parse(str::from_utf8(bytes).map_err(|_| NOT_TEXT)?))
    }

    /// [`get`](Self::get) for one of [`OF_BYTES`].
    pub(super) fn get_bytes<'a, T>(
        &'a self,
        name: &str,
        parse: impl FnOnce(&'a [u8]) -> Result<T, String>,
    ) -> Result<Option<T>, UrlError> {
        debug_assert!(names::find(name).is_some_and(|(first, _)| first == name), "{name}");
        let Some(Pair { spelling, value, .. }) = self.find(name) else { return Ok(None) };
        parse(value).map(Some).map_err(|problem| bad_value(spelling, &problem))
    }

    pub(super) fn is_spelled(&self, spelling: &str) -> bool {
        self.0.iter().any(|pair| pair.spelling == spelling)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The options that `other` lacks, or has with another value.
    pub(super) fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> {
        let differs = |pair: &&Pair| other.find(pair.name).is_none_or(|it| it.value != pair.value);
        self.0.iter().filter(differs).map(|pair| pair.name)
    }

    fn find(&self, name: &str) -> Option<&Pair> {
        self.0.iter().find(|pair| pair.name == name)
    }

    fn unknown(&self, pair: &str) -> UrlError {
        let name_ends = pair.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
        let (key, rest) = pair.split_at(name_ends.unwrap_or(pair.len()));
        let previous = self.0.last().map(|pair| pair.name);
        // It may be the rest of a passphrase that holds an `&`, or one that has lost its `=`.
        let is_secret = previous == Some("passphrase")
            || (!rest.starts_with('=')
                && names::nearest(key).is_some_and(|it| it.starts_with("passphrase")));

        let mut problem = match (names::find(key), previous) {
            (Some((_, spelling)), _) => return bad_value(spelling, "an = must follow the name"),
            (None, Some("passphrase")) => "unknown SRT option after the passphrase".to_owned(),
            (None, _) if is_secret => "unknown SRT option".to_owned(),
            (None, _) => format!("unknown SRT option '{key}'"),
        };
        if let Some(name @ ("passphrase" | "passphrasefile" | "streamid")) = previous {
            problem += &format!(" (an & within the {name} is written %26)");
        }
        if let Some(nearest) = names::nearest(key) {
            problem += &format!("; did you mean {nearest}?");
        }
        UrlError(problem)
    }
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|pair| pair.spelling)).finish()
    }
}

impl FromStr for Query {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let mut query = Self(Vec::new());
        for pair in text.split('&').filter(|pair| !matches!(*pair, "" | "=")) {
            // At the first `=`: a stream id has more of them.
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let (name, spelling) = names::find(key).ok_or_else(|| query.unknown(pair))?;
            let value = percent_decode(value);
            if !OF_BYTES.contains(&name) && str::from_utf8(&value).is_err() {
                return Err(bad_value(spelling, NOT_TEXT));
            }
            // The tools disagree on whether the first or the last one counts.
            if query.find(name).is_some_and(|earlier| earlier.value != value) {
                return Err(bad_value(name, "it is given twice, with different values"));
            }
            query.0.push(Pair { name, spelling, value });
        }
        Ok(query)
    }
}

fn bad_value(option: &str, problem: &str) -> UrlError {
    UrlError(format!("option {option}: {problem}"))
}

/// Decodes `%XX`. A `+`, and a `%` without two hexadecimal digits, stay as they are.
fn percent_decode(text: &str) -> Zeroizing<Vec<u8>> {
    // With its full size from the start, it leaves no copy of a passphrase behind.
    let mut decoded = Zeroizing::new(Vec::with_capacity(text.len()));
    decoded.extend(percent_encoding::percent_decode_str(text));
    decoded
}
