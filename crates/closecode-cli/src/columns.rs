//! Text in aligned columns.

use std::fmt::Display;

use anstream::adapter::strip_str;

use crate::colour::{self, Palette};

pub(crate) fn heading(
    cells: impl IntoIterator<Item = impl Display>,
    palette: Palette,
) -> Vec<String> {
    cells.into_iter().map(|cell| palette.paint(colour::HEADING, cell)).collect()
}

/// Pads each column to its widest cell. An empty row is an empty line.
pub(crate) fn align(rows: &[Vec<String>]) -> String {
    let widest = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| width(cell)).max().unwrap_or(0)
    };
    let padded = |(column, cell): (usize, &String)| {
        format!("{cell}{}  ", " ".repeat(widest(column) - width(cell)))
    };
    let lines = rows.iter().map(|row| row.iter().enumerate().map(padded).collect::<String>());
    lines.map(|line| line.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// Colour takes no room.
fn width(cell: &str) -> usize {
    strip_str(cell).flat_map(str::chars).count()
}
