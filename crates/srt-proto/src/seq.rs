//! Packet sequence numbers. Draft section 3.1, "Data Packets".
//!
//! They wrap at 31 bits on the wire. The engine counts packets from 0 in 64 bits, calls that an
//! index, and converts at the edge, so that no other module has to think about the wrap.

const MASK: u32 = 0x7FFF_FFFF;

/// A sequence number as on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SeqNo(u32);

impl SeqNo {
    pub(crate) const MAX: Self = Self(MASK);

    /// Takes the low 31 bits.
    pub(crate) const fn wrapping(value: u32) -> Self {
        Self(value & MASK)
    }

    pub(crate) const fn checked(value: u32) -> Option<Self> {
        if value <= MASK { Some(Self(value)) } else { None }
    }

    pub(crate) const fn value(self) -> u32 {
        self.0
    }
}

/// Converts between one direction's sequence numbers and packet indexes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeqSpace {
    initial: SeqNo,
}

impl SeqSpace {
    pub(crate) fn new(initial: SeqNo) -> Self {
        Self { initial }
    }

    pub(crate) fn seq(self, index: u64) -> SeqNo {
        SeqNo::wrapping(self.initial.0.wrapping_add(index as u32))
    }

    /// The index closest to `near` that has this number; `None` if it lies before the first packet.
    pub(crate) fn index(self, seq: SeqNo, near: u64) -> Option<u64> {
        // The shifts extend the sign of the 31-bit difference.
        let distance = (seq.0.wrapping_sub(self.seq(near).0) << 1) as i32 >> 1;
        near.checked_add_signed(distance.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_survive_any_number_of_wraps() {
        let space = SeqSpace::new(SeqNo::wrapping(MASK - 2));
        assert_eq!(space.seq(3), SeqNo::wrapping(0));
        for near in [5000, 1 << 31, (1 << 32) + 1, 7 << 40] {
            for index in [near - 5000, near - 1, near, near + 1, near + (1 << 30) - 1] {
                assert_eq!(space.index(space.seq(index), near), Some(index));
            }
        }
    }

    #[test]
    fn numbers_before_the_first_have_no_index() {
        assert_eq!(SeqSpace::new(SeqNo::wrapping(0)).index(SeqNo::MAX, 10), None);
    }
}
