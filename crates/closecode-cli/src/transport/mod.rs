//! From an address to connections. Each transport has a file with a `listen` and a `dial`.

#[cfg_attr(not(feature = "quic"), path = "../without/quic.rs")]
pub(crate) mod quic;
mod srt;
pub(crate) mod tcp;

use std::{fmt, net::SocketAddr, sync::Arc};

use closecode::{CloseInfo, Connection, Error};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde::{Serialize, Serializer};

pub(crate) use self::quic::Tls;
use self::{quic::Fingerprint, srt::Framing};
use crate::{
    address::{Address, Stack},
    event::Subject,
    failure::Failure,
    features,
    node::PeerId,
};

/// What carries the codes, as events name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[expect(clippy::enum_variant_names, reason = "WebTransport is the name of the protocol")]
pub(crate) enum Transport {
    Quic,
    Yamux,
    Srt,
    #[value(name = "webtransport")]
    WebTransport,
}

impl Transport {
    /// Those that this build can connect over.
    pub(crate) const BUILT: &[Self] = match features::QUIC.is_built {
        true => &[Self::Quic, Self::Yamux, Self::Srt, Self::WebTransport],
        false => &[Self::Yamux, Self::Srt],
    };

    pub(crate) fn of(stack: &Stack) -> Self {
        match stack {
            Stack::Quic => Self::Quic,
            Stack::TcpYamux => Self::Yamux,
            Stack::Srt(_) | Stack::SrtYamux(_) => Self::Srt,
            Stack::WebTransport(_) => Self::WebTransport,
        }
    }

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Quic => "quic",
            Self::Yamux => "yamux",
            Self::Srt => "srt",
            Self::WebTransport => "webtransport",
        }
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Transport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An established connection.
pub(crate) struct Established {
    pub(crate) transport: Transport,
    pub(crate) peer: SocketAddr,
    /// Only libp2p peers have one.
    pub(crate) peer_id: Option<PeerId>,
    pub(crate) connection: Arc<dyn Connection>,
    /// The data of a connection that has no streams.
    pub(crate) bytes: Option<closecode_srt::Io>,
    /// What an SRT caller asked for.
    pub(crate) stream_id: Option<String>,
    /// The SRT connection that it is or runs on, for its user data.
    pub(crate) srt: Option<Arc<closecode_srt::Connection>>,
    /// The same connection, if it has a TCP socket that a close would hold on to.
    pub(crate) yamux: Option<Arc<closecode_yamux::Connection>>,
}

impl Established {
    pub(crate) fn new(
        transport: Transport,
        peer: SocketAddr,
        connection: Arc<dyn Connection>,
    ) -> Self {
        Self {
            transport,
            peer,
            peer_id: None,
            connection,
            bytes: None,
            stream_id: None,
            srt: None,
            yamux: None,
        }
    }
}

pub(crate) struct Listener {
    pub(crate) bound: SocketAddr,
    pub(crate) certificate: Option<Fingerprint>,
    /// It never ends, and an error means that the listener is of no more use.
    pub(crate) incoming: BoxStream<'static, Result<Established, Error>>,
    /// The callers that it turns down, where the transport tells.
    pub(crate) refusals: Option<BoxStream<'static, (Subject, CloseInfo)>>,
}

impl Listener {
    /// Over an endpoint that has one call for its next connection, and one for its next refusal.
    fn new<E, A, R>(
        endpoint: E,
        bound: SocketAddr,
        certificate: Option<Fingerprint>,
        accept: impl Fn(Arc<E>) -> A + Send + 'static,
        refused: impl Fn(Arc<E>) -> R + Send + 'static,
    ) -> Self
    where
        E: Send + Sync + 'static,
        A: Future<Output = Result<Established, Error>> + Send + 'static,
        R: Future<Output = (Subject, CloseInfo)> + Send + 'static,
    {
        let endpoint = stream::repeat(Arc::new(endpoint));
        let refusals = Some(endpoint.clone().then(refused).boxed());
        Self { bound, certificate, incoming: endpoint.then(accept).boxed(), refusals }
    }
}

pub(crate) async fn listen(address: &Address, tls: &Tls) -> Result<Listener, Failure> {
    let listener = match &address.stack {
        Stack::Quic | Stack::WebTransport(_) => quic::listen(address, tls).await,
        Stack::TcpYamux => address.host_port.bind(tcp::listen).await,
        Stack::Srt(url) => srt::listen(url, Framing::Bare).await,
        Stack::SrtYamux(url) => srt::listen(url, Framing::Yamux).await,
    };
    listener.map_err(|error| Failure::job(format!("cannot listen on {address}: {error}")))
}

pub(crate) enum Unconnected {
    Refused(Subject, CloseInfo),
    Unreachable(String),
}

/// Tries the host's addresses in turn, until one of them answers.
pub(crate) async fn dial_host(address: &Address, tls: &Tls) -> Result<Established, Unconnected> {
    let remotes = match &address.stack {
        Stack::Srt(url) => return srt::dial_host(url, Framing::Bare).await,
        Stack::SrtYamux(url) => return srt::dial_host(url, Framing::Yamux).await,
        _ => address.host_port.resolve().await,
    };
    let mut causes = Vec::new();
    for remote in remotes.map_err(|error| Unconnected::Unreachable(error.to_string()))? {
        match dial(address, remote, tls).await {
            Ok(established) => return Ok(established),
            Err(Error::Refused(info)) => {
                let subject = Subject::new(Transport::of(&address.stack), remote);
                return Err(Unconnected::Refused(subject, info));
            }
            Err(error) => causes.push(error.to_string()),
        }
    }
    causes.dedup();
    Err(Unconnected::Unreachable(causes.join("; ")))
}

/// Connects to `remote`, one of the socket addresses that `address` resolves to.
pub(crate) async fn dial(
    address: &Address,
    remote: SocketAddr,
    tls: &Tls,
) -> Result<Established, Error> {
    match &address.stack {
        Stack::Quic | Stack::WebTransport(_) => quic::dial(address, remote, tls).await,
        Stack::TcpYamux => tcp::dial(remote).await,
        Stack::Srt(url) => srt::dial(remote, url, Framing::Bare).await,
        Stack::SrtYamux(url) => srt::dial(remote, url, Framing::Yamux).await,
    }
}

/// Turns an IPv4-mapped address back into IPv4, as the adapters do with a peer's.
pub(crate) fn canonical(mut addr: SocketAddr) -> SocketAddr {
    addr.set_ip(addr.ip().to_canonical());
    addr
}
