//! The key-value syntax that SRT's access control guidelines give a stream id.

use std::{fmt, str::FromStr};

use percent_encoding::percent_decode_str;
use srt_proto::RejectCode;

const PREFIX: &str = "#!::";

/// A stream id of the form `#!::r=studio/cam1,m=publish,u=alice`.
///
/// VLC and some other callers send it still percent-encoded, which reads the same. The values are the
/// caller's own words: check them before use, and escape them before printing, as `Display` does.
///
/// ```
/// use srt_socket::{Intent, StreamId};
///
/// let id: StreamId = "#!::r=studio/cam1,m=publish,token=a=b".parse()?;
/// assert_eq!((id.resource(), id.intent()), (Some("studio/cam1"), Intent::Publish));
/// assert_eq!(id.get("token"), Some("a=b"));
/// # Ok::<(), srt_socket::StreamIdError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StreamId {
    pairs: Vec<(String, String)>,
    intent: Intent,
}

/// Which way a caller wants the data to go: the `m` key of a [`StreamId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Intent {
    /// The caller receives. This is the default.
    Request,
    /// The caller sends.
    Publish,
    /// The caller does both.
    Bidirectional,
}

impl StreamId {
    /// The value of any key, standard or not.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs().find(|&(name, _)| name == key).map(|(_, value)| value)
    }

    /// Every key and its value, in the caller's order.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// `u`: who the caller claims to be, by which a listener can choose the passphrase.
    pub fn user(&self) -> Option<&str> {
        self.get("u")
    }

    /// `r`: the stream or file that the caller means.
    pub fn resource(&self) -> Option<&str> {
        self.get("r")
    }

    /// `h`: the host that the resource belongs to.
    pub fn host(&self) -> Option<&str> {
        self.get("h")
    }

    /// `s`: a session that was agreed on earlier.
    pub fn session(&self) -> Option<&str> {
        self.get("s")
    }

    /// `t`: what is carried, such as `stream` (the default), `file` or `auth`.
    pub fn kind(&self) -> &str {
        self.get("t").unwrap_or("stream")
    }

    /// `m`: which way the data is to go.
    pub fn intent(&self) -> Intent {
        self.intent
    }
}

impl FromStr for StreamId {
    type Err = StreamIdError;

    fn from_str(text: &str) -> Result<Self, StreamIdError> {
        // With a raw prefix, a `%` is the caller's own.
        let decoded = if text.starts_with(PREFIX) {
            None
        } else {
            percent_decode_str(text).decode_utf8().ok()
        };
        let list = decoded.as_deref().unwrap_or(text).strip_prefix(PREFIX);
        let list = list.ok_or(StreamIdError::FreeForm)?;

        let mut id = Self { pairs: Vec::new(), intent: Intent::Request };
        for pair in list.split(',').filter(|pair| !pair.is_empty()) {
            let pair = pair.split_once('=').filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or(StreamIdError::NotAPair)?;
            // Two programs that each picked another value could be played against each other.
            if id.get(key).is_some() {
                return Err(StreamIdError::RepeatedKey);
            }
            id.pairs.push((key.to_owned(), value.to_owned()));
        }
        id.intent = match id.get("m") {
            None | Some("request") => Intent::Request,
            Some("publish") => Intent::Publish,
            Some("bidirectional") => Intent::Bidirectional,
            Some(_) => return Err(StreamIdError::UnknownIntent),
        };
        Ok(id)
    }
}

/// One line of plain text: quotes, backslashes and whatever is not printable are escaped as in Rust.
impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(PREFIX)?;
        self.pairs().enumerate().try_for_each(|(position, (key, value))| {
            let comma = if position == 0 { "" } else { "," };
            write!(f, "{comma}{}={}", key.escape_debug(), value.escape_debug())
        })
    }
}

/// Why a stream id is no [`StreamId`]. In an accept hook, `?` turns it into the fitting rejection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StreamIdError {
    /// There is none, or it has a syntax of the application's own.
    #[error("the stream id does not begin with #!::")]
    FreeForm,
    /// An item has no key, or no `=`.
    #[error("an item of the stream id is not KEY=VALUE")]
    NotAPair,
    /// A key comes twice.
    #[error("the stream id repeats a key")]
    RepeatedKey,
    /// `m` has none of its three values.
    #[error("the stream id's m is not request, publish or bidirectional")]
    UnknownIntent,
}

impl From<StreamIdError> for RejectCode {
    fn from(error: StreamIdError) -> Self {
        match error {
            StreamIdError::UnknownIntent => Self::BAD_MODE,
            _ => Self::BAD_REQUEST,
        }
    }
}
