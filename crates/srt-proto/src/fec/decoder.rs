//! The receiver's side of FEC: rebuilds lost packets from parity.

use tracing::trace;

use super::{
    matrix::{Axis, Line, Matrix},
    sum::{PARITY_OVERHEAD, ROW_MARK, XorSum},
};
use crate::packet::{Data, DataHeader};

/// A staircase reaches into the next matrix, and a repair there can complete a line here.
const MATRICES_KEPT: u64 = 3;
/// Lets small matrices, too, make use of late packets.
const MIN_PACKETS_KEPT: u64 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum ParityState {
    #[default]
    Awaited,
    Held,
    Used,
}

/// The packets and parity received of one row or column.
#[derive(Clone, Debug, Default)]
struct LineState {
    line: Option<Line>,
    /// A bit for each position.
    present: [u64; 4],
    parity: ParityState,
    sum: XorSum,
}

impl LineState {
    fn has(&self, position: u64) -> bool {
        self.present[position as usize / 64] >> (position % 64) & 1 == 1
    }

    /// The packet that the sum now equals, if it equals one.
    fn only_missing(&self) -> Option<u64> {
        let line = self.line.filter(|_| self.parity == ParityState::Held)?;
        let present: u32 = self.present.iter().map(|bits| bits.count_ones()).sum();
        if u64::from(present) + 1 != line.len {
            return None;
        }
        (0..line.len).find(|&position| !self.has(position)).map(|position| line.packet(position))
    }
}

/// Rebuilds lost packets. Each axis has a fixed ring of lines in which a newer line replaces an
/// older one, so an outage of any length costs no memory and needs no recovery.
#[derive(Debug)]
pub(crate) struct Decoder {
    matrix: Matrix,
    rings: [Vec<LineState>; 2],
    /// The lines that could rebuild a packet when they last changed.
    rebuildable: Vec<(Axis, usize)>,
    /// Parity does not cover the message number, so it is counted from this packet's.
    latest: (u64, DataHeader),
}

impl Decoder {
    pub(crate) fn new(matrix: Matrix) -> Self {
        let matrices = MATRICES_KEPT.max(MIN_PACKETS_KEPT.div_ceil(matrix.size()));
        let ring = |axis| vec![LineState::default(); (matrices * matrix.lines(axis)) as usize];
        Self {
            matrix,
            rings: Axis::BOTH.map(ring),
            rebuildable: Vec::new(),
            latest: (0, DataHeader::solo(0, 0)),
        }
    }

    /// Takes a packet that has come or was rebuilt. Repeats do no harm.
    pub(crate) fn on_packet(&mut self, index: u64, header: DataHeader, payload: &[u8]) {
        self.latest = (index, header);
        for axis in Axis::BOTH {
            self.update(axis, index, |state, line| {
                let position = line.position(index);
                if !state.has(position) {
                    state.present[position as usize / 64] |= 1 << (position % 64);
                    state.sum.add_packet(header, payload);
                }
            });
        }
    }

    /// False if it is no parity packet of this matrix.
    pub(crate) fn on_parity(&mut self, index: u64, parity: &Data<'_>) -> bool {
        let axis = match parity.payload.first_chunk::<PARITY_OVERHEAD>() {
            Some([ROW_MARK, ..]) => Axis::Row,
            Some([column, ..]) if u64::from(*column) == index % self.matrix.columns => Axis::Column,
            _ => return false,
        };
        if self.matrix.line(axis, index).is_none_or(|line| line.last() != index) {
            return false;
        }
        self.update(axis, index, |state, _| {
            if state.parity == ParityState::Awaited {
                state.parity = ParityState::Held;
                state.sum.add_parity(parity);
            }
        });
        true
    }

    fn update(&mut self, axis: Axis, index: u64, change: impl FnOnce(&mut LineState, Line)) {
        let Some(line) = self.matrix.line(axis, index) else { return };
        let ring = &mut self.rings[axis as usize];
        let slot = (line.number % ring.len() as u64) as usize;
        let state = &mut ring[slot];
        match state.line {
            Some(held) if held.number > line.number => return,
            Some(held) if held == line => {}
            _ => {
                (state.line, state.present, state.parity) =
                    (Some(line), [0; 4], Default::default());
                state.sum.clear();
            }
        }
        change(state, line);
        if state.only_missing().is_some() {
            self.rebuildable.push((axis, slot));
        }
    }

    /// Writes the next packet that can be rebuilt into `buffer`. Passing it to
    /// [`on_packet`](Self::on_packet) may make another one possible.
    pub(crate) fn rebuild<'a>(
        &mut self,
        buffer: &'a mut [u8],
    ) -> Option<(u64, DataHeader, &'a [u8])> {
        loop {
            let (axis, slot) = self.rebuildable.pop()?;
            let state = &mut self.rings[axis as usize][slot];
            let Some(index) = state.only_missing() else { continue };
            state.parity = ParityState::Used;

            let (sum, (known, neighbour)) = (&state.sum, self.latest);
            let header =
                DataHeader { timestamp: sum.timestamp, first: true, last: true, ..neighbour }
                    .counted_on(index as i64 - known as i64)
                    .with_key_bits(sum.key_bits);
            let len = usize::from(sum.len);
            if let (Some(header), Some(payload)) = (header, sum.payload.get(..len))
                && len <= buffer.len()
            {
                buffer[..len].copy_from_slice(payload);
                trace!(index, ?axis, "FEC rebuilt a packet");
                return Some((index, header, &buffer[..len]));
            }
        }
    }

    pub(crate) fn may_rebuild(&self) -> bool {
        !self.rebuildable.is_empty()
    }
}
