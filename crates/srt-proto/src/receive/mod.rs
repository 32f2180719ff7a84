//! The receiver: decrypts each data packet, and hands it to its two halves.
//!
//! [`arq`] is loss recovery, which asks the sender for what is missing. [`delivery`] is the receive
//! buffer, which gives the reader each message at its play time. This module has what concerns both:
//! the receive [`window`], and dropping packets, as too late or at the sender's request
//! (draft-sharabayko-srt, section 3.2.9, "Message Drop Request").
//!
//! Packets are named by an index that counts from 0 and, unlike a sequence number, never wraps.

mod arq;
pub(crate) mod bonding;
mod delivery;
mod drop_count;
mod window;

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use arq::{AckState, ReceiveArq};
use bonding::LinkReceiver;
use delivery::{ClockReading, Content, Delivery};
use drop_count::DropCount;
use window::{Occupancy, ReceiveWindow};

use crate::{
    CloseReason, Config, KeyState, MessageInfo, Mode, SocketId, Stats,
    close::Fault,
    config::FULL_PAYLOAD,
    crypto::{ReceiveKeys, Undecryptable},
    fec::Decoder,
    handshake::Negotiated,
    packet::{Data, DataHeader, Extension, IPV4_OVERHEAD, PacketHeader},
    seq::{SeqNo, SeqSpace},
    timing::{PeerTime, RateLimiter, Rtt},
};

/// A packet's plaintext, or why there is none.
type Decrypted<'a> = Result<&'a [u8], Undecryptable>;

#[derive(Debug)]
pub(crate) struct Receiver {
    arq: ReceiveArq,
    delivery: Delivery,
    id: SocketId,
    space: SeqSpace,
    mss: usize,
    max_payload: usize,
    /// The peer is known to keep to the window, so a packet beyond it is someone else's.
    trusts_peers_window: bool,
    window: ReceiveWindow,
    /// There is room for packets before this one. It never goes back.
    limit: u64,
    /// One past the highest packet seen, also if it could not be taken in.
    seen_end: u64,
    defers_acks: bool,
    /// Present in live mode, but not on a link.
    drop_count: Option<DropCount>,
    drop_requests: RateLimiter,
    pub(crate) keys: Option<Box<ReceiveKeys>>,
    decoder: Option<Box<Decoder>>,
    link: Option<Box<LinkReceiver>>,
}

impl Receiver {
    pub(crate) fn new(
        now: Instant,
        id: SocketId,
        config: &Config,
        negotiated: &Negotiated,
        rtt: Rtt,
        keys: Option<Box<ReceiveKeys>>,
    ) -> Self {
        let window = ReceiveWindow::new(config, negotiated);
        Self {
            arq: ReceiveArq::new(now, config, negotiated, window.base(), rtt),
            delivery: Delivery::new(config, negotiated),
            id,
            space: SeqSpace::new(negotiated.receive_seq),
            mss: negotiated.mss,
            // Our own MSS counts, because srt-rs states its payload size as its MSS. And libsrt 1.5
            // reckons with IPv4's headers on IPv6 too.
            max_payload: config.mss - IPV4_OVERHEAD,
            trusts_peers_window: negotiated.sealed_as.is_some(),
            limit: window.base(),
            window,
            seen_end: 0,
            defers_acks: config.defers_acks,
            drop_count: (config.mode == Mode::Live).then(DropCount::default),
            drop_requests: RateLimiter::new(now),
            keys,
            decoder: negotiated.fec.map(|fec| Box::new(Decoder::new(fec.matrix))),
            link: None,
        }
    }

    /// Takes the options that can change once connected.
    pub(crate) fn configure(&mut self, config: &Config) {
        self.arq.configure(config);
        self.defers_acks = config.defers_acks;
    }

    pub(crate) fn set_receive_delay(&mut self, delay: Duration) {
        self.arq.set_receive_delay(delay);
    }

    pub(crate) fn max_payload(&self) -> usize {
        self.max_payload
    }

