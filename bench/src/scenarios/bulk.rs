//! Stream mode at full speed.

use anyhow::Result;

use super::{
    Entrant, LIBSRT, LIBSRT_LARGE, OURS, OURS_C,
    turns::{Plan, Turn, Turns},
};
use crate::{
    harness::{Outcome, Program, Trial, pipe},
    peers::Peer,
    protocol::Job,
    results::{Column, Goal, Results, Target},
};

const PLAN: Plan = Plan::new(5, 1000, 1500);

const PIPE: &str = "ours-pipe";
const ENCRYPTED: &str = "ours-aes";
const UNBATCHED: &str = "ours-unbatched";
const TO_LIBSRT: &str = "ours-to-libsrt";
const CEILING: &str = "udp";

#[derive(Clone, Copy)]
enum Route {
    /// The sender and the receiver.
    Direct(Program, Program),
    Pipes,
}

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let alike = |(name, program): Entrant| (name, Route::Direct(program, program));
    let mut entrants = vec![
        alike(LIBSRT),
        alike(LIBSRT_LARGE),
        alike(OURS),
        alike(OURS_C),
        alike((ENCRYPTED, Program::Rust(Peer::SrtEncrypted))),
        alike((UNBATCHED, Program::Rust(Peer::SrtUnbatched))),
        (PIPE, Route::Pipes),
        (TO_LIBSRT, Route::Direct(OURS.1, LIBSRT.1)),
        ("libsrt-to-ours", Route::Direct(LIBSRT.1, OURS.1)),
        alike((CEILING, Program::Rust(Peer::Udp))),
    ];
    // Only a run that did not ask for the pipes goes on without them.
    if let Err(missing) = pipe::command()
        && turns.options.only.is_empty()
        && !turns.options.smoke
    {
        println!("\n{PIPE} is left out, because {missing}");
        entrants.retain(|&(name, _)| name != PIPE);
    }

    let transfer = async |route, turn: Turn| match route {
        Route::Direct(sender, receiver) => {
            Trial { receiver, ..Trial::new(sender, Job::Bulk) }.run(turn.timing).await
        }
        Route::Pipes => pipe::run(turn.timing).await,
    };
    let results = turns.take("bulk", PLAN, &entrants, transfer).await?;

    let libsrt = results.best(&[LIBSRT.0, LIBSRT_LARGE.0], Outcome::megabits_per_second);
    let columns = [
        Column::new("Mbit/s", 0, Outcome::megabits_per_second).with_ratio(),
        Column::new("CPU s/GB, both ends", 2, Outcome::cpu_seconds_per_gb).with_ratio(),
        Column::new("Sender CPU %", 0, Outcome::sender_cpu_percent),
        Column::new("Receiver CPU %", 0, Outcome::receiver_cpu_percent),
        Column::new("Retransmitted %", 2, |run: &Outcome| run.sent.retransmitted_percent()),
        Column::new("Kernel drops", 0, kernel_drops),
    ];
    results.print("Stream mode on loopback, MSS 1500", libsrt, &columns);
    if let Some(share) = results.ratio(OURS.0, CEILING, Outcome::megabits_per_second) {
        println!("\nOurs reaches {:.0}% of the rate of plain GSO and GRO.", 100.0 * share);
    }
    Ok(targets(&results, libsrt))
}

fn kernel_drops(run: &Outcome) -> f64 {
    run.kernel_drops as f64
}

fn targets(results: &Results<Outcome>, libsrt: &str) -> Vec<Target> {
    let rate = |peer, to, goal| {
        let ratio = results.ratio(peer, to, Outcome::megabits_per_second);
        Target::new(format!("bulk: rate, {peer} / {to}"), goal, ratio)
    };
    let cpu = |peer, goal| {
        let ratio = results.ratio(peer, libsrt, Outcome::cpu_seconds_per_gb);
        Target::new(format!("bulk: CPU per GB, {peer} / {libsrt}"), goal, ratio)
    };
    let drops = results.median(TO_LIBSRT, kernel_drops);
    vec![
        rate(OURS.0, libsrt, Goal::AtLeast(6.0)),
        cpu(OURS.0, Goal::AtMost(1.0 / 6.0)),
        rate(OURS_C.0, libsrt, Goal::AtLeast(5.0)),
        rate(PIPE, libsrt, Goal::AtLeast(6.0)),
        cpu(PIPE, Goal::AtMost(1.0 / 6.0)),
        rate(ENCRYPTED, OURS.0, Goal::AtLeast(0.75)),
        rate(UNBATCHED, libsrt, Goal::AtLeast(1.0)),
        cpu(UNBATCHED, Goal::Below(1.0)),
        Target::new(format!("bulk: kernel drops, {TO_LIBSRT}"), Goal::AtMost(0.0), drops),
    ]
}
