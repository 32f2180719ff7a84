//! What the sender may send next, and putting that into packets.

use std::time::Instant;

use super::{Sender, bonding, buffer::Block};
use crate::{
    Stats, Transmit,
    packet::{self, Extension, HEADER_LEN, PacketHeader},
};

impl Sender {
    pub(super) fn rate(&self) -> f64 {
        match &self.live_cc {
            Some(live) => self.max_rate.unwrap_or_else(|| live.max_bandwidth()),
            None => self.arq.file_cc.pacing_rate().min(self.max_rate.unwrap_or(f64::INFINITY)),
        }
    }

    fn congestion_room(&self) -> usize {
        if self.live_cc.is_some() { usize::MAX } else { self.arq.file_cc.room_in_packets() }
    }

    fn has_room_at_peer(&self) -> bool {
        let reserve = if self.arq.too_late_drop.is_enabled() { self.window_reserve } else { 0 };
        self.arq.flight.end() + reserve < self.peer_limit
    }

    pub(super) fn has_room_in_flight(&self) -> bool {
        self.arq.flight.end() - self.arq.flight.first() < self.limits.packets()
            && self.buffer.in_flight() < self.limits.bytes()
    }

    /// Counts each backlog that the peer's window causes. In an outage any window fills.
    fn count_if_window_is_full(&mut self, stats: &mut Stats) {
        if self.buffer.unsent() == 0 {
            self.is_behind_window = false;
        } else if !self.is_behind_window && !self.has_room_at_peer() {
            self.is_behind_window = true;
            stats.peer_window_full += u64::from(!self.arq.is_peer_silent());
        }
    }

    /// Whether unsent data waits that the peer and our own buffer have room for.
    pub(super) fn has_new_data(&self) -> bool {
        self.buffer.unsent() > 0
            && ((self.has_room_at_peer() && self.has_room_in_flight()) || self.may_probe_window)
            && self.keys.as_ref().is_none_or(|keys| keys.is_ready())
    }

    fn has_parity(&self) -> bool {
        self.encoder.as_ref().is_some_and(|encoder| encoder.has_parity())
    }

    pub(super) fn pacing_deadline(&self) -> Option<Instant> {
        let only_pacing_holds_back = self.arq.flight.next_retransmission().is_some()
            || self.has_parity()
            || (self.has_new_data() && self.congestion_room() > 0);
        let paced = only_pacing_holds_back.then(|| self.pacer.next_batch_at())?;
        Some(self.coalescing.held_until().map_or(paced, |held| held.max(paced)))
    }

