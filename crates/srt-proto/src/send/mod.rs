//! The sending half: takes the application's data, and paces it out as packets.

mod buffer;
mod feedback;
mod flight;
mod link;
mod transmit;

use std::time::{Duration, Instant};

use buffer::SendBuffer;
use feedback::Stall;
use flight::Flight;
use link::LinkProgress;

use crate::{
    Config, KeyState, Mode, SendOptions, Stats,
    congestion::{FileCc, LiveCc, Pacer},
    crypto::SendKeys,
    fec::{Arq, Encoder, PARITY_OVERHEAD},
    handshake::Negotiated,
    seq::{SeqNo, SeqSpace},
    timing::{RateLimiter, Rtt, earliest, timestamp},
};

/// In the reliable modes, written data may wait this much, or a congestion window if that is more.
/// More would not fill the path any better, and would delay whatever is written next.
const MIN_UNSENT_LIMIT: usize = 512 * 1024;
/// A live message is kept at least this long, so that a large frame can go out whole.
const MIN_LIVE_LIFETIME: Duration = Duration::from_millis(1020);
/// Expired messages are cleared in lots, because clearing moves bytes.
const EXPIRY_SLACK: Duration = Duration::from_millis(100);
/// Gives the peer's reader time to take the last message. When a SHUTDOWN comes, libsrt discards the
/// live messages that are not due yet, and in any mode the message that is just being read.
const READER_MARGIN: Duration = Duration::from_millis(100);
/// After an outage a live receiver moves on only when a fresh packet fits its window, so this much
/// of the window is kept for probes.
const LIVE_WINDOW_RESERVE: u64 = 32;
/// Without timed delivery, an older libsrt waits for ever for the last packet of a drop request.
const OLDEST_DROPPING_PEER: u32 = 0x01_05_02;

#[derive(Debug)]
pub(crate) struct Sender {
    space: SeqSpace,
    /// Timestamps count from here.
    epoch: Instant,
    max_payload: usize,
    max_message: usize,
    /// What a packet has on the wire besides its payload, and how much of that is the cipher's tag.
    overhead: usize,
    tag_len: usize,
    buffer_limit: usize,
    flight_limit: u64,
    window_reserve: u64,
    max_rate: Option<f64>,
    latency: Option<Duration>,
    /// How long a live message is worth sending, if the receiver does without late ones.
    lifetime: Option<Duration>,
    /// If not, a message expires only while none of it has been sent.
    can_abandon: bool,

