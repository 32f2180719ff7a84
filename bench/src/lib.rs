//! Measures closecode beside libsrt, srt-tokio, quinn, yamux and libp2p, on Linux.
//!
//! `cargo run --release -p closecode-bench -- --help`

// How the parts fit: each of the `scenarios` has its contenders take turns at a trial. For a trial,
// the `harness` starts a sender, a receiver and perhaps a `relay` as processes, and speaks the
// `protocol` with them. Such a process is this program in a `role`, where one of the `peers` runs
// one of the `workloads`, or it is the C program in `../peers`. `results` prints what came of it.

#![cfg(target_os = "linux")]

mod cli;
mod clock;
mod content;
mod harness;
mod loopback;
mod peers;
mod protocol;
mod relay;
mod results;
mod role;
mod scenarios;
mod workloads;

use anyhow::Result;
use clap::Parser;

use crate::cli::{Cli, Internal};

/// Does what the command line says.
pub async fn run() -> Result<()> {
    let cli = Cli::parse();
    match cli.internal {
        None => scenarios::run(cli.options).await,
        Some(Internal::Role { json }) => role::play(serde_json::from_str(&json)?).await,
        Some(Internal::Tether { parent, program, arguments }) => {
            harness::exec_tethered(parent, &program, &arguments)
        }
    }
}