    /// Appends a KMREQ or a drop request, if one is due.
    pub(crate) fn poll_control(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        let retry_after =
            self.keys.as_ref().and_then(|keys| keys.deadline()).map(|_| self.arq.rto());
        if let Some(request) =
            self.keys.as_mut().and_then(|keys| keys.poll_km_request(now, retry_after?))
        {
            Extension::KmRequest(request).encode(header, buf);
            return true;
        }
        if bonding::poll_drop_request(self, header, buf) {
            return true;
        }
        let Some((index, block)) =
            self.arq.flight.next_retransmission().filter(|(_, block)| block.has_expired(now))
        else {
            return false;
        };
        // From the message's first packet on, or libsrt would wait for the rest of what it holds.
        let first = index - u64::from(block.position);
        let end = self.arq.flight.drop_from(now, first, stats);
        tracing::debug!(
            first = self.arq.space.seq(first).value(),
            packets = end - first,
            "expired, and drop requested"
        );
        packet::encode_drop_request(
            header,
            self.arq.space.seq(first),
            self.arq.space.seq(end - 1),
            buf,
        );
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
        if self.live_cc.is_some() {
            self.count_if_window_is_full(stats);
        }
        let is_held = self.coalescing.held_until().is_some_and(|until| now < until);
        if is_held || (self.is_at_rest() && !self.has_parity()) {
            self.arq.file_cc.on_app_limited();
            self.pacer.on_idle();
            return None;
        }
        let rate = self.rate();
        let allowed = self.pacer.budget(now, rate, self.arq.wire_size(self.max_payload) as usize);
        let framing = HEADER_LEN + self.tag_len;
        let allowed =
            allowed.min(max_segments).min(Transmit::MAX_LEN / (framing + self.max_payload));
        if let Some(encoder) = self.encoder.as_mut().filter(|_| allowed > 0)
            && encoder.poll_parity(self.arq.space, header.destination, buf)
        {
            stats.parity_packets_sent += 1;
            self.pacer.on_sent(now, rate, self.arq.wire_size(buf.len()) - framing as u64);
            return Some(buf.len());
        }
        let mut room = self.congestion_room();

        let (mut first_len, mut wire_bytes) = (None, 0);
        for _ in 0..allowed {
            if room > 0 && self.has_new_data() {
                self.drop_expired(now, stats);
            }
            let has_new = room > 0 && self.has_new_data();
            // Retransmissions ignore the window: the ACK that would open it is waiting for them.
            let retransmission = self.arq.flight.next_retransmission().filter(|(_, block)| {
                !(block.has_expired(now) || has_new && self.arq.too_late_drop.prefers_new_data())
            });
            let len = match retransmission {
                Some((_, block)) => block.len,
                None if has_new => self.buffer.next_len(self.max_payload),
                None => {
                    if room > 0 {
                        self.arq.file_cc.on_app_limited();
                    }
                    break;
                }
            };
            let segment_len = *first_len.get_or_insert(len);
            if len > segment_len {
                break;
            }

            let transmission = self.arq.file_cc.on_sent(now, self.arq.wire_size(len));
            let (index, block) =
                retransmission.unwrap_or_else(|| self.packetize(now, len, header.timestamp));
            if retransmission.is_some() {
                self.arq.flight.on_retransmitted(transmission);
                stats.packets_retransmitted += 1;
                stats.bytes_retransmitted += len as u64;
            } else {
                self.arq.flight.push(block, transmission);
            }
            self.encode(header, index, &block, retransmission.is_some(), buf);
            stats.packets_sent += 1;
            stats.bytes_sent += len as u64;
            room = room.saturating_sub(1);
            wire_bytes += self.arq.wire_size(len);
            if len < segment_len || self.has_parity() {
                break;
            }
        }

        if allowed > 0 && first_len.is_none() {
            self.pacer.on_idle();
        } else if first_len.is_none() && self.pacing_deadline().is_none() {
            self.pacer.on_timer_unset();
        }
        let segment_size = framing + first_len?;
        self.pacer.on_sent(now, rate, wire_bytes);
        self.arq.last_sent_at = now;
        Some(segment_size)
    }

    fn packetize(&mut self, now: Instant, len: usize, timestamp: u32) -> (u64, Block) {
        let (index, mut block) = (self.arq.flight.end(), self.buffer.take(len, timestamp));
        block.header.key =
            self.keys.as_mut().map(|keys| keys.select_key(now, index, self.arq.flight.first()));
        block.expires = block.expires.filter(|_| self.can_drop_sent_packets());
        self.may_probe_window = false;
        (index, block)
    }

    fn encode(
        &mut self,
        header: PacketHeader,
        index: u64,
        block: &Block,
        retransmitted: bool,
        buf: &mut Vec<u8>,
    ) {
        let seq = self.arq.space.seq(index);
        block.header.encode(header.destination, seq, retransmitted, buf);
        let (start, parts) = (buf.len(), self.buffer.slices(block));
        if let Some((keys, parity)) = self.keys.as_ref().zip(block.header.key) {
            keys.encrypt(
                parity,
                &block.header.to_bytes(header.destination, seq, false),
                parts,
                buf,
            );
        } else {
            parts.into_iter().for_each(|part| buf.extend_from_slice(part));
        }
        if let Some(encoder) = self.encoder.as_mut().filter(|_| !retransmitted) {
            encoder.on_packet(index, block.header, &buf[start..]);
        }
    }
}
