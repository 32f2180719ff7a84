//! `srt://` URLs and `#!::` stream ids.

mod checks;
mod groups;
mod opening;
mod options;
mod passphrase_file;
mod properties;
mod refusals;
mod roles;
#[cfg(target_os = "linux")]
mod socket_options;
mod stream_ids;

use srt_socket::{Config, Url};

#[track_caller]
fn url(text: &str) -> Url {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// `Config` has no getters, and its `Debug` shows all but the passphrase.
#[track_caller]
fn assert_config(query: &str, expected: &Config) {
    let url = url(&format!("srt://host:9000?{query}"));
    assert_eq!(format!("{:?}", url.config()), format!("{expected:?}"), "{query}");
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(std::time::Duration::from_secs(30), work).await.expect("timed out")
}
