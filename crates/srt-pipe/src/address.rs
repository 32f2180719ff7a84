//! Where a pipe reads and writes.

use std::{ffi::OsStr, fmt, net::SocketAddr, path::PathBuf, str::FromStr};

use srt_socket::{Mode, OptionValue, SocketOption, Url};

use crate::{FileId, Side, udp::UdpUrl};

const FORMS: &str = "use srt://HOST:PORT, udp://HOST:PORT, a file's path, or -";

/// Where a pipe's data comes from.
///
/// | Text | Source |
/// |---|---|
/// | `srt://HOST:PORT?OPTIONS` | A caller, listener or rendezvous: see [`Url`]. A listener has one caller at a time |
/// | `udp://HOST:PORT?OPTIONS` | The address to bind or the multicast group to join, with `adapter`, `source`, `rcvbuf`, `reuse` and `fifo_size` |
/// | `udp://SOURCE@GROUP:PORT?OPTIONS` | One sender of an IPv4 group |
/// | `rtp://HOST:PORT?OPTIONS` | As `udp://`, less each packet's RTP header and padding, or its first `rtpheadersize` bytes |
/// | `PATH`, `file://PATH` | A file |
/// | `-`, `file://con` | Standard input |
#[derive(Clone, Debug)]
pub struct Source(pub(crate) Address);

impl Source {
    /// A file, whatever its name looks like.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Address::File(FilePath(path.into())))
    }

    /// Its URL, if it is SRT.
    pub fn srt_url(&self) -> Option<&Url> {
        self.0.srt_url()
    }

    /// What its file or standard stream is at this moment, to keep other outputs away from it.
    pub fn file_id(&self) -> Option<FileId> {
        self.0.file_id(Side::Source)
    }
}

/// As [`FromStr`], but a path need not be Unicode.
impl TryFrom<&OsStr> for Source {
    type Error = AddressError;

    fn try_from(text: &OsStr) -> Result<Self, AddressError> {
        Address::parse_os(text, Side::Source).map(Self)
    }
}

impl From<Url> for Source {
    fn from(url: Url) -> Self {
        Self(Address::Srt(Box::new(url)))
    }
}

impl FromStr for Source {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        Address::parse(text, Side::Source).map(Self)
    }
}

/// Where a pipe's data goes.
///
/// | Text | Sink |
/// |---|---|
/// | `srt://HOST:PORT?OPTIONS` | As for a [`Source`]. After a live source, `payloadsize` defaults to the most that fits a packet |
/// | `udp://HOST:PORT?OPTIONS` | Where to send, with `adapter`, `ttl`, `iptos`, `mcloop`, `pkt_size` and `sndbuf` |
/// | `PATH`, `file://PATH` | A file, which is created or truncated only once the source is connected |
/// | `-`, `file://con` | Standard output |
#[derive(Clone, Debug)]
pub struct Sink(pub(crate) Address);

impl Sink {
    /// A file, whatever its name looks like.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Address::File(FilePath(path.into())))
    }

    /// Its URL, if it is SRT.
    pub fn srt_url(&self) -> Option<&Url> {
        self.0.srt_url()
    }

    /// What its file or standard stream is at this moment, to keep other outputs away from it.
    pub fn file_id(&self) -> Option<FileId> {
        self.0.file_id(Side::Sink)
    }
}

/// As [`FromStr`], but a path need not be Unicode.
impl TryFrom<&OsStr> for Sink {
    type Error = AddressError;

    fn try_from(text: &OsStr) -> Result<Self, AddressError> {
        Address::parse_os(text, Side::Sink).map(Self)
    }
}

impl From<Url> for Sink {
    fn from(url: Url) -> Self {
        Self(Address::Srt(Box::new(url)))
    }
}

impl FromStr for Sink {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        Address::parse(text, Side::Sink).map(Self)
    }
}

/// What is wrong with the text of a [`Source`] or a [`Sink`]. It never quotes an SRT passphrase.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct AddressError(String);

impl AddressError {
    pub(crate) fn new(problem: impl ToString) -> Self {
        Self(problem.to_string())
    }
}

/// `HOST:PORT?passphrase=…` without its scheme is a path, so a path is never shown whole.
#[derive(Clone)]
pub(crate) struct FilePath(pub(crate) PathBuf);

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_passphrase(&self.0.to_string_lossy()))
    }
}

impl fmt::Debug for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}

