//! The settings that both adapters have, and their defaults.

use std::{sync::Arc, time::Duration};

use quinn::{TransportConfig, VarInt, congestion::CubicConfig};

use crate::congestion::wrap_congestion_controller;

const IDLE_TIMEOUT_MS: VarInt = VarInt::from_u32(10_000);
const KEEP_ALIVE: Duration = Duration::from_secs(3);
const MAX_STREAMS: VarInt = VarInt::from_u32(256);
const RECEIVE_WINDOW: VarInt = VarInt::from_u32(16 << 20);

/// quinn's transport settings for timeouts, two-way streams and congestion control.
pub fn transport_config() -> TransportConfig {
    let mut transport = TransportConfig::default();
    transport
        .max_idle_timeout(Some(IDLE_TIMEOUT_MS.into()))
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_concurrent_bidi_streams(MAX_STREAMS)
        .receive_window(RECEIVE_WINDOW);
    wrap_congestion_controller(&mut transport, Arc::new(CubicConfig::default()));
    transport
}

/// The limits of an endpoint.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long a handshake may take.
    pub handshake_timeout: Duration,
    /// How long a graceful close waits for acknowledgements.
    pub close_timeout: Duration,
    /// How many connections may be in their handshake or waiting to be accepted.
    pub backlog: usize,
    /// How many connections there may be before clients are refused.
    pub max_connections: usize,
}

impl Limits {
    /// Those that an endpoint starts with.
    pub const DEFAULT: Self = Self {
        handshake_timeout: Duration::from_secs(5),
        close_timeout: Duration::from_secs(5),
        backlog: 1024,
        max_connections: 65_536,
    };
}
