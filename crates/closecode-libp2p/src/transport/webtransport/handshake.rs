//! From a QUIC handshake to what the swarm takes: a session, and Noise on its first stream for the peer's
//! identity (libp2p's WebTransport specification, "Security Handshake").

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use closecode::{CloseCode, CloseInfo, Connection as _, Error, Origin};
use closecode_quic::Endpoint;
use closecode_quinn_shared::handshake::refuse;
use closecode_webtransport::{Connection, Request};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use libp2p_core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade};
use libp2p_identity::{Keypair, PeerId};
use quinn::{ClientConfig, Incoming, TransportConfig, rustls::pki_types::DnsName};
use tokio::time::{Instant, timeout};

use super::{
    Config,
    address::{Address, CertHash, hash_of},
    certificates::Certificates,
    tls,
};
use crate::{
    connection::{Muxer, TransportKind, webtransport_record},
    transport::{
        quic::{Quinn, peer_certificate},
        udp::{Backlog, code_when_dropped, handshake_error},
    },
};

const PATH: &str = "/.well-known/libp2p-webtransport";
const QUERY: &str = "type=noise";

/// What a handshake needs of the node.
pub(super) struct Upgrades {
    pub(super) quinn: Quinn,
    pub(super) certificates: Certificates,
    config: Config,
    transport: Arc<TransportConfig>,
    adapter: closecode_webtransport::Config,
    noise: libp2p_noise::Config,
}

impl Upgrades {
    pub(super) fn new(key: &Keypair, config: &Config) -> io::Result<Self> {
        let (quinn, limits) = (Quinn::new(key, &config.quic)?, config.quic.limits);
        // The request has a stream of its own.
        let transport =
            Arc::new(config.quic.transport(closecode_webtransport::transport_config(), 1));
        let mut server = quinn.server.clone();
        server.transport_config(transport.clone());
        let adapter = closecode_webtransport::Config::default()
            .with_handshake_timeout(limits.handshake_timeout)
            .with_close_timeout(limits.close_timeout)
            .with_admission(admit);
        Ok(Self {
            certificates: Certificates::new(key, server, config)?,
            noise: libp2p_noise::Config::new(key).map_err(io::Error::other)?,
            config: config.clone(),
            quinn,
            transport,
            adapter,
        })
    }

    pub(super) async fn dial(
        self: Arc<Self>,
        endpoint: Arc<Endpoint>,
        remote: SocketAddr,
        Address { server_name, hashes, .. }: Address,
    ) -> io::Result<(PeerId, Muxer)> {
        let start = Instant::now();
        let url = format!("https://{}{PATH}?{QUERY}", authority(server_name.as_deref(), remote)?);
        let mut client = ClientConfig::new(tls::client(&hashes, &self.config)?);
        client.transport_config(self.transport.clone());
        let session =
            closecode_webtransport::connect(endpoint.quinn(), client, remote, &url, &self.adapter);
        let session = session.await.map_err(|error| match error {
            Error::Refused(info) => {
                Error::Refused(tls::explain(webtransport_record(info), &hashes))
            }
            error => error,
        })?;
        // Unlike a browser, this end knows which certificate it saw.
        let shown = if hashes.is_empty() { Vec::new() } else { vec![shown_hash(&session)?] };
        self.secure(session, None, &shown, start).await
    }

    /// Dropping the future before its first poll refuses the client, which reads `REJECTED`.
    pub(super) async fn answer(
        self: Arc<Self>,
        endpoint: Arc<Endpoint>,
        incoming: Incoming,
        listener: Backlog,
    ) -> io::Result<(PeerId, Muxer)> {
        if endpoint.quinn().open_connections() >= self.config.quic.limits.max_connections {
            return Err(refuse(incoming, "too many connections").into());
        }
        let (start, current) = (Instant::now(), self.certificates.current()?);
        let session =
            closecode_webtransport::answer(incoming, current.server.clone(), &self.adapter);
        let session = session.await.map_err(|error| match error {
            Error::Refused(info) if is_by_admission(&info) => {
                let cause = format!("the request is not for a session at {PATH}?{QUERY}");
                Error::Refused(info.with_transport_reason(cause))
            }
            Error::Refused(info) => Error::Refused(webtransport_record(info)),
            error => error,
        })?;
        self.secure(session, Some(listener), &current.confirmed, start).await
    }

