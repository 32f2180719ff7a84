//! Round trips of 64 bytes on a byte stream.

use anyhow::Result;

use super::{
    Entrant, LIBSRT, LIBSRT_LARGE, OURS,
    turns::{Plan, Turns},
};
use crate::{
    harness::{Outcome, Program},
    peers::Peer,
    protocol::Job,
    results::{Column, Goal, Target},
};

const PLAN: Plan = Plan::new(3, 250, 1000);
const QUINN: Entrant = ("quinn", Program::Rust(Peer::Quinn));

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let entrants = [LIBSRT, LIBSRT_LARGE, QUINN, OURS];
    let results = turns.compare("ping", PLAN, &entrants, Job::Ping).await?;

    let libsrt = results.best(&[LIBSRT.0, LIBSRT_LARGE.0], |run| -mean(run));
    let columns = [
        Column::new("Mean, us", 1, mean).with_ratio(),
        Column::new("p50", 0, |run: &Outcome| run.sent.delays.percentile_micros(50.0)),
        Column::new("p99", 0, |run: &Outcome| run.sent.delays.percentile_micros(99.0)),
        Column::new("CPU us each, both ends", 1, |run: &Outcome| {
            run.cpu_seconds() * 1e6 / run.sent.counted as f64
        }),
    ];
    results.print("Round trips of 64 bytes in stream mode", libsrt, &columns);

    let target = |peer, bound| {
        let ratio = results.ratio(OURS.0, peer, mean);
        Target::new(format!("ping: mean round trip, ours / {peer}"), Goal::AtMost(bound), ratio)
    };
    Ok(vec![target(libsrt, 1.0 / 20.0), target(QUINN.0, 2.0)])
}

fn mean(run: &Outcome) -> f64 {
    run.sent.delays.mean_micros()
}