    buffer: SendBuffer,
    flight: Flight,
    /// The peer has room for packets before this index.
    peer_limit: u64,
    /// Data to ACK, so it includes the time that the peer holds an ACK back.
    rtt: Rtt,
    stall: Stall,
    /// For loss reports.
    rate_limiter: RateLimiter,
    /// Measures the path in every mode, and sets the pace unless there is a live rate.
    file_cc: FileCc,
    live_cc: Option<LiveCc>,
    pacer: Pacer,
    last_sent_at: Instant,
    /// When the peer plays the last message written.
    last_play_time: Option<Instant>,
    /// When a message was last written or acknowledged. Absent in stream mode.
    last_message_at: Option<Instant>,
    pub(crate) keys: Option<Box<SendKeys>>,
    encoder: Option<Box<Encoder>>,
    arq: Arq,
    link: Option<Box<LinkProgress>>,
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
        let lifetime = negotiated
            .send_latency
            .zip(config.live.send_drop_delay)
            .filter(|_| negotiated.peer_too_late_drop);
        Self {
            space: SeqSpace::new(negotiated.send_seq),
            epoch,
            max_payload,
            max_message: if is_live {
                max_payload.min(config.live.payload_size)
            } else {
                // The peer must hold a whole message at once, and libsrt keeps one place free.
                let packets = config.flow_window.min(negotiated.peer_window as usize - 1);
                config.send_buffer.min(packets * max_payload)
            },
            overhead,
            tag_len,
            buffer_limit: config.send_buffer,
            flight_limit: config.flow_window as u64,
            window_reserve: if lifetime.is_some() {
                LIVE_WINDOW_RESERVE.min(peer_window / 4)
            } else {
                0
            },
            max_rate: config.max_bandwidth.map(|rate| rate as f64),
            latency: negotiated.send_latency,
            lifetime: lifetime.map(|(latency, delay)| {
                (latency + delay + Duration::from_millis(20)).max(MIN_LIVE_LIFETIME)
            }),
            can_abandon: lifetime.is_some() || negotiated.peer_version >= OLDEST_DROPPING_PEER,
            buffer: SendBuffer::default(),
            flight: Flight::default(),
            peer_limit: peer_window,
            rtt,
            stall: Stall::default(),
            rate_limiter: RateLimiter::new(now),
            file_cc: FileCc::new(now, negotiated.mss),
            live_cc: is_live.then(|| LiveCc::new(now, config)),
            pacer: Pacer::new(now),
            last_sent_at: now,
            last_play_time: None,
            last_message_at: None,
            keys,
            encoder: negotiated.fec.map(|fec| Box::new(Encoder::new(fec.matrix))),
            arq: negotiated.fec.map_or(Arq::Always, |fec| fec.arq),
            link: None,
        }
    }

    /// Takes as much of a stream as there is room for.
    pub(crate) fn write(&mut self, data: &[u8]) -> usize {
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
        let expires = earliest([after(origin, self.lifetime), after(now, options.ttl)]);
        self.buffer.write_message(
            data,
            timestamp(self.epoch, origin),
            !options.out_of_order,
            expires,
        );
        self.last_play_time = self.last_play_time.max(after(origin, self.latency));
        self.last_message_at = Some(now);
        self.on_input(now, data.len());
        true
    }

    fn on_input(&mut self, now: Instant, len: usize) {
        let wire_size = self.wire_size(len);
        if let Some(rate) = &mut self.live_cc {
            rate.on_input(now, wire_size);
        }
    }

    /// Whether there is enough room to be worth waking a blocked writer for.
    pub(crate) fn is_writable(&self) -> bool {
        self.is_filled_below(2)
    }

    fn is_filled_below(&self, fraction: usize) -> bool {
        self.buffer.unsent() < self.unsent_limit() / fraction
            && self.buffer.unsent_messages() < self.flight_limit as usize / fraction
    }

    fn unsent_limit(&self) -> usize {
        let wanted = if self.live_cc.is_some() {
            u64::MAX
        } else {
            self.file_cc.window().max(MIN_UNSENT_LIMIT as u64)
        };
        wanted.min(self.buffer_limit as u64) as usize
    }

    pub(crate) fn max_message(&self) -> usize {
        self.max_message
    }

    pub(crate) fn next_seq(&self) -> SeqNo {
        self.space.seq(self.flight.end())
    }

    pub(crate) fn latency(&self) -> Duration {
        self.latency.unwrap_or_default()
    }

    pub(crate) fn unacknowledged(&self) -> usize {
        self.buffer.in_flight() + self.buffer.unsent()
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
        self.keys.as_ref().is_some_and(|keys| keys.is_exhausted(self.flight.end()))
    }

    pub(crate) fn rtt(&self) -> &Rtt {
        &self.rtt
    }

    /// Gives the buffers' memory back. Unacknowledged data can no longer be sent afterwards.
    pub(crate) fn release(&mut self) {
        self.buffer.release();
        self.flight.release();
    }

    fn wire_size(&self, payload: usize) -> u64 {
        (payload + self.overhead) as u64
    }

    pub(crate) fn expiry_deadline(&self) -> Option<Instant> {
        self.buffer.next_expiry()?.checked_add(EXPIRY_SLACK)
    }

    fn drop_expired(&mut self, now: Instant, stats: &mut Stats) {
        if self.buffer.next_expiry().is_some_and(|at| at <= now) {
            // An overloaded live stream would otherwise clear a message or two before each batch.
            let cutoff = if self.lifetime.is_some() { now + EXPIRY_SLACK } else { now };
            stats.packets_expired += self.buffer.drop_expired(cutoff, self.max_payload);
        }
    }

    pub(crate) fn on_timeout(&mut self, now: Instant, stats: &mut Stats) {
        if self.expiry_deadline().is_some_and(|at| at <= now) {
            self.drop_expired(now, stats);
        }
        if self.stall_deadline().is_some_and(|at| at <= now) {
            self.on_stall(now, stats);
        }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let keys = self.keys.as_ref().and_then(|keys| keys.deadline());
        if self.is_at_rest() && self.encoder.is_none() {
            return keys;
        }
        earliest([self.pacing_deadline(), self.stall_deadline(), self.expiry_deadline(), keys])
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        stats.bytes_acknowledged = self.buffer.acknowledged();
        stats.pacing_rate = self.rate() as u64;
        stats.packets_in_flight = self.flight.end() - self.flight.first();
        stats.peer_window = self.peer_limit.saturating_sub(self.flight.first());
        stats.send_buffer_bytes = self.unacknowledged();
        stats.send_latency = self.latency;
        stats.send_key_state = self.keys.as_ref().map_or(KeyState::Unsecured, |keys| keys.state);
        stats.key_length = self.keys.as_ref().map(|keys| keys.length());
        stats.cipher = self.keys.as_ref().map(|keys| keys.cipher());
        stats.send_key_changes = self.keys.as_ref().map_or(0, |keys| keys.refreshes);
    }
}
