//! The receiving half: puts packets in order, and gives them to the reader when they are due.

mod acks;
mod feedback;
mod gaps;
mod inbox;
mod intake;
mod link;
mod losses;
mod meter;
mod reorder;
mod tsbpd;

use std::time::{Duration, Instant};

use acks::AckSchedule;
use inbox::{Assembly, Inbox};
use link::Tap;
use losses::LossList;
use meter::ArrivalMeter;
use reorder::{Content, Reorder};
use tsbpd::Tsbpd;

use crate::{
    Config, KeyState, MessageInfo, Mode, SocketId, Stats,
    crypto::ReceiveKeys,
    fec::{Arq, Decoder},
    handshake::Negotiated,
    packet::{IPV4_OVERHEAD, IPV6_OVERHEAD, nak},
    seal::SEAL_OVERHEAD,
    seq::{SeqNo, SeqSpace},
    timing::{RateLimiter, Rtt, earliest},
};

/// When a missing packet is first asked for: after this many later ones, or after this long.
#[derive(Clone, Copy, Debug)]
struct Patience {
    packets: u64,
    time: Duration,
}

#[derive(Debug)]
pub(crate) struct Receiver {
    id: SocketId,
    space: SeqSpace,
    mss: usize,
    max_payload: usize,
    /// The most gaps in one NAK.
    nak_entries: usize,
    is_live: bool,
    drops_late: bool,
    repeats_naks: bool,
    /// Absent if packets are never asked for.
    patience: Option<Patience>,
    /// The peer is known to keep to the window, so a packet beyond it is someone else's.
    trusts_peers_window: bool,
    window: u64,
    /// There is room for packets before this one. It never goes back.
    limit: u64,
    /// One past the highest packet seen, also if it could not be taken in.
    seen_end: u64,
    reorder: Reorder,
    inbox: Inbox,
    tsbpd: Option<Tsbpd>,
    /// When the first packet behind a gap is due, which is when the gap is given up.
    skip_at: Option<(Instant, u64)>,
    losses: LossList,
    /// For drop requests.
    rate_limiter: RateLimiter,
    acks: AckSchedule,
    meter: ArrivalMeter,
    pub(crate) keys: Option<Box<ReceiveKeys>>,
    decoder: Option<Box<Decoder>>,
    tap: Option<Box<Tap>>,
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
        let window = config.receive_window(config.mss) as u64;
        let at_once = Patience { packets: config.reorder_tolerance, time: Duration::ZERO };
        let patience = negotiated.fec.map_or(Some(at_once), |fec| match fec.arq {
            Arq::Never => None,
            // Parity that takes over half the latency would leave a request no time.
            Arq::OnRequest => Some(Patience {
                packets: at_once.packets + fec.matrix.size(),
                time: negotiated.receive_latency.unwrap_or_default() / 2,
            }),
            Arq::Always => Some(at_once),
        });
        let leisure =
            negotiated.receive_latency.filter(|_| config.live.too_late_drop && config.periodic_nak);
        Self {
            id,
            space: SeqSpace::new(negotiated.receive_seq),
            mss: negotiated.mss,
            // Our own MSS counts, because srt-rs states its payload size as its MSS. And libsrt 1.5
            // reckons with IPv4's headers on IPv6 too.
            max_payload: config.mss - IPV4_OVERHEAD,
            nak_entries: (negotiated.mss.saturating_sub(IPV6_OVERHEAD + SEAL_OVERHEAD)
                / nak::MAX_ENTRY_LEN)
                .max(1),
            is_live: config.mode == Mode::Live,
            drops_late: negotiated.receive_latency.is_some() && config.live.too_late_drop,
            repeats_naks: config.periodic_nak,
            patience,
            trusts_peers_window: negotiated.sealed_as.is_some(),
            window,
            limit: window,
            seen_end: 0,
            reorder: Reorder::default(),
            inbox: Inbox::new(config.mode == Mode::Stream),
            tsbpd: negotiated
                .receive_latency
                .map(|latency| Tsbpd::new(negotiated.time_base, latency, config.live.drift_tracer)),
            skip_at: None,
            losses: LossList::default(),
            rate_limiter: RateLimiter::new(now),
            acks: AckSchedule::new(now, window, rtt, leisure),
            meter: ArrivalMeter::default(),
            keys,
            decoder: negotiated.fec.map(|fec| Box::new(Decoder::new(fec.matrix))),
            tap: None,
        }
    }

    pub(crate) fn max_payload(&self) -> usize {
        self.max_payload
    }

    fn index(&self, seq: SeqNo) -> Option<u64> {
        let floor = self.tap.as_ref().map_or(0, |tap| tap.floor);
        self.space.index(seq, self.reorder.next().max(floor))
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
                let wait = self.patience.map(|patience| patience.time.max(self.nak_interval()));
                self.losses.push(end..index, wait.map(|wait| now + wait));
            }
            if let Some(patience) = self.patience {
                self.losses.hurry(now, index.saturating_sub(patience.packets));
            }
        }
        if let Some(tap) = &mut self.tap {
            if let Some((header, payload)) = content {
                tap.push(index, header, payload);
            }
            return self.reorder.insert(index, None, |_| {});
        }

        let (inbox, tsbpd) = (&mut self.inbox, &self.tsbpd);
        let play_time =
            |timestamp| tsbpd.as_ref().map_or(now, |tsbpd| tsbpd.play_time(now, timestamp));
        self.reorder.insert(index, content, |content| inbox.push(content, play_time));
        if content.is_some_and(|(header, _)| !header.in_order)
            && tsbpd.is_none()
            && !inbox.is_stream()
        {
            let mut assembly = Assembly::default();
            self.reorder
                .take_message(index, |content| inbox.assemble(&mut assembly, content, play_time));
        }
    }

    /// Gives up on the gaps and releases the messages whose time has come.
    pub(crate) fn advance(&mut self, now: Instant, stats: &mut Stats) {
        self.release(now, |play_time| play_time <= now, stats);
    }

    /// Like [`advance`](Self::advance), whatever the play times.
    pub(crate) fn flush(&mut self, now: Instant, stats: &mut Stats) {
        self.release(now, |_| true, stats);
    }

    fn release(&mut self, now: Instant, is_due: impl Fn(Instant) -> bool, stats: &mut Stats) {
        while let Some(tsbpd) = self.tsbpd.as_ref().filter(|_| self.drops_late) {
            let held = self.losses.first_end().and_then(|end| self.reorder.first_held_from(end));
            // The time is worked out once for each packet, because one that is far ahead is capped.
            self.skip_at = held.map(|(index, header)| {
                self.skip_at
                    .filter(|&(_, known)| known == index)
                    .unwrap_or_else(|| (tsbpd.play_time(now, header.timestamp), index))
            });
            let Some((_, index)) = self.skip_at.filter(|&(play_time, _)| is_due(play_time)) else {
                break;
            };
            self.give_up(now, 0..index, stats);
        }
        self.inbox.release_due(is_due);
        self.update_limit();
    }

    fn update_limit(&mut self) {
        let unread = match &self.tap {
            Some(tap) => tap.backlog(),
            None => self.inbox.packets(self.max_payload()),
        };
        let room = self.window.saturating_sub(unread as u64);
        self.limit = self.limit.max(self.reorder.next() + room);
    }

    /// When [`advance`](Self::advance) has work. While there is one, the reader has more to come.
    pub(crate) fn playout_deadline(&self) -> Option<Instant> {
        earliest([self.inbox.deadline(), self.skip_at.map(|(play_time, _)| play_time)])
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

    /// With the peer's word on where it stopped, a missing tail cannot go unnoticed.
    pub(crate) fn on_stated_end(&mut self, end: SeqNo) {
        self.seen_end = self.index(end).unwrap_or(u64::MAX);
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
        stats.receive_latency = self.tsbpd.as_ref().map(|tsbpd| tsbpd.latency);
        stats.receive_key_state = self.keys.as_ref().map_or(KeyState::Unsecured, |keys| keys.state);
        stats.receive_key_changes = self.keys.as_ref().map_or(0, |keys| keys.refreshes);
    }
}
