//! Delivery: the receive buffer, which puts packets in order and gives them to the reader on time.
//!
//! See draft-sharabayko-srt, section 4.4, "SRT Buffer Latency". [`tsbpd`] says when a message is
//! played, and [`too_late_drop`](crate::too_late_drop) when a gap is no longer waited for.

mod clock_step;
mod read_queue;
mod reorder;
mod tsbpd;

use std::time::{Duration, Instant};

use clock_step::Finding;
use read_queue::{PlayTime, ReadQueue, Reassembly};
pub(super) use reorder::Content;
use reorder::ReorderBuffer;
pub(super) use tsbpd::ClockReading;
use tsbpd::Tsbpd;

use super::Occupancy;
use crate::{
    Config, MessageInfo, Mode, Stats, handshake::Negotiated, seq::SeqSpace, timing::earliest,
    too_late_drop::ReceiverDrop,
};

#[derive(Debug)]
pub(super) struct Delivery {
    reorder: ReorderBuffer,
    queue: ReadQueue,
    tsbpd: Option<Tsbpd>,
    too_late_drop: Option<ReceiverDrop>,
}

impl Delivery {
    pub(super) fn new(config: &Config, negotiated: &Negotiated) -> Self {
        let latency = negotiated.receive_latency;
        Self {
            reorder: ReorderBuffer::default(),
            queue: ReadQueue::new(
                config.mode == Mode::Stream,
                SeqSpace::new(negotiated.receive_seq),
            ),
            tsbpd: latency.map(|latency| Tsbpd::new(negotiated, latency, config.live.drift_tracer)),
            too_late_drop: (latency.is_some() && config.live.too_late_drop)
                .then(ReceiverDrop::default),
        }
    }

    /// For a link, whose group does the timing.
    pub(super) fn disable_tsbpd(&mut self) {
        (self.tsbpd, self.too_late_drop) = (None, None);
    }

    pub(super) fn has_tsbpd(&self) -> bool {
        self.tsbpd.is_some()
    }

    pub(super) fn has_too_late_drop(&self) -> bool {
        self.too_late_drop.is_some()
    }

    /// How many packets from the first gap on are missing or held.
    pub(super) fn out_of_order(&self) -> u64 {
        self.reorder.unresolved()
    }

    pub(super) fn is_stream(&self) -> bool {
        self.queue.is_stream()
    }

    /// The first packet that has not come.
    pub(super) fn next(&self) -> u64 {
        self.reorder.next()
    }

    /// One past the highest packet that has come.
    pub(super) fn end(&self) -> u64 {
        self.reorder.end()
    }

    pub(super) fn is_missing(&self, index: u64) -> bool {
        self.reorder.is_missing(index)
    }

    /// Fills the place of a missing packet within the window.
    pub(super) fn insert(&mut self, now: Instant, index: u64, content: Content<'_>) {
        let (queue, tsbpd) = (&mut self.queue, &self.tsbpd);
        let play_time = |timestamp| match tsbpd {
            Some(tsbpd) => {
                PlayTime { at: tsbpd.play_time(now, timestamp), usual: now + tsbpd.latency }
            }
            None => PlayTime { at: now, usual: now },
        };
        self.reorder.insert(index, content, |index, content| queue.push(index, content, play_time));
        let may_overtake = content.is_some_and(|(header, _)| !header.in_order);
        if may_overtake && tsbpd.is_none() && !queue.is_stream() {
            let mut message = Reassembly::default();
            self.reorder.take_message(index, |index, content| {
                queue.reassemble(&mut message, index, content, play_time)
            });
        }
    }

    /// Forgets the packets before `index`, of which none may be held.
    pub(super) fn skip_to(&mut self, index: u64) {
        self.reorder.skip_to(index);
    }

    /// The packet before which everything is too late, if there is one.
    pub(super) fn poll_too_late(
        &mut self,
        now: Instant,
        first_gap_end: Option<u64>,
        is_due: impl FnOnce(Instant) -> bool,
    ) -> Option<u64> {
        let (too_late_drop, tsbpd) = self.too_late_drop.as_mut().zip(self.tsbpd.as_ref())?;
        let held = first_gap_end.and_then(|end| self.reorder.first_held_from(end));
        let after_gap = held.map(|(index, header)| (index, header.timestamp));
        too_late_drop.poll(after_gap, |timestamp| tsbpd.play_time(now, timestamp), is_due)
    }

