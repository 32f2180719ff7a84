//! The packets that were sent and are not yet acknowledged, and the sender's loss list.
//!
//! See draft-sharabayko-srt, section 4.8.2, "Packet Retransmission (NAKs)".

use std::{collections::VecDeque, time::Instant};

use super::buffer::Block;
use crate::{Stats, byte_queue::trim_records, congestion::Transmission};

#[derive(Clone, Copy, Debug)]
pub(super) struct SentPacket {
    pub(super) block: Block,
    /// Of the latest transmission.
    pub(super) transmission: Transmission,
    pub(super) retransmitted: bool,
    pub(super) awaits_retransmission: bool,
    /// Retransmissions sent before the previous one could have been heard of.
    pub(super) early_retransmissions: u8,
    /// Its first transmission was reported lost when no other could be on time.
    pub(super) is_reported_too_late: bool,
    /// The peer was sent a drop request for it.
    pub(super) is_dropped: bool,
}

#[derive(Debug, Default)]
pub(super) struct InFlight {
    first: u64,
    packets: VecDeque<SentPacket>,
    /// The packets to retransmit. Its front always awaits a retransmission. Entries after it may no longer.
    loss_list: VecDeque<u64>,
    /// How many of `packets` are dropped.
    dropped: u64,
}

impl InFlight {
    /// The index of the oldest unacknowledged packet.
    pub(super) fn first(&self) -> u64 {
        self.first
    }

    /// The index that the next new packet gets.
    pub(super) fn end(&self) -> u64 {
        self.first + self.packets.len() as u64
    }

    /// How many of its packets have not been given up.
    pub(super) fn undropped(&self) -> u64 {
        self.packets.len() as u64 - self.dropped
    }

    pub(super) fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    pub(super) fn get(&self, index: u64) -> Option<&SentPacket> {
        self.packets.get(self.position(index)?)
    }

    /// Of the first and the last packet.
    pub(super) fn timestamps(&self) -> Option<(u32, u32)> {
        let (first, last) = self.packets.front().zip(self.packets.back())?;
        Some((first.block.header.timestamp, last.block.header.timestamp))
    }

    fn position(&self, index: u64) -> Option<usize> {
        index.checked_sub(self.first)?.try_into().ok()
    }

    pub(super) fn get_mut(&mut self, index: u64) -> Option<&mut SentPacket> {
        self.position(index).and_then(|at| self.packets.get_mut(at))
    }

    pub(super) fn push(&mut self, block: Block, transmission: Transmission) {
        self.packets.push_back(SentPacket {
            block,
            transmission,
            retransmitted: false,
            awaits_retransmission: false,
            early_retransmissions: 0,
            is_reported_too_late: false,
            is_dropped: false,
        });
    }

    /// Removes the oldest packet if it lies before `index`.
    pub(super) fn pop_before(&mut self, index: u64) -> Option<SentPacket> {
        if self.first >= index {
            return None;
        }
        let packet = self.packets.pop_front()?;
        self.first += 1;
        self.dropped -= u64::from(packet.is_dropped);
        self.trim_loss_list();
        Some(packet)
    }

    /// Queues a packet to be sent again. False if it already is, or is not in flight.
    pub(super) fn schedule_retransmission(&mut self, index: u64) -> bool {
        let Some(packet) = self.get_mut(index) else { return false };
        let is_new = !std::mem::replace(&mut packet.awaits_retransmission, true);
        if is_new {
            self.loss_list.push_back(index);
        }
        is_new
    }

    pub(super) fn next_retransmission(&self) -> Option<(u64, Block)> {
        let &index = self.loss_list.front()?;
        Some((index, self.get(index)?.block))
    }

    /// The packet from [`next_retransmission`](Self::next_retransmission) has gone out.
    pub(super) fn on_retransmitted(&mut self, transmission: Transmission) {
        if let Some(packet) = self.loss_list.pop_front().and_then(|index| self.get_mut(index)) {
            *packet = SentPacket {
                transmission,
                retransmitted: true,
                awaits_retransmission: false,
                ..*packet
            };
        }
        self.trim_loss_list();
    }

    /// Drops the message that begins at `start`, and on the expired ones right after it that
    /// the peer is missing too. Returns where they end. The drop request counts as their retransmission.
    pub(super) fn drop_from(&mut self, now: Instant, start: u64, stats: &mut Stats) -> u64 {
        let mut index = start.max(self.first);
        while let Some(packet) = self.get_mut(index) {
            let begins_another = index > start && packet.block.header.first;
            if begins_another && !(packet.awaits_retransmission && packet.block.has_expired(now)) {
                break;
            }
            let newly_dropped = u64::from(!packet.is_dropped);
            packet.transmission.sent_at = now;
            *packet = SentPacket {
                retransmitted: true,
                awaits_retransmission: false,
                is_dropped: true,
                ..*packet
            };
            stats.packets_expired += newly_dropped;
            self.dropped += newly_dropped;
            index += 1;
        }
        self.trim_loss_list();
        index
    }

    fn trim_loss_list(&mut self) {
        while self.loss_list.front().is_some_and(|&index| {
            self.get(index).is_none_or(|packet| !packet.awaits_retransmission)
        }) {
            self.loss_list.pop_front();
        }
    }

    /// Every packet that the peer has not been told to drop.
    pub(super) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.packets.iter_mut().filter(|packet| !packet.is_dropped).map(|packet| &mut packet.block)
    }

    /// Makes `index` the next packet of an empty flight.
    pub(super) fn skip_to(&mut self, index: u64) {
        self.first = index;
    }

    pub(super) fn trim(&mut self) {
        trim_records(&mut self.packets);
        trim_records(&mut self.loss_list);
    }

    /// Forgets every packet and gives the memory back.
    pub(super) fn release(&mut self) {
        *self = Self { first: self.end(), ..Self::default() };
    }
}
