//! One live stream at 100 Mbit/s: what it costs, and how punctual it is.

use anyhow::Result;

use super::{
    LIBSRT, LIBSRT_LARGE, OURS, OURS_C, SRT_TOKIO,
    turns::{Plan, Turns},
};
use crate::{
    harness::Outcome,
    protocol::{Job, LATENCY, Load},
    results::{Column, Goal, Target},
};

const PLAN: Plan = Plan::new(3, 500, 2000).live();

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let job = Job::Live(Load::busy(1, if turns.options.smoke { 10 } else { 100 }));
    let results =
        turns.compare("live", PLAN, &[LIBSRT, LIBSRT_LARGE, SRT_TOKIO, OURS, OURS_C], job).await?;

    let libsrt = results.best(&[LIBSRT.0, LIBSRT_LARGE.0], |run| -run.cpu_percent());
    let columns = [
        Column::new("CPU %, both ends", 1, Outcome::cpu_percent).with_ratio(),
        Column::new("Sender CPU %", 1, Outcome::sender_cpu_percent),
        Column::new("Receiver CPU %", 1, Outcome::receiver_cpu_percent),
        Column::new("Lost %", 2, Outcome::lost_percent),
        Column::new("Within 2 ms %", 2, Outcome::punctual_percent),
        Column::new("Error p1, ms", 2, |run| error_millis(run, 1.0)),
        Column::new("p50", 2, |run| error_millis(run, 50.0)),
        Column::new("p99", 2, |run| error_millis(run, 99.0)),
        Column::new("p99.9", 2, |run| error_millis(run, 99.9)),
    ];
    results.print("One live stream at 100 Mbit/s", libsrt, &columns);

    let cpu = results.ratio(OURS.0, libsrt, Outcome::cpu_percent);
    let cpu_from_c = results.ratio(OURS_C.0, libsrt, Outcome::cpu_percent);
    let punctual = results.median(OURS.0, Outcome::punctual_percent);
    Ok(vec![
        Target::new(format!("live: CPU, ours / {libsrt}"), Goal::AtMost(0.35), cpu),
        Target::new(format!("live: CPU, ours-c / {libsrt}"), Goal::AtMost(0.6), cpu_from_c),
        Target::new("live: % of messages within 2 ms of their time", Goal::AtLeast(99.0), punctual),
    ])
}

/// How long after its time a message was read.
fn error_millis(run: &Outcome, percentile: f64) -> f64 {
    run.received.delays.percentile_micros(percentile) * 1e-3 - LATENCY as f64 * 1e-6
}
