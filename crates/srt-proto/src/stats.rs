//! Counters, after libsrt's `srt_bstats`.

use std::time::Duration;

use crate::{Cipher, KeyLength, KeyState};

/// A connection's counters since it began, and its present state. Each field names its counterpart
/// in libsrt's `srt_bstats`. Bytes are payload bytes, where libsrt adds headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Data packets sent, retransmissions included (`pktSentTotal`).
    pub packets_sent: u64,
    /// Their bytes (`byteSentTotal`).
    pub bytes_sent: u64,
    /// Data packets sent again (`pktRetransTotal`).
    pub packets_retransmitted: u64,
    /// Their bytes (`byteRetransTotal`).
    pub bytes_retransmitted: u64,
    /// Transmissions that the peer reported lost, or that timed out. A repeated report of the same loss
    /// does not count, so its share of `packets_sent` estimates the loss on the path.
    pub packets_reported_lost: u64,
    /// The same, but counted at every report unless the packet is already queued for retransmission
    /// (`pktSndLossTotal`).
    pub packets_requested: u64,
    /// Packets that the sender gave up on as too old (`pktSndDropTotal`).
    pub packets_expired: u64,
    /// Bytes that the peer has acknowledged, or passed over as too late.
    pub bytes_acknowledged: u64,
    /// For how long there has been unacknowledged data, up to the latest write or acknowledgement
    /// (`usSndDurationTotal`).
    pub send_duration: Duration,

    /// Data packets taken in, each counted once (`pktRecvUniqueTotal`).
    pub packets_received: u64,
    /// Their bytes (`byteRecvUniqueTotal`).
    pub bytes_received: u64,
    /// Data packets that came as retransmissions, needed or not (`pktRcvRetrans`).
    pub packets_received_again: u64,
    /// Data packets that were missing when a later one came (`pktRcvLossTotal`).
    pub packets_lost: u64,
    /// Data packets that the receiver gave up on, and the reader never gets (`pktRcvDropTotal`). In live
    /// mode it includes those that a peer of ours dropped unsent, and those that a close discards.
    pub packets_dropped: u64,
    /// Data packets that had come before, or came too late.
    pub packets_duplicate: u64,
    /// Those of them that came when all up to them had been received or dropped (`pktRcvBelated`).
    pub packets_belated: u64,
    /// By how much they missed their play time, in sum. A copy that came before it adds nothing. Divided
    /// by their number, it is `pktRcvAvgBelatedTime`.
    pub belated_time: Duration,
    /// The most sequence numbers by which a missing packet's first transmission was overtaken
    /// (`pktReorderDistance`). In a group, its links count this.
    pub reorder_distance: u64,
    /// Data packets that there was no key for, or that failed their tag (`pktRcvUndecryptTotal`).
    pub packets_undecryptable: u64,
    /// Data packets that the receive buffer had no place for.
    pub packets_beyond_window: u64,
    /// How often live messages that were not yet due filled the receive buffer or the flow window. This
    /// end's `rcvbuf` or `fc` is then too small for the latency and the rate.
    pub receive_buffer_full: u64,
    /// How often a live sender had to stop for the window of a peer that was answering. The peer's
    /// `rcvbuf` or `fc` is then too small, or its reader too slow. A group does not count this.
    pub peer_window_full: u64,
    /// Packets that could not be parsed.
    pub packets_malformed: u64,
    /// Control packets that a sealed connection ignored as forged, altered or repeated.
    pub packets_unauthentic: u64,

    /// FEC packets sent (`pktSndFilterExtraTotal`).
    pub parity_packets_sent: u64,
    /// FEC packets received (`pktRcvFilterExtraTotal`).
    pub parity_packets_received: u64,
    /// Data packets that FEC brought back (`pktRcvFilterSupplyTotal`).
    pub packets_rebuilt: u64,
    /// Lost data packets that it did not, counted when their retransmission comes or they are dropped
    /// (`pktRcvFilterLossTotal`). It is 0 without FEC.
    pub packets_not_rebuilt: u64,

    /// Full ACKs sent (`pktSentACKTotal`).
    pub acks_sent: u64,
    /// Full ACKs received (`pktRecvACKTotal`).
    pub acks_received: u64,
    /// Loss reports sent (`pktSentNAKTotal`).
    pub naks_sent: u64,
    /// Loss reports received (`pktRecvNAKTotal`).
    pub naks_received: u64,
    /// User-data packets dropped because the application did not read them in time.
    pub user_data_dropped: u64,

    /// The smoothed round-trip time, once it has been measured (`msRTT`).
    pub rtt: Option<Duration>,
    /// The link's capacity in packets per second as the peer estimates it, or 0 (`mbpsBandwidth`).
    pub link_capacity: u32,
    /// The cap on sending in bytes per second, headers included (`mbpsMaxBW`, `usPktSndPeriod`).
    pub pacing_rate: u64,
    /// Packets sent and not yet acknowledged (`pktFlightSize`).
    pub packets_in_flight: u64,
    /// How many unacknowledged packets the peer has room for (`pktFlowWindow`).
    pub peer_window: u64,
    /// How many full packets congestion control allows in flight (`pktCongestionWindow`). Live mode has
    /// none, and gives the window that the peer stated in the handshake.
    pub congestion_window: u64,
    /// Bytes written and not yet acknowledged (`byteSndBuf`).
    pub send_buffer_bytes: usize,
    /// Their packets, less the expired ones (`pktSndBuf`). Both keep their last value when the connection
    /// ends.
    pub send_buffer_packets: u64,
    /// From the oldest unacknowledged message's timestamp to the newest one's (`msSndBuf`). In stream
    /// mode, only what has been sent has a timestamp.
    pub send_buffer_span: Duration,
    /// The send buffer's present size less `send_buffer_bytes` (`byteAvailSndBuf`). It does not say
    /// whether a write blocks, which depends on what is unsent.
    pub send_buffer_room: usize,
    /// Bytes that are in order and await their time or the reader (`byteRcvBuf`).
    pub receive_buffer_bytes: usize,
    /// Their packets (`pktRcvBuf`). In stream mode, how many full ones they make.
    pub receive_buffer_packets: u64,
    /// From the first such message's [time](crate::MessageInfo::time) to the last one's (`msRcvBuf`). It
    /// is zero in stream mode.
    pub receive_buffer_span: Duration,
    /// The bytes of the full packets that the peer may still send (`byteAvailRcvBuf`). Messages that
    /// await their play time take none of it while the buffer can grow.
    pub receive_buffer_room: usize,
    /// The agreed MSS (`byteMSS`).
    pub mss: usize,
    /// The agreed latency of what we send, if its delivery is timed (`msSndTsbPdDelay`).
    pub send_latency: Option<Duration>,
    /// The agreed latency of what we receive, if its delivery is timed (`msRcvTsbPdDelay`).
    pub receive_latency: Option<Duration>,

    /// Whether the peer can decrypt what we send (`SRTO_SNDKMSTATE`).
    pub send_key_state: KeyState,
    /// Whether we can decrypt what the peer sends (`SRTO_RCVKMSTATE`).
    pub receive_key_state: KeyState,
    /// The size of the sending key, if there is one (`SRTO_PBKEYLEN`).
    pub key_length: Option<KeyLength>,
    /// The cipher, if there is a sending key (`SRTO_CRYPTOMODE`).
    pub cipher: Option<Cipher>,
    /// How often the sending key has changed.
    pub send_key_changes: u64,
    /// How often the peer's key has changed.
    pub receive_key_changes: u64,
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
    /// Handshakes with a passphrase that were dropped because they came too fast. Callers retry.
    pub throttled: u64,
    /// Callers turned down.
    pub rejected: u64,
}
