//! Too-late packet drop (TLPKTDROP): a live stream does without a packet rather than wait for it.
//!
//! See draft-sharabayko-srt, section 4.6, "Too-Late Packet Drop". The receiver is as described
//! there. The sender's threshold is libsrt's, the latency plus `snddropdelay` plus 20 ms and at
//! least 1020 ms, where the draft recommends 1.25 latencies. Beyond the draft, the sender does not
//! answer a NAK when the retransmission could no longer arrive in time.
//!
//! What to drop, and when, is decided here. The buffers then discard it as they do for a drop request
//! or a message's TTL: `Receiver::drop_packets`, and `Sender::drop_expired` for what is unsent.

use std::time::{Duration, Instant};

use crate::{Config, handshake::Negotiated, timing::timestamp};

/// The sender keeps a packet at least this long, so that a large frame can go out whole.
const MIN_THRESHOLD: Duration = Duration::from_millis(1020);
/// Two ACK intervals.
const THRESHOLD_MARGIN: Duration = Duration::from_millis(20);

/// The receiver drops a gap when the first packet after it reaches its play time.
#[derive(Debug, Default)]
pub(crate) struct ReceiverDrop {
    /// That packet's play time and index.
    after_gap: Option<(Instant, u64)>,
}

impl ReceiverDrop {
    /// Takes the index and timestamp of the first packet after the first gap. Returns that index if
    /// everything before it is to be dropped.
    pub(crate) fn poll(
        &mut self,
        after_gap: Option<(u64, u32)>,
        play_time: impl FnOnce(u32) -> Instant,
        is_due: impl FnOnce(Instant) -> bool,
    ) -> Option<u64> {
        // A play time that is far ahead is capped, so working it out anew would keep putting it off.
        self.after_gap = after_gap.map(|(index, timestamp)| {
            let known = self.after_gap.filter(|&(_, known)| known == index);
            known.unwrap_or_else(|| (play_time(timestamp), index))
        });
        self.after_gap.filter(|&(at, _)| is_due(at)).map(|(_, index)| index)
    }

    /// Waits for the present gap no longer than this.
    pub(crate) fn drop_by(&mut self, deadline: Instant) {
        self.after_gap = self.after_gap.map(|(at, index)| (at.min(deadline), index));
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.after_gap.map(|(at, _)| at)
    }
}

/// The sender drops a packet whose timestamp is older than the threshold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SenderDrop {
    /// Timestamps count from here.
    epoch: Instant,
    /// Present if the peer drops late packets.
    latency: Option<Duration>,
    /// The draft's TLPKTDROP_THRESHOLD. Present if this end drops them too.
    threshold: Option<Duration>,
}

impl SenderDrop {
    pub(crate) fn new(epoch: Instant, config: &Config, negotiated: &Negotiated) -> Self {
        let latency = negotiated.send_latency.filter(|_| negotiated.peer_too_late_drop);
        Self { epoch, latency, threshold: None }.configured(config)
    }

    pub(crate) fn configured(self, config: &Config) -> Self {
        let threshold = self
            .latency
            .zip(config.live.send_drop_delay)
            .map(|(latency, delay)| (latency + delay + THRESHOLD_MARGIN).max(MIN_THRESHOLD));
        Self { threshold, ..self }
    }

    pub(crate) fn threshold(&self) -> Option<Duration> {
        self.threshold
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.threshold.is_some()
    }

    /// The peer's latency if it drops late packets, whatever this end does.
    pub(crate) fn peer_latency(&self) -> Option<Duration> {
        self.latency
    }

    /// The peer's latency, if this end drops late packets too.
    fn latency(&self) -> Option<Duration> {
        self.threshold.and(self.latency)
    }

    /// When a message with this source time is dropped.
    pub(crate) fn drop_time(&self, source_time: Instant) -> Option<Instant> {
        source_time.checked_add(self.threshold?)
    }

    /// The same, for one that is already in the send buffer.
    pub(crate) fn drop_time_of(&self, now: Instant, timestamp: u32) -> Option<Instant> {
        let age = self.age_micros(now, timestamp);
        let (at, distance) =
            (self.drop_time(now)?, Duration::from_micros(age.unsigned_abs().into()));
        if age < 0 { at.checked_add(distance) } else { at.checked_sub(distance).or(Some(now)) }
    }

    /// Up to which drop time to drop at `now`. Without the slack, an overloaded live stream would
    /// clear a message or two before each batch.
    pub(crate) fn cutoff(&self, now: Instant, slack: Duration) -> Instant {
        if self.is_enabled() { now + slack } else { now }
    }

    /// Whether new data goes before retransmissions: this receiver would rather lose a packet than
    /// have the next ones late.
    pub(crate) fn prefers_new_data(&self) -> bool {
        self.is_enabled()
    }

    /// Whether a NAK comes too late, given the timestamp of the packet after the gap that it reports.
    pub(crate) fn is_gap_dropped(&self, now: Instant, after_gap: Option<u32>) -> bool {
        after_gap.and_then(|timestamp| self.time_to_play(now, timestamp)) == Some(Duration::ZERO)
    }

    /// For how much longer a copy of this packet arrives in time, if late packets are dropped.
    pub(crate) fn time_to_play(&self, now: Instant, timestamp: u32) -> Option<Duration> {
        let age = Duration::from_micros(self.age_micros(now, timestamp).max(0) as u64);
        Some(self.latency()?.saturating_sub(age))
    }

    fn age_micros(&self, now: Instant, packet: u32) -> i32 {
        timestamp(self.epoch, now).wrapping_sub(packet) as i32
    }
}
