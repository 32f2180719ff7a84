//! The receiving half: puts packets in order, and gives them to the reader when they are due.

mod acks;
mod feedback;
mod inbox;
mod losses;
mod meter;
mod playout;
mod reorder;

use std::{ops::Range, time::Instant};

use acks::AckSchedule;
use inbox::{Assembly, Inbox};
use losses::LossList;
use meter::ArrivalMeter;
use playout::Playout;
use reorder::{Content, Reorder};

use crate::{
    CloseReason, Config, KeyState, MessageInfo, Mode, Stats,
    close::Fault,
    config::FULL_PAYLOAD,
    crypto::{ReceiveKeys, Undecryptable},
    handshake::Terms,
    packet::{Data, IPV4_OVERHEAD},
    seq::{SeqNo, SeqSpace},
    timing::{Rtt, earliest},
};

#[derive(Debug)]
pub(crate) struct Receiver {
    space: SeqSpace,
    mss: usize,
    is_live: bool,
    drops_late: bool,
    repeats_naks: bool,
    reorder_tolerance: u64,
    window: u64,
    /// There is room for packets before this one. It never goes back.
    limit: u64,
    /// One past the highest packet seen, also if it could not be taken in.
    seen_end: u64,
    reorder: Reorder,
    inbox: Inbox,
    playout: Option<Playout>,
    /// When the first packet behind a gap is due, which is when the gap is given up.
    skip_at: Option<(Instant, u64)>,
    losses: LossList,
    acks: AckSchedule,
    meter: ArrivalMeter,
    pub(crate) keys: Option<Box<ReceiveKeys>>,
}

impl Receiver {
    pub(crate) fn new(now: Instant, config: &Config, terms: &Terms, rtt: Rtt) -> Self {
        let window = config.receive_window(terms.mss) as u64;
        Self {
            space: SeqSpace::new(terms.receive_seq),
            mss: terms.mss,
            is_live: config.mode == Mode::Live,
            drops_late: terms.receive_latency.is_some() && config.live.drop_late,
            repeats_naks: config.repeat_naks,
            reorder_tolerance: config.reorder_tolerance,
            window,
            limit: window,
            seen_end: 0,
            reorder: Reorder::default(),
            inbox: Inbox::new(config.mode == Mode::Stream),
            playout: terms
                .receive_latency
                .map(|latency| Playout::new(terms.time_base, latency, config.live.correct_drift)),
            skip_at: None,
            losses: LossList::default(),
            acks: AckSchedule::new(now, window, rtt),
            meter: ArrivalMeter::default(),
            keys: None,
        }
    }

    /// libsrt 1.5 reckons with IPv4's headers on IPv6 too.
    pub(crate) fn max_payload(&self) -> usize {
        self.mss - IPV4_OVERHEAD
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
        self.meter.on_packet(now, data.seq, data.retransmitted, data.payload.len());
        stats.packets_received_again += u64::from(data.retransmitted);

        let Some(index) = self
            .space
            .index(data.seq, self.reorder.next())
            .filter(|&index| self.reorder.is_missing(index))
        else {
            stats.packets_duplicate += 1;
            self.acks.request_full();
            return Ok(());
        };
        self.seen_end = self.seen_end.max(index + 1);
        if index >= self.limit {
            stats.packets_beyond_window += 1;
            self.acks.request_full();
            // With nothing to play, the window would never move up to where the sender is.
            let is_stuck = self.drops_late && self.inbox.len() == 0 && self.skip_at.is_none();
            return if is_stuck {
                Err(Fault(CloseReason::OVERFLOW, "a packet lies beyond the empty receive buffer"))
            } else {
                Ok(())
            };
        }

        let mut plaintext;
        let opened = match (data.label.key, &mut self.keys) {
            (None, keys) if keys.as_ref().is_none_or(|keys| keys.takes_cleartext()) => {
                Ok(data.payload)
            }
            (Some(parity), Some(keys)) => {
                plaintext = [0; FULL_PAYLOAD];
                let payload = &mut plaintext[..data.payload.len()];
                payload.copy_from_slice(data.payload);
                keys.decrypt(parity, index, data.seq, payload).map(|()| &*payload)
            }
            _ => Err(Undecryptable::NotNow),
        };
        match opened {
            Ok(payload) => {
                stats.packets_received += 1;
                stats.bytes_received += payload.len() as u64;
                self.settle(now, index, Some((data.label, payload)), stats);
            }
            Err(cause) => {
                stats.packets_undecryptable += 1;
                if cause == Undecryptable::Never {
                    self.inbox.broken = true;
                    self.settle(now, index, None, stats);
                }
            }
        }
        self.advance(now, stats);

        if self.inbox.unfinished_packets() as u64 >= self.window {
            return Err(Fault(
                CloseReason::OVERFLOW,
                "a message is larger than the receive buffer",
            ));
        }
        Ok(())
    }

