//! Receiving in a group. Each link does its own loss recovery, but passes every packet straight on to
//! the group's receiver, which alone does delivery. So no link can drop a packet that another has.
//!
//! The draft has none of this; see [`group`](crate::group).

use std::{collections::VecDeque, ops::Range, time::Instant};

use super::{ClockReading, Occupancy, Receiver};
use crate::{Stats, packet::DataHeader};

/// What passes between a link's receiver and its group's.
#[derive(Debug, Default)]
pub(super) struct LinkReceiver {
    /// The index, header and length of each packet in `bytes`. The window bounds them.
    arrivals: VecDeque<(u64, DataHeader, usize)>,
    bytes: Vec<u8>,
    /// The latest.
    pub(super) clock_reading: Option<ClockReading>,
    /// The sender's latest count of what it has dropped unsent.
    pub(super) expired_count: Option<u32>,
    /// The group needs no packet before this one.
    pub(super) floor: u64,
    /// How many packets wait in the group.
    group_backlog: usize,
    /// How many more it has room for.
    group_room: u64,
    /// It has room for packets before this one.
    group_limit: u64,
}

impl LinkReceiver {
    pub(super) fn push(&mut self, index: u64, header: DataHeader, payload: &[u8]) {
        self.arrivals.push_back((index, header, payload.len()));
        self.bytes.extend_from_slice(payload);
    }

    /// A link must not acknowledge a packet that its group has no place for.
    pub(super) fn limit(&self, next: u64) -> u64 {
        (next + self.group_room.saturating_sub(self.arrivals.len() as u64)).min(self.group_limit)
    }

    fn backlog(&self) -> usize {
        self.group_backlog + self.arrivals.len()
    }
}

/// `window` is the group's, as of when the link was made.
pub(crate) fn become_link(link: &mut Receiver, window: Range<u64>) {
    link.link = Some(Box::new(LinkReceiver {
        floor: window.start,
        group_limit: window.end,
        group_room: link.window.base(),
        // Packets can come before the group has said that it is empty.
        group_backlog: 1,
        ..LinkReceiver::default()
    }));
    link.delivery.disable_tsbpd();
    link.drop_count = None;
    // The sender judges a link's stability by its ACKs.
    link.arq.disable_delayed_acks();
}

/// Stops waiting for what the group has, now that the sender is known to have reached `index`.
/// It must not go further, because libsrt drops a link that acknowledges what it never carried.
pub(super) fn skip_what_the_group_has(link: &mut Receiver, index: u64) {
    link.skip_to(link.link.as_ref().map_or(0, |it| it.floor.min(index)));
}

/// Moves a link's window for a data packet. After an outage of all links, it may be any distance ahead.
pub(super) fn follow_group(link: &mut Receiver, index: u64) {
    skip_what_the_group_has(link, index);
    if let Some(passed) = link.link.as_mut().filter(|it| index >= link.limit && it.backlog() == 0) {
        passed.group_limit = passed.group_limit.max(index + link.window.base());
        link.skip_to(index);
    }
}

/// The first packet that the group still waits for.
pub(crate) fn floor(group: &Receiver) -> u64 {
    group.delivery.next()
}

/// The first packet that the group has no room for.
pub(crate) fn limit(group: &Receiver) -> u64 {
    group.limit
}

/// Takes what a link has received, and returns whether there was any.
pub(crate) fn collect(
    group: &mut Receiver,
    now: Instant,
    link: &mut Receiver,
    stats: &mut Stats,
) -> bool {
    let Some(passed) = &mut link.link else { return false };
    let (mut rest, any) = (&passed.bytes[..], !passed.arrivals.is_empty());
    for (index, header, len) in passed.arrivals.drain(..) {
        let payload;
        (payload, rest) = rest.split_at(len);
        if index >= group.limit && backlog(group) == 0 {
            let packets = index - group.delivery.next();
            tracing::debug!(packets, "dropped after an outage of all links");
            stats.packets_dropped += packets;
            group.skip_to(index);
        }
        if !group.delivery.is_missing(index) {
            group.delivery.count_duplicate(now, Some(index), header.timestamp, stats);
        } else if index >= group.limit {
            stats.packets_beyond_window += 1;
        } else {
            stats.packets_received += 1;
            stats.bytes_received += len as u64;
            // A group has no way to end a link whose message never ends.
            let whole = DataHeader { first: true, last: true, ..header };
            group.resolve(now, index, Some((whole, payload)), stats);
        }
    }
    passed.bytes.clear();
    if let Some(count) = passed.expired_count.take() {
        group.on_expired_count(count);
    }
    if link.delivery.is_undecryptable() {
        group.delivery.on_undecryptable();
    }
    any
}

/// Follows the peer's clock by what this link has seen of it.
pub(crate) fn sample_drift(group: &mut Receiver, link: &mut Receiver) {
    if let Some(reading) = link.link.as_mut().and_then(|it| it.clock_reading.take())
        && group.on_clock_reading(reading)
    {
        link.arq.request_full_ack();
    }
}

/// Tells a link how far the group has got.
pub(crate) fn update_link(group: &Receiver, link: &mut Receiver) {
    if let Some(passed) = &mut link.link {
        (passed.floor, passed.group_backlog) = (floor(group), backlog(group));
        passed.group_limit = group.limit;
        passed.group_room =
            group.window.room(group.occupancy()).saturating_sub(is_holding(group).into());
        link.skip_to(floor(group).min(link.delivery.end()));
        link.update_limit();
    }
}

fn is_holding(group: &Receiver) -> bool {
    group.delivery.end() > group.delivery.next()
}

fn backlog(group: &Receiver) -> usize {
    let Occupancy { due, waiting, .. } = group.occupancy();
    (due + waiting) as usize + usize::from(is_holding(group))
}
