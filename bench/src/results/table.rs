//! Tables, in Markdown.

use std::iter;

use super::{Results, Spread};

pub(crate) struct Column<T> {
    heading: &'static str,
    decimals: usize,
    figure: fn(&T) -> f64,
    has_ratio: bool,
}

impl<T> Column<T> {
    pub(crate) fn new(heading: &'static str, decimals: usize, figure: fn(&T) -> f64) -> Self {
        Self { heading, decimals, figure, has_ratio: false }
    }

    pub(crate) fn with_ratio(self) -> Self {
        Self { has_ratio: true, ..self }
    }

    fn cell(&self, results: &Results<T>, peer: &str, baseline: &str) -> String {
        let Some(Spread { least, median, greatest }) = results.spread(peer, self.figure) else {
            return "-".to_owned();
        };
        let decimals = self.decimals;
        let mut cell = format!("{median:.decimals$}");
        if least != greatest {
            cell += &format!(" ({least:.decimals$} to {greatest:.decimals$})");
        }
        if let Some(ratio) = results.ratio(peer, baseline, self.figure).filter(|_| self.has_ratio) {
            cell += &format!(" {ratio:.2}x");
        }
        cell
    }
}

impl<T> Results<T> {
    /// Prints nothing if no peer ran.
    pub(crate) fn print(&self, title: &str, baseline: &str, columns: &[Column<T>]) {
        if self.rows.is_empty() {
            return;
        }
        let has_ratios = columns.iter().any(|it| it.has_ratio) && !self.runs(baseline).is_empty();
        let ratios = if has_ratios { format!("; ratios to {baseline}") } else { String::new() };
        println!("\n[{}] {title}{ratios}\n", self.case);

        let headings = iter::once("Peer").chain(columns.iter().map(|column| column.heading));
        let rows = self.rows.iter().map(|&(peer, _)| {
            let cells = columns.iter().map(|column| column.cell(self, peer, baseline));
            iter::once(peer.to_owned()).chain(cells).collect()
        });
        print_aligned(headings, rows);
    }
}

pub(super) fn print_aligned<'a>(
    headings: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<String>>,
) {
    let headings: Vec<String> = headings.into_iter().map(str::to_owned).collect();
    let mut lines: Vec<_> = iter::once(headings).chain(rows).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..lines[0].len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    for line in lines {
        let cells = line.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
        println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
    }
}
