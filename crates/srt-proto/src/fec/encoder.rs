//! The sender's side of FEC: makes parity packets.

use super::{
    matrix::{Axis, Matrix},
    sum::{ROW_MARK, XorSum},
};
use crate::{SocketId, packet::DataHeader, seq::SeqSpace};

/// Sums up the new packets, and makes a parity packet at the end of each line.
#[derive(Debug)]
pub(crate) struct Encoder {
    matrix: Matrix,
    /// One for each column, and then the row's.
    sums: Vec<XorSum>,
    /// The latest packet, and for each axis the sum that it completed.
    latest: u64,
    complete: [Option<usize>; 2],
}

impl Encoder {
    pub(crate) fn new(matrix: Matrix) -> Self {
        let sums = vec![XorSum::default(); matrix.columns as usize + 1];
        Self { matrix, sums, latest: 0, complete: [None; 2] }
    }

    /// Takes each packet once, in order. Any parity has to be polled before the next.
    pub(crate) fn on_packet(&mut self, index: u64, header: DataHeader, payload: &[u8]) {
        self.latest = index;
        for axis in Axis::BOTH {
            let Some(line) = self.matrix.line(axis, index) else { continue };
            let columns = self.matrix.columns;
            let slot = if axis == Axis::Row { columns } else { index % columns } as usize;
            self.sums[slot].add_packet(header, payload);
            self.complete[axis as usize] = (index == line.last()).then_some(slot);
        }
    }

    pub(crate) fn has_parity(&self) -> bool {
        self.complete != [None; 2]
    }

    /// Appends a parity packet, if one is due. It has the number of the last packet that it covers.
    pub(crate) fn poll_parity(
        &mut self,
        space: SeqSpace,
        destination: SocketId,
        buf: &mut Vec<u8>,
    ) -> bool {
        let Some(slot) = self.complete.iter_mut().find_map(Option::take) else { return false };
        let mark = if slot as u64 == self.matrix.columns { ROW_MARK } else { slot as u8 };
        let sum = &mut self.sums[slot];
        DataHeader::fec(sum.timestamp).encode(destination, space.seq(self.latest), false, buf);
        sum.encode(mark, buf);
        sum.clear();
        true
    }
}
