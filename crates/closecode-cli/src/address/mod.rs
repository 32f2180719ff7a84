//! Addresses as they are typed: `SCHEME://HOST:PORT?OPTIONS`.

mod host_port;
mod srt_options;

use std::fmt;

pub(crate) use self::host_port::HostPort;
use self::srt_options::{Mode, SrtOptions, TransType};
use crate::failure::Failure;

const FORMS: &str = "use quic://HOST:PORT, tcp+yamux://HOST:PORT, srt+yamux://HOST:PORT, \
                     srt://HOST:PORT?transtype=file or a multiaddr";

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
    Srt(srt_socket::Config),
    SrtYamux(srt_socket::Config),
}

impl Stack {
    pub(crate) fn scheme(&self) -> &'static str {
        match self {
            Self::Quic => "quic",
            Self::TcpYamux => "tcp+yamux",
            Self::Srt(_) => "srt",
            Self::SrtYamux(_) => "srt+yamux",
        }
    }

    pub(crate) fn has_streams(&self) -> bool {
        !matches!(self, Self::Srt(_))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub(crate) stack: Stack,
    pub(crate) place: HostPort,
}

impl Address {
    pub(crate) fn parse(text: &str, side: Side) -> Result<Self, Failure> {
        // There is no fragment: a `#` is part of a stream id. The options are left out of the
        // complaint, because they can hold secrets.
        let (base, query) = text.split_once('?').unwrap_or((text, ""));
        Self::from_parts(base, query, side)
            .map_err(|problem| Failure::usage(format!("bad address '{base}': {problem}")))
    }

    fn from_parts(base: &str, query: &str, side: Side) -> Result<Self, String> {
        let (scheme, place) = base.split_once("://").ok_or(format!("no scheme; {FORMS}"))?;
        let stack = match scheme.to_ascii_lowercase().as_str() {
            "quic" | "tcp+yamux" if !query.is_empty() => {
                return Err(format!("{scheme}:// takes no options"));
            }
            "quic" => Stack::Quic,
            "tcp+yamux" => Stack::TcpYamux,
            "srt" => Stack::Srt(srt_config(query, TransType::Live, side)?),
            "srt+yamux" => Stack::SrtYamux(srt_config(query, TransType::File, side)?),
            _ => return Err(format!("unknown scheme '{scheme}'; {FORMS}")),
        };
        let place: HostPort = place.strip_suffix('/').unwrap_or(place).parse()?;
        if side == Side::Dial {
            place.check_dialable()?;
        }
        Ok(Self { stack, place })
    }
}

/// Without the options.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.stack.scheme(), self.place)
    }
}

fn srt_config(query: &str, default: TransType, side: Side) -> Result<srt_socket::Config, String> {
    let options: SrtOptions = query.parse()?;
    let problem = match (options.mode, side, options.transtype.unwrap_or(default)) {
        (Some(Mode::Caller), Side::Listen, _) => "mode=caller does not fit `listen`; use `dial`",
        (Some(Mode::Listener), Side::Dial, _) => "mode=listener does not fit `dial`; use `listen`",
        (Some(Mode::Rendezvous), ..) => "mode=rendezvous is not supported",
        (.., TransType::Live) => {
            "SRT's live mode is not supported; set transtype=file on both ends, as in \
             srt://HOST:PORT?transtype=file"
        }
        (.., TransType::File) => return Ok(options.config),
    };
    Err(problem.to_owned())
}
