//! The settings of a UDP port.

/// The limits of one UDP port.
#[derive(Clone, Debug)]
pub struct EndpointConfig {
    pub(crate) max_connections: usize,
    pub(crate) max_pending_handshakes: usize,
    pub(crate) max_key_derivations: u32,
    pub(crate) close_history: usize,
}

impl Default for EndpointConfig {
    fn default() -> Self {
        Self {
            max_connections: 65_536,
            max_pending_handshakes: 1024,
            max_key_derivations: 250,
            close_history: 256,
        }
    }
}

impl EndpointConfig {
    /// The most connections, closing ones included. Further callers get `RESOURCE`. Default: 65,536.
    #[must_use]
    pub fn with_max_connections(mut self, limit: usize) -> Self {
        self.max_connections = limit;
        self
    }

    /// The most callers that may await the application's verdict. Further ones get `BACKLOG`.
    /// Default: 1024.
    #[must_use]
    pub fn with_max_pending_handshakes(mut self, limit: usize) -> Self {
        self.max_pending_handshakes = limit;
        self
    }

    /// The most callers with a passphrase a second, at least 1. Each costs up to a millisecond, during
    /// which established connections wait. Further ones get no answer, and ask again. Default: 250.
    #[must_use]
    pub fn with_max_key_derivations(mut self, per_second: u32) -> Self {
        self.max_key_derivations = per_second;
        self
    }

    /// How many close records stay readable by socket id after their connections are gone.
    /// Default: 256.
    #[must_use]
    pub fn with_close_history(mut self, records: usize) -> Self {
        self.close_history = records;
        self
    }
}
