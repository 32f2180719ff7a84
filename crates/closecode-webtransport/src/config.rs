//! Settings and their defaults.

use std::{fmt, sync::Arc, time::Duration};

use closecode::CloseCode;
use closecode_quinn_shared::config::{self, Limits};
use quinn::{TransportConfig, VarInt};

use crate::Request;

/// The ALPN protocol of HTTP/3, and so of WebTransport. A TLS configuration of your own needs it.
pub const ALPN: &[u8] = b"h3";

const MAX_ONE_WAY_STREAMS: VarInt = VarInt::from_u32(16);
const DATAGRAM_BUFFER: usize = 4096;

/// quinn's transport settings as this crate recommends them.
///
/// | Setting | Value |
/// |---|---|
/// | Congestion control | Cubic, wrapped so that it never holds back a close. For another, use `closecode_quic::wrap_congestion_controller` |
/// | Idle timeout | 10 s. The first keep-alive restarts it, so a silent peer has up to 13 s |
/// | Keep-alive | every 3 s |
/// | Two-way streams that the peer may have open | 256, with a client's request among them |
/// | One-way streams | 16; HTTP/3 needs 3 |
/// | Unread data, over all streams | 16 MiB |
/// | Datagrams waiting to be discarded | 4 KiB; WebTransport needs them switched on |
///
/// Change any of them, and put the result in a [`quinn::ServerConfig`] or [`quinn::ClientConfig`].
pub fn transport_config() -> TransportConfig {
    let mut transport = config::transport_config();
    transport
        .max_concurrent_uni_streams(MAX_ONE_WAY_STREAMS)
        .datagram_receive_buffer_size(Some(DATAGRAM_BUFFER));
    transport
}

type Admit = dyn Fn(&Request) -> Result<(), CloseCode> + Send + Sync;

/// The settings of an [`Endpoint`](crate::Endpoint).
#[derive(Clone)]
pub struct Config {
    pub(crate) limits: Limits,
    pub(crate) admit: Arc<Admit>,
}

impl Config {
    /// How long it may take from the first packet to the answer to the request, dialed or
    /// accepted. The default is 5 s.
    #[must_use]
    pub fn with_handshake_timeout(mut self, timeout: Duration) -> Self {
        self.limits.handshake_timeout = timeout;
        self
    }

    /// How long a graceful close waits for the peer to acknowledge what was written. The default
    /// is 5 s.
    #[must_use]
    pub fn with_close_timeout(mut self, timeout: Duration) -> Self {
        self.limits.close_timeout = timeout;
        self
    }

    /// How many sessions may be in their handshake or waiting to be accepted. The default is 1024.
    ///
    /// A further client evicts the oldest handshake of the IP address that has the most, if that is
    /// at least two more than its own has. Otherwise it is refused, and reads `REJECTED`.
    ///
    /// Once 100 entries or half of them are taken, a client must first validate its address with a
    /// Retry, so that forged ones cannot take the rest.
    #[must_use]
    pub fn with_backlog(mut self, sessions: usize) -> Self {
        self.limits.backlog = sessions;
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

    /// Decides by its request whether a client gets a session. By default all do.
    ///
    /// An error refuses it with that code's [status](crate::refusal_status), which a browser keeps
    /// from the page. `admit` must not block.
    ///
    /// ```
    /// use closecode::CloseCode;
    ///
    /// let config = closecode_webtransport::Config::default().with_admission(|request| {
    ///     match request.origin() {
    ///         Some("https://example.com") => Ok(()),
    ///         _ => Err(CloseCode::GATED),
    ///     }
    /// });
    /// ```
    #[must_use]
    pub fn with_admission(
        mut self,
        admit: impl Fn(&Request) -> Result<(), CloseCode> + Send + Sync + 'static,
    ) -> Self {
        self.admit = Arc::new(admit);
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self { limits: Limits::DEFAULT, admit: Arc::new(|_| Ok(())) }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("limits", &self.limits).finish_non_exhaustive()
    }
}
