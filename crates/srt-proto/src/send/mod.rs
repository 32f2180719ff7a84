//! The sender: takes the application's data, and paces it out as packets.
//!
//! See draft-sharabayko-srt, section 5, "SRT Packet Pacing and Congestion Control". Packets leave in
//! batches of about a millisecond, for one GSO send, and not one by one. Where the receiver drops late
//! packets, new ones go before retransmissions; the draft has it the other way round.
//!
//! Packets are named by an index that counts from 0 and, unlike a sequence number, never wraps.

mod arq;
pub(crate) mod bonding;
mod buffer;
mod coalescing;
mod in_flight;
mod limits;
mod transmit;

use std::time::{Duration, Instant};

use arq::SendArq;
use bonding::LinkSender;
use buffer::SendBuffer;
use coalescing::Coalescing;
pub(crate) use coalescing::MAX_MESSAGES as MAX_HELD_MESSAGES;
use limits::SendLimits;

use crate::{
    CloseReason, Config, KeyState, Mode, SendOptions, SocketId, Stats,
    close::Fault,
    congestion::{LiveCc, Pacer},
    crypto::SendKeys,
    fec::{Encoder, PARITY_OVERHEAD},
    handshake::Negotiated,
    packet::{Ack, AckDetails, nak::LossReport},
    seq::SeqNo,
    timing::{Rtt, earliest, timestamp},
    too_late_drop::SenderDrop,
};

/// In the reliable modes, written data may wait this much, or a congestion window if that is more.
/// More would not fill the path any better, and would delay whatever is written next.
const MIN_UNSENT_LIMIT: usize = 512 * 1024;
/// Expired messages are cleared in batches, because clearing moves bytes.
const EXPIRY_SLACK: Duration = Duration::from_millis(100);
/// Gives the peer's reader time to take the last message. When a SHUTDOWN comes, libsrt discards the
/// live messages that are not due yet, and in any mode the message that is just being read.
const READER_MARGIN: Duration = Duration::from_millis(100);
/// After an outage a live receiver moves on only when a fresh packet fits its window, so this much
/// of the window is kept for probes.
pub(crate) const LIVE_WINDOW_RESERVE: u64 = 32;
/// Without timed delivery, an older libsrt waits for ever for the last packet of a drop request.
const OLDEST_DROPPING_PEER: u32 = 0x01_05_02;

#[derive(Debug)]
pub(crate) struct Sender {
    /// Timestamps count from here.
    epoch: Instant,
    max_payload: usize,
    max_message: usize,
    /// Of the cipher's authentication tag.
    tag_len: usize,
    limits: SendLimits,
    window_reserve: u64,
    /// As the peer's handshake states it.
    peer_flow_window: u32,
    max_rate: Option<f64>,
    latency: Option<Duration>,
    peer_handles_drop_requests: bool,

    buffer: SendBuffer,
    arq: SendArq,
    /// The peer has room for packets before this index.
    peer_limit: u64,
    /// One new packet may go out although the window is full.
    may_probe_window: bool,
    /// The peer's window has held up live data, and the backlog is yet to clear.
    is_behind_window: bool,
    live_cc: Option<LiveCc>,
    pacer: Pacer,
    coalescing: Coalescing,
    /// What was unacknowledged when the buffers were given up.
    packets_released: u64,
    /// When the peer plays the last message written.
    last_play_time: Option<Instant>,
    /// When a message was last written or acknowledged. Absent in stream mode.
    last_message_at: Option<Instant>,
    /// For how long there has been unacknowledged data, up to `counted_until`.
    send_duration: Duration,
    counted_until: Instant,
    /// Live messages that expired before they had a sequence number. A link has its group's count.
    pub(crate) expired_unsent: u64,
    pub(crate) keys: Option<Box<SendKeys>>,
    encoder: Option<Box<Encoder>>,
    link: Option<Box<LinkSender>>,
}

