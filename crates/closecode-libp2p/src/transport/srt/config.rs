//! The settings and their defaults.

use std::time::Duration;

use closecode_srt::srt_socket;

use crate::transport::{
    udp::{DEFAULT_BACKLOG, LARGEST_BACKLOG},
    yamux,
};

/// The settings of an SRT [`Transport`](super::Transport).
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(super) handshake_timeout: Duration,
    pub(super) backlog: usize,
    pub(super) socket: srt_socket::Config,
    pub(super) yamux: yamux::Config,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            handshake_timeout: Duration::from_secs(10),
            backlog: DEFAULT_BACKLOG,
            socket: srt_socket::Config::stream(),
            yamux: yamux::Config::default(),
        }
    }
}

impl Config {
    /// How long Noise and the choice of a muxer may take, once SRT is connected. The default is 10 s.
    pub fn with_handshake_timeout(mut self, timeout: Duration) -> Self {
        self.handshake_timeout = timeout;
        self
    }

    /// How many callers each listener may have waiting for the swarm or in their handshake. The
    /// default is 1024.
    ///
    /// A further caller evicts the oldest handshake of the IP address that has the most, if that is
    /// at least two more than its own has. Otherwise it reads `REJECTED`.
    pub fn with_backlog(mut self, callers: usize) -> Self {
        self.backlog = callers.min(LARGEST_BACKLOG);
        self
    }

    /// SRT's own settings: buffers, bandwidth and timeouts.
    ///
    /// Start from [`srt_socket::Config::stream`], which is the default. Noise fails at the first
    /// packet that a live connection drops.
    pub fn with_srt(mut self, socket: srt_socket::Config) -> Self {
        self.socket = socket;
        self
    }

    /// The muxer's settings.
    pub fn with_yamux(mut self, yamux: yamux::Config) -> Self {
        self.yamux = yamux;
        self
    }
}
