use std::collections::VecDeque;

/// Holds the packets that came after a gap. The receive window bounds how far ahead they lie.
#[derive(Debug, Default)]
pub(super) struct Reorder {
    next: u64,
    /// Slot `i` is packet `next + i`. The first is a gap, and the last is not.
    slots: VecDeque<Option<Vec<u8>>>,
    spare_buffers: Vec<Vec<u8>>,
}

impl Reorder {
    /// The first packet that has not come.
    pub(super) fn next(&self) -> u64 {
        self.next
    }

    /// One past the highest packet that has come.
    pub(super) fn end(&self) -> u64 {
        self.next + self.slots.len() as u64
    }

    /// Takes a packet from `next` on, and hands `deliver` every payload that is now in order.
    /// False for a duplicate.
    pub(super) fn insert(
        &mut self,
        index: u64,
        payload: &[u8],
        mut deliver: impl FnMut(&[u8]),
    ) -> bool {
        let position = (index - self.next) as usize;
        if position > 0 {
            return self.hold(position, payload);
        }
        deliver(payload);
        self.advance();
        while let Some(held) = self.slots.front_mut().and_then(Option::take) {
            deliver(&held);
            self.spare_buffers.push(held);
            self.advance();
        }
        true
    }

    fn advance(&mut self) {
        self.slots.pop_front();
        self.next += 1;
    }

    fn hold(&mut self, position: usize, payload: &[u8]) -> bool {
        if self.slots.len() <= position {
            self.slots.resize(position + 1, None);
        }
        let slot @ None = &mut self.slots[position] else { return false };
        let mut buffer = self.spare_buffers.pop().unwrap_or_default();
        buffer.clear();
        buffer.reserve_exact(payload.len());
        buffer.extend_from_slice(payload);
        *slot = Some(buffer);
        true
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.spare_buffers = Vec::new();
        self.slots.shrink_to_fit();
    }
}
