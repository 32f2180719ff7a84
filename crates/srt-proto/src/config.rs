use std::{fmt::Debug, ops::RangeInclusive, time::Duration};

use crate::packet::{IPV4_OVERHEAD, handshake::MAX_TEXT_LEN};

pub(crate) const MSS_RANGE: RangeInclusive<usize> = 76..=1500;
const FULL_PAYLOAD: usize = *MSS_RANGE.end() - IPV4_OVERHEAD;
const WINDOW_RANGE: RangeInclusive<usize> = 32..=1 << 20;
const BUFFER_RANGE: RangeInclusive<usize> = *WINDOW_RANGE.start() * FULL_PAYLOAD..=1 << 30;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The settings of one connection. Each setter names libsrt's option, and has libsrt's default.
///
/// ```
/// # use std::time::Duration;
/// # use srt_proto::Config;
/// let config = Config::stream().stream_id("backups/monday")?.linger(Duration::from_secs(30))?;
/// assert!(config.mss(9000).is_err());
/// # Ok::<(), srt_proto::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) stream_id: Option<String>,
    pub(crate) mss: usize,
    pub(crate) flow_window: usize,
    pub(crate) send_buffer: usize,
    pub(crate) receive_buffer: usize,
    pub(crate) max_bandwidth: Option<u64>,
    pub(crate) connect_timeout: Duration,
    pub(crate) peer_idle_timeout: Duration,
    pub(crate) linger: Duration,
}

impl Config {
    /// A reliable byte stream, like TCP: libsrt's `transtype=file`.
    pub fn stream() -> Self {
        Self {
            stream_id: None,
            mss: *MSS_RANGE.end(),
            flow_window: 25_600,
            send_buffer: 8192 * FULL_PAYLOAD,
            receive_buffer: 8192 * FULL_PAYLOAD,
            max_bandwidth: None,
            connect_timeout: Duration::from_secs(3),
            peer_idle_timeout: Duration::from_secs(5),
            linger: Duration::from_secs(180),
        }
    }

    /// What a caller tells the listener it wants, in at most 512 bytes (`streamid`).
    pub fn stream_id(mut self, id: &str) -> Result<Self, ConfigError> {
        checked("stream id length", id.len(), 0..=MAX_TEXT_LEN, " bytes")?;
        if id.contains('\0') {
            return Err(ConfigError("stream id must not contain a NUL character".to_owned()));
        }
        // libsrt fails a handshake that has an empty block.
        self.stream_id = (!id.is_empty()).then(|| id.to_owned());
        Ok(self)
    }

    /// The largest IP packet, 76 to 1500 bytes. The smaller of the two ends' wins (`mss`, 1500).
    pub fn mss(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.mss = checked("MSS", bytes, MSS_RANGE, " bytes")?;
        Ok(self)
    }

    /// The most unacknowledged packets in either direction (`fc`, 25,600).
    pub fn flow_window(mut self, packets: usize) -> Result<Self, ConfigError> {
        self.flow_window = checked("flow window", packets, WINDOW_RANGE, " packets")?;
        Ok(self)
    }

    /// The most written bytes that may await acknowledgement (`sndbuf`, about 12 MB). Memory is
    /// taken only as it is needed.
    pub fn send_buffer(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.send_buffer = checked("send buffer", bytes, BUFFER_RANGE, " bytes")?;
        Ok(self)
    }

    /// The most received bytes that may await the reader (`rcvbuf`, about 12 MB). Memory is taken
    /// only as it is needed.
    pub fn receive_buffer(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.receive_buffer = checked("receive buffer", bytes, BUFFER_RANGE, " bytes")?;
        Ok(self)
    }

    /// Caps the sending rate, headers and retransmissions included (`maxbw`, no cap).
    pub fn max_bandwidth(mut self, bytes_per_second: u64) -> Result<Self, ConfigError> {
        let range = 1000..=1 << 40;
        self.max_bandwidth =
            Some(checked("maximum bandwidth", bytes_per_second, range, " bytes per second")?);
        Ok(self)
    }

    /// How long a caller waits for the listener (`conntimeo`, 3 s).
    pub fn connect_timeout(mut self, timeout: Duration) -> Result<Self, ConfigError> {
        self.connect_timeout =
            checked("connect timeout", timeout, Duration::from_millis(1)..=DAY, "")?;
        Ok(self)
    }

    /// How long the peer may stay silent (`peeridletimeo`, 5 s). At least 1.5 s, because an idle
    /// peer speaks only once a second.
    pub fn peer_idle_timeout(mut self, timeout: Duration) -> Result<Self, ConfigError> {
        self.peer_idle_timeout =
            checked("peer idle timeout", timeout, Duration::from_millis(1500)..=DAY, "")?;
        Ok(self)
    }

    /// How long a graceful close waits for written data to be acknowledged (`linger`, 180 s). A
    /// silent peer ends the wait at the idle timeout.
    pub fn linger(mut self, timeout: Duration) -> Result<Self, ConfigError> {
        self.linger = checked("linger", timeout, Duration::ZERO..=DAY, "")?;
        Ok(self)
    }

    /// How many packets of this MSS the receiver holds.
    pub(crate) fn receive_window(&self, mss: usize) -> usize {
        self.flow_window.min(self.receive_buffer / (mss - IPV4_OVERHEAD))
    }
}

/// The limits of one UDP port.
#[derive(Clone, Debug)]
pub struct EndpointConfig {
    pub(crate) max_connections: usize,
    pub(crate) max_pending_handshakes: usize,
    pub(crate) close_history: usize,
}

impl Default for EndpointConfig {
    fn default() -> Self {
        Self { max_connections: 65_536, max_pending_handshakes: 1024, close_history: 256 }
    }
}

impl EndpointConfig {
    /// The most connections, closing ones included. Further callers get `RESOURCE`. Default: 65,536.
    #[must_use]
    pub fn max_connections(mut self, limit: usize) -> Self {
        self.max_connections = limit;
        self
    }

    /// The most callers that may await the application's verdict. Further ones get `BACKLOG`.
    /// Default: 1024.
    #[must_use]
    pub fn max_pending_handshakes(mut self, limit: usize) -> Self {
        self.max_pending_handshakes = limit;
        self
    }

    /// How many close records stay readable by socket id after their connections are gone.
    /// Default: 256.
    #[must_use]
    pub fn close_history(mut self, records: usize) -> Self {
        self.close_history = records;
        self
    }
}

/// A setting that cannot work. The text names it and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

fn checked<T: PartialOrd + Debug>(
    setting: &str,
    value: T,
    allowed: RangeInclusive<T>,
    unit: &str,
) -> Result<T, ConfigError> {
    if allowed.contains(&value) {
        return Ok(value);
    }
    let (least, most) = allowed.into_inner();
    Err(ConfigError(format!("{setting} must be from {least:?} to {most:?}{unit}, not {value:?}")))
}
