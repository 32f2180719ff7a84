//! The `closecode` command.

// How the parts fit: a command turns each `address` into connections through `transport`, and gives
// each connection to a `session`, which knows only the shared traits. For a multiaddr, `node` takes
// the place of `transport`. Whatever is worth telling becomes an `event`, which `output` prints for
// people or as JSON. `pipe` leaves its connections to the crate `srt-pipe`, and prints its events.

mod address;
mod cli;
mod clock;
mod codes;
mod colour;
mod columns;
mod commands;
mod event;
mod failure;
mod features;
mod hang_up;
mod logs;
mod metrics;
#[cfg_attr(not(feature = "libp2p"), path = "without/libp2p.rs")]
mod node;
mod open_files;
mod output;
mod secrets;
mod session;
mod shutdown;
mod srt_reasons;
mod transport;
mod values;

use std::{
    process::ExitCode,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::runtime::Builder;

use crate::{
    cli::Cli, clock::Timestamps, codes::Codes, colour::Palette, commands::Command,
    failure::Failure, output::Output,
};

fn main() -> ExitCode {
    match Cli::from_command_line().and_then(|(cli, codes)| run(cli, &codes)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(
            Palette::of(std::io::stderr(), cli::has_flag("--json")),
            Timestamps(cli::has_flag("--timestamps")),
        ),
    }
}

fn run(cli: Cli, codes: &Codes) -> Result<(), Failure> {
    let cannot_start = |error| Failure::job(format!("cannot start: {error}"));
    let verbosity = cli.verbosity.verbose.saturating_add(cli.command.verbosity());
    let timestamps = Timestamps(cli.timestamps);
    let _logs = logs::init(verbosity, cli.json).map_err(cannot_start)?;
    let mut builder = match cli.command {
        // With more threads, its data would move between cores for no gain.
        Command::Pipe(_) => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build().map_err(cannot_start)?;
    let outcome = runtime.block_on(async {
        let output = match cli.command {
            // Its standard output may carry the stream.
            Command::Pipe(_) => Output::standard_error(cli.json, timestamps),
            Command::Listen(_) | Command::Dial(_) => Output::standard_output(cli.json, timestamps),
            // The others print a table or a script, which is no log.
            _ => Output::standard_output(cli.json, Timestamps(false)),
        };
        cli.command.run(codes, &output).await?;
        output.check()
    });
    // A name lookup or a write to a full pipe may still hold a thread, and cannot be cancelled.
    runtime.shutdown_background();
    outcome
}

/// Goes on after a panic elsewhere, because destructors lock too.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
