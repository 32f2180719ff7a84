//! Sending in a group. The group's sender numbers the messages and keeps each until some link has
//! had it acknowledged. The links send copies under the same numbers, and skip what is done.
//!
//! The draft has none of this; see [`group`](crate::group).

use std::{ops::Range, time::Instant};

use super::Sender;
use crate::{
    Stats,
    packet::{self, AckDetails, PacketHeader},
};

/// A link still sends packets that the group is done with, if they are no more than this far behind.
const MAX_LAG: u64 = 256;
/// A drop request reaches no further back, so that its ends cannot seem swapped.
const MAX_SKIP_ANNOUNCED: u64 = 1 << 29;

#[derive(Debug)]
pub(super) struct LinkSender {
    /// By the peer's ACKs on this link.
    acknowledged: u64,
    window: u64,
    /// Packets that the link skipped, until the peer has been told.
    skipped: Option<Range<u64>>,
}

pub(crate) fn become_link(link: &mut Sender) {
    let progress = LinkSender { acknowledged: 0, window: link.peer_limit, skipped: None };
    link.link = Some(Box::new(progress));
    link.arq.peer_delays_acks = false;
}

pub(crate) fn acknowledged(link: &Sender) -> u64 {
    link.link.as_ref().map_or(0, |progress| progress.acknowledged)
}

/// One past the last packet that is queued on the link.
pub(crate) fn queued_end(link: &Sender) -> u64 {
    link.arq.flight.end() + link.buffer.unsent_messages() as u64
}

/// Returns how far the ACK counts: libsrt acknowledges on one link what came on another.
pub(super) fn on_ack(link: &mut Sender, next: u64, details: Option<AckDetails>) -> u64 {
    let Some(progress) = &mut link.link else { return next };
    let next = next.min(link.arq.flight.end());
    progress.acknowledged = progress.acknowledged.max(next);
    // A slow link's packets are done before their ACK comes, so it gets no samples of its own.
    if let Some(rtt) = details.and_then(AckDetails::rtt) {
        link.arq.rtt.update(rtt);
    }
    next
}

/// Stops sending and retransmitting the packets before `index`, and skips ahead if that is beyond it.
pub(crate) fn skip_to(link: &mut Sender, now: Instant, index: u64) {
    forget_before(link, now, index);
    let (end, Some(progress)) = (link.arq.flight.end(), &mut link.link) else { return };
    link.peer_limit = link.peer_limit.max(index + progress.window);
    if index > end {
        let start = progress.skipped.take().map_or(end, |earlier| earlier.start);
        progress.skipped = Some(start.max(index.saturating_sub(MAX_SKIP_ANNOUNCED))..index);
        link.buffer.drop_unsent(index - end);
        link.arq.flight.skip_to(index);
        link.keys.iter_mut().for_each(|keys| keys.on_skip(now, index));
    }
}

/// Like [`skip_to`], but a link that is only a little slow to get its turn still sends its queue.
pub(crate) fn sync_sequence(link: &mut Sender, now: Instant, index: u64) {
    let sent = link.arq.flight.end().max(index.saturating_sub(MAX_LAG));
    skip_to(link, now, if queued_end(link) < index { index } else { index.min(sent) });
}

/// Appends the drop request that keeps the peer from asking for what was skipped.
pub(super) fn poll_drop_request(
    link: &mut Sender,
    header: PacketHeader,
    buf: &mut Vec<u8>,
) -> bool {
    let Some(skipped) = link.link.as_mut().and_then(|progress| progress.skipped.take()) else {
        return false;
    };
    let (first, last) = (link.arq.space.seq(skipped.start), link.arq.space.seq(skipped.end - 1));
    packet::encode_drop_request(header, first, last, buf);
    true
}

/// Queues the group's packets from where this link has got to.
pub(crate) fn copy_from(link: &mut Sender, now: Instant, group: &Sender) {
    while let Some(sent) = group.arq.flight.get(queued_end(link)) {
        link.count_send_duration(now);
        link.buffer.write_copy(&group.buffer, &sent.block);
        link.on_input(now, sent.block.len);
    }
}

fn forget_before(link: &mut Sender, now: Instant, index: u64) {
    link.count_send_duration(now);
    while let Some(packet) = link.arq.flight.pop_before(index) {
        link.buffer.acknowledge(packet.block.len);
    }
    link.trim();
}

/// The index that the next message gets.
pub(crate) fn next_index(group: &Sender) -> u64 {
    group.arq.flight.end()
}

/// Every link has to carry what the first one can.
pub(crate) fn limit_to(group: &mut Sender, link: &Sender) {
    (group.max_message, group.max_payload) = (link.max_message, link.max_payload);
}

pub(crate) fn on_acknowledged_by_link(group: &mut Sender, now: Instant, index: u64) {
    if index > group.arq.flight.first() {
        forget_before(group, now, index);
        group.last_message_at = Some(now);
    }
}

/// Numbers the waiting messages.
pub(crate) fn number_messages(group: &mut Sender, now: Instant, stats: &mut Stats) {
    group.drop_expired(now, stats);
    while group.buffer.unsent() > 0 && group.has_room_in_flight() {
        let block = group.buffer.take(group.buffer.next_len(group.max_payload), 0);
        group.arq.flight.push(block, group.arq.file_cc.on_sent(now, 0));
        stats.packets_sent += 1;
        stats.bytes_sent += block.len as u64;
    }
}

/// The first packet from `index` on that is worth sending. The last one always is, since only
/// its acknowledgement settles those before it.
pub(crate) fn oldest_unacknowledged(
    group: &Sender,
    now: Instant,
    index: u64,
    stats: &mut Stats,
) -> u64 {
    let mut index = index.max(group.arq.flight.first());
    while index + 1 < group.arq.flight.end()
        && group.arq.flight.get(index).is_some_and(|sent| sent.block.has_expired(now))
    {
        tracing::trace!(seq = group.arq.space.seq(index).value(), "expired unacknowledged");
        stats.packets_expired += 1;
        index += 1;
    }
    index
}
