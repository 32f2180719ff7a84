//! `--codes`. Those of `pipe` are with its other tests.

mod connections;
mod explain;
mod files;

pub(crate) const CHAIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/chain.toml");
pub(crate) const CODES: [&str; 2] = ["--codes", CHAIN];

/// The words of `line`, and then the sample file, so that every name comes before it.
pub(crate) fn with_codes(line: &str) -> Vec<&str> {
    line.split_whitespace().chain(CODES).collect()
}
