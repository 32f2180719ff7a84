//! Choosing what to send next, and writing it out.

use std::time::Instant;

use super::{Sender, buffer::Piece};
use crate::{
    Stats, Transmit,
    packet::{self, Extension, HEADER_LEN, PacketHeader},
};

impl Sender {
    pub(super) fn rate(&self) -> f64 {
        match &self.live_cc {
            Some(live) => self.max_rate.unwrap_or_else(|| live.max_bandwidth()),
            None => self.file_cc.pacing_rate().min(self.max_rate.unwrap_or(f64::INFINITY)),
        }
    }

    fn congestion_room(&self) -> usize {
        if self.live_cc.is_some() { usize::MAX } else { self.file_cc.room_in_packets() }
    }

    /// Whether unsent data waits that the peer and our own buffer have room for.
    pub(super) fn has_new_data(&self) -> bool {
        let limit = self
            .peer_limit
            .saturating_sub(self.window_reserve)
            .min(self.flight.first() + self.flight_limit);
        let has_room = self.flight.end() < limit && self.buffer.in_flight() < self.buffer_limit;
        self.buffer.unsent() > 0
            && (has_room || self.stall.may_probe)
            && self.keys.as_ref().is_none_or(|keys| keys.is_ready())
    }

    fn has_parity(&self) -> bool {
        self.encoder.as_ref().is_some_and(|encoder| encoder.has_parity())
    }

    pub(super) fn pacing_deadline(&self) -> Option<Instant> {
        let only_pacing_holds_back = self.flight.next_resend().is_some()
            || self.has_parity()
            || (self.has_new_data() && self.congestion_room() > 0);
        only_pacing_holds_back.then(|| self.pacer.next_batch_at())
    }

    /// Appends a key announcement or a drop request, if one is due.
    pub(crate) fn poll_control(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        let retry_after =
            self.keys.as_ref().and_then(|keys| keys.deadline()).map(|_| self.patience());
        if let Some(request) =
            self.keys.as_mut().and_then(|keys| keys.poll_km_request(now, retry_after?))
        {
            Extension::KmRequest(request).encode(header, buf);
            return true;
        }
        if self.poll_skip(header, buf) {
            return true;
        }
        let Some((index, piece)) =
            self.flight.next_resend().filter(|(_, piece)| piece.has_expired(now))
        else {
            return false;
        };
        // From the message's first packet on, or libsrt would wait for the rest of what it holds.
        let first = index - u64::from(piece.position);
        let end = self.flight.abandon_from(now, first, stats);
        packet::encode_drop_request(header, self.space.seq(first), self.space.seq(end - 1), buf);
        true
    }

    /// Appends one batch of data packets to the empty `buf`, and returns their segment size.
    pub(crate) fn poll_batch(
        &mut self,
        now: Instant,
        header: PacketHeader,
        max_segments: usize,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> Option<usize> {
        if self.is_at_rest() && !self.has_parity() {
            self.file_cc.on_app_limited();
            self.pacer.on_idle();
            return None;
        }
        let rate = self.rate();
        let allowed = self.pacer.budget(now, rate, self.max_payload + self.overhead);
        let framing = HEADER_LEN + self.tag_len;
        let allowed =
            allowed.min(max_segments).min(Transmit::MAX_LEN / (framing + self.max_payload));
        if let Some(encoder) = self.encoder.as_mut().filter(|_| allowed > 0)
            && encoder.poll_parity(self.space, header.destination, buf)
        {
            stats.parity_packets_sent += 1;
            self.pacer.on_sent(now, rate, (buf.len() + self.overhead - framing) as u64);
            return Some(buf.len());
        }
        let mut room = self.congestion_room();

        let (mut first_len, mut wire_bytes) = (None, 0);
        for _ in 0..allowed {
            if room > 0 && self.has_new_data() {
                self.drop_expired(now, stats);
            }
            let has_new = room > 0 && self.has_new_data();
            // Repairs ignore the window: the ACK that would open it is waiting for them. They go
            // first, unless the receiver would rather lose a packet than have the next ones late.
            let resend = self.flight.next_resend().filter(|(_, piece)| {
                !(piece.has_expired(now) || has_new && self.lifetime.is_some())
            });
            let len = match resend {
                Some((_, piece)) => piece.len,
                None if has_new => self.buffer.next_len(self.max_payload),
                None => {
                    if room > 0 {
                        self.file_cc.on_app_limited();
                    }
                    break;
                }
            };
            let segment_len = *first_len.get_or_insert(len);
            if len > segment_len {
                break;
            }

            let transmission = self.file_cc.on_sent(now, self.wire_size(len));
            let (index, piece) =
                resend.unwrap_or_else(|| self.cut_packet(now, len, header.timestamp));
            if resend.is_some() {
                self.flight.on_resent(transmission);
                stats.packets_retransmitted += 1;
                stats.bytes_retransmitted += len as u64;
            } else {
                self.flight.push(piece, transmission);
            }
            self.encode(header, index, &piece, resend.is_some(), buf);
            stats.packets_sent += 1;
            stats.bytes_sent += len as u64;
            room = room.saturating_sub(1);
            wire_bytes += self.wire_size(len);
            if len < segment_len || self.has_parity() {
                break;
            }
        }

        if allowed > 0 && first_len.is_none() {
            self.pacer.on_idle();
        }
        let segment_size = framing + first_len?;
        self.pacer.on_sent(now, rate, wire_bytes);
        self.last_sent_at = now;
        Some(segment_size)
    }

    fn cut_packet(&mut self, now: Instant, len: usize, timestamp: u32) -> (u64, Piece) {
        let (index, mut piece) = (self.flight.end(), self.buffer.take(len, timestamp));
        piece.header.key =
            self.keys.as_mut().map(|keys| keys.select_key(now, index, self.flight.first()));
        piece.expires = piece.expires.filter(|_| self.can_abandon);
        self.stall.may_probe = false;
        (index, piece)
    }

    fn encode(
        &mut self,
        header: PacketHeader,
        index: u64,
        piece: &Piece,
        retransmitted: bool,
        buf: &mut Vec<u8>,
    ) {
        let seq = self.space.seq(index);
        piece.header.encode(header.destination, seq, retransmitted, buf);
        let (start, parts) = (buf.len(), self.buffer.slices(piece));
        if let Some((keys, parity)) = self.keys.as_ref().zip(piece.header.key) {
            keys.encrypt(
                parity,
                &piece.header.to_bytes(header.destination, seq, false),
                parts,
                buf,
            );
        } else {
            parts.into_iter().for_each(|part| buf.extend_from_slice(part));
        }
        if let Some(encoder) = self.encoder.as_mut().filter(|_| !retransmitted) {
            encoder.on_packet(index, piece.header, &buf[start..]);
        }
    }
}
