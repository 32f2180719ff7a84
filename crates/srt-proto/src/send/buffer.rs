//! The send buffer, which cuts messages or a stream into packets.
//!
//! See draft-sharabayko-srt, section 4.2, "Data Transmission Modes". Unlike libsrt's it holds bytes and
//! not packets, so a message that expires unsent takes no sequence numbers.

use std::{collections::VecDeque, time::Instant};

use crate::{
    byte_queue::{ByteQueue, trim_records},
    packet::DataHeader,
};

/// A message of which some bytes are still unsent.
#[derive(Debug)]
struct UnsentMessage {
    unsent: usize,
    packets_sent: u32,
    header: DataHeader,
    expires: Option<Instant>,
    has_ttl: bool,
}

/// One packet's share of the buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub(super) offset: u64,
    pub(super) len: usize,
    pub(super) header: DataHeader,
    /// How many packets of its message come before it.
    pub(super) position: u32,
    pub(super) expires: Option<Instant>,
    /// The application gave its message a time to live, so `expires` may only come sooner.
    pub(super) has_ttl: bool,
}

impl Block {
    pub(super) fn has_expired(&self, now: Instant) -> bool {
        self.expires.is_some_and(|at| at <= now)
    }
}

/// The bytes from the oldest unacknowledged one to the last written, and where the unsent messages
/// among them end. Offsets count the bytes ever sent.
#[derive(Debug, Default)]
pub(super) struct SendBuffer {
    bytes: ByteQueue,
    acknowledged: u64,
    sent: u64,
    unsent: usize,
    /// Empty in stream mode, where each packet counts as a message of its own.
    messages: VecDeque<UnsentMessage>,
    /// How many packets they are yet to be cut into.
    message_packets: u64,
    messages_written: u64,
}

impl SendBuffer {
    pub(super) fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    pub(super) fn in_flight(&self) -> usize {
        (self.sent - self.acknowledged) as usize
    }

    pub(super) fn unsent(&self) -> usize {
        self.unsent
    }

    pub(super) fn unsent_messages(&self) -> usize {
        self.messages.len()
    }

    pub(super) fn unsent_message_packets(&self) -> u64 {
        self.message_packets
    }

    pub(super) fn next_message_number(&self) -> u32 {
        DataHeader::solo(self.messages_written, 0).message_number
    }

    /// Of the first and the last unsent message.
    pub(super) fn timestamps(&self) -> Option<(u32, u32)> {
        Some((self.messages.front()?.header.timestamp, self.messages.back()?.header.timestamp))
    }

    pub(super) fn write(&mut self, data: &[u8]) {
        self.bytes.push(data);
        self.unsent += data.len();
    }

    pub(super) fn write_message(
        &mut self,
        data: &[u8],
        max_payload: usize,
        timestamp: u32,
        in_order: bool,
        expires: Option<Instant>,
        has_ttl: bool,
    ) {
        self.write(data);
        self.message_packets += data.len().div_ceil(max_payload) as u64;
        let header = DataHeader { in_order, ..self.next_header(timestamp) };
        self.messages.push_back(UnsentMessage {
            unsent: data.len(),
            packets_sent: 0,
            header,
            expires,
            has_ttl,
        });
    }

    /// Queues a group's packet as it is. The group sees to its expiry.
    pub(super) fn write_copy(&mut self, group: &Self, block: &Block) {
        group.slices(block).into_iter().for_each(|part| self.write(part));
        self.message_packets += 1;
        let (unsent, header) = (block.len, block.header);
        self.messages.push_back(UnsentMessage {
            unsent,
            packets_sent: 0,
            header,
            expires: None,
            has_ttl: false,
        });
    }

    /// Drops up to `count` of a link's messages, which are one packet each.
    pub(super) fn drop_unsent(&mut self, count: u64) {
        let count = count.min(self.messages.len() as u64) as usize;
        self.message_packets -= count as u64;
        let bytes = self.messages.drain(..count).map(|message| message.unsent).sum();
        self.remove_unsent(bytes);
    }

    fn remove_unsent(&mut self, bytes: usize) {
        if bytes > 0 {
            self.bytes.remove(self.in_flight()..self.in_flight() + bytes);
            self.unsent -= bytes;
        }
    }

    fn next_header(&mut self, timestamp: u32) -> DataHeader {
        self.messages_written += 1;
        DataHeader::solo(self.messages_written - 1, timestamp)
    }

    /// The payload size of the next new packet.
    pub(super) fn next_len(&self, max_payload: usize) -> usize {
        self.messages.front().map_or(self.unsent, |message| message.unsent).min(max_payload)
    }

    /// Marks [`next_len`](Self::next_len) more bytes as sent.
    pub(super) fn take(&mut self, len: usize, timestamp: u32) -> Block {
        let offset = self.sent;
        self.sent += len as u64;
        self.unsent -= len;
        let Some(message) = self.messages.front_mut() else {
            return Block {
                offset,
                len,
                header: self.next_header(timestamp),
                position: 0,
                expires: None,
                has_ttl: false,
            };
        };
        message.unsent -= len;
        self.message_packets -= 1;
        let header = DataHeader {
            first: message.packets_sent == 0,
            last: message.unsent == 0,
            ..message.header
        };
        let block = Block {
            offset,
            len,
            header,
            position: message.packets_sent,
            expires: message.expires,
            has_ttl: message.has_ttl,
        };
        message.packets_sent += 1;
        if header.last {
            self.messages.pop_front();
        }
        block
    }

    /// Gives each unsent message the expiry that `change` makes of its timestamp, its present expiry and
    /// whether it has a time to live.
    pub(super) fn change_expiries(
        &mut self,
        change: impl Fn(u32, Option<Instant>, bool) -> Option<Instant>,
    ) {
        for message in &mut self.messages {
            message.expires = change(message.header.timestamp, message.expires, message.has_ttl);
        }
    }

    /// When the next message expires. One that has begun is sent to its end: the peer would otherwise
    /// wait for the rest, with no gap to report.
    pub(super) fn next_expiry(&self) -> Option<Instant> {
        self.messages.front().filter(|message| message.packets_sent == 0)?.expires
    }

    /// Drops the messages that expired before their turn, and returns how many packets they were. Those
    /// without a time to live go up to `cutoff`.
    pub(super) fn drop_expired(
        &mut self,
        now: Instant,
        cutoff: Instant,
        max_payload: usize,
    ) -> u64 {
        let (mut bytes, mut packets) = (0, 0);
        while let Some((at, message)) = self.next_expiry().zip(self.messages.front())
            && at <= if message.has_ttl { now } else { cutoff }
        {
            let len = self.messages.pop_front().map_or(0, |message| message.unsent);
            bytes += len;
            packets += len.div_ceil(max_payload) as u64;
        }
        self.remove_unsent(bytes);
        self.message_packets -= packets;
        packets
    }

    pub(super) fn slices(&self, block: &Block) -> [&[u8]; 2] {
        let start = (block.offset - self.acknowledged) as usize;
        self.bytes.slices(start..start + block.len)
    }

    pub(super) fn acknowledge(&mut self, len: usize) {
        self.bytes.discard(len);
        self.acknowledged += len as u64;
    }

    pub(super) fn trim(&mut self) {
        self.bytes.trim();
        trim_records(&mut self.messages);
    }

    /// Gives the memory back, with any bytes in it. The counts stay.
    pub(super) fn release(&mut self) {
        (self.bytes, self.messages, self.message_packets) = Default::default();
    }
}
