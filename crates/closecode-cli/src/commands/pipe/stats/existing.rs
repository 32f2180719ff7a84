//! Going on from what a statistics file already holds, without changing any of it.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use serde::de::IgnoredAny;

use super::{Format, row::Row};

/// Far more than a row takes.
const MAX_LINE: u64 = 64 << 10;
const FIRST_COLUMN: &str = "time";

pub(super) struct Existing {
    format: Format,
    /// The cells of the first line, for CSV.
    columns: Vec<String>,
    /// What follows the last line break.
    cut_line: String,
    has_whole_line: bool,
}

impl Existing {
    /// Fails if the file is neither empty nor statistics in this format.
    pub(super) fn read(path: &Path, format: Format) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let end = file.metadata()?.len();
        let (start, end) =
            (text_at(&mut file, 0)?, text_at(&mut file, end.saturating_sub(MAX_LINE))?);
        let columns = cells(&start);
        let (is_ours, name) = match format {
            Format::Json => (start.is_empty() || start.starts_with('{'), "JSON"),
            Format::Csv => {
                let has_heading = columns.first().is_some_and(|name| name == FIRST_COLUMN);
                (has_heading || FIRST_COLUMN.starts_with(&start), "CSV")
            }
        };
        if !is_ours {
            return Err(io::Error::other(format!(
                "it holds something other than {name} statistics"
            )));
        }
        let cut_line = end.rsplit('\n').next().unwrap_or_default().to_owned();
        Ok(Self { format, columns, cut_line, has_whole_line: start.contains('\n') })
    }

    /// What completes the last line, and the columns that further rows must have. An earlier release
    /// wrote fewer than `row` has.
    pub(super) fn continuation(self, row: &Row) -> (String, Option<Vec<String>>) {
        let Self { format, columns, cut_line, has_whole_line } = self;
        if cut_line.is_empty() {
            return (String::new(), has_whole_line.then_some(columns));
        }
        if format == Format::Json {
            return (json_ending(&cut_line) + "\n", None);
        }
        if !has_whole_line && let Some(rest) = row.heading().strip_prefix(&cut_line) {
            return (format!("{rest}\n"), Some(row.columns()));
        }
        let quote = "\"".repeat(cut_line.matches('"').count() % 2);
        let commas = ",".repeat(columns.len().saturating_sub(cells(&cut_line).len()));
        (format!("{quote}{commas}\n"), Some(columns))
    }
}

fn text_at(file: &mut File, offset: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(MAX_LINE).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Of the first line.
fn cells(text: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader.headers().map(|cells| cells.iter().map(str::to_owned).collect()).unwrap_or_default()
}

/// What closes a cut row, since one bad line stops `jq` for good. A row is flat, so there are few ways:
/// the rest of a token, and then the rest of a member.
fn json_ending(cut_line: &str) -> String {
    let words = ["null", "true", "false"].into_iter();
    let rests_of_words = words.flat_map(|word| (1..word.len()).map(move |at| &word[at..]));
    let tokens =
        ["", "\"", "\\\"", "0000\""].into_iter().chain(rests_of_words).chain(["null", "0"]);
    let members = ["", "}", ":null}", "\"\":null}"];
    let mut endings = tokens.flat_map(|token| members.map(|member| format!("{token}{member}")));
    let parses = |ending: &String| {
        serde_json::from_str::<IgnoredAny>(&format!("{cut_line}{ending}")).is_ok()
    };
    endings.find(parses).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::{Value, json};

    use super::{super::file::StatsFile, *};

    #[test]
    fn a_file_that_was_cut_anywhere_is_kept_and_parses() {
        let row = Row::of_fields(vec![
            ("time", json!(1.5)),
            ("filter", json!("fec,\"cols\"\u{1b}")),
            ("sealed", json!(false)),
            ("link", json!(null)),
            ("last", json!(true)),
        ]);
        let file = tempfile::NamedTempFile::new().unwrap();
        let append_to = |old: &str, format| {
            fs::write(&file, old).unwrap();
            StatsFile::create(file.path().into(), format, true).unwrap().write(&row).unwrap();
            fs::read_to_string(&file).unwrap()
        };
        for format in [Format::Csv, Format::Json] {
            let whole = append_to(&append_to("", format), format);
            for cut in 0..=whole.len() {
                let text = append_to(&whole[..cut], format);
                assert!(text.starts_with(&whole[..cut]), "{text}");
                assert_eq!(text.lines().last(), whole.lines().last());
                if format == Format::Json {
                    let parses = |line| serde_json::from_str::<Value>(line).is_ok();
                    assert!(text.lines().all(parses), "{text}");
                } else {
                    assert_eq!(text.matches("time").count(), 1, "{text}");
                    assert!(text.lines().all(|line| cells(line).len() == 5), "{text}");
                    assert!(
                        csv::Reader::from_reader(text.as_bytes()).records().all(|it| it.is_ok())
                    );
                }
            }
        }
    }
}
