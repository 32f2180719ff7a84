//! The scenarios. Each prints its tables and returns its targets.

mod adapters;
mod bulk;
mod crowd;
mod fan_out;
mod idle;
mod live;
mod lossy;
mod ping;
mod turns;
mod wire;
mod workers;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::turns::Turns;
use crate::{
    cli::{Options, Scenario},
    harness::{Program, Tuning},
    peers::Peer,
    results::{Target, describe_hardware},
};

/// A name for the tables and `--only`, and what runs under it.
type Entrant<T = Program> = (&'static str, T);

const OURS: Entrant = ("ours", Program::Rust(Peer::Srt));
const OURS_AES: Entrant = ("ours-aes", Program::Rust(Peer::SrtEncrypted));
const PIPE: &str = "ours-pipe";
const UDP: Entrant = ("udp", Program::Rust(Peer::Udp));
const OURS_C: Entrant = ("ours-c", Program::DropIn);
const SRT_TOKIO: Entrant = ("srt-tokio", Program::Rust(Peer::SrtTokio));
const LIBSRT: Entrant = ("libsrt", Program::Libsrt(Tuning::Defaults));
const LIBSRT_LARGE: Entrant = ("libsrt-large", Program::Libsrt(Tuning::Buffers(65_536)));
/// For many connections, since libsrt allocates each one's buffers in full.
const LIBSRT_SMALL: Entrant = ("libsrt-small", Program::Libsrt(Tuning::Buffers(256)));

pub(crate) async fn run(options: Options) -> Result<()> {
    println!("{}", describe_hardware()?);
    println!("Each cell is the median of the runs, with their range. 100% CPU is one core.");
    if options.smoke || cfg!(debug_assertions) {
        println!("The figures of a smoke run or an unoptimised build mean nothing.");
    }

    let scenarios = match &options.scenarios[..] {
        [] => Scenario::value_variants(),
        chosen => chosen,
    };
    let turns = Turns::new(&options);
    let (mut targets, mut failures) = (Vec::new(), 0);
    for &scenario in scenarios {
        // One failure should not cost the other scenarios' minutes.
        match measure(scenario, &turns).await {
            Ok(reached) => targets.extend(reached),
            Err(error) => {
                eprintln!("{scenario:?} failed: {error:#}");
                failures += 1;
            }
        }
    }
    if failures == 0 {
        turns.check_selection()?;
    }
    if !options.smoke && !targets.is_empty() {
        Target::print_all(&targets);
    }
    ensure!(failures == 0, "{failures} of {} scenarios failed", scenarios.len());
    Ok(())
}

async fn measure(scenario: Scenario, turns: &Turns<'_>) -> Result<Vec<Target>> {
    match scenario {
        Scenario::Wire => wire::run(turns).await,
        Scenario::FanOut => fan_out::run(turns).await,
        Scenario::Bulk => bulk::run(turns).await,
        Scenario::Live => live::run(turns).await,
        Scenario::Crowd => crowd::run(turns).await,
        Scenario::Workers => workers::run(turns).await,
        Scenario::Idle => idle::run(turns).await,
        Scenario::Ping => ping::run(turns).await,
        Scenario::Lossy => lossy::run(turns).await,
        Scenario::Adapters => adapters::run(turns).await,
    }
}