    fn index(&self, seq: SeqNo) -> Option<u64> {
        let floor = self.link.as_ref().map_or(0, |link| link.floor);
        self.space.index(seq, self.delivery.next().max(floor))
    }

    pub(crate) fn on_data(
        &mut self,
        now: Instant,
        data: &Data<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        if data.payload.len() > self.max_payload() {
            stats.packets_malformed += 1;
            return Ok(());
        }
        if self.decoder.is_some() && data.header.is_fec() {
            self.on_fec_packet(data, stats);
        } else {
            self.on_payload(now, data, stats)?;
        }
        if self.decoder.as_ref().is_some_and(|decoder| decoder.may_rebuild()) {
            self.rebuild(now, stats);
        }
        self.advance(now, stats);

        if self.delivery.unfinished_packets() as u64 >= self.window.base() {
            return Err(Fault(
                CloseReason::OVERFLOW,
                "a message is larger than the receive buffer",
            ));
        }
        Ok(())
    }

    fn on_payload(
        &mut self,
        now: Instant,
        data: &Data<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        self.arq.on_arrival(now, data);
        stats.packets_received_again += u64::from(data.retransmitted);

        let Some(index) = self.index(data.seq).filter(|&index| self.delivery.is_missing(index))
        else {
            self.delivery.count_duplicate(now, self.index(data.seq), data.header.timestamp, stats);
            self.arq.request_full_ack();
            return Ok(());
        };
        // Under AES-GCM the tag is checked first, so that a forged packet cannot move the window.
        if self.authenticates() {
            return self.decrypt(index, data.header, data.payload, |this, decrypted| {
                if this.fits_window(index, decrypted.is_ok(), stats)? {
                    if decrypted.is_ok() {
                        this.count_arrival(index, data, stats);
                    }
                    this.insert(now, index, (data.header, data.payload), decrypted, stats);
                }
                Ok(())
            });
        }
        if self.fits_window(index, true, stats)?
            && self.decrypt_and_insert(now, index, (data.header, data.payload), stats)
        {
            self.count_arrival(index, data, stats);
        }
        Ok(())
    }

    /// Counts how a missing packet came: as a retransmission, or behind how many later ones.
    fn count_arrival(&self, index: u64, data: &Data<'_>, stats: &mut Stats) {
        if data.retransmitted {
            stats.packets_not_rebuilt += u64::from(self.decoder.is_some());
        } else {
            let distance = self.delivery.end().saturating_sub(index + 1);
            stats.reorder_distance = stats.reorder_distance.max(distance);
        }
    }

    /// Whether there is a place for a packet that may lie beyond the window. One that has failed
    /// authentication has no other effect.
    fn fits_window(
        &mut self,
        index: u64,
        may_be_authentic: bool,
        stats: &mut Stats,
    ) -> Result<bool, Fault> {
        if may_be_authentic && self.link.is_some() {
            bonding::follow_group(self, index);
        }
        if index < self.limit {
            return Ok(true);
        }
        stats.packets_beyond_window += 1;
        self.arq.request_full_ack();
        if may_be_authentic && !self.trusts_peers_window {
            self.seen_end = self.seen_end.max(index + 1);
            if self.delivery.is_empty() {
                let what = "a packet lies beyond the empty receive buffer";
                return Err(Fault(CloseReason::OVERFLOW, what));
            }
        }
        Ok(false)
    }