    /// A stream cannot do without any of its bytes, so there the request is ignored.
    pub(crate) fn on_drop_request(
        &mut self,
        now: Instant,
        first: SeqNo,
        last: SeqNo,
        stats: &mut Stats,
    ) {
        let index = |seq| self.space.index(seq, self.reorder.next());
        if let Some(last) = index(last).filter(|_| !self.inbox.is_stream()) {
            let packets = index(first).unwrap_or(0)..self.limit.min(last + 1);
            self.give_up(now, packets, stats);
            self.acks.request_full();
            self.advance(now, stats);
        }
    }

    fn give_up(&mut self, now: Instant, packets: Range<u64>, stats: &mut Stats) {
        for index in packets.start.max(self.reorder.next())..packets.end {
            if self.reorder.is_missing(index) {
                self.settle(now, index, None, stats);
            }
        }
    }

    /// Fills the place of a missing packet within the window.
    fn settle(&mut self, now: Instant, index: u64, content: Content<'_>, stats: &mut Stats) {
        stats.packets_dropped += u64::from(content.is_none());
        let end = self.reorder.end();
        if index < end {
            self.losses.remove(index);
            self.acks.request_light();
        } else {
            if index > end {
                stats.packets_lost += index - end;
                self.losses.push(end..index, now + self.nak_interval());
            }
            self.losses.hurry(now, index.saturating_sub(self.reorder_tolerance));
        }

        let (inbox, playout) = (&mut self.inbox, &self.playout);
        let due = |timestamp| playout.as_ref().map_or(now, |playout| playout.due(now, timestamp));
        self.reorder.insert(index, content, |content| inbox.push(content, due));
        if content.is_some_and(|(label, _)| !label.in_order)
            && playout.is_none()
            && !inbox.is_stream()
        {
            let mut assembly = Assembly::default();
            self.reorder.take_message(index, |content| inbox.assemble(&mut assembly, content, due));
        }
    }

    /// Gives up on the gaps and releases the messages whose time has come.
    pub(crate) fn advance(&mut self, now: Instant, stats: &mut Stats) {
        while let Some(playout) = self.playout.as_ref().filter(|_| self.drops_late) {
            let held = self.losses.first_end().and_then(|end| self.reorder.first_held_from(end));
            // The time is worked out once for each packet, because one that is far ahead is capped.
            self.skip_at = held.map(|(index, label)| {
                self.skip_at
                    .filter(|&(_, known)| known == index)
                    .unwrap_or_else(|| (playout.due(now, label.timestamp), index))
            });
            let Some((_, index)) = self.skip_at.filter(|&(due, _)| due <= now) else { break };
            self.give_up(now, 0..index, stats);
        }
        self.inbox.release_due(now);
        self.update_limit();
    }

    fn update_limit(&mut self) {
        let unread = self.inbox.packets(self.max_payload()) as u64;
        self.limit = self.limit.max((self.reorder.next() + self.window).saturating_sub(unread));
    }

    /// When [`advance`](Self::advance) has work. While there is one, the reader has more to come.
    pub(crate) fn playout_deadline(&self) -> Option<Instant> {
        earliest([self.inbox.deadline(), self.skip_at.map(|(due, _)| due)])
    }

    /// Hands `sink` at most `limit` bytes, of one message at most. Call it only if readable.
    pub(crate) fn read(
        &mut self,
        limit: usize,
        sink: impl FnMut(&[u8]),
    ) -> (usize, Option<MessageInfo>) {
        let read = self.inbox.read(limit, sink);
        self.update_limit();
        read
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.inbox.is_readable()
    }

    /// Whether a reader that was promised everything has not got all that the peer is known to have
    /// sent.
    pub(crate) fn is_missing_data(&self) -> bool {
        let has_gap = self.seen_end > self.reorder.next() || self.inbox.unfinished_packets() > 0;
        self.inbox.broken || (has_gap && !self.drops_late)
    }

    pub(crate) fn discard_further_data(&mut self) {
        self.inbox.discarding = true;
    }

    pub(crate) fn release_spare_memory(&mut self) {
        self.inbox.release_spare_memory();
        self.reorder.release_spare_memory();
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        stats.receive_buffer_bytes = self.inbox.len();
        stats.mss = self.mss;
        stats.receive_latency = self.playout.as_ref().map(|playout| playout.latency);
        stats.receive_key_state = self.keys.as_ref().map_or(KeyState::Unsecured, |keys| keys.state);
        stats.receive_key_changes = self.keys.as_ref().map_or(0, |keys| keys.changes);
    }
}
