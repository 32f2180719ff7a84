//! The part of the receive buffer that is in order, and waits for its play time and for the reader.
//!
//! It keeps messages whole or joins them into a stream, as in draft-sharabayko-srt, section 4.2,
//! "Data Transmission Modes".

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::reorder::Content;
use crate::{
    MessageInfo,
    byte_queue::{ByteQueue, trim_records},
    seq::SeqSpace,
};

#[derive(Debug)]
struct Message {
    unread: usize,
    packets: u32,
    /// By how much it is held for longer than the latency.
    lead_micros: u32,
    info: MessageInfo,
}

pub(super) struct PlayTime {
    pub(super) at: Instant,
    /// One latency after the message's arrival.
    pub(super) usual: Instant,
}

/// Joins the packets of one message.
#[derive(Debug, Default)]
pub(super) struct Reassembly {
    bytes: Vec<u8>,
    /// Zero between messages.
    packets: usize,
}

#[derive(Debug)]
pub(super) struct ReadQueue {
    space: SeqSpace,
    bytes: ByteQueue,
    /// Absent in stream mode.
    messages: Option<VecDeque<Message>>,
    /// How many of them have reached their play time.
    released: usize,
    message_packets: usize,
    in_order: Reassembly,
    /// After a local close, data is still acknowledged, so that a peer closing too can finish.
    pub(super) is_discarding: bool,
    /// Data has come that can never be decrypted, so nothing after it may be read.
    pub(super) is_undecryptable: bool,
}

impl ReadQueue {
    pub(super) fn new(is_stream: bool, space: SeqSpace) -> Self {
        Self {
            space,
            bytes: ByteQueue::default(),
            messages: (!is_stream).then(VecDeque::new),
            released: 0,
            message_packets: 0,
            in_order: Reassembly::default(),
            is_discarding: false,
            is_undecryptable: false,
        }
    }

    pub(super) fn is_stream(&self) -> bool {
        self.messages.is_none()
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// How many places of the receive window it takes up.
    pub(super) fn packets(&self, max_payload: usize) -> usize {
        if self.is_stream() {
            self.bytes.len().div_ceil(max_payload)
        } else {
            self.message_packets + self.in_order.packets
        }
    }

    /// How many messages are before their play time.
    pub(super) fn waiting(&self) -> usize {
        self.messages.as_ref().map_or(0, VecDeque::len) - self.released
    }

    /// From the first message's time to the last one's.
    pub(super) fn span(&self) -> Duration {
        let ends = self.messages.as_ref().and_then(|it| it.front().zip(it.back()));
        ends.map_or(Duration::ZERO, |(first, last)| {
            last.info.time.saturating_duration_since(first.info.time)
        })
    }

    pub(super) fn unfinished_packets(&self) -> usize {
        self.in_order.packets
    }

    /// Takes the next packet in sequence.
    pub(super) fn push(
        &mut self,
        index: u64,
        content: Content<'_>,
        play_time: impl FnOnce(u32) -> PlayTime,
    ) {
        match content {
            _ if self.is_discarding || self.is_undecryptable => self.in_order.packets = 0,
            Some((_, payload)) if self.is_stream() => self.bytes.push(payload),
            _ => {
                let mut reassembly = std::mem::take(&mut self.in_order);
                self.reassemble(&mut reassembly, index, content, play_time);
                self.in_order = reassembly;
            }
        }
    }

    /// Adds a packet to `reassembly`, and queues the message that it completes. What is left of a
    /// message with a hole is dropped.
    pub(super) fn reassemble(
        &mut self,
        reassembly: &mut Reassembly,
        index: u64,
        content: Content<'_>,
        play_time: impl FnOnce(u32) -> PlayTime,
    ) {
        let Some((header, payload)) = content
            .filter(|(header, _)| !self.is_discarding && (header.first || reassembly.packets > 0))
        else {
            reassembly.packets = 0;
            return;
        };
        if header.first {
            reassembly.bytes.clear();
            reassembly.packets = 0;
        }
        reassembly.packets += 1;
        if !header.last {
            return reassembly.bytes.extend_from_slice(payload);
        }
        let (unread, packets) =
            (reassembly.bytes.len() + payload.len(), std::mem::take(&mut reassembly.packets));
        if let Some(messages) = self.messages.as_mut().filter(|_| unread > 0) {
            self.bytes.push(&reassembly.bytes);
            self.bytes.push(payload);
            self.message_packets += packets;
            let PlayTime { at, usual } = play_time(header.timestamp);
            let sequence = self.space.seq(index + 1 - packets as u64).value();
            messages.push_back(Message {
                unread,
                packets: packets as u32,
                lead_micros: at.saturating_duration_since(usual).as_micros() as u32,
                info: MessageInfo { number: header.message_number, sequence, time: at },
            });
        }
    }

    /// The play time of the next message that is held back.
    pub(super) fn deadline(&self) -> Option<Instant> {
        Some(self.messages.as_ref()?.get(self.released)?.info.time)
    }

    /// Plays the messages that came early up to `step` sooner.
    pub(super) fn bring_forward(&mut self, step: Duration) {
        for message in self.messages.iter_mut().flatten().skip(self.released) {
            let lead = Duration::from_micros(std::mem::take(&mut message.lead_micros).into());
            message.info.time -= lead.min(step);
        }
    }

    pub(super) fn release_due(&mut self, is_due: impl Fn(Instant) -> bool) {
        while self.deadline().is_some_and(&is_due) {
            self.released += 1;
        }
    }

    pub(super) fn is_readable(&self) -> bool {
        if self.is_stream() { !self.bytes.is_empty() } else { self.released > 0 }
    }

    /// Hands `sink` at most `limit` bytes, of one message at most. Call it only if readable.
    pub(super) fn read(
        &mut self,
        limit: usize,
        sink: impl FnMut(&[u8]),
    ) -> (usize, Option<MessageInfo>) {
        let (mut len, mut info) = (limit.min(self.bytes.len()), None);
        if let Some(messages) = &mut self.messages
            && let Some(message) = messages.front_mut()
        {
            (len, info) = (len.min(message.unread), Some(message.info));
            message.unread -= len;
            if message.unread == 0 {
                self.message_packets -= message.packets as usize;
                self.released -= 1;
                messages.pop_front();
            }
        }
        self.bytes.slices(0..len).into_iter().for_each(sink);
        self.bytes.discard(len);
        (len, info)
    }

    pub(super) fn trim(&mut self) {
        self.bytes.trim();
        self.messages.iter_mut().for_each(trim_records);
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.bytes.release_if_empty();
        if let Some(messages) = &mut self.messages {
            messages.shrink_to_fit();
        }
        if self.in_order.packets == 0 {
            self.in_order = Reassembly::default();
        }
    }
}