    /// Counts a packet that has come before, or that is no longer waited for.
    pub(super) fn count_duplicate(
        &self,
        now: Instant,
        index: Option<u64>,
        timestamp: u32,
        stats: &mut Stats,
    ) {
        stats.packets_duplicate += 1;
        if index < Some(self.next()) {
            stats.packets_belated += 1;
            let play_time = self.tsbpd.as_ref().map_or(now, |it| it.play_time(now, timestamp));
            stats.belated_time =
                stats.belated_time.saturating_add(now.saturating_duration_since(play_time));
        }
    }

    /// Makes the messages readable whose play time is due.
    pub(super) fn release(&mut self, is_due: impl Fn(Instant) -> bool) {
        self.queue.release_due(is_due);
    }

    /// The next play time. While there is one, the reader has more to come.
    pub(super) fn deadline(&self) -> Option<Instant> {
        earliest([
            self.queue.deadline(),
            self.too_late_drop.as_ref().and_then(ReceiverDrop::deadline),
        ])
    }

    /// Whether it is live and has nothing to play, so that its window would never move again.
    pub(super) fn is_empty(&self) -> bool {
        self.too_late_drop.as_ref().is_some_and(|it| it.deadline().is_none())
            && self.queue.len() == 0
    }

    /// Returns whether it looks like a clock step that ACKACKs have yet to confirm.
    pub(super) fn on_clock_reading(&mut self, reading: ClockReading) -> bool {
        let Some(tsbpd) = &mut self.tsbpd else { return false };
        let finding = tsbpd.on_clock_reading(reading);
        // What has come since the step seemed to be early, and would hold up all that follows.
        if let Finding::Step(micros @ ..0) = finding {
            self.queue.bring_forward(Duration::from_micros(micros.unsigned_abs()));
            if let Some(too_late_drop) = &mut self.too_late_drop {
                too_late_drop.drop_by(reading.time.arrived + tsbpd.latency);
            }
        }
        matches!(finding, Finding::Suspect)
    }

    pub(super) fn is_readable(&self) -> bool {
        self.queue.is_readable()
    }

    pub(super) fn read(
        &mut self,
        limit: usize,
        sink: impl FnMut(&[u8]),
    ) -> (usize, Option<MessageInfo>) {
        self.queue.read(limit, sink)
    }

    pub(super) fn occupancy(&self, max_payload: usize) -> Occupancy {
        let waiting = if self.has_tsbpd() { self.queue.waiting() } else { 0 };
        let held = if self.too_late_drop.is_some() { self.reorder.held() } else { 0 };
        let due = self.queue.packets(max_payload) - waiting;
        Occupancy { due: due as u64, waiting: waiting as u64, held: held as u64 }
    }

    /// How many packets there are of a message whose end has not come.
    pub(super) fn unfinished_packets(&self) -> usize {
        self.queue.unfinished_packets()
    }

    /// Whether the reader was promised packets before `end` that it does not get.
    pub(super) fn is_missing_data(&self, end: u64) -> bool {
        let has_gap = end > self.next() || self.unfinished_packets() > 0;
        self.is_undecryptable() || (has_gap && self.too_late_drop.is_none())
    }

    pub(super) fn is_undecryptable(&self) -> bool {
        self.queue.is_undecryptable
    }

    /// Data has come that can never be decrypted, so nothing after it may be read.
    pub(super) fn on_undecryptable(&mut self) {
        self.queue.is_undecryptable = true;
    }

    pub(super) fn discard_further_data(&mut self) {
        self.queue.is_discarding = true;
    }

    pub(super) fn trim(&mut self) {
        self.queue.trim();
        self.reorder.trim();
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.queue.release_spare_memory();
        self.reorder.release_spare_memory();
    }

    pub(super) fn report(&self, max_payload: usize, stats: &mut Stats) {
        stats.receive_buffer_packets = self.queue.packets(max_payload) as u64;
        stats.receive_buffer_span = self.queue.span();
        stats.receive_buffer_bytes = self.queue.len();
        stats.receive_latency = self.tsbpd.as_ref().map(|tsbpd| tsbpd.latency);
    }
}