/// The rest of the text goes too, since only a URL that parses says where a passphrase ends.
fn without_passphrase(text: &str) -> String {
    let lowercase = text.to_ascii_lowercase();
    let mut ends = lowercase.match_indices("passphrase").map(|(start, key)| start + key.len());
    match ends.find(|&end| text[end..].starts_with(['=', ':', '%']) && end + 1 < text.len()) {
        Some(end) => format!("{}=<hidden>", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(unix)]
fn without_ascii_prefix(text: &OsStr, length: usize) -> PathBuf {
    use std::os::unix::ffi::OsStrExt;
    OsStr::from_bytes(&text.as_bytes()[length..]).into()
}

#[cfg(windows)]
fn without_ascii_prefix(text: &OsStr, length: usize) -> PathBuf {
    use std::os::windows::ffi::{OsStrExt, OsStringExt};
    std::ffi::OsString::from_wide(&Vec::from_iter(text.encode_wide().skip(length))).into()
}

#[derive(Clone, Debug)]
pub(crate) enum Address {
    Srt(Box<Url>),
    Udp(UdpUrl),
    File(FilePath),
    Stdio,
}

impl Address {
    fn parse_os(text: &OsStr, side: Side) -> Result<Self, AddressError> {
        let lossy = text.to_string_lossy();
        match Self::parse(&lossy, side)? {
            address if text.to_str().is_some() => Ok(address),
            Self::File(FilePath(path)) => {
                let scheme_len = lossy.len() - path.as_os_str().len();
                Ok(Self::File(FilePath(without_ascii_prefix(text, scheme_len))))
            }
            _ => Err(AddressError::new("a URL must be UTF-8")),
        }
    }

    fn parse(text: &str, side: Side) -> Result<Self, AddressError> {
        Self::parse_quoting(text, side).map_err(|error| match text.get(..4) {
            // A URL's errors quote nothing.
            Some(scheme) if scheme.eq_ignore_ascii_case("srt:") => error,
            // The others quote any part, so they are made from text that has no passphrase.
            _ => (Self::parse_quoting(&without_passphrase(text), side).err())
                .unwrap_or_else(|| AddressError::new(FORMS)),
        })
    }

    fn parse_quoting(text: &str, side: Side) -> Result<Self, AddressError> {
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        let problem = match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            _ if text == "-" => return Ok(Self::Stdio),
            _ if text.is_empty() => FORMS.to_owned(),
            // With a slash missing too, which would otherwise make a file of that name.
            ("srt", _) => return Ok(Self::Srt(Box::new(text.parse().map_err(AddressError::new)?))),
            ("udp", Some(rest)) => return UdpUrl::parse(rest, side).map(Self::Udp),
            ("udp", None) => "a UDP address begins with udp://".to_owned(),
            ("rtp", Some(_)) if side == Side::Sink => {
                "rtp:// is only a source; to pass RTP on with its headers, use udp:// at both ends"
                    .to_owned()
            }
            ("rtp", Some(rest)) => return UdpUrl::parse_rtp(rest).map(Self::Udp),
            ("file", Some("con")) => return Ok(Self::Stdio),
            ("file", Some(path)) => return Ok(Self::File(FilePath(path.into()))),
            (_, Some(_)) => format!("unknown scheme '{scheme}'; {FORMS}"),
            _ if text.parse::<SocketAddr>().is_ok() => format!("no scheme; {FORMS}"),
            _ => return Ok(Self::File(FilePath(text.into()))),
        };
        Err(AddressError(problem))
    }

    pub(crate) fn srt_url(&self) -> Option<&Url> {
        match self {
            Self::Srt(url) => Some(url),
            _ => None,
        }
    }

    pub(crate) fn srt_mode(&self) -> Option<Mode> {
        self.srt_url().map(|url| url.config().mode())
    }

    pub(crate) fn is_reliable(&self) -> bool {
        self.srt_mode().is_some_and(|mode| mode != Mode::Live)
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self, Self::Udp(_)) || self.srt_mode() == Some(Mode::Live)
    }

    /// Whether it is SRT with `tlpktdrop=0`, whose user wants packets late rather than lost.
    pub(crate) fn keeps_late_packets(&self) -> bool {
        let late_drop = self.srt_url().and_then(|url| url.config().option(SocketOption::TlPktDrop));
        late_drop == Some(OptionValue::Bool(false))
    }

    pub(crate) fn file_id(&self, side: Side) -> Option<FileId> {
        match (self, side) {
            (Self::File(FilePath(path)), _) => FileId::of_path(path),
            (Self::Stdio, Side::Source) => FileId::of_standard_input(),
            (Self::Stdio, Side::Sink) => FileId::of_standard_output(),
            (Self::Srt(_) | Self::Udp(_), _) => None,
        }
    }

    pub(crate) fn regular_file(&self) -> Option<&PathBuf> {
        match self {
            Self::File(FilePath(path)) if path.is_file() => Some(path),
            _ => None,
        }
    }
}
