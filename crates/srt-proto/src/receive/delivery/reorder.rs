//! The part of the receive buffer from the first missing packet on.

use std::collections::VecDeque;

use crate::{byte_queue::trim_records, packet::DataHeader};

/// As many as the default window holds without growing.
const MAX_SPARE_BUFFERS: usize = 8192;

/// A packet's content, or `None` for one that is dropped.
pub(in crate::receive) type Content<'a> = Option<(DataHeader, &'a [u8])>;

#[derive(Clone, Debug)]
enum Slot {
    Missing,
    Held(DataHeader, Vec<u8>),
    /// Dropped, or delivered out of order.
    Gone,
}

/// Holds the packets that came after a gap. The receive window bounds how far ahead they lie.
#[derive(Debug, Default)]
pub(super) struct ReorderBuffer {
    next: u64,
    /// Slot `i` is packet `next + i`. The first is missing, and the last is not.
    slots: VecDeque<Slot>,
    held: usize,
    spare_buffers: Vec<Vec<u8>>,
}

impl ReorderBuffer {
    /// The first packet that has not come.
    pub(super) fn next(&self) -> u64 {
        self.next
    }

    /// One past the highest packet that has come.
    pub(super) fn end(&self) -> u64 {
        self.next + self.slots.len() as u64
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }

    /// How many are missing or held.
    pub(super) fn unresolved(&self) -> u64 {
        self.slots.iter().filter(|slot| !matches!(slot, Slot::Gone)).count() as u64
    }

    pub(super) fn is_missing(&self, index: u64) -> bool {
        index >= self.next
            && matches!(self.slots.get((index - self.next) as usize), None | Some(Slot::Missing))
    }

    /// The first packet that is held from `index` on.
    pub(super) fn first_held_from(&self, index: u64) -> Option<(u64, DataHeader)> {
        (index..self.end()).find_map(|index| Some((index, self.header(index)?)))
    }

    fn header(&self, index: u64) -> Option<DataHeader> {
        match self.slots.get(index.checked_sub(self.next)? as usize)? {
            Slot::Held(header, _) => Some(*header),
            _ => None,
        }
    }

    /// Fills the place of a missing packet, and hands `deliver` everything that is now in order,
    /// each with its index.
    pub(super) fn insert(
        &mut self,
        index: u64,
        content: Content<'_>,
        mut deliver: impl FnMut(u64, Content<'_>),
    ) {
        let position = (index - self.next) as usize;
        if position > 0 {
            return self.hold(position, content);
        }
        deliver(index, content);
        self.slots.pop_front();
        self.next += 1;
        while !matches!(self.slots.front(), None | Some(Slot::Missing)) {
            self.hand_over(0, &mut deliver);
            self.slots.pop_front();
            self.next += 1;
        }
    }

    /// Forgets the packets before `index`. None may be held.
    pub(super) fn skip_to(&mut self, index: u64) {
        self.slots.drain(..(index.min(self.end()) - self.next) as usize);
        self.next = index;
        while let Some(Slot::Gone) = self.slots.front() {
            self.slots.pop_front();
            self.next += 1;
        }
    }

    fn hold(&mut self, position: usize, content: Content<'_>) {
        if self.slots.len() <= position {
            self.slots.resize(position + 1, Slot::Missing);
        }
        self.held += usize::from(content.is_some());
        self.slots[position] = content.map_or(Slot::Gone, |(header, payload)| {
            let mut buffer = self.spare_buffers.pop().unwrap_or_default();
            buffer.clear();
            buffer.reserve_exact(payload.len());
            buffer.extend_from_slice(payload);
            Slot::Held(header, buffer)
        });
    }

    fn hand_over(&mut self, position: usize, deliver: &mut impl FnMut(u64, Content<'_>)) {
        let index = self.next + position as u64;
        match std::mem::replace(&mut self.slots[position], Slot::Gone) {
            Slot::Held(header, payload) => {
                deliver(index, Some((header, &payload)));
                self.held -= 1;
                if self.spare_buffers.len() < MAX_SPARE_BUFFERS {
                    self.spare_buffers.push(payload);
                }
            }
            _ => deliver(index, None),
        }
    }

    /// Hands `deliver` the message that packet `index` belongs to, if all of it is held.
    pub(super) fn take_message(&mut self, index: u64, mut deliver: impl FnMut(u64, Content<'_>)) {
        let reach = |is_edge: fn(DataHeader) -> bool, step: fn(u64) -> u64| {
            let mut at = index;
            while !is_edge(self.header(at)?) {
                at = step(at);
            }
            Some(at)
        };
        // Packets mostly come in order, so the search for the end is the one that fails at once.
        let Some(last) = reach(|header| header.last, |at| at + 1) else { return };
        let Some(first) = reach(|header| header.first, |at| at - 1) else { return };
        for index in first..=last {
            self.hand_over((index - self.next) as usize, &mut deliver);
        }
    }

    pub(super) fn trim(&mut self) {
        trim_records(&mut self.slots);
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.spare_buffers = Vec::new();
        self.slots.shrink_to_fit();
    }
}
