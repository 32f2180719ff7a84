//! Settings and their defaults.

use std::{fmt, net::SocketAddr, sync::Arc, time::Duration};

use closecode_quinn_shared::{
    config::{self, Limits},
    congestion,
};
use quinn::{TransportConfig, VarInt, congestion::ControllerFactory};

/// quinn's transport settings as this crate recommends them.
///
/// | Setting | Value |
/// |---|---|
/// | Congestion control | Cubic, through [`wrap_congestion_controller`] |
/// | Idle timeout | 10 s. The first keep-alive restarts it, so a silent peer has up to 13 s |
/// | Keep-alive | every 3 s |
/// | Streams that the peer may have open | 256 |
/// | Unread data, over all streams | 16 MiB |
/// | One-way streams and datagrams | off, since only [`quinn`](crate::Connection::quinn) itself could read them |
///
/// Change any of them, and put the result in a [`quinn::ServerConfig`] or [`quinn::ClientConfig`].
pub fn transport_config() -> TransportConfig {
    let mut transport = config::transport_config();
    transport.max_concurrent_uni_streams(VarInt::from_u32(0)).datagram_receive_buffer_size(None);
    transport
}

/// Makes `transport` use `controller`, wrapped so that it never holds back a close.
///
/// Without this, closing in the middle of an upload often sends nothing, and the code is lost.
/// Until the close, the wrapper changes nothing. [`transport_config`]
/// has already done this for Cubic.
///
/// ```
/// use std::sync::Arc;
/// use closecode_quic::quinn::{TransportConfig, congestion::BbrConfig};
///
/// let mut transport = TransportConfig::default();
/// closecode_quic::wrap_congestion_controller(&mut transport, Arc::new(BbrConfig::default()));
/// ```
pub fn wrap_congestion_controller(
    transport: &mut TransportConfig,
    controller: Arc<dyn ControllerFactory + Send + Sync>,
) {
    congestion::wrap_congestion_controller(transport, controller);
}

/// The settings of an [`Endpoint`](crate::Endpoint).
#[derive(Clone)]
pub struct Config {
    pub(crate) limits: Limits,
    pub(crate) admit: Arc<dyn Fn(SocketAddr) -> bool + Send + Sync>,
}

impl Config {
    /// How long a handshake may take, dialed or accepted. The default is 5 s.
    #[must_use]
    pub fn with_handshake_timeout(mut self, timeout: Duration) -> Self {
        self.limits.handshake_timeout = timeout;
        self
    }

    /// The [close deadline](crate::Connection::set_close_timeout) that connections start with.
    /// The default is 5 s.
    #[must_use]
    pub fn with_close_timeout(mut self, timeout: Duration) -> Self {
        self.limits.close_timeout = timeout;
        self
    }

    /// How many connections may be in their handshake or waiting to be accepted. The default is
    /// 1024.
    ///
    /// A further client evicts the oldest handshake of the IP address that has the most, if that is
    /// at least two more than its own has. Otherwise it is refused, and reads `REJECTED`.
    ///
    /// Once 100 entries or half of them are taken, a client must first validate its address with a
    /// Retry, so that forged ones cannot take the rest.
    #[must_use]
    pub fn with_backlog(mut self, connections: usize) -> Self {
        self.limits.backlog = connections;
        self
    }

    /// The most connections at one time, dialed or accepted. One counts from its first packet until
    /// its close has been seen through. The default is 65,536.
    ///
    /// Further clients are refused, and read `REJECTED`. Dialing stays possible.
    #[must_use]
    pub fn with_max_connections(mut self, connections: usize) -> Self {
        self.limits.max_connections = connections;
        self
    }

    /// Decides by a client's address whether it gets a handshake. By default all do.
    ///
    /// One that is turned down reads `REJECTED`, the only code that QUIC can carry this early; to
    /// give another, accept the connection and close it. The address may be forged at this point.
    /// `admit` must not block.
    #[must_use]
    pub fn with_admission(
        mut self,
        admit: impl Fn(SocketAddr) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.admit = Arc::new(admit);
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self { limits: Limits::DEFAULT, admit: Arc::new(|_| true) }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("limits", &self.limits).finish_non_exhaustive()
    }
}