    /// The listener reports its `hashes`, and the dialer looks for its own among them.
    async fn secure(
        &self,
        session: Connection,
        listener: Option<Backlog>,
        hashes: &[CertHash],
        start: Instant,
    ) -> io::Result<(PeerId, Muxer)> {
        let noise =
            self.noise.clone().with_webtransport_certhashes(hashes.iter().copied().collect());
        let left = self.config.quic.limits.handshake_timeout.saturating_sub(start.elapsed());
        let peer =
            Securing { session: &session, listener, is_done: false }.run(noise, left).await?;
        Ok((peer, Muxer::new(session, TransportKind::WebTransport, None)?))
    }
}

fn admit(request: &Request) -> Result<(), CloseCode> {
    let types = request.query().unwrap_or_default().split('&').filter(|it| it.starts_with("type="));
    let is_ours = request.path() == PATH && types.eq([QUERY]);
    is_ours.then_some(()).ok_or(CloseCode::PROTOCOL_NEGOTIATION_FAILED)
}

fn is_by_admission(info: &CloseInfo) -> bool {
    (info.by(), info.code(), info.transport_reason())
        == (Origin::Local, CloseCode::PROTOCOL_NEGOTIATION_FAILED, None)
}

/// Another peer may have chosen the name, so it must not be able to change the URL.
fn authority(server_name: Option<&str>, remote: SocketAddr) -> io::Result<String> {
    match server_name {
        None => Ok(remote.to_string()),
        Some(name) if DnsName::try_from(name).is_ok() => Ok(format!("{name}:{}", remote.port())),
        Some(name) => {
            let text = format!("the address's /sni, {name:?}, is not a host name");
            Err(io::Error::new(io::ErrorKind::InvalidInput, text))
        }
    }
}

fn shown_hash(session: &Connection) -> io::Result<CertHash> {
    let hash = peer_certificate(session.quinn()).map(|certificate| hash_of(&certificate));
    hash.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "the peer showed no certificate"))
}

/// Noise on a session. If it is dropped halfway, the peer is told why.
struct Securing<'a> {
    session: &'a Connection,
    /// For a session that we accepted, its listener's backlog.
    listener: Option<Backlog>,
    is_done: bool,
}

impl Securing<'_> {
    async fn run(mut self, noise: libp2p_noise::Config, limit: Duration) -> io::Result<PeerId> {
        let session = self.session;
        let handshake = async {
            let (peer, mut stream) = if self.listener.is_some() {
                let stream = session.accept_stream().await.map_err(io::Error::from)?;
                noise.upgrade_inbound(stream, "").await?
            } else {
                let stream = session.open_stream().await.map_err(io::Error::from)?;
                noise.upgrade_outbound(stream, "").await?
            };
            // If the peer has closed already, the muxer reports that, with the peer's identity.
            stream.close().now_or_never();
            // A drop sends STOP_SENDING, and js-libp2p fails its dial if that comes ahead of its FIN.
            tokio::spawn(timeout(limit, async move { stream.read(&mut [0]).await }));
            Ok(peer)
        };
        let outcome = timeout(limit, handshake).await;
        self.is_done = true;
        let (code, cause) = match outcome {
            Ok(Ok(peer)) => return Ok(peer),
            Ok(Err(libp2p_noise::Error::Io(error)))
                if error.kind() != io::ErrorKind::InvalidData =>
            {
                (CloseCode::NONE, format!("Noise was broken off: {error}"))
            }
            Ok(Err(error)) => (CloseCode::PROTOCOL_VIOLATION, format!("Noise failed: {error}")),
            Err(_) => {
                let _ = session.abort(CloseCode::NONE, "the Noise handshake timed out");
                let text = format!("the Noise handshake with {} timed out", session.remote_addr());
                return Err(io::Error::new(io::ErrorKind::TimedOut, text));
            }
        };
        let ended = session.close_info().map(webtransport_record);
        let _ = session.abort(code, "the Noise handshake failed");
        Err(handshake_error(ended, code, cause))
    }
}

impl Drop for Securing<'_> {
    fn drop(&mut self) {
        if !self.is_done {
            // This fails only for a code that cannot be sent.
            let _ = self.session.abort(code_when_dropped(self.listener.as_ref()), "");
        }
    }
}
