//! Runs the real binary, on loopback ports that the system picks.

mod addresses;
mod bad_input;
mod closed_output;
mod codes;
#[cfg(unix)]
mod colour;
#[cfg(unix)]
mod completions;
mod data;
mod demo;
mod ending;
mod explain;
mod key_file;
mod limits;
mod logs;
mod metrics;
mod node;
mod node_webtransport;
mod output;
mod passphrase_file;
mod peer_text;
mod pipe;
#[cfg(target_os = "linux")]
mod pressure;
mod released;
mod restart;
#[cfg(unix)]
mod signals;
mod srt;
mod support;
mod times;
mod unconnected;
mod webtransport;
