//! The packets that were sent and are not yet acknowledged, and which of them to send again.

use std::collections::VecDeque;

use crate::congestion::Stamp;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    /// Where the payload lies in the stream.
    pub(super) offset: u64,
    pub(super) len: usize,
    /// Of the latest transmission.
    pub(super) stamp: Stamp,
    pub(super) retransmitted: bool,
    pub(super) awaits_resend: bool,
}

#[derive(Debug, Default)]
pub(super) struct Flight {
    first: u64,
    packets: VecDeque<Sent>,
    /// Holds each index at most once, and its front is always still in flight.
    resend_queue: VecDeque<u64>,
}

impl Flight {
    /// The index of the oldest unacknowledged packet.
    pub(super) fn first(&self) -> u64 {
        self.first
    }

    /// The index that the next new packet gets.
    pub(super) fn end(&self) -> u64 {
        self.first + self.packets.len() as u64
    }

    pub(super) fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    pub(super) fn get(&self, index: u64) -> Option<&Sent> {
        self.packets.get(self.position(index)?)
    }

    fn position(&self, index: u64) -> Option<usize> {
        index.checked_sub(self.first)?.try_into().ok()
    }

    pub(super) fn push(&mut self, packet: Sent) {
        self.packets.push_back(packet);
    }

    /// Removes the oldest packet if it lies before `index`.
    pub(super) fn pop_before(&mut self, index: u64) -> Option<Sent> {
        if self.first >= index {
            return None;
        }
        let packet = self.packets.pop_front()?;
        self.first += 1;
        self.skip_acknowledged_resends();
        Some(packet)
    }

    /// Queues a packet to be sent again. False if it already is, or is not in flight.
    pub(super) fn request_resend(&mut self, index: u64) -> bool {
        let Some(packet) = self.position(index).and_then(|at| self.packets.get_mut(at)) else {
            return false;
        };
        let is_new = !std::mem::replace(&mut packet.awaits_resend, true);
        if is_new {
            self.resend_queue.push_back(index);
        }
        is_new
    }

    pub(super) fn next_resend(&self) -> Option<(u64, Sent)> {
        let &index = self.resend_queue.front()?;
        Some((index, *self.get(index)?))
    }

    /// The packet from [`next_resend`](Self::next_resend) has gone out.
    pub(super) fn on_resent(&mut self, stamp: Stamp) {
        let position = self.resend_queue.pop_front().and_then(|index| self.position(index));
        if let Some(packet) = position.and_then(|at| self.packets.get_mut(at)) {
            *packet = Sent { stamp, retransmitted: true, awaits_resend: false, ..*packet };
        }
        self.skip_acknowledged_resends();
    }

    fn skip_acknowledged_resends(&mut self) {
        while self.resend_queue.front().is_some_and(|&index| index < self.first) {
            self.resend_queue.pop_front();
        }
    }

    /// Forgets every packet and gives the memory back.
    pub(super) fn release(&mut self) {
        *self = Self { first: self.end(), ..Self::default() };
    }
}
