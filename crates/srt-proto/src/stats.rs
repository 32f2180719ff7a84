use std::time::Duration;

/// A connection's counters since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Data packets sent, retransmissions included.
    pub packets_sent: u64,
    /// Data packets sent again.
    pub packets_retransmitted: u64,
    /// Payload bytes that the peer has acknowledged.
    pub bytes_acknowledged: u64,
    /// Data packets taken in, each counted once.
    pub packets_received: u64,
    /// Payload bytes of those packets.
    pub bytes_received: u64,
    /// Data packets that were missing when a later one came.
    pub packets_lost: u64,
    /// Data packets dropped because they had come before.
    pub packets_duplicate: u64,
    /// Data packets dropped because the receive buffer had no place for them.
    pub packets_beyond_window: u64,
    /// Packets dropped because they could not be parsed.
    pub packets_malformed: u64,
    /// The smoothed round-trip time, once it has been measured.
    pub rtt: Option<Duration>,
}

/// An endpoint's counters since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EndpointStats {
    /// Datagrams dropped because they could not be parsed.
    pub malformed: u64,
    /// Datagrams dropped because no connection or listener was there for them.
    pub unroutable: u64,
    /// Handshakes dropped because their cookie was not one that we gave that address lately.
    pub bad_cookies: u64,
    /// Callers turned down.
    pub rejected: u64,
}