    fn authenticates(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.authenticates())
    }

    /// Hands `then` the plaintext, which is copied only if it has to be decrypted.
    fn decrypt<T>(
        &mut self,
        index: u64,
        header: DataHeader,
        payload: &[u8],
        then: impl FnOnce(&mut Self, Decrypted<'_>) -> T,
    ) -> T {
        let mut buffer;
        let decrypted = match (header.key, &mut self.keys) {
            (None, keys) if keys.as_ref().is_none_or(|keys| keys.takes_cleartext()) => Ok(payload),
            (Some(parity), Some(keys)) => {
                let aad = header.to_bytes(self.id, self.space.seq(index), false);
                buffer = [0; FULL_PAYLOAD];
                keys.decrypt(parity, index, &aad, payload, &mut buffer).map(|len| &buffer[..len])
            }
            _ => Err(Undecryptable::NoKey),
        };
        then(self, decrypted)
    }

    /// Returns whether it could be decrypted.
    fn decrypt_and_insert(
        &mut self,
        now: Instant,
        index: u64,
        packet @ (header, payload): (DataHeader, &[u8]),
        stats: &mut Stats,
    ) -> bool {
        self.decrypt(index, header, payload, |this, decrypted| {
            this.insert(now, index, packet, decrypted, stats);
            decrypted.is_ok()
        })
    }

    /// Takes a missing packet within the window. One that cannot be decrypted now stays missing, and
    /// is asked for like any other once a later one shows the gap.
    fn insert(
        &mut self,
        now: Instant,
        index: u64,
        (header, payload): (DataHeader, &[u8]),
        decrypted: Decrypted<'_>,
        stats: &mut Stats,
    ) {
        match decrypted {
            Ok(plaintext) => {
                stats.packets_received += 1;
                stats.bytes_received += plaintext.len() as u64;
                self.resolve(now, index, Some((header, plaintext)), stats);
                if let Some(decoder) = &mut self.decoder {
                    decoder.on_packet(index, header, payload);
                }
            }
            Err(cause) => {
                stats.packets_undecryptable += 1;
                if cause == Undecryptable::NoSecret {
                    self.delivery.on_undecryptable();
                    self.resolve(now, index, None, stats);
                }
            }
        }
        if decrypted.is_ok() || !self.authenticates() {
            self.seen_end = self.seen_end.max(index + 1);
        }
    }

    fn on_fec_packet(&mut self, parity: &Data<'_>, stats: &mut Stats) {
        let index = self.index(parity.seq).filter(|&index| index < self.limit);
        let Some((index, decoder)) = index.zip(self.decoder.as_mut()) else { return };
        if decoder.on_parity(index, parity) {
            stats.parity_packets_received += 1;
        } else {
            stats.packets_malformed += 1;
        }
    }

    fn rebuild(&mut self, now: Instant, stats: &mut Stats) {
        let mut buffer = [0; FULL_PAYLOAD];
        while let Some(decoder) = &mut self.decoder
            && let Some((index, header, payload)) = decoder.rebuild(&mut buffer)
        {
            if !self.delivery.is_missing(index) {
                // It is too late for the reader, but may complete its other row or column.
                decoder.on_packet(index, header, payload);
            } else if index < self.limit
                && self.decrypt_and_insert(now, index, (header, payload), stats)
            {
                stats.packets_rebuilt += 1;
            }
        }
    }

    /// Fills the place of a missing packet within the window, with its content or as dropped.
    fn resolve(&mut self, now: Instant, index: u64, mut content: Content<'_>, stats: &mut Stats) {
        stats.packets_dropped += u64::from(content.is_none());
        self.arq.on_resolved(now, index, self.delivery.end(), stats);
        if let Some(link) = &mut self.link
            && let Some((header, payload)) = content.take()
        {
            link.push(index, header, payload);
        }
        self.delivery.insert(now, index, content);
    }

    /// A stream cannot do without any of its bytes, so there the request is ignored.
    pub(crate) fn on_drop_request(
        &mut self,
        now: Instant,
        first: SeqNo,
        last: SeqNo,
        stats: &mut Stats,
    ) {
        if let Some(last) = self.index(last).filter(|_| !self.delivery.is_stream()) {
            bonding::skip_what_the_group_has(self, last + 1);
            let packets = self.index(first).unwrap_or(0)..self.limit.min(last + 1);
            if !self.drop_requests.try_acquire(
                now,
                packets.end.saturating_sub(packets.start.max(self.delivery.next())),
            ) {
                return;
            }
            tracing::debug!(
                first = first.value(),
                last = self.space.seq(last).value(),
                "dropped at the sender's request"
            );
            self.drop_packets(now, packets, stats);
            self.arq.request_full_ack();
            self.advance(now, stats);
        }
    }

    fn drop_packets(&mut self, now: Instant, packets: Range<u64>, stats: &mut Stats) {
        // From the front, a gap of any length costs the work of one packet.
        while packets.contains(&self.delivery.next()) {
            let last = self.arq.first_gap_end().map_or(packets.end, |end| end.min(packets.end)) - 1;
            stats.packets_dropped += last - self.delivery.next();
            self.skip_to(last);
            self.resolve(now, last, None, stats);
        }
        for index in packets.start.max(self.delivery.next())..packets.end {
            if self.delivery.is_missing(index) {
                self.resolve(now, index, None, stats);
            }
        }
    }

    /// Forgets the packets before `index`, of which none may be held.
    fn skip_to(&mut self, index: u64) {
        if index > self.delivery.next() {
            self.delivery.skip_to(index);
            self.arq.forget_before(index);
            self.update_limit();
        }
    }

    /// Drops the gaps that are too late, and releases the messages whose play time has come.
    pub(crate) fn advance(&mut self, now: Instant, stats: &mut Stats) {
        self.release(now, |play_time| play_time <= now, stats);
    }

    /// Like [`advance`](Self::advance), whatever the play times.
    pub(crate) fn flush(&mut self, now: Instant, stats: &mut Stats) {
        self.release(now, |_| true, stats);
    }

    fn release(&mut self, now: Instant, is_due: impl Fn(Instant) -> bool, stats: &mut Stats) {
        while let Some(index) = self.delivery.poll_too_late(now, self.arq.first_gap_end(), &is_due)
        {
            let first = self.delivery.next();
            tracing::debug!(
                first = self.space.seq(first).value(),
                packets = index - first,
                "dropped as too late"
            );
            self.drop_packets(now, 0..index, stats);
        }
        self.delivery.release(is_due);
        if self.delivery.has_tsbpd() {
            self.window.count_if_full(self.occupancy(), stats);
        }
        self.update_limit();
    }

    fn occupancy(&self) -> Occupancy {
        self.delivery.occupancy(self.max_payload)
    }

    fn update_limit(&mut self) {
        let next = self.delivery.next();
        self.limit = self.limit.max(match &self.link {
            Some(link) => link.limit(next),
            None => next + self.window.room(self.occupancy()),
        });
    }

    /// When [`advance`](Self::advance) has work. While there is one, the reader has more to come.
    pub(crate) fn next_play_time(&self) -> Option<Instant> {
        self.delivery.deadline()
    }

    /// Hands `sink` at most `limit` bytes, of one message at most. Call it only if readable.
    pub(crate) fn read(
        &mut self,
        limit: usize,
        sink: impl FnMut(&[u8]),
    ) -> (usize, Option<MessageInfo>) {
        let read = self.delivery.read(limit, sink);
        self.update_limit();
        read
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.delivery.is_readable()
    }

    /// A sealed SHUTDOWN says where the peer stopped, so that a missing tail cannot go unnoticed.
    pub(crate) fn on_stated_end(&mut self, end: SeqNo) {
        let end = self.index(end);
        self.seen_end = end.unwrap_or(u64::MAX);
        if let Some((count, end)) = self.drop_count.as_mut().zip(end) {
            count.on_stated_end(end);
        }
    }

    pub(crate) fn on_expired_count(&mut self, expired: u32) {
        if let Some(link) = &mut self.link {
            link.expired_count = Some(expired);
        } else if let Some(count) = &mut self.drop_count {
            count.on_expired_count(expired);
        }
    }

    /// No more packets come. Only too-late drop would still get the reader past a gap.
    pub(crate) fn on_transfer_end(&mut self, stats: &Stats) {
        if !self.delivery.has_too_late_drop() {
            self.count_the_rest_as_dropped(stats);
        }
        self.release_spare_memory();
        self.arq.request_light_ack();
    }

    fn count_the_rest_as_dropped(&mut self, stats: &Stats) {
        if let Some(count) = &mut self.drop_count {
            count
                .give_up(self.delivery.end(), stats.packets_dropped + self.delivery.out_of_order());
        }
    }

    /// Whether a reader that was promised everything has not got all that the peer is known to have
    /// sent.
    pub(crate) fn is_missing_data(&self) -> bool {
        self.delivery.is_missing_data(self.seen_end)
    }

    pub(crate) fn discard_further_data(&mut self, stats: &Stats) {
        self.count_the_rest_as_dropped(stats);
        self.delivery.discard_further_data();
    }

    fn ack_state(&self) -> AckState {
        if self.defers_acks {
            return AckState { next: 0, limit: self.window.base() };
        }
        AckState { next: self.delivery.next(), limit: self.limit }
    }

    pub(crate) fn rtt(&self) -> &Rtt {
        self.arq.rtt()
    }

    pub(crate) fn on_ackack(&mut self, time: PeerTime, number: u32) {
        if let Some(rtt) = self.arq.on_ackack(time.arrived, number) {
            self.on_clock_reading(ClockReading { time, rtt, is_ackack: true, link: self.id });
        }
    }

    /// Keeps the drift correction going while no data flows.
    pub(crate) fn on_keepalive(&mut self, time: PeerTime) {
        let needs_ackack = match self.arq.rtt().measured() {
            Some(rtt) => {
                self.on_clock_reading(ClockReading { time, rtt, is_ackack: false, link: self.id })
            }
            None => self.delivery.has_tsbpd(),
        };
        if needs_ackack {
            self.arq.request_full_ack();
        }
    }

    /// Returns whether it takes a fresh measurement of the round trip to make sense of it.
    fn on_clock_reading(&mut self, reading: ClockReading) -> bool {
        self.trim();
        if let Some(link) = &mut self.link {
            link.clock_reading = Some(reading);
            return false;
        }
        self.window.on_rtt(reading.rtt);
        self.delivery.on_clock_reading(reading) && !reading.is_ackack
    }

    /// Appends a NAK, an ACK or a KMRSP, if one is due.
    pub(crate) fn poll_control(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        if let Some(response) = self.keys.as_mut().and_then(|keys| keys.poll_km_response()) {
            Extension::KmResponse(&response).encode(header, buf);
            return true;
        }
        // The ACK goes first: at a loss, libsrt sets its pace by the last rate that it has heard.
        self.poll_ack(now, header, stats, buf) || self.arq.poll_nak(now, header, stats, buf)
    }

    pub(crate) fn poll_ack(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        self.arq.poll_ack(now, self.ack_state(), header, stats, buf)
    }

    /// When the next ACK or NAK is due.
    pub(crate) fn feedback_deadline(&self) -> Option<Instant> {
        self.arq.deadline(self.ack_state())
    }

    /// A buffer that has grown shrinks again while the stream goes on at a lower rate.
    fn trim(&mut self) {
        if self.window.can_grow() {
            self.delivery.trim();
        }
    }

    pub(crate) fn release_spare_memory(&mut self) {
        self.delivery.release_spare_memory();
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        self.delivery.report(self.max_payload, stats);
        let room = self.limit.saturating_sub(self.delivery.next()) as usize;
        stats.receive_buffer_room = room.saturating_mul(self.max_payload);
        if self.decoder.is_some() {
            stats.packets_not_rebuilt += stats.packets_dropped;
        }
        if let Some(count) = &self.drop_count {
            stats.packets_dropped = count.total(stats.packets_dropped, self.delivery.end());
        }
        stats.mss = self.mss;
        stats.receive_key_state = self.keys.as_ref().map_or(KeyState::Unsecured, |keys| keys.state);
        stats.receive_key_changes = self.keys.as_ref().map_or(0, |keys| keys.refreshes);
    }
}
