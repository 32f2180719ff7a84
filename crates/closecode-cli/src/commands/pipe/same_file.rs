//! Keeping what the command itself writes out of FROM, TO and the codes files.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
};

use srt_pipe::{FileId, Sink, Source};

use crate::failure::Failure;

/// The complaint must not land in the input either. So it goes to standard output, unless that is the
/// input too or carries the stream, and then only the exit status tells.
pub(super) fn check_standard_error(source: &Source, sink: Option<&Sink>) -> Result<(), Failure> {
    let input = source.file_id();
    if !are_same(&input, &FileId::of_standard_error()) {
        return Ok(());
    }
    let standard_output = "-".parse::<Sink>().ok().and_then(|sink| sink.file_id());
    let is_taken =
        [input, sink.and_then(Sink::file_id)].iter().any(|it| are_same(it, &standard_output));
    if io::stdout().is_terminal() || !is_taken {
        let _ = writeln!(io::stdout(), "error: FROM and standard error are the same file");
    }
    Err(Failure::usage(""))
}

pub(super) fn check_statistics(path: &Path, source: &Source, sink: &Sink) -> Result<(), Failure> {
    let statistics = FileId::of_path(path);
    for (operand, id) in [("FROM", source.file_id()), ("TO", sink.file_id())] {
        if are_same(&id, &statistics) {
            return Err(Failure::usage(format!("{operand} and --stats-file are the same file")));
        }
    }
    Ok(())
}

pub(super) fn check_codes(
    path: &Path,
    sink: &Sink,
    statistics: Option<&Path>,
) -> Result<(), Failure> {
    let codes = FileId::of_path(path);
    for (output, id) in
        [("TO", sink.file_id()), ("--stats-file", statistics.and_then(FileId::of_path))]
    {
        if are_same(&id, &codes) {
            return Err(Failure::usage(format!("{output} and --codes are the same file")));
        }
    }
    Ok(())
}

fn are_same(one: &Option<FileId>, other: &Option<FileId>) -> bool {
    one.is_some() && one == other
}
