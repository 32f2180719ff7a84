//! The command line.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

const AFTER_HELP: &str = "\
The peer ours-pipe runs the closecode command that lies beside this program. Keep it up to date with
  cargo build --release -p closecode-cli

To profile one side, record a run and select its process by name:
  perf record -g closecode-bench bulk --only ours --runs 1 --seconds 5
  perf report --comms sender     # or receiver";

/// Runs closecode and its peers in turn on this machine, and compares them. Use an idle machine.
#[derive(Debug, Parser)]
#[command(after_help = AFTER_HELP, args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) internal: Option<Internal>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// What to measure [default: everything, in about 18 minutes]
    #[arg(value_name = "SCENARIO")]
    pub(crate) scenarios: Vec<Scenario>,

    /// Runs of each peer [default: 5 in wire, fan-out, bulk and workers, 15 in adapters, else 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(crate) runs: Option<u32>,

    /// The length of the measuring window [default: 0.3 to 4, by scenario]
    #[arg(long = "seconds", value_name = "S", value_parser = window)]
    pub(crate) window: Option<Duration>,

    /// Run only these peers, as the tables name them
    #[arg(long, value_name = "PEER", value_delimiter = ',')]
    pub(crate) only: Vec<String>,

    /// Run only these cases, as the tables' titles name them in brackets
    #[arg(long = "case", value_name = "CASE", value_delimiter = ',')]
    pub(crate) cases: Vec<String>,

    /// In crowd, run this many connections instead of searching for the most
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=50_000))]
    pub(crate) connections: Option<u32>,

    /// In lossy, the relay's seed in the first run; each further run adds one
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u32,

    /// Only check, at tiny sizes, that every role runs and verifies what it receives
    #[arg(long)]
    pub(crate) smoke: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Scenario {
    /// Stream mode at full speed over a veth pair without segmentation offload; needs root
    Wire,
    /// One live stream to 150 viewers, each at its own address
    FanOut,
    /// Stream mode at full speed on loopback
    Bulk,
    /// One live stream at 100 Mbit/s
    Live,
    /// The most live connections at 1 Mbit/s that one port holds, each caller at its own address
    Crowd,
    /// The same callers, on a port with two workers
    Workers,
    /// What idle connections cost
    Idle,
    /// Round trips of 64 bytes
    Ping,
    /// Stream and live mode on a link with delay and loss
    Lossy,
    /// The QUIC and yamux adapters and the plug-in, beside what they wrap or replace
    Adapters,
}

/// How this program starts its own children.
#[derive(Debug, Subcommand)]
pub(crate) enum Internal {
    #[command(hide = true)]
    Role { json: String },
    #[command(hide = true)]
    Tether {
        parent: i32,
        program: PathBuf,
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
}

fn window(seconds: &str) -> Result<Duration, &'static str> {
    let seconds = seconds.parse().ok().filter(|seconds| (0.01..=600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number from 0.01 to 600")
}
