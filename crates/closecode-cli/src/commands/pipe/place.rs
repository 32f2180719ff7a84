//! FROM and TO as they are typed.

use std::{fs, path::PathBuf};

use srt_socket::{Mode, Url};

use super::{side::Side, udp::UdpPlace};
use crate::failure::Failure;

const FORMS: &str = "use srt://HOST:PORT, udp://HOST:PORT, a file's path, or -";
/// As `payloadsize`, whatever the path leaves room for.
const LARGEST_PAYLOAD: usize = 0;
/// Fits IPv6 with AES-GCM. A link that cannot carry what the first one can would be turned away.
const GROUP_PAYLOAD: usize = 1420;

pub(crate) enum Place {
    Srt(Box<Url>),
    Udp(UdpPlace),
    File(PathBuf),
    Standard,
}

impl Place {
    pub(super) fn parse(text: &str, side: Side) -> Result<Self, Failure> {
        Self::from_text(text, side)
            .map_err(|problem| Failure::usage(format!("bad address '{}': {problem}", base(text))))
    }

    /// A live source's messages may be as large as fits a packet, unless the address has a size of its own.
    /// With SRT's default, RTP's datagrams would be split.
    pub(super) fn parse_target(
        text: &str,
        links: &[String],
        source: &Self,
    ) -> Result<Self, Failure> {
        let parse = |text: &str| Self::parse(text, Side::Target)?.with_links(links, Side::Target);
        let place = parse(text)?;
        let size = match &place {
            _ if !source.is_live() || place.srt_mode() != Some(Mode::Live) => return Ok(place),
            Self::Srt(url) if url.is_group() => GROUP_PAYLOAD,
            _ => LARGEST_PAYLOAD,
        };
        let separator = if text.contains('?') { '&' } else { '?' };
        // An option with two values does not parse.
        Ok(parse(&format!("{text}{separator}payloadsize={size}")).unwrap_or(place))
    }

    /// Adds the addresses of `--from-link` or `--to-link`.
    pub(super) fn with_links(self, links: &[String], side: Side) -> Result<Self, Failure> {
        let (option, place) =
            if side == Side::Source { ("--from-link", "FROM") } else { ("--to-link", "TO") };
        links.iter().try_fold(self, |so_far, text| {
            let Self::Srt(url) = so_far else {
                return Err(Failure::usage(format!("{option} needs an srt:// address as {place}")));
            };
            let bad = |problem| Failure::usage(format!("bad {option} '{}': {problem}", base(text)));
            url.with_link(text).map(Box::new).map(Self::Srt).map_err(bad)
        })
    }

    fn from_text(text: &str, side: Side) -> Result<Self, String> {
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            _ if text == "-" => Ok(Self::Standard),
            _ if text.is_empty() => Err(FORMS.to_owned()),
            // With a slash missing too, which would otherwise make a file of that name.
            ("srt", _) => text.parse().map(Box::new).map(Self::Srt).map_err(|e| e.to_string()),
            ("udp", Some(rest)) => UdpPlace::parse(rest, side).map(Self::Udp),
            ("udp", None) => Err("a UDP address begins with udp://".to_owned()),
            ("file", Some("con")) => Ok(Self::Standard),
            ("file", Some(path)) => Self::file(path, side),
            (_, Some(_)) => Err(format!("unknown scheme '{scheme}'; {FORMS}")),
            _ if text.parse::<std::net::SocketAddr>().is_ok() => Err(format!("no scheme; {FORMS}")),
            _ => Self::file(text, side),
        }
    }

    /// srt-file-transmit receives into a directory, under a name that the sender picks.
    fn file(path: &str, side: Side) -> Result<Self, String> {
        match PathBuf::from(path) {
            path if side == Side::Target && path.is_dir() => {
                Err("that is a directory; name the file to write".to_owned())
            }
            path => Ok(Self::File(path)),
        }
    }

    pub(super) fn srt_mode(&self) -> Option<Mode> {
        match self {
            Self::Srt(url) => Some(url.config().mode()),
            _ => None,
        }
    }

    pub(super) fn is_reliable(&self) -> bool {
        self.srt_mode().is_some_and(|mode| mode != Mode::Live)
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self, Self::Udp(_)) || self.srt_mode() == Some(Mode::Live)
    }

    pub(super) fn is_regular_file(&self) -> bool {
        matches!(self, Self::File(path) if path.is_file())
    }

    pub(super) fn is_same_file(&self, other: &Self) -> bool {
        let (Self::File(one), Self::File(other)) = (self, other) else { return false };
        self.is_regular_file() && identity(one).is_some_and(|one| Some(one) == identity(other))
    }
}

/// The options are left out of a complaint, because they can hold secrets.
fn base(text: &str) -> &str {
    text.split(['?', '&']).next().unwrap_or_default()
}

#[cfg(unix)]
fn identity(path: &std::path::Path) -> Option<impl Eq + use<>> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn identity(path: &std::path::Path) -> Option<impl Eq + use<>> {
    fs::canonicalize(path).ok()
}
