//! The settings, and quinn's configurations that follow from them.

use std::{io, net::UdpSocket, sync::Arc, time::Duration};

use closecode_quic::Endpoint;
use closecode_quinn_shared::config::Limits;
use libp2p_identity::{Keypair, PeerId};
use quinn::{
    ClientConfig, EndpointConfig, MtuDiscoveryConfig, ServerConfig, TransportConfig, VarInt,
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
};

use super::stateless_reset::ResetSecret;
use crate::transport::udp::{DEFAULT_BACKLOG, LARGEST_BACKLOG};

pub(super) const QUIC_VERSION_1: u32 = 1;
/// Clients whose first packet the listener's task has yet to look at.
const UNSEEN_CALLERS: usize = 4096;
/// What a client may send before its handshake starts: a long ClientHello, since early data is off.
const INCOMING_BUFFER: u64 = 16 << 10;
/// Keeps deadlines within what an `Instant` can hold.
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The settings of a QUIC [`Transport`](super::Transport). Every value is valid.
///
/// Those that `libp2p-quic` has too have its names, after `with_`, and its defaults.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(crate) limits: Limits,
    max_idle_timeout: Duration,
    keep_alive_interval: Duration,
    max_concurrent_stream_limit: u32,
    max_stream_data: u32,
    max_connection_data: u32,
    discovers_mtu: bool,
    mtu_discovery: MtuDiscoveryConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            limits: Limits { backlog: DEFAULT_BACKLOG, ..Limits::DEFAULT },
            max_idle_timeout: Duration::from_secs(10),
            keep_alive_interval: Duration::from_secs(5),
            max_concurrent_stream_limit: 256,
            max_stream_data: 10_000_000,
            max_connection_data: 15_000_000,
            discovers_mtu: true,
            mtu_discovery: MtuDiscoveryConfig::default(),
        }
    }
}

impl Config {
    /// How long a handshake may take, and how long a hole punch waits for one. The default is 5 s.
    pub fn with_handshake_timeout(mut self, timeout: Duration) -> Self {
        self.limits.handshake_timeout = timeout;
        self
    }

    /// How many clients each listener may have waiting for the swarm or in their handshake. The
    /// default is 1024.
    ///
    /// A further client evicts the oldest handshake of the IP address that has the most, if that is
    /// at least two more than its own has. Otherwise it reads `REJECTED`.
    ///
    /// Once 100 entries or half of them are taken, a client must first validate its address with a
    /// Retry, so that forged ones cannot take the rest.
    pub fn with_backlog(mut self, clients: usize) -> Self {
        self.limits.backlog = clients.min(LARGEST_BACKLOG);
        self
    }

    /// The most connections on one port, closing ones included. Further clients read `REJECTED`. The
    /// default is 65,536.
    pub fn with_max_connections(mut self, connections: usize) -> Self {
        self.limits.max_connections = connections;
        self
    }

    /// How long a close waits for the peer to acknowledge what was written. The default is 5 s.
    pub fn with_close_timeout(mut self, timeout: Duration) -> Self {
        self.limits.close_timeout = timeout;
        self
    }

    /// How long the peer may be silent before the connection times out. The default is 10 s, and
    /// zero leaves it to the peer's setting. The first keep-alive restarts it, and so adds its interval.
    pub fn with_max_idle_timeout(mut self, timeout: Duration) -> Self {
        self.max_idle_timeout = timeout;
        self
    }

    /// How long this end stays silent at most. Keep it below both ends' idle timeouts. The default
    /// is 5 s, and zero sends no keep-alives.
    pub fn with_keep_alive_interval(mut self, interval: Duration) -> Self {
        self.keep_alive_interval = interval.min(LONGEST_KEEP_ALIVE);
        self
    }

    /// How many streams the peer may have open. Its next one waits. The default is 256.
    pub fn with_max_concurrent_stream_limit(mut self, streams: u32) -> Self {
        self.max_concurrent_stream_limit = streams;
        self
    }

