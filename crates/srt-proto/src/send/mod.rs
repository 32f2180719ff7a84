//! The sending half: cuts the stream into packets, and paces them within both windows.

mod buffer;
mod feedback;
mod flight;

use std::time::Instant;

use buffer::SendBuffer;
pub(crate) use feedback::ProtocolViolation;
use feedback::Stall;
use flight::{Flight, Sent};

use crate::{
    Config, Stats,
    congestion::{Controller, Pacer},
    handshake::Terms,
    packet::{Data, Envelope, HEADER_LEN},
    seq::SeqSpace,
    timing::{Rtt, earliest},
};

/// Written data may wait this much, or a congestion window if that is more. More would not fill the
/// path any better, and would delay whatever is written next.
const MIN_UNSENT_LIMIT: usize = 512 * 1024;
/// What one segmented UDP send can hold.
const MAX_BATCH_BYTES: usize = 65_000;

#[derive(Debug)]
pub(crate) struct Sender {
    space: SeqSpace,
    max_payload: usize,
    /// Header bytes on the wire, per packet.
    overhead: usize,
    buffer_limit: usize,
    flight_limit: u64,
    max_rate: f64,

    buffer: SendBuffer,
    flight: Flight,
    /// The peer has room for packets before this index.
    peer_limit: u64,
    /// Data to ACK, so it includes the time that the peer holds an ACK back.
    rtt: Rtt,
    stall: Stall,
    controller: Controller,
    pacer: Pacer,
    last_sent_at: Instant,
}

impl Sender {
    pub(crate) fn new(
        now: Instant,
        config: &Config,
        terms: &Terms,
        overhead: usize,
        rtt: Rtt,
    ) -> Self {
        Self {
            space: SeqSpace::new(terms.initial_seq),
            max_payload: terms.mss - overhead,
            overhead,
            buffer_limit: config.send_buffer,
            flight_limit: config.flow_window as u64,
            max_rate: config.max_bandwidth.map_or(f64::INFINITY, |rate| rate as f64),
            buffer: SendBuffer::default(),
            flight: Flight::default(),
            peer_limit: terms.peer_window.into(),
            rtt,
            stall: Stall::default(),
            controller: Controller::new(now, terms.mss),
            pacer: Pacer::new(now),
            last_sent_at: now,
        }
    }

    pub(crate) fn write(&mut self, data: &[u8]) -> usize {
        let taken = data.len().min(self.room());
        self.buffer.write(&data[..taken]);
        taken
    }

    /// Whether there is enough room to be worth waking a blocked writer for.
    pub(crate) fn is_writable(&self) -> bool {
        self.room() >= self.buffer_limit.min(MIN_UNSENT_LIMIT) / 2
    }

    fn room(&self) -> usize {
        let window = self.controller.window().min(self.buffer_limit as u64) as usize;
        let for_unsent = window.max(MIN_UNSENT_LIMIT).saturating_sub(self.buffer.unsent());
        for_unsent.min(self.buffer_limit - self.buffer.unacknowledged())
    }

    pub(crate) fn unacknowledged(&self) -> usize {
        self.buffer.unacknowledged()
    }

    pub(crate) fn acknowledged(&self) -> u64 {
        self.buffer.acknowledged()
    }

    pub(crate) fn rtt(&self) -> &Rtt {
        &self.rtt
    }

    /// Gives the buffers' memory back. Unacknowledged data can no longer be sent afterwards.
    pub(crate) fn release(&mut self) {
        self.buffer.release();
        self.flight.release();
    }

    /// Appends one batch of data packets to the empty `buf`, and returns their segment size.
    pub(crate) fn poll_batch(
        &mut self,
        now: Instant,
        envelope: Envelope,
        max_segments: usize,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> Option<usize> {
        let rate = self.controller.pacing_rate().min(self.max_rate);
        let allowed = self.pacer.allowance(now, rate, self.max_payload + self.overhead);
        let allowed =
            allowed.min(max_segments).min(MAX_BATCH_BYTES / (HEADER_LEN + self.max_payload));
        let mut window_room = self.controller.room_in_packets();

        let (mut first_len, mut wire_bytes) = (None, 0);
        for _ in 0..allowed {
            // Repairs ignore the window: the ACK that would open it is waiting for them.
            let resend = self.flight.next_resend();
            let len = match resend {
                Some((_, packet)) => packet.len,
                None if window_room == 0 => break,
                None if self.has_new_data() => self.buffer.unsent().min(self.max_payload),
                None => {
                    self.controller.on_app_limited();
                    break;
                }
            };
            let segment_len = *first_len.get_or_insert(len);
            if len > segment_len {
                break;
            }

            let stamp = self.controller.on_sent(now, self.wire_size(len));
            let (index, offset) = match resend {
                Some((index, packet)) => {
                    self.flight.on_resent(stamp);
                    stats.packets_retransmitted += 1;
                    (index, packet.offset)
                }
                None => {
                    let (index, offset) = (self.flight.end(), self.buffer.take(len));
                    self.flight.push(Sent {
                        offset,
                        len,
                        stamp,
                        retransmitted: false,
                        awaits_resend: false,
                    });
                    (index, offset)
                }
            };
            Data::encode_header(envelope, self.space.seq(index), index, resend.is_some(), buf);
            self.buffer.copy_to(offset, len, buf);
            stats.packets_sent += 1;
            window_room = window_room.saturating_sub(1);
            wire_bytes += self.wire_size(len);
            if len < segment_len {
                break;
            }
        }

        if allowed > 0 && first_len.is_none() {
            self.pacer.on_passed();
        }
        let segment_size = HEADER_LEN + first_len?;
        self.pacer.on_sent(now, rate, wire_bytes);
        self.last_sent_at = now;
        Some(segment_size)
    }

    /// Whether unsent data waits that the peer has room for.
    fn has_new_data(&self) -> bool {
        let limit = self.peer_limit.min(self.flight.first() + self.flight_limit);
        self.buffer.unsent() > 0 && self.flight.end() < limit
    }

    fn wire_size(&self, payload: usize) -> u64 {
        (payload + self.overhead) as u64
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let only_pacing_holds_back = self.flight.next_resend().is_some()
            || (self.has_new_data() && self.controller.room_in_packets() > 0);
        earliest([
            only_pacing_holds_back.then(|| self.pacer.next_batch_at()),
            self.stall_deadline(),
        ])
    }
}
