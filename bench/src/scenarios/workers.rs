//! What it costs to spread one port's live connections over two threads.

use anyhow::Result;

use super::{
    OURS, crowd,
    turns::{Plan, Turn, Turns},
};
use crate::{
    harness::{Outcome, Program},
    peers::Peer,
    results::{Column, Goal, Target},
};

const PLAN: Plan = Plan::new(5, 500, 2000).live();
const TWO: &str = "ours-2-workers";

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let connections = if turns.options.smoke { 8 } else { 600 };
    let entrants = [OURS, (TWO, Program::Rust(Peer::SrtOnTwoWorkers))];
    let trial =
        async |program, turn: Turn| crowd::trial(program, connections).run(turn.timing).await;
    let results = turns.take("workers", PLAN, &entrants, trial).await?;

    let columns = [
        Column::new("Listener CPU a message, µs", 2, micros_a_message).with_ratio(),
        Column::new("Lost %", 3, Outcome::lost_percent),
    ];
    results.print(&format!("{connections} live connections at 1 Mbit/s"), OURS.0, &columns);
    let cost = results.ratio(TWO, OURS.0, micros_a_message);
    Ok(vec![Target::new("workers: CPU a message, two / one", Goal::Below(1.1), cost)])
}

fn micros_a_message(run: &Outcome) -> f64 {
    run.micros_a_message(run.receiver_cores)
}
