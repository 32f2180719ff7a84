//! The packets that were sent and are not yet acknowledged, and which of them to send again.

use std::{collections::VecDeque, time::Instant};

use super::buffer::Piece;
use crate::{Stats, congestion::Transmission};

#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub(super) piece: Piece,
    /// Of the latest transmission.
    pub(super) transmission: Transmission,
    pub(super) retransmitted: bool,
    pub(super) awaits_resend: bool,
    /// Repairs that did not wait to hear of the one before.
    pub(super) hasty_repairs: u8,
    /// The peer was told to do without it.
    pub(super) abandoned: bool,
}

#[derive(Debug, Default)]
pub(super) struct Flight {
    first: u64,
    packets: VecDeque<Sent>,
    /// Its front always awaits a resend. Entries behind it may no longer.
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

    pub(super) fn get_mut(&mut self, index: u64) -> Option<&mut Sent> {
        self.position(index).and_then(|at| self.packets.get_mut(at))
    }

    pub(super) fn push(&mut self, piece: Piece, transmission: Transmission) {
        self.packets.push_back(Sent {
            piece,
            transmission,
            retransmitted: false,
            awaits_resend: false,
            hasty_repairs: 0,
            abandoned: false,
        });
    }

    /// Removes the oldest packet if it lies before `index`.
    pub(super) fn pop_before(&mut self, index: u64) -> Option<Sent> {
        if self.first >= index {
            return None;
        }
        let packet = self.packets.pop_front()?;
        self.first += 1;
        self.skip_needless_resends();
        Some(packet)
    }

    /// Queues a packet to be sent again. False if it already is, or is not in flight.
    pub(super) fn request_resend(&mut self, index: u64) -> bool {
        let Some(packet) = self.get_mut(index) else { return false };
        let is_new = !std::mem::replace(&mut packet.awaits_resend, true);
        if is_new {
            self.resend_queue.push_back(index);
        }
        is_new
    }

    pub(super) fn next_resend(&self) -> Option<(u64, Piece)> {
        let &index = self.resend_queue.front()?;
        Some((index, self.get(index)?.piece))
    }

    /// The packet from [`next_resend`](Self::next_resend) has gone out.
    pub(super) fn on_resent(&mut self, transmission: Transmission) {
        if let Some(packet) = self.resend_queue.pop_front().and_then(|index| self.get_mut(index)) {
            *packet = Sent { transmission, retransmitted: true, awaits_resend: false, ..*packet };
        }
        self.skip_needless_resends();
    }

    /// Gives up on the message that begins at `start`, and on the expired ones right behind it that
    /// the peer is missing too. Returns where they end. The drop request counts as their repair.
    pub(super) fn abandon_from(&mut self, now: Instant, start: u64, stats: &mut Stats) -> u64 {
        let mut index = start.max(self.first);
        while let Some(packet) = self.get_mut(index) {
            let begins_another = index > start && packet.piece.header.first;
            if begins_another && !(packet.awaits_resend && packet.piece.has_expired(now)) {
                break;
            }
            stats.packets_expired += u64::from(!packet.abandoned);
            packet.transmission.sent_at = now;
            *packet =
                Sent { retransmitted: true, awaits_resend: false, abandoned: true, ..*packet };
            index += 1;
        }
        self.skip_needless_resends();
        index
    }

    fn skip_needless_resends(&mut self) {
        while self
            .resend_queue
            .front()
            .is_some_and(|&index| self.get(index).is_none_or(|packet| !packet.awaits_resend))
        {
            self.resend_queue.pop_front();
        }
    }

    /// Makes `index` the next packet of an empty flight.
    pub(super) fn skip_to(&mut self, index: u64) {
        self.first = index;
    }

    /// Forgets every packet and gives the memory back.
    pub(super) fn release(&mut self) {
        *self = Self { first: self.end(), ..Self::default() };
    }
}
