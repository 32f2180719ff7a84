//! Stream mode at full speed.

use anyhow::Result;

use super::{
    Entrant, LIBSRT, LIBSRT_LARGE, OURS, OURS_AES, OURS_C, PIPE, UDP,
    turns::{Plan, Turn, Turns},
};
use crate::{
    harness::{Outcome, Program, Timing, Trial, Wire, pipe},
    peers::Peer,
    protocol::Job,
    results::{Column, Goal, Results, Target},
};

pub(super) const PLAN: Plan = Plan::new(5, 1000, 1500);

const UNBATCHED: &str = "ours-unbatched";
const TO_LIBSRT: &str = "ours-to-libsrt";

#[derive(Clone, Copy)]
pub(super) enum Route {
    /// The sender and the receiver.
    Direct(Program, Program),
    /// With further options for their addresses.
    Pipes(&'static str),
}

impl Route {
    pub(super) fn alike((name, program): Entrant) -> Entrant<Self> {
        (name, Self::Direct(program, program))
    }

    pub(super) async fn run(self, timing: Timing, wire: Option<&Wire>) -> Result<Outcome> {
        match self {
            Self::Direct(sender, receiver) => {
                Trial { receiver, ..Trial::new(sender, Job::Bulk) }.run_on(timing, wire).await
            }
            Self::Pipes(options) => pipe::run(options, timing, wire).await,
        }
    }
}

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let unbatched = (UNBATCHED, Program::Rust(Peer::SrtUnbatched));
    let mut entrants =
        [LIBSRT, LIBSRT_LARGE, OURS, OURS_AES, OURS_C, unbatched, UDP].map(Route::alike).to_vec();
    entrants.extend(turns.has_pipe().then_some((PIPE, Route::Pipes(""))));
    entrants.push((TO_LIBSRT, Route::Direct(OURS.1, LIBSRT.1)));
    entrants.push(("libsrt-to-ours", Route::Direct(LIBSRT.1, OURS.1)));

    let transfer = async |route: Route, turn: Turn| route.run(turn.timing, None).await;
    let results = turns.take("bulk", PLAN, &entrants, transfer).await?;
    Ok(targets(&results, print(&results, "Stream mode on loopback, MSS 1500")))
}

/// Returns the better of libsrt's tunings.
pub(super) fn print(results: &Results<Outcome>, title: &str) -> &'static str {
    let libsrt = results.best(&[LIBSRT.0, LIBSRT_LARGE.0], Outcome::megabits_per_second);
    let columns = [
        Column::new("Mbit/s", 0, Outcome::megabits_per_second).with_ratio(),
        Column::new("CPU s/GB, both ends", 2, Outcome::cpu_seconds_per_gb).with_ratio(),
        Column::new("Sender CPU %", 0, Outcome::sender_cpu_percent),
        Column::new("Receiver CPU %", 0, Outcome::receiver_cpu_percent),
        Column::new("Retransmitted %", 2, |run: &Outcome| run.sent.retransmitted_percent()),
        Column::new("Kernel drops", 0, kernel_drops),
    ];
    results.print(title, libsrt, &columns);
    for peer in [OURS.0, PIPE] {
        if let Some(share) = results.ratio(peer, UDP.0, Outcome::megabits_per_second) {
            println!(
                "\n{peer} reaches {:.0}% of the rate of plain UDP with GSO and GRO.",
                100.0 * share
            );
        }
    }
    libsrt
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
        rate(OURS_AES.0, OURS.0, Goal::AtLeast(0.75)),
        rate(UNBATCHED, libsrt, Goal::AtLeast(1.0)),
        cpu(UNBATCHED, Goal::Below(1.0)),
        Target::new(format!("bulk: kernel drops, {TO_LIBSRT}"), Goal::AtMost(0.0), drops),
    ]
}
