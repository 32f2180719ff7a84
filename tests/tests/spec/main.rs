//! Checks the tables and examples of SPEC.md and the README against the code.

mod codes;
mod quic;
mod readme;
mod srt;
mod webtransport;
mod yamux;

use std::time::Duration;

use closecode::{CloseCode, CloseInfo};

const SPEC: &str = include_str!("../../../SPEC.md");

/// The rows of the table whose first heading is `title`.
fn table<const COLUMNS: usize>(title: &str) -> Vec<[&'static str; COLUMNS]> {
    let lines = SPEC.lines().skip_while(|line| !line.starts_with(&format!("| {title} |")));
    let rows: Vec<_> = (lines.skip(2).map_while(|line| line.strip_prefix('|')?.strip_suffix('|')))
        .map(|row| row.split('|').map(str::trim).collect::<Vec<_>>().try_into().expect(row))
        .collect();
    assert!(!rows.is_empty(), "no table {title:?}");
    rows
}

fn bytes(cell: &str) -> Vec<u8> {
    let digits: String = cell.chars().filter(|c| !" `".contains(*c)).collect();
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

/// Reads `GATED` or `SHUTDOWN, "bye"`.
fn close(cell: &str) -> (CloseCode, &str) {
    let (code, message) = cell.split_once(", ").unwrap_or((cell, ""));
    (code.parse().unwrap(), message.trim_matches('"'))
}

fn code_and_message(info: &CloseInfo) -> (CloseCode, &str) {
    (info.code(), info.message().map_or("", |message| message.as_str()))
}

async fn bounded<T>(wait: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("the test timed out")
}