impl Sender {
    pub(crate) fn new(
        now: Instant,
        epoch: Instant,
        config: &Config,
        negotiated: &Negotiated,
        overhead: usize,
        rtt: Rtt,
        keys: Option<Box<SendKeys>>,
    ) -> Self {
        let tag_len = keys.as_ref().map_or(0, |keys| keys.tag_len());
        let (is_live, overhead) = (config.mode == Mode::Live, overhead + tag_len);
        let reserved = overhead + negotiated.fec.map_or(0, |_| PARITY_OVERHEAD);
        let max_payload = negotiated.mss.saturating_sub(reserved).max(1);
        let peer_window = u64::from(negotiated.peer_window);
        let too_late_drop = SenderDrop::new(epoch, config, negotiated);
        Self {
            epoch,
            max_payload,
            max_message: if is_live {
                max_payload.min(config.live.payload_size)
            } else {
                // The peer must hold a whole message at once, and libsrt keeps one place free.
                let packets = config.flow_window.min(negotiated.peer_window as usize - 1);
                config.send_buffer.min(packets * max_payload)
            },
            tag_len,
            limits: SendLimits::new(now, config, negotiated),
            window_reserve: LIVE_WINDOW_RESERVE.min(peer_window / 4),
            peer_flow_window: negotiated.peer_window,
            max_rate: config.max_bandwidth.map(|rate| rate as f64),
            latency: negotiated.send_latency,
            peer_handles_drop_requests: negotiated.peer_version >= OLDEST_DROPPING_PEER,
            buffer: SendBuffer::default(),
            arq: SendArq::new(now, negotiated, overhead, rtt, too_late_drop),
            peer_limit: peer_window,
            may_probe_window: false,
            is_behind_window: false,
            live_cc: is_live.then(|| LiveCc::new(now, config)),
            pacer: Pacer::new(now),
            coalescing: Coalescing::new(now),
            packets_released: 0,
            last_play_time: None,
            last_message_at: None,
            send_duration: Duration::ZERO,
            counted_until: now,
            expired_unsent: 0,
            keys,
            encoder: negotiated.fec.map(|fec| Box::new(Encoder::new(fec.matrix))),
            link: None,
        }
    }

    /// Takes the options that can change once connected.
    pub(crate) fn configure(&mut self, now: Instant, config: &Config) {
        self.max_rate = config.max_bandwidth.map(|rate| rate as f64);
        if let Some(live_cc) = &mut self.live_cc {
            live_cc.configure(config);
        }
        self.pacer.on_rate_change(now, self.rate());

        let (old, new) = (self.arq.too_late_drop, self.arq.too_late_drop.configured(config));
        self.arq.too_late_drop = new;
        // A link's packets expire in its group.
        if new.threshold() == old.threshold() || self.link.is_some() {
            return;
        }
        let expiry = |timestamp, expires: Option<Instant>, has_ttl| {
            earliest([new.drop_time_of(now, timestamp), expires.filter(|_| has_ttl)])
        };
        self.buffer.change_expiries(expiry);
        let can_drop = self.can_drop_sent_packets();
        for sent in self.arq.flight.blocks_mut() {
            sent.expires =
                expiry(sent.header.timestamp, sent.expires, sent.has_ttl).filter(|_| can_drop);
        }
    }

    /// FEC needs the latency for its matrix, and a group for changing links.
    pub(crate) fn set_coalescing(&mut self, is_enabled: bool, id: SocketId) {
        let is_plain = self.latency.is_some() && self.encoder.is_none() && self.link.is_none();
        self.coalescing.set_enabled(is_enabled && is_plain, id);
    }

    pub(crate) fn held_until(&self) -> Option<Instant> {
        self.coalescing.held_until().filter(|_| self.buffer.unsent() > 0)
    }

    /// Whether something is unsent that might have left by now without coalescing.
    pub(crate) fn has_held_messages(&self) -> bool {
        self.coalescing.was_held() && self.buffer.unsent() > 0
    }

    /// If not, a message expires only while none of it has been sent.
    fn can_drop_sent_packets(&self) -> bool {
        self.arq.too_late_drop.is_enabled() || self.peer_handles_drop_requests
    }

    /// Takes as much of a stream as there is room for.
    pub(crate) fn write(&mut self, now: Instant, data: &[u8]) -> usize {
        self.count_send_duration(now);
        let taken = data.len().min(self.unsent_limit().saturating_sub(self.buffer.unsent()));
        self.buffer.write(&data[..taken]);
        taken
    }

    /// Takes a message of 1 to [`max_message`](Self::max_message) bytes, if there is any room.
    pub(crate) fn write_message(
        &mut self,
        now: Instant,
        data: &[u8],
        options: SendOptions,
    ) -> bool {
        if !self.is_filled_below(1) {
            return false;
        }
        let origin = options.source_time.unwrap_or(now).max(self.epoch);
        let after = |start: Instant, time: Option<Duration>| start.checked_add(time?);
        let expires = earliest([self.arq.too_late_drop.drop_time(origin), after(now, options.ttl)]);
        self.count_send_duration(now);
        self.buffer.write_message(
            data,
            self.max_payload,
            timestamp(self.epoch, origin),
            !options.out_of_order,
            expires,
            options.ttl.is_some(),
        );
        self.last_play_time = self.last_play_time.max(after(origin, self.latency));
        self.last_message_at = Some(now);
        self.on_input(now, data.len());
        // A low maximum bandwidth would only take the batch apart again.
        let (rate, batch) = (self.rate(), self.arq.wire_size(MAX_HELD_MESSAGES * data.len()));
        let may_wait = options.ttl.is_none() && Pacer::allows_at_once(rate, batch);
        self.coalescing.on_message(
            now,
            (origin, data.len()),
            self.buffer.unsent_messages(),
            may_wait,
        );
        true
    }

