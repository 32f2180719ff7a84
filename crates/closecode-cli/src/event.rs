//! What is printed of connections. Scripts rely on the JSON fields: add to them, never change them.

use std::{fmt, net::SocketAddr};

use closecode::{Advice, CloseCode, CloseInfo, Error, Message, Origin, ResetInfo};
use serde::{Serialize, Serializer};
use srt_socket::UserData;

use crate::{
    colour::{self, Style},
    node::PeerId,
    output::Line,
    srt_reasons,
    transport::Transport,
};

/// The connection that an event is about.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Subject {
    pub(crate) transport: Transport,
    #[serde(serialize_with = "if_known")]
    pub(crate) peer: SocketAddr,
    #[serde(serialize_with = "as_text")]
    pub(crate) peer_id: Option<PeerId>,
}

impl Subject {
    /// Outside libp2p, where a peer has no id.
    pub(crate) fn new(transport: Transport, peer: SocketAddr) -> Self {
        Self { transport, peer, peer_id: None }
    }

    /// How its connection ended or was refused, with what the transport's number means.
    pub(crate) fn describe(&self, ending: &Error) -> String {
        match self.transport {
            Transport::Srt => srt_reasons::in_words(ending),
            _ => ending.to_string(),
        }
    }
}

/// The unspecified address stands for one that is not known, such as that of a name that does not resolve.
pub(crate) fn if_known<S: Serializer>(peer: &SocketAddr, serializer: S) -> Result<S::Ok, S::Error> {
    Some(peer).filter(|peer| !peer.ip().is_unspecified()).serialize(serializer)
}

fn as_text<S: Serializer>(id: &Option<PeerId>, serializer: S) -> Result<S::Ok, S::Error> {
    id.map(|id| id.to_string()).serialize(serializer)
}

pub(crate) enum Event<'a> {
    Listening { addr: String, transport: Transport, certificate_sha256: Option<String> },
    Metrics { url: String },
    Warning { text: String },
    Connected { subject: Subject, stream_id: Option<&'a str> },
    UserData(Subject, &'a UserData),
    Reset(Subject, &'a ResetInfo),
    Closed(Subject, &'a CloseInfo),
    Refused(Subject, &'a CloseInfo),
}

impl Line for Event<'_> {
    fn style(&self) -> Style {
        match self {
            Self::Listening { .. } | Self::Metrics { .. } | Self::UserData(..) => colour::PLAIN,
            Self::Connected { .. } => colour::GOOD,
            Self::Closed(_, info) if info.by() == Origin::Network => colour::BAD,
            Self::Closed(_, info) if is_plain(info.code()) => colour::PLAIN,
            Self::Closed(..) | Self::Reset(..) | Self::Warning { .. } => colour::NOTABLE,
            Self::Refused(..) => colour::BAD,
        }
    }
}

/// Whether a connection that ends with this code has simply finished.
fn is_plain(code: CloseCode) -> bool {
    code == CloseCode::CLOSE || code == CloseCode::NONE
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, what, by, advice) = match *self {
            Self::Listening { ref addr, ref certificate_sha256, .. } => {
                write!(f, "listening on {addr}")?;
                return certificate_sha256
                    .iter()
                    .try_for_each(|hash| write!(f, " with certificate SHA-256 {hash}"));
            }
            Self::Metrics { ref url } => return write!(f, "serving metrics at {url}"),
            Self::Warning { ref text } => return write!(f, "warning: {text}"),
            Self::Connected { subject, stream_id } => {
                write!(f, "{subject}: connected")?;
                subject.peer_id.iter().try_for_each(|id| write!(f, " to {id}"))?;
                // The caller chose it, and `Debug` escapes it.
                return stream_id.iter().try_for_each(|id| write!(f, " with stream id {id:?}"));
            }
            Self::UserData(subject, UserData { kind, data, .. }) => {
                let text = String::from_utf8_lossy(data);
                return write!(f, "{subject}: user data of kind {kind}: {text:?}");
            }
            Self::Reset(subject, info) => {
                (subject, Error::Reset(info.clone()), info.by(), info.advice())
            }
            Self::Closed(subject, info) => {
                (subject, Error::Closed(info.clone()), info.by(), info.advice())
            }
            Self::Refused(subject, info) => {
                (subject, Error::Refused(info.clone()), info.by(), info.advice())
            }
        };
        write!(f, "{subject}: {}", subject.describe(&what))?;
        if by == Origin::Remote && advice != Advice::NoneGiven {
            write!(f, "; advice: {advice}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.transport, self.peer)
    }
}

impl Serialize for Event<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = match *self {
            Self::Listening { ref addr, transport, ref certificate_sha256 } => Json::Listening {
                addr,
                transport,
                certificate_sha256: certificate_sha256.as_deref(),
            },
            Self::Metrics { ref url } => Json::Metrics { url },
            Self::Warning { ref text } => Json::Warning { text },
            Self::Connected { subject, stream_id } => Json::Connected { subject, stream_id },
            Self::UserData(subject, packet) => Json::UserData {
                subject,
                kind: packet.kind,
                timestamp: packet.timestamp,
                text: str::from_utf8(&packet.data).ok(),
                hex: packet.data.iter().map(|byte| format!("{byte:02x}")).collect(),
            },
            Self::Reset(subject, info) => Json::Reset {
                subject,
                by: info.by(),
                code: info.code().value(),
                // A wide code without a definition keeps the name of its `code`.
                name: info.name().or(info.code().name()),
                raw: info.raw(),
                authenticated: info.is_authenticated(),
                advice: info.advice(),
            },
            Self::Closed(subject, info) => Json::Closed(Ending::new(subject, info)),
            Self::Refused(subject, info) => Json::Refused(Ending::new(subject, info)),
        };
        json.serialize(serializer)
    }
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Json<'a> {
    Listening {
        addr: &'a str,
        transport: Transport,
        certificate_sha256: Option<&'a str>,
    },
    Metrics {
        url: &'a str,
    },
    Warning {
        text: &'a str,
    },
    Connected {
        #[serde(flatten)]
        subject: Subject,
        stream_id: Option<&'a str>,
    },
    UserData {
        #[serde(flatten)]
        subject: Subject,
        kind: u32,
        timestamp: u32,
        text: Option<&'a str>,
        hex: String,
    },
    Reset {
        #[serde(flatten)]
        subject: Subject,
        by: Origin,
        code: u8,
        name: Option<&'a str>,
        raw: Option<u64>,
        authenticated: bool,
        advice: Advice,
    },
    Closed(Ending<'a>),
    Refused(Ending<'a>),
}

#[derive(Serialize)]
struct Ending<'a> {
    #[serde(flatten)]
    subject: Subject,
    by: Origin,
    code: u32,
    name: Option<&'a str>,
    raw: Option<u64>,
    message: Option<&'a str>,
    authenticated: bool,
    advice: Advice,
    transport_reason: Option<&'a str>,
}

impl<'a> Ending<'a> {
    fn new(subject: Subject, info: &'a CloseInfo) -> Self {
        Self {
            subject,
            by: info.by(),
            code: info.code().value(),
            name: info.name(),
            raw: info.raw(),
            message: info.message().map(Message::as_str),
            authenticated: info.is_authenticated(),
            advice: info.advice(),
            transport_reason: info.transport_reason(),
        }
    }
}
