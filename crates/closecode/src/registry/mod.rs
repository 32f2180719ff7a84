//! The names, meanings and advice of an application's own codes.

mod declare;
mod definition;
#[cfg(feature = "toml")]
mod file;

use std::{collections::HashMap, fmt, sync::Arc};

pub(crate) use self::definition::Annotation;
pub use self::definition::{Code, Definition};
use crate::{CloseCode, CloseInfo, ParseCodeError, ResetCode, ResetInfo, names};

/// An application's own codes. It is cheap to clone, and the default is empty.
///
/// Only numbers travel, so each end that is to show a name needs it in its own registry.
///
/// ```
/// use closecode::{Advice, CloseInfo};
///
/// closecode::codes! {
///     fn chain_codes();
///     close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
/// }
///
/// let info = chain_codes()?.name_close(CloseInfo::remote(WRONG_FORK));
/// assert_eq!(info.to_string(), "closed by the peer with WRONG_FORK");
/// assert_eq!(info.advice(), Advice::DoNotRetry);
/// # Ok::<(), closecode::RegistryError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CodeRegistry {
    /// Sorted by code.
    definitions: Arc<[Arc<Definition>]>,
}

impl CodeRegistry {
    /// A registry of these definitions. One that is repeated counts once.
    ///
    /// # Errors
    ///
    /// If a number is not in the application's range, a name is libp2p's or is not safe as a label, or
    /// two definitions have one number or one name. Close codes do not clash with the others, nor do
    /// codes whose [protocols](Definition::protocols) are all different.
    pub fn new(definitions: impl IntoIterator<Item = Definition>) -> Result<Self, RegistryError> {
        let mut accepted = Vec::<Arc<Definition>>::new();
        let mut by_code = HashMap::<Code, Vec<Arc<Definition>>>::new();
        let mut by_name = HashMap::<String, Vec<Arc<Definition>>>::new();
        for definition in definitions.into_iter().map(Arc::new) {
            definition.check()?;
            let same_code = by_code.entry(definition.code()).or_default();
            let same_name = by_name.entry(definition.name().to_owned()).or_default();
            let mut rivals = same_code.iter().chain(&*same_name);
            rivals.try_for_each(|earlier| definition.check_beside(earlier))?;
            if !same_code.iter().any(|earlier| definition.repeats(earlier)) {
                same_code.push(definition.clone());
                same_name.push(definition.clone());
                accepted.push(definition);
            }
        }
        accepted.sort_by_key(|definition| definition.code());
        Ok(Self { definitions: accepted.into() })
    }

    /// A registry with the codes of both.
    ///
    /// # Errors
    ///
    /// If two of them clash, as for [`new`](Self::new).
    pub fn merge(&self, other: &Self) -> Result<Self, RegistryError> {
        Self::new(self.iter().chain(other.iter()).cloned())
    }

    /// The close codes, reset codes and wide codes, each in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().map(|definition| &**definition)
    }

    /// The definition of a code. One that is scoped to protocols is found only with one of those.
    pub fn get(&self, code: impl Into<Code>, protocol: Option<&str>) -> Option<&Definition> {
        self.find(code.into(), protocol).map(|definition| &**definition)
    }

    fn find(&self, code: Code, protocol: Option<&str>) -> Option<&Arc<Definition>> {
        let first = self.definitions.partition_point(|definition| definition.code() < code);
        let mut same = self.definitions[first..].iter().take_while(|found| found.code() == code);
        same.find(|definition| definition.applies_to(protocol))
    }

    /// Gives a record the [definition](CloseInfo::definition) of its code, if this registry has one.
    #[must_use]
    pub fn name_close(&self, mut info: CloseInfo) -> CloseInfo {
        if let Some(definition) = self.find(info.code().into(), None) {
            info.annotation = Annotation(Some(definition.clone()));
        }
        info
    }

    /// Gives a record the [definition](ResetInfo::definition) of its code, if this registry has one.
    /// `protocol` is the stream's, where that is known.
    #[must_use]
    pub fn name_reset(&self, mut info: ResetInfo, protocol: Option<&str>) -> ResetInfo {
        let code = info.wide().map_or(info.code().into(), Code::Wide);
        if let Some(definition) = self.find(code, protocol) {
            info.annotation = Annotation(Some(definition.clone()));
        }
        info
    }

    /// Reads a close code as its `FromStr` does, and by this registry's names too.
    ///
    /// # Errors
    ///
    /// If the text is neither a close code's name nor its number.
    pub fn parse_close(&self, text: &str) -> Result<CloseCode, ParseCodeError> {
        let closes = self.iter().filter_map(|definition| match definition.code() {
            Code::Close(code) => Some((code, definition)),
            Code::Reset(_) | Code::Wide(_) => None,
        });
        text.parse().or_else(|error| by_name(closes.collect(), error))
    }

    /// Reads a reset code as its `FromStr` does, and by this registry's names too, for any protocol.
    /// The name of a wide code gives [`Code::Wide`], and all else [`Code::Reset`].
    ///
    /// # Errors
    ///
    /// If the text is neither a name nor a reset code's number, or the name has several numbers.
    pub fn parse_reset(&self, text: &str) -> Result<Code, ParseCodeError> {
        let resets = self.iter().map(|definition| (definition.code(), definition));
        let resets = resets.filter(|(code, _)| !code.is_close());
        text.parse::<ResetCode>().map(Code::Reset).or_else(|error| by_name(resets.collect(), error))
    }
}

/// Looks among `definitions` for a name that libp2p's table lacked with `error`.
fn by_name<C: Copy + PartialEq>(
    definitions: Vec<(C, &Definition)>,
    error: ParseCodeError,
) -> Result<C, ParseCodeError> {
    let ParseCodeError::UnknownName { text, nearest, .. } = error else { return Err(error) };
    let wanted = names::canonical(&text);
    let mut found = definitions.iter().filter(|(_, definition)| definition.name() == wanted);
    let Some(&(code, first)) = found.next() else {
        let names = definitions.iter().map(|(_, definition)| definition.name()).chain(nearest);
        let best = names::nearest(names, &wanted).filter(|&best| Some(best) != nearest);
        let nearest_registered = best.map(str::to_owned);
        return Err(ParseCodeError::UnknownName { text, nearest, nearest_registered });
    };
    match found.find(|(other, _)| *other != code) {
        Some(&(_, second)) => {
            Err(ParseCodeError::Ambiguous { definitions: [first.clone(), second.clone()].into() })
        }
        None => Ok(code),
    }
}

/// Why definitions make no [`CodeRegistry`]. Its text names each one at fault, and where it was declared.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RegistryError(String);

impl RegistryError {
    fn new(problem: impl fmt::Display) -> Self {
        Self(problem.to_string())
    }
}

/// The same text, since `unwrap` and `main` show this one.
impl fmt::Debug for RegistryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
