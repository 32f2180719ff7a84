//! Which packets one parity packet covers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// All columns begin in the same row, so their parity comes in a burst.
    Even,
    /// Each column begins a row below the one before, which spreads the parity out.
    Staircase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Column,
    Row,
}

impl Axis {
    /// In the order in which their parity is sent.
    pub(super) const BOTH: [Self; 2] = [Self::Column, Self::Row];
}

/// Packets fill it row by row, and then the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Matrix {
    pub(super) columns: u64,
    /// With 1, there is no parity over columns.
    pub(super) rows: u64,
    pub(super) has_row_parity: bool,
    pub(super) layout: Layout,
}

/// A row or a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Line {
    /// Counts the lines of its axis.
    pub(super) number: u64,
    first: u64,
    step: u64,
    pub(super) len: u64,
}

impl Line {
    pub(super) fn packet(self, position: u64) -> u64 {
        self.first + position * self.step
    }

    pub(super) fn position(self, index: u64) -> u64 {
        (index - self.first) / self.step
    }

    pub(super) fn last(self) -> u64 {
        self.packet(self.len - 1)
    }
}

impl Matrix {
    /// A packet's parity follows within this many packets.
    pub(crate) fn size(self) -> u64 {
        self.columns * self.rows
    }

    /// How many lines of an axis one matrix has.
    pub(super) fn lines(self, axis: Axis) -> u64 {
        match axis {
            Axis::Column => self.columns,
            Axis::Row => self.rows,
        }
    }

    /// The line through a packet, if that line has parity.
    pub(super) fn line(self, axis: Axis, index: u64) -> Option<Line> {
        let Self { columns, rows, .. } = self;
        let column = index % columns;
        match axis {
            Axis::Row => self.has_row_parity.then_some(Line {
                number: index / columns,
                first: index - column,
                step: 1,
                len: columns,
            }),
            Axis::Column if rows == 1 => None,
            Axis::Column => {
                let first_row = if self.layout == Layout::Staircase { column % rows } else { 0 };
                let start = first_row * columns + column;
                let series = index.checked_sub(start)? / self.size();
                Some(Line {
                    number: series * columns + column,
                    first: start + series * self.size(),
                    step: columns,
                    len: rows,
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_staircase_starts_over_at_the_bottom_row() {
        let matrix =
            Matrix { columns: 5, rows: 3, has_row_parity: true, layout: Layout::Staircase };
        let covered = |index: &u64| matrix.line(Axis::Column, *index).is_some();
        let firsts = [0, 1, 2, 3, 4].map(|column| (column..).step_by(5).find(covered).unwrap());
        assert_eq!(firsts, [0, 6, 12, 3, 9]);
        assert_eq!(matrix.line(Axis::Column, 27).map(|line| line.last()), Some(37));
    }
}