    /// Call it before data enters or leaves the buffer.
    fn count_send_duration(&mut self, now: Instant) {
        if !self.is_at_rest() {
            self.send_duration += now.saturating_duration_since(self.counted_until);
        }
        self.counted_until = self.counted_until.max(now);
    }

    fn on_input(&mut self, now: Instant, len: usize) {
        let wire_size = self.arq.wire_size(len);
        let Some(live_cc) = &mut self.live_cc else { return };
        live_cc.on_input(now, wire_size);
        self.limits.on_input(now, len, (self.buffer.unsent(), self.buffer.unsent_messages()));
    }

    /// A live buffer that has grown in an outage shrinks again as it is acknowledged.
    fn trim(&mut self) {
        if self.live_cc.is_some() {
            self.buffer.trim();
            self.arq.flight.trim();
        }
    }

    /// Whether there is enough room to be worth waking a blocked writer for.
    pub(crate) fn is_writable(&self) -> bool {
        self.is_filled_below(2)
    }

    fn is_filled_below(&self, fraction: usize) -> bool {
        self.buffer.unsent() < self.unsent_limit() / fraction
            && self.buffer.unsent_messages() < self.limits.packets() as usize / fraction
    }

    fn unsent_limit(&self) -> usize {
        let wanted = if self.live_cc.is_some() {
            u64::MAX
        } else {
            self.arq.file_cc.window().max(MIN_UNSENT_LIMIT as u64)
        };
        wanted.min(self.limits.bytes() as u64) as usize
    }

    pub(crate) fn max_message(&self) -> usize {
        self.max_message
    }

    pub(crate) fn next_seq(&self) -> SeqNo {
        self.arq.space.seq(self.arq.flight.end())
    }

    pub(crate) fn initial_seq(&self) -> SeqNo {
        self.arq.space.seq(0)
    }

    /// The sequence number and the message number of the next message, if none before it expires unsent.
    pub(crate) fn next_message(&self) -> (SeqNo, u32) {
        let index = self.arq.flight.end() + self.buffer.unsent_message_packets();
        (self.arq.space.seq(index), self.buffer.next_message_number())
    }

    /// From the oldest timestamp in the buffer to the newest.
    fn span(&self) -> Duration {
        let (sent, unsent) = (self.arq.flight.timestamps(), self.buffer.timestamps());
        let Some(((first, _), (_, last))) = sent.or(unsent).zip(unsent.or(sent)) else {
            return Duration::ZERO;
        };
        // Source times may go backwards.
        Duration::from_micros((last.wrapping_sub(first) as i32).max(0) as u64)
    }

    pub(crate) fn latency(&self) -> Duration {
        self.latency.unwrap_or_default()
    }

    pub(crate) fn unacknowledged(&self) -> usize {
        self.buffer.in_flight() + self.buffer.unsent()
    }

    fn unacknowledged_packets(&self) -> u64 {
        let unsent = self.buffer.unsent().div_ceil(self.max_payload);
        let unsent = unsent.max(self.buffer.unsent_messages()) as u64;
        (self.arq.flight.undropped() + unsent).max(self.packets_released)
    }

    /// The usual case at a receiving end, which then touches little of the sender's memory.
    fn is_at_rest(&self) -> bool {
        self.unacknowledged() == 0
    }

    /// From when on a SHUTDOWN cannot cost the peer's reader anything that has been acknowledged.
    pub(crate) fn played_out_at(&self) -> Option<Instant> {
        self.last_play_time.max(self.last_message_at).map(|time| time + READER_MARGIN)
    }

    /// Whether everything written has been acknowledged and, in live mode, is past its play time.
    pub(crate) fn is_delivered(&self, now: Instant) -> bool {
        self.unacknowledged() == 0 && self.last_play_time.is_none_or(|at| at <= now)
    }

