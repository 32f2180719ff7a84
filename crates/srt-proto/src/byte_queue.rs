//! The bytes of the send and receive buffers.

use std::{collections::VecDeque, ops::Range};

/// What a ring may keep although it is mostly empty: more than the default buffers hold at first.
const KEPT_BYTES: usize = 16 << 20;
const KEPT_RECORDS: usize = 16 << 10;

/// Gives back the memory of a ring of per-packet records that has grown and is mostly empty again.
pub(crate) fn trim_records<T>(ring: &mut VecDeque<T>) {
    trim(ring, KEPT_RECORDS);
}

fn trim<T>(ring: &mut VecDeque<T>, kept: usize) {
    if ring.capacity() > kept.max(4 * ring.len()) {
        ring.shrink_to(2 * ring.len());
    }
}

/// A ring of bytes that grows with use. Packets are cut from it and joined into it, so the data path
/// allocates nothing per packet.
#[derive(Debug, Default)]
pub(crate) struct ByteQueue(VecDeque<u8>);

impl ByteQueue {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    /// The bytes of `range`, in two parts because the ring may wrap.
    pub(crate) fn slices(&self, range: Range<usize>) -> [&[u8]; 2] {
        let (front, back) = self.0.as_slices();
        let split = front.len();
        [
            &front[range.start.min(split)..range.end.min(split)],
            &back[range.start.saturating_sub(split)..range.end.saturating_sub(split)],
        ]
    }

    pub(crate) fn discard(&mut self, count: usize) {
        self.0.drain(..count);
    }

    /// Takes bytes out of the middle, which moves those on the shorter side.
    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.0.drain(range);
    }

    /// Gives memory back if it has grown and is mostly empty again.
    pub(crate) fn trim(&mut self) {
        trim(&mut self.0, KEPT_BYTES);
    }

    /// Gives the memory back if nothing is queued.
    pub(crate) fn release_if_empty(&mut self) {
        if self.is_empty() {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_that_has_grown_shrinks_once_it_is_mostly_empty() {
        let mut queue = ByteQueue::default();
        queue.push(&vec![7; 2 * KEPT_BYTES]);
        queue.discard(KEPT_BYTES);
        queue.trim();
        assert!(queue.0.capacity() >= 2 * KEPT_BYTES);
        queue.discard(KEPT_BYTES - 3);
        queue.trim();
        assert!(queue.0.capacity() < 100 && queue.slices(0..3).concat() == [7; 3]);
    }

    #[test]
    fn every_range_reads_right_across_the_wrap() {
        let mut queue = ByteQueue(VecDeque::with_capacity(8));
        queue.push(b"xxxxxab");
        queue.discard(5);
        queue.push(b"cdefg");
        assert!(!queue.0.as_slices().1.is_empty(), "the ring has wrapped");
        for start in 0..=7 {
            for end in start..=7 {
                assert_eq!(queue.slices(start..end).concat(), b"abcdefg"[start..end]);
            }
        }
    }
}
