//! Receiving in a group. Each link acknowledges and asks for repairs by itself, but passes every
//! packet straight on to the group's receiver, which alone orders and times them. So no link can
//! give up on a packet that another one has.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::Receiver;
use crate::{Stats, packet::DataHeader, timing::PeerTime};

/// What passes between a link's receiver and its group's.
#[derive(Debug, Default)]
pub(super) struct Tap {
    /// The index, label and length of each packet in `bytes`. The window bounds them.
    arrivals: VecDeque<(u64, DataHeader, usize)>,
    bytes: Vec<u8>,
    /// The latest timely control packet, and the round trip then.
    pub(super) clock_sample: Option<(PeerTime, Duration)>,
    /// The group needs no packet before this one.
    pub(super) floor: u64,
    /// How many packets wait in the group.
    group_backlog: usize,
}

impl Tap {
    pub(super) fn push(&mut self, index: u64, header: DataHeader, payload: &[u8]) {
        self.arrivals.push_back((index, header, payload.len()));
        self.bytes.extend_from_slice(payload);
    }

    pub(super) fn backlog(&self) -> usize {
        self.group_backlog + self.arrivals.len()
    }
}

/// A link's side.
impl Receiver {
    pub(crate) fn become_link(&mut self, floor: u64) {
        self.tap = Some(Box::new(Tap { floor, ..Tap::default() }));
        // The sender judges a link by its ACKs.
        (self.tsbpd, self.drops_late, self.acks.leisure) = (None, false, None);
    }

    /// Stops waiting for what the group has, now that the sender is known to have reached `index`.
    /// It must not go further, because libsrt drops a link that acknowledges what it never carried.
    pub(super) fn skip_what_the_group_has(&mut self, index: u64) {
        self.skip_to(self.tap.as_ref().map_or(0, |tap| tap.floor.min(index)));
    }

    /// Makes way for a data packet. After an outage of all links, it may be any distance ahead.
    pub(super) fn follow_group(&mut self, index: u64) {
        self.skip_what_the_group_has(index);
        if index >= self.limit && self.tap.as_ref().is_some_and(|tap| tap.backlog() == 0) {
            self.skip_to(index);
        }
    }
}

/// The group's side.
impl Receiver {
    /// The first packet that the group still waits for.
    pub(crate) fn floor(&self) -> u64 {
        self.reorder.next()
    }

    /// Takes what a link has received, and returns whether there was any.
    pub(crate) fn collect(&mut self, now: Instant, link: &mut Self, stats: &mut Stats) -> bool {
        let Some(tap) = &mut link.tap else { return false };
        let (mut rest, any) = (&tap.bytes[..], !tap.arrivals.is_empty());
        for (index, header, len) in tap.arrivals.drain(..) {
            let payload;
            (payload, rest) = rest.split_at(len);
            if index >= self.limit && self.backlog() == 0 {
                stats.packets_dropped += index - self.reorder.next();
                self.skip_to(index);
            }
            if !self.reorder.is_missing(index) {
                stats.packets_duplicate += 1;
            } else if index >= self.limit {
                stats.packets_beyond_window += 1;
            } else {
                stats.packets_received += 1;
                stats.bytes_received += len as u64;
                // A group has no way to end a link whose message never ends.
                let whole = DataHeader { first: true, last: true, ..header };
                self.settle(now, index, Some((whole, payload)), stats);
            }
        }
        tap.bytes.clear();
        self.inbox.broken |= link.inbox.broken;
        any
    }

    /// Follows the peer's clock by what this link has seen of it.
    pub(crate) fn sample_clock(&mut self, link: &mut Self) {
        let sample = link.tap.as_mut().and_then(|tap| tap.clock_sample.take());
        if let Some(((time, rtt), tsbpd)) = sample.zip(self.tsbpd.as_mut()) {
            tsbpd.on_sample(time, rtt);
        }
    }

    /// Tells a link how far the group has got.
    pub(crate) fn lead(&self, link: &mut Self) {
        if let Some(tap) = &mut link.tap {
            (tap.floor, tap.group_backlog) = (self.floor(), self.backlog());
            link.skip_to(self.floor().min(link.reorder.end()));
            link.update_limit();
        }
    }

    fn backlog(&self) -> usize {
        let is_holding = self.reorder.end() > self.reorder.next();
        self.inbox.packets(self.max_payload()) + usize::from(is_holding)
    }
}
