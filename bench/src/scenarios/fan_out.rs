//! One live stream of 2 Mbit/s to each of 150 viewers, each at an address of its own.

use anyhow::Result;

use super::{
    Entrant, LIBSRT, LIBSRT_SMALL, OURS, OURS_AES, OURS_C, PIPE, UDP,
    turns::{Plan, Turn, Turns},
};
use crate::{
    harness::{Outcome, Program, Trial, pipe},
    protocol::{Job, Load},
    results::{Column, Goal, Target},
};

const PLAN: Plan = Plan::new(5, 700, 2000).live();

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let load = Load::fan_out(if turns.options.smoke { 3 } else { 150 });
    // The viewers are the same for every sender, and their ACKs are much of its work.
    let (cpu, punctual) = sending(turns, "fan-out", load, OURS.1, &[OURS_AES, UDP]).await?;
    sending(turns, "fan-out-libsrt", load, LIBSRT.1, &[]).await?;
    Ok(vec![
        Target::new("fan-out: the sender's CPU, ours / libsrt", Goal::AtMost(0.42), cpu),
        Target::new("fan-out: % within 2 ms of their time", Goal::AtLeast(99.0), punctual),
    ])
}

/// Returns our CPU as a share of libsrt's, and our punctuality. Each of `alike` has viewers of its own
/// kind.
async fn sending(
    turns: &Turns<'_>,
    case: &'static str,
    load: Load,
    viewers: Program,
    alike: &[Entrant],
) -> Result<(Option<f64>, Option<f64>)> {
    let senders =
        [LIBSRT, LIBSRT_SMALL, OURS, OURS_C].map(|(name, it)| (name, (Some(it), viewers)));
    let mut entrants = senders.to_vec();
    entrants.extend(alike.iter().map(|&(name, it)| (name, (Some(it), it))));
    entrants.extend(turns.has_pipe().then_some((PIPE, (None, viewers))));

    let trial = async |(sender, receiver), turn: Turn| match sender {
        Some(sender) => {
            Trial { receiver, ..Trial::new(sender, Job::Live(load)) }.run(turn.timing).await
        }
        None => pipe::fan_out(receiver, load, turn.timing).await,
    };
    let results = turns.take(case, PLAN, &entrants, trial).await?;

    let libsrt = results.best(&[LIBSRT.0, LIBSRT_SMALL.0], |run| -run.sender_cores);
    let columns = [
        Column::new("Sender CPU a message, µs", 2, micros_a_message).with_ratio(),
        Column::new("Viewers' CPU %", 0, Outcome::receiver_cpu_percent),
        Column::new("Lost %", 3, Outcome::lost_percent),
        Column::new("Within 2 ms %", 2, Outcome::punctual_percent),
    ];
    let kind = if let Program::Libsrt(_) = viewers { "libsrt's" } else { "our" };
    results.print(&format!("Fan-out to {} of {kind} viewers", load.busy), libsrt, &columns);
    let punctual = results.median(OURS.0, Outcome::punctual_percent);
    Ok((results.ratio(OURS.0, libsrt, micros_a_message), punctual))
}

fn micros_a_message(run: &Outcome) -> f64 {
    run.micros_a_message(run.sender_cores)
}
