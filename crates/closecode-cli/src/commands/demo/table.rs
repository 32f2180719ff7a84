//! The demo's results for people: a row for each code, and a column for each transport.

use super::trial::Trial;
use crate::{
    colour::{self, Palette},
    columns,
};

/// The trials of one code must be neighbours, and so must the codes of one kind.
pub(super) fn render(trials: &[Trial], palette: Palette) -> String {
    let mut rows = Vec::new();
    for of_kind in trials.chunk_by(|a, b| a.sent.kind() == b.sent.kind()) {
        for (index, of_code) in of_kind.chunk_by(|a, b| a.sent == b.sent).enumerate() {
            if index == 0 {
                rows.push(heading(of_code, palette));
            }
            rows.push(row(of_code, palette));
        }
        rows.push(Vec::new());
    }

    let problems: String =
        trials.iter().filter_map(Trial::problem).map(|problem| problem + "\n").collect();
    let (passed, all) = (trials.len() - problems.lines().count(), trials.len());
    let style = if passed == all { colour::GOOD } else { colour::BAD };
    let score = palette.paint(style, format!("{passed} of {all} codes were read as sent."));
    format!("{}\n{problems}{score} The numbers are those that arrived.", columns::align(&rows))
}

fn heading(of_code: &[Trial], palette: Palette) -> Vec<String> {
    let sent = format!("{} code sent", of_code[0].sent.kind());
    let transports = of_code.iter().map(|trial| trial.transport.to_string());
    columns::heading([sent, "read as".to_owned()].into_iter().chain(transports), palette)
}

fn row(of_code: &[Trial], palette: Palette) -> Vec<String> {
    let name_read = |trial: &Trial| match &trial.outcome {
        Ok(reading) if reading.code == trial.sent => "same".to_owned(),
        Ok(reading) => reading.code.to_string(),
        Err(_) => "nothing".to_owned(),
    };
    let mut read: Vec<_> = of_code.iter().map(name_read).collect();
    if read.iter().all(|name| *name == read[0]) {
        read.truncate(1);
    }
    let cells = of_code.iter().map(|trial| match &trial.outcome {
        Ok(reading) if reading.code == trial.sent => {
            reading.raw.map_or("-".to_owned(), |raw| format!("{raw:#x}"))
        }
        _ => palette.paint(colour::BAD, "FAILED"),
    });
    [of_code[0].sent.to_string(), read.join(" / ")].into_iter().chain(cells).collect()
}