    pub(crate) fn has_exhausted_key(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.is_exhausted(self.arq.flight.end()))
    }

    pub(crate) fn rtt(&self) -> &Rtt {
        &self.arq.rtt
    }

    /// Gives the buffers' memory back. Unacknowledged data can no longer be sent afterwards.
    pub(crate) fn release(&mut self) {
        self.packets_released = self.unacknowledged_packets();
        self.buffer.release();
        self.arq.flight.release();
    }

    pub(crate) fn expiry_deadline(&self) -> Option<Instant> {
        self.buffer.next_expiry()?.checked_add(EXPIRY_SLACK)
    }

    /// Drops the unsent messages that are past their TTL or their too-late drop time.
    fn drop_expired(&mut self, now: Instant, stats: &mut Stats) {
        if self.buffer.next_expiry().is_some_and(|at| at <= now) {
            self.count_send_duration(now);
            let cutoff = self.arq.too_late_drop.cutoff(now, EXPIRY_SLACK);
            let packets = self.buffer.drop_expired(now, cutoff, self.max_payload);
            tracing::debug!(packets, "expired before being sent");
            stats.packets_expired += packets;
            if self.live_cc.is_some() {
                self.expired_unsent += packets;
            }
        }
    }

    pub(crate) fn on_timeout(&mut self, now: Instant, stats: &mut Stats) {
        if self.expiry_deadline().is_some_and(|at| at <= now) {
            self.drop_expired(now, stats);
        }
        if self.retransmission_deadline().is_some_and(|at| at <= now) {
            self.may_probe_window |= self.arq.flight.is_empty();
            self.coalescing.on_loss(now);
            self.arq.on_timeout(now, stats);
        }
    }

    fn retransmission_deadline(&self) -> Option<Instant> {
        if !self.arq.flight.is_empty() {
            return self.arq.deadline();
        }
        let is_blocked = self.buffer.unsent() > 0 && !self.has_new_data() && !self.may_probe_window;
        is_blocked.then(|| self.arq.window_probe_time())
    }

    pub(crate) fn on_ack(&mut self, now: Instant, ack: &Ack) -> Result<(), Fault> {
        let Some(next) = self.arq.space.index(ack.next, self.arq.flight.first()) else {
            return Ok(());
        };
        let next = bonding::on_ack(self, next, ack.details);
        if next > self.arq.flight.end() {
            return Err(Fault(CloseReason::ROGUE, "ACK of a packet that was never sent"));
        }
        if let Some(details) = ack.details {
            // Taking the greater makes a reordered ACK harmless.
            self.peer_limit = self.peer_limit.max(next + u64::from(details.free_packets));
        }
        if let Some(rtt) = ack.details.and_then(AckDetails::rtt) {
            self.coalescing.on_rtt(rtt, self.latency());
        }
        let bytes = self.arq.on_ack(now, next);
        if bytes > 0 {
            self.count_send_duration(now);
            self.buffer.acknowledge(bytes);
            self.trim();
            self.last_message_at = self.last_message_at.and(Some(now));
        }
        Ok(())
    }

    pub(crate) fn on_nak(
        &mut self,
        now: Instant,
        report: LossReport<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        self.coalescing.on_loss(now);
        self.arq.on_nak(now, report, stats)
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let keys = self.keys.as_ref().and_then(|keys| keys.deadline());
        if self.is_at_rest() && self.encoder.is_none() {
            return keys;
        }
        earliest([
            self.pacing_deadline(),
            self.retransmission_deadline(),
            self.expiry_deadline(),
            keys,
        ])
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        stats.bytes_acknowledged = self.buffer.acknowledged();
        stats.pacing_rate = self.rate() as u64;
        stats.packets_in_flight = self.arq.flight.end() - self.arq.flight.first();
        stats.peer_window = self.peer_limit.saturating_sub(self.arq.flight.first());
        stats.send_buffer_bytes = self.unacknowledged();
        stats.send_buffer_packets = self.unacknowledged_packets();
        stats.send_buffer_span = self.span();
        stats.send_buffer_room = self.limits.bytes().saturating_sub(self.unacknowledged());
        stats.send_duration = self.send_duration;
        stats.congestion_window = match self.live_cc {
            Some(_) => self.peer_flow_window.into(),
            None => self.arq.file_cc.window() / self.arq.wire_size(self.max_payload),
        };
        stats.send_latency = self.latency;
        stats.send_key_state = self.keys.as_ref().map_or(KeyState::Unsecured, |keys| keys.state);
        stats.key_length = self.keys.as_ref().map(|keys| keys.length());
        stats.cipher = self.keys.as_ref().map(|keys| keys.cipher());
        stats.send_key_changes = self.keys.as_ref().map_or(0, |keys| keys.refreshes);
    }
}
