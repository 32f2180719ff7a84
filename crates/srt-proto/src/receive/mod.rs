//! The receiving half: puts packets in order for the reader, and tells the sender what came.

mod acks;
mod losses;
mod meter;
mod reorder;

use std::time::{Duration, Instant};

use acks::{AckKind, AckSchedule, Progress};
use losses::LossList;
use meter::ArrivalMeter;
use reorder::Reorder;

use crate::{
    Config, Stats,
    byte_queue::ByteQueue,
    handshake::Terms,
    packet::{Ack, AckDetails, Data, Envelope, IPV4_OVERHEAD, IPV6_OVERHEAD, nak},
    seq::SeqSpace,
    timing::{Rtt, earliest},
};

/// Gives the sender's pacing time to let a repair out before it is asked for again.
const NAK_SLACK: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Receiver {
    space: SeqSpace,
    mss: usize,
    window: u64,
    reorder: Reorder,
    readable: ByteQueue,
    /// After a local close, data is still acknowledged, so that a peer closing too can finish.
    discarding: bool,
    /// One past the highest packet seen, also if there was no room for it.
    seen_end: u64,
    losses: LossList,
    acks: AckSchedule,
    meter: ArrivalMeter,
}

impl Receiver {
    pub(crate) fn new(now: Instant, config: &Config, terms: &Terms, rtt: Rtt) -> Self {
        let window = config.receive_window(terms.mss) as u64;
        Self {
            space: SeqSpace::new(terms.initial_seq),
            mss: terms.mss,
            window,
            reorder: Reorder::default(),
            readable: ByteQueue::default(),
            discarding: false,
            seen_end: 0,
            losses: LossList::default(),
            acks: AckSchedule::new(now, window, rtt),
            meter: ArrivalMeter::default(),
        }
    }

    /// libsrt 1.5 reckons with IPv4's headers on IPv6 too.
    fn max_payload(&self) -> usize {
        self.mss - IPV4_OVERHEAD
    }

    fn progress(&self) -> Progress {
        let unread = self.readable.len().div_ceil(self.max_payload()) as u64;
        let next = self.reorder.next();
        Progress { next, limit: next + self.window.saturating_sub(unread) }
    }

    pub(crate) fn on_data(&mut self, now: Instant, data: &Data<'_>, stats: &mut Stats) {
        if data.payload.len() > self.max_payload() {
            stats.packets_malformed += 1;
            return;
        }
        self.meter.on_packet(now, data.seq, data.retransmitted, data.payload.len());

        let Progress { next, limit } = self.progress();
        let Some(index) = self.space.index(data.seq, next).filter(|&index| index >= next) else {
            stats.packets_duplicate += 1;
            return self.acks.request_full();
        };
        self.seen_end = self.seen_end.max(index + 1);
        if index >= limit {
            stats.packets_beyond_window += 1;
            return self.acks.request_full();
        }

        let end = self.reorder.end();
        let is_new = self.reorder.insert(index, data.payload, |payload| {
            if !self.discarding {
                self.readable.push(payload);
            }
        });
        if !is_new {
            stats.packets_duplicate += 1;
            return;
        }
        stats.packets_received += 1;
        stats.bytes_received += data.payload.len() as u64;
        if index > end {
            stats.packets_lost += index - end;
            self.losses.push(now, end..index);
        } else if index < end {
            self.losses.remove(index);
            self.acks.request_light();
        }
    }

    pub(crate) fn on_ackack(&mut self, now: Instant, number: u32) {
        self.acks.on_ackack(now, number);
    }

    /// Hands `sink` at most `limit` bytes, and returns how many.
    pub(crate) fn read(&mut self, limit: usize, sink: impl FnMut(&[u8])) -> usize {
        let len = limit.min(self.readable.len());
        self.readable.slices(0..len).into_iter().for_each(sink);
        self.readable.discard(len);
        len
    }

    pub(crate) fn is_readable(&self) -> bool {
        !self.readable.is_empty()
    }

    /// Whether some packet that the peer is known to have sent has not been taken in.
    pub(crate) fn is_missing_data(&self) -> bool {
        self.seen_end > self.reorder.next()
    }

    pub(crate) fn rtt(&self) -> &Rtt {
        self.acks.rtt()
    }

    pub(crate) fn discard_further_data(&mut self) {
        self.discarding = true;
    }

    pub(crate) fn release_spare_memory(&mut self) {
        self.readable.release_if_empty();
        self.reorder.release_spare_memory();
    }

    /// Makes the next [`poll_ack`](Self::poll_ack) cover everything that has come.
    pub(crate) fn acknowledge_now(&mut self) {
        self.acks.request_light();
    }

    /// Appends an ACK if one is due.
    pub(crate) fn poll_ack(&mut self, now: Instant, envelope: Envelope, buf: &mut Vec<u8>) -> bool {
        let progress = self.progress();
        let details = match self.acks.poll(now, progress) {
            None => return false,
            Some(AckKind::Light) => None,
            Some(AckKind::Full { number }) => Some(AckDetails {
                number,
                rtt_micros: micros(self.rtt().smoothed()),
                rtt_variance_micros: micros(self.rtt().variance()),
                free_packets: (progress.limit - progress.next) as u32,
                rates: self.meter.rates(),
            }),
        };
        Ack { next: self.space.seq(progress.next), details }.encode(envelope, buf);
        true
    }

    /// Appends a NAK if one is due.
    pub(crate) fn poll_nak(&mut self, now: Instant, envelope: Envelope, buf: &mut Vec<u8>) -> bool {
        if self.losses.deadline().is_none_or(|due| now < due) {
            return false;
        }
        nak::encode_header(envelope, buf);
        let header_end = buf.len();
        let repeat_at = now + self.rtt().upper_bound() + NAK_SLACK;
        let entries = (self.mss - IPV6_OVERHEAD) / nak::MAX_ENTRY_LEN;
        self.losses.take_due(now, repeat_at, entries, |gap| {
            nak::encode_entry(self.space.seq(gap.start), self.space.seq(gap.end - 1), buf);
        });
        // The gap that was due may have been filled since.
        if buf.len() == header_end {
            buf.clear();
        }
        !buf.is_empty()
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        earliest([self.acks.deadline(self.progress()), self.losses.deadline()])
    }
}

fn micros(duration: Duration) -> u32 {
    duration.as_micros().min(i32::MAX as u128) as u32
}