    /// How many unread bytes the peer may send on one stream. The default is 10 MB.
    pub fn with_max_stream_data(mut self, bytes: u32) -> Self {
        self.max_stream_data = bytes;
        self
    }

    /// How many unread bytes the peer may send on all streams together. The default is 15 MB.
    pub fn with_max_connection_data(mut self, bytes: u32) -> Self {
        self.max_connection_data = bytes;
        self
    }

    /// Whether to probe for the largest datagram that the path carries. The default is `true`.
    pub fn with_path_mtu_discovery(mut self, discover: bool) -> Self {
        self.discovers_mtu = discover;
        self
    }

    /// The largest UDP payload that path MTU discovery tries. The default is 1452 bytes.
    pub fn with_mtu_upper_bound(mut self, bytes: u16) -> Self {
        self.mtu_discovery.upper_bound(bytes);
        self
    }

    pub(super) fn adapter(&self) -> closecode_quic::Config {
        closecode_quic::Config::default()
            .with_handshake_timeout(self.limits.handshake_timeout)
            .with_close_timeout(self.limits.close_timeout)
            .with_max_connections(self.limits.max_connections)
    }

    /// These settings on top of an adapter's, whose protocol keeps `own_streams` for itself.
    pub(crate) fn transport(
        &self,
        mut transport: TransportConfig,
        own_streams: u32,
    ) -> TransportConfig {
        let idle_ms = u32::try_from(self.max_idle_timeout.as_millis()).unwrap_or(u32::MAX);
        let streams = self.max_concurrent_stream_limit.saturating_add(own_streams);
        transport
            .max_idle_timeout(Some(VarInt::from(idle_ms).into()))
            .keep_alive_interval(Some(self.keep_alive_interval).filter(|pause| !pause.is_zero()))
            .max_concurrent_bidi_streams(streams.into())
            .stream_receive_window(self.max_stream_data.into())
            .receive_window(self.max_connection_data.into())
            .mtu_discovery_config(self.discovers_mtu.then(|| self.mtu_discovery.clone()))
            .allow_spin(false);
        transport
    }
}

/// A node's identity and settings, in quinn's terms.
#[derive(Debug)]
pub(crate) struct Quinn {
    pub(super) node: PeerId,
    reset_secret: ResetSecret,
    pub(super) client: ClientConfig,
    pub(crate) server: ServerConfig,
}

impl Quinn {
    pub(crate) fn new(key: &Keypair, config: &Config) -> io::Result<Self> {
        let transport = Arc::new(config.transport(closecode_quic::transport_config(), 0));

        // The swarm compares the peer's identity with the one it dialed.
        let tls = libp2p_tls::make_client_config(key, None).map_err(io::Error::other)?;
        let tls = QuicClientConfig::try_from(tls).map_err(io::Error::other)?;
        let mut client = ClientConfig::new(Arc::new(tls));
        client.transport_config(transport.clone());

        let tls = libp2p_tls::make_server_config(key).map_err(io::Error::other)?;
        let tls = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
        let mut server = ServerConfig::with_crypto(Arc::new(tls));
        // The swarm would not learn of a peer's new address.
        server.transport_config(transport).migration(false);
        // A client in the backlog is still one of quinn's incoming ones.
        server.max_incoming(config.limits.backlog + UNSEEN_CALLERS);
        server.incoming_buffer_size(INCOMING_BUFFER);

        Ok(Self {
            node: key.public().to_peer_id(),
            reset_secret: ResetSecret::of(key)?,
            client,
            server,
        })
    }

    /// One that does not listen.
    pub(super) fn endpoint(&self, socket: UdpSocket, config: &Config) -> io::Result<Endpoint> {
        let mut endpoint = EndpointConfig::default();
        endpoint.supported_versions(vec![QUIC_VERSION_1]);
        self.reset_secret.configure(&mut endpoint, socket.local_addr()?);
        Endpoint::from_socket(socket, endpoint, None, config.adapter())
    }
}
