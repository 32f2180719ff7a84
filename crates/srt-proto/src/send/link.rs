//! Sending in a group. The group's sender numbers the messages and keeps each until some link has
//! had it acknowledged. The links send copies under the same numbers, and skip what is done.

use std::{ops::Range, time::Instant};

use super::Sender;
use crate::{
    Stats,
    packet::{self, AckDetails, PacketHeader},
};

const MAX_LAG: u64 = 256;
/// A drop request reaches no further back, so that its ends cannot seem swapped.
const MAX_SKIP_ANNOUNCED: u64 = 1 << 29;

#[derive(Debug)]
pub(super) struct LinkProgress {
    /// By the peer's ACKs on this link.
    acknowledged: u64,
    window: u64,
    /// Packets that the link passed over, until the peer has been told.
    skipped: Option<Range<u64>>,
}

/// A link's side.
impl Sender {
    pub(crate) fn become_link(&mut self) {
        let progress = LinkProgress { acknowledged: 0, window: self.peer_limit, skipped: None };
        self.link = Some(Box::new(progress));
    }

    pub(crate) fn acknowledged_on_link(&self) -> u64 {
        self.link.as_ref().map_or(0, |link| link.acknowledged)
    }

    /// One past the last packet that the link was given.
    pub(crate) fn given_end(&self) -> u64 {
        self.flight.end() + self.buffer.unsent_messages() as u64
    }

    /// Returns how far the ACK counts: libsrt acknowledges on one link what came on another.
    pub(super) fn on_link_ack(&mut self, next: u64, details: Option<AckDetails>) -> u64 {
        let Some(link) = &mut self.link else { return next };
        let next = next.min(self.flight.end());
        link.acknowledged = link.acknowledged.max(next);
        // A slow link's packets are done before their ACK comes, so it gets no samples of its own.
        if let Some(rtt) = details.and_then(AckDetails::rtt) {
            self.rtt.update(rtt);
        }
        next
    }

    /// Stops sending and repairing the packets before `index`, and skips ahead if that is beyond it.
    pub(crate) fn pass_over(&mut self, now: Instant, index: u64) {
        self.forget_before(index);
        let (end, Some(link)) = (self.flight.end(), &mut self.link) else { return };
        self.peer_limit = self.peer_limit.max(index + link.window);
        if index > end {
            let start = link.skipped.take().map_or(end, |earlier| earlier.start);
            link.skipped = Some(start.max(index.saturating_sub(MAX_SKIP_ANNOUNCED))..index);
            self.buffer.drop_unsent(index - end);
            self.flight.skip_to(index);
            self.keys.iter_mut().for_each(|keys| keys.on_skip(now, index));
        }
    }

    /// Like [`pass_over`](Self::pass_over), but a link that is only a little slow to get its turn
    /// still sends what it was given.
    pub(crate) fn keep_up_with(&mut self, now: Instant, index: u64) {
        let sent = self.flight.end().max(index.saturating_sub(MAX_LAG));
        self.pass_over(now, if self.given_end() < index { index } else { index.min(sent) });
    }

    /// Appends the drop request that keeps the peer from asking for what was skipped.
    pub(super) fn poll_skip(&mut self, header: PacketHeader, buf: &mut Vec<u8>) -> bool {
        let Some(skipped) = self.link.as_mut().and_then(|link| link.skipped.take()) else {
            return false;
        };
        let (first, last) = (self.space.seq(skipped.start), self.space.seq(skipped.end - 1));
        packet::encode_drop_request(header, first, last, buf);
        true
    }

    /// Queues the group's packets from where this link has got to.
    pub(crate) fn copy_from(&mut self, now: Instant, group: &Self) {
        while let Some(sent) = group.flight.get(self.given_end()) {
            self.buffer.write_copy(&group.buffer, &sent.piece);
            self.on_input(now, sent.piece.len);
        }
    }

    fn forget_before(&mut self, index: u64) {
        while let Some(packet) = self.flight.pop_before(index) {
            self.buffer.acknowledge(packet.piece.len);
        }
    }
}

/// The group's side.
impl Sender {
    /// The index that the next message gets.
    pub(crate) fn next_index(&self) -> u64 {
        self.flight.end()
    }

    /// Every link has to carry what the first one can.
    pub(crate) fn limit_to(&mut self, link: &Self) {
        (self.max_message, self.max_payload) = (link.max_message, link.max_payload);
    }

    pub(crate) fn on_acknowledged_by_link(&mut self, now: Instant, index: u64) {
        if index > self.flight.first() {
            self.forget_before(index);
            self.last_message_at = Some(now);
        }
    }

    /// Numbers the waiting messages.
    pub(crate) fn number_messages(&mut self, now: Instant, stats: &mut Stats) {
        self.drop_expired(now, stats);
        while self.buffer.unsent() > 0
            && self.flight.end() - self.flight.first() < self.flight_limit
            && self.buffer.in_flight() < self.buffer_limit
        {
            let piece = self.buffer.take(self.buffer.next_len(self.max_payload), 0);
            self.flight.push(piece, self.file_cc.on_sent(now, 0));
            stats.packets_sent += 1;
            stats.bytes_sent += piece.len as u64;
        }
    }

    /// The first packet from `index` on that is worth sending. The last one always is, since only
    /// its acknowledgement settles those before it.
    pub(crate) fn first_wanted(&self, now: Instant, index: u64, stats: &mut Stats) -> u64 {
        let mut index = index.max(self.flight.first());
        while index + 1 < self.flight.end()
            && self.flight.get(index).is_some_and(|sent| sent.piece.has_expired(now))
        {
            index += 1;
            stats.packets_expired += 1;
        }
        index
    }
}
