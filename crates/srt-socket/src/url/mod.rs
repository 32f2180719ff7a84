//! `srt://` URLs.
//!
//! They are parsed by hand, because a URL library takes the `#` of a stream id for a fragment. No
//! error quotes more than a number or an option's name, since a slip can put the passphrase anywhere.

mod authority;
mod group;
mod host_port;
mod link_address;
mod link_plan;
mod names;
mod open;
mod passphrase_file;
mod query;
mod settings;
mod socket;
mod units;

use std::{fmt, str::FromStr, time::Duration};

use srt_proto::{Config, ConfigError, GroupKind, KeyLength, Mode, OptionValue, SocketOption};

pub use self::{host_port::HostPort, open::DialError};
use self::{link_address::LinkAddress, query::Query};
use crate::Endpoint;

/// How an end makes its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// It calls a listener.
    Caller,
    /// It waits for callers.
    Listener,
    /// It calls a peer that calls it too.
    Rendezvous,
}

/// An `srt://HOST:PORT?OPTIONS` address, as typed for srt-live-transmit, ffmpeg, OBS or GStreamer.
///
/// ```
/// use srt_socket::{Role, Url};
///
/// let url: Url = "srt://ingest.example:9000?streamid=#!::r=cam1,m=publish&latency=0.2s".parse()?;
/// assert_eq!((url.role(), url.host(), url.port()), (Role::Caller, "ingest.example", 9000));
///
/// let mistake = "srt://:9000?latncy=200".parse::<Url>().unwrap_err();
/// assert!(mistake.to_string().contains("did you mean latency?"));
/// # Ok::<(), srt_socket::UrlError>(())
/// ```
///
/// - Options have the names that [`Config`]'s setters give, or the other tools' names for them, and
///   libsrt's units unless a suffix such as `us`, `s`, `MB` or `Mbps` says otherwise.
///   `cleartextcontrol` sets [`Config::with_cleartext_control`], and `sealing=off|preferred|required`
///   [`Config::with_sealing`].
/// - `passphrasefile=PATH` takes the passphrase from a file of one line, which parsing reads. So do not
///   parse a stranger's URL where that must not happen. See also [`reread_passphrase`](Self::reread_passphrase).
/// - `grouptype=broadcast|backup` makes a caller a [group](crate::Connection::connect_group), whose
///   first link has this address and `weight`; [`with_link`](Self::with_link) adds the others. A
///   listener takes groups with `groupconnect=1`.
/// - `adapter`, `port` and `bind` choose the local end. `ipttl`, `iptos`, `ipv6only`, `bindtodevice`,
///   `send_buffer_size` and `recv_buffer_size` set up the UDP socket.
/// - Without `mode`, an empty or wildcard host listens, a host with `adapter` and no `grouptype` is a
///   rendezvous, and any other host is called.
/// - `%XX` is decoded once. `#`, `+`, `@` and a `%` without two hexadecimal digits stand for themselves.
///   A stream id, a passphrase and its file's path need not be UTF-8.
/// - No option is ignored: one that is unknown, unsupported or given two values is an error.
///
/// `Display` leaves out the options and further links, and neither `Debug` nor an error shows the passphrase.
#[derive(Clone, Debug)]
pub struct Url {
    role: Role,
    link: LinkAddress,
    /// The links after the first.
    further: Vec<LinkAddress>,
    group_kind: Option<GroupKind>,
    /// For comparing with a further link's.
    query: Query,
    listen_timeout: Option<Duration>,
    config: Config,
}

impl Url {
    /// Parses for a program that has its own idea of the role, or of the mode, where the URL has no
    /// `mode` or `transtype`. [`FromStr`] uses `None` and [`Mode::Live`].
    ///
    /// # Errors
    ///
    /// If anything in it is unknown, unsupported, out of range or ambiguous.
    pub fn parse_with(text: &str, role: Option<Role>, mode: Mode) -> Result<Self, UrlError> {
        let (host_port, query) = split(text)?;
        let role = query.get("mode", stated_role)?.or(role).unwrap_or_else(|| {
            match (host_port.is_wildcard(), query.is_spelled("adapter") && !query.has("grouptype"))
            {
                (true, _) => Role::Listener,
                (false, true) => Role::Rendezvous,
                (false, false) => Role::Caller,
            }
        });
        let config = group::admit(&query, role, settings::config(&query, mode)?)?;
        let group_kind = group::kind(&query, role, &config)?;
        let link = LinkAddress::new(host_port, &query, role, group_kind)?;
        let listen_timeout =
            query.get("listen_timeout", |text| units::limit(text, units::micros))?.flatten();
        Ok(Self { role, link, further: Vec::new(), group_kind, query, listen_timeout, config })
    }

    /// Sets [`Config::with_payload_size`], unless the URL has a `payloadsize` of its own.
    ///
    /// # Errors
    ///
    /// Those of that setter.
    pub fn with_default_payload_size(mut self, bytes: usize) -> Result<Self, ConfigError> {
        if !self.query.has("payloadsize") {
            self.config = self.config.with_payload_size(bytes)?;
        }
        Ok(self)
    }

    /// Replaces its [`config`](Self::config), as with one that was changed in a way that no option offers.
    #[must_use]
    pub fn with_config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// The role that the URL states or implies.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The name or IP address, without brackets. A listener's is empty for every local address.
    pub fn host(&self) -> &str {
        &self.link.host_port.host
    }

    /// The peer's port, or a listener's own.
    pub fn port(&self) -> u16 {
        self.link.host_port.port
    }

    /// The host and the port together.
    pub fn host_port(&self) -> &HostPort {
        &self.link.host_port
    }

    /// Whether it calls as a group, or listens for groups.
    pub fn is_group(&self) -> bool {
        let takes_groups = matches!(self.query.get("groupconnect", units::switch), Ok(Some(true)));
        self.group_kind.is_some() || !self.further.is_empty() || takes_groups
    }

    /// The connection's settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// How long a listener is to wait for its caller (ffmpeg's `listen_timeout`).
    pub fn listen_timeout(&self) -> Option<Duration> {
        self.listen_timeout
    }

    /// Makes `pbkeylen` hold for a listener with a hook too.
    fn advertise(&self, endpoint: &Endpoint) {
        if let Some(OptionValue::Int(bytes)) = self.config.option(SocketOption::PbKeyLen)
            && let Some(length) = KeyLength::from_bytes(bytes as usize)
        {
            endpoint.advertise_key_length(length);
        }
    }
}

fn split(text: &str) -> Result<(HostPort, Query), UrlError> {
    let text = text.trim();
    let (base, query) = text.split_once('?').unwrap_or((text, ""));
    match base.split_once("://") {
        Some((scheme, host_port)) if scheme.eq_ignore_ascii_case("srt") => {
            Ok((authority::parse(host_port)?, query.parse()?))
        }
        _ => Err(UrlError::new("an SRT address begins with srt://")),
    }
}

fn stated_role(text: &str) -> Result<Role, String> {
    match text.to_ascii_lowercase().as_str() {
        "caller" | "client" => Ok(Role::Caller),
        "listener" | "server" => Ok(Role::Listener),
        "rendezvous" => Ok(Role::Rendezvous),
        "live" | "file" => Err("live and file are values of transtype".to_owned()),
        _ => Err("it must be caller, listener or rendezvous".to_owned()),
    }
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        Self::parse_with(text, None, Mode::Live)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "srt://{}", self.link.host_port)
    }
}

/// What is wrong or ambiguous in a [`Url`] or a [`HostPort`]. It never quotes a URL's passphrase.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UrlError(String);

impl UrlError {
    fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }
}
