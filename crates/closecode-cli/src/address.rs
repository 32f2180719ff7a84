//! Addresses as they are typed: `SCHEME://HOST:PORT?OPTIONS`.

use std::fmt;

use srt_socket::{HostPort, Mode, OptionValue, Role, SocketOption, Url, UrlError};

use crate::{
    failure::Failure,
    features::{LIBP2P, QUIC},
};

/// The kinds of address that this build takes.
pub(crate) fn forms() -> String {
    let forms = [
        ("quic://HOST:PORT", QUIC.is_built),
        ("tcp+yamux://HOST:PORT", true),
        ("srt+yamux://HOST:PORT", true),
        ("srt://HOST:PORT", true),
        ("webtransport://HOST:PORT", QUIC.is_built),
        ("a multiaddr", LIBP2P.is_built),
    ];
    let built: Vec<_> = forms.iter().filter(|form| form.1).map(|form| form.0).collect();
    let (last, others) = built.split_last().expect("some need no feature");
    format!("{} or {last}", others.join(", "))
}

pub(crate) fn is_multiaddr(text: &str) -> bool {
    text.starts_with('/')
}

/// What an address is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Listen,
    Dial,
}

/// The protocols that an address names, with their settings.
#[derive(Clone, Debug)]
pub(crate) enum Stack {
    Quic,
    TcpYamux,
    Srt(Url),
    SrtYamux(Url),
    /// With the path and query to ask for.
    #[cfg_attr(not(feature = "quic"), expect(dead_code))]
    WebTransport(String),
}

impl Stack {
    pub(crate) fn scheme(&self) -> &'static str {
        match self {
            Self::Quic => "quic",
            Self::TcpYamux => "tcp+yamux",
            Self::Srt(_) => "srt",
            Self::SrtYamux(_) => "srt+yamux",
            Self::WebTransport(_) => "webtransport",
        }
    }

    pub(crate) fn has_streams(&self) -> bool {
        !matches!(self, Self::Srt(_))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub(crate) stack: Stack,
    pub(crate) host_port: HostPort,
}

impl Address {
    pub(crate) fn parse(text: &str, side: Side) -> Result<Self, Failure> {
        // There is no fragment: a `#` is part of a stream id. The options are left out of the
        // complaint, because they can hold secrets.
        let (base, query) = text.split_once('?').unwrap_or((text, ""));
        Self::from_parts(base, query, side)
            .map_err(|problem| Failure::usage(format!("bad address '{base}': {problem}")))
    }

    /// For a listener that was given a stream id, which looks like a filter and is none.
    pub(crate) fn stream_id_warning(&self) -> Option<String> {
        let (Stack::Srt(url) | Stack::SrtYamux(url)) = &self.stack else { return None };
        let id = url.config().option(SocketOption::StreamId)?;
        (id != OptionValue::Text(String::new())).then(|| {
            format!("streamid does nothing on the listener {self}: each caller sends its own, and any is admitted")
        })
    }

    fn from_parts(base: &str, query: &str, side: Side) -> Result<Self, String> {
        let (scheme, mut host_port) =
            base.split_once("://").ok_or_else(|| format!("no scheme; use {}", forms()))?;
        let url = move |mode| srt_url(&format!("srt://{host_port}?{query}"), mode, side);
        let stack = match scheme.to_ascii_lowercase().as_str() {
            "quic" | "webtransport" if !QUIC.is_built => {
                return Err(QUIC.needed_for(&format!("{scheme}://")));
            }
            "quic" | "tcp+yamux" if !query.is_empty() => {
                return Err(format!("{scheme}:// takes no options"));
            }
            "quic" => Stack::Quic,
            "tcp+yamux" => Stack::TcpYamux,
            "srt" => Stack::Srt(url(Mode::Live)?),
            "srt+yamux" => Stack::SrtYamux(fit_for_yamux(url(Mode::Stream)?)?),
            "webtransport" => {
                let (authority, path) = host_port.split_once('/').unwrap_or((host_port, ""));
                if side == Side::Listen && !(path.is_empty() && query.is_empty()) {
                    return Err("a listener serves every path; leave it out".to_owned());
                }
                host_port = authority;
                let mark = if query.is_empty() { "" } else { "?" };
                Stack::WebTransport(format!("/{path}{mark}{query}"))
            }
            _ => return Err(format!("unknown scheme '{scheme}'; use {}", forms())),
        };
        let host_port: HostPort = match &stack {
            Stack::Srt(url) | Stack::SrtYamux(url) => url.host_port().clone(),
            _ => host_port
                .strip_suffix('/')
                .unwrap_or(host_port)
                .parse()
                .map_err(|error: UrlError| error.to_string())?,
        };
        if side == Side::Dial {
            host_port.check_dialable().map_err(|error| error.to_string())?;
        }
        Ok(Self { stack, host_port })
    }
}

/// Without the options.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.stack.scheme(), self.host_port)
    }
}

fn srt_url(text: &str, default: Mode, side: Side) -> Result<Url, String> {
    let role = if side == Side::Listen { Role::Listener } else { Role::Caller };
    let url = Url::parse_with(text, Some(role), default).map_err(|error| error.to_string())?;
    let problem = match (url.role(), side) {
        (Role::Caller, Side::Listen) => "mode=caller does not fit `listen`; use `dial`",
        (Role::Rendezvous, Side::Listen) => "mode=rendezvous does not fit `listen`; use `dial`",
        (Role::Listener, Side::Dial) => "mode=listener does not fit `dial`; use `listen`",
        (Role::Listener, _) if url.listen_timeout().is_some() => "listen_timeout needs `pipe`",
        _ => return Ok(url),
    };
    Err(problem.to_owned())
}

fn fit_for_yamux(url: Url) -> Result<Url, String> {
    let problem = match (url.config().mode(), url.role()) {
        (Mode::Stream, Role::Rendezvous) => "yamux needs a caller and a listener, not a rendezvous",
        (Mode::Stream, _) => return Ok(url),
        _ => "yamux needs a reliable byte stream; set transtype=file, without messageapi",
    };
    Err(problem.to_owned())
}
