//! Stream and live mode through a relay with 40 ms of round trip and random loss in each direction.

use anyhow::Result;

use super::{
    Entrant, LIBSRT, LIBSRT_LARGE, OURS,
    turns::{Plan, Turn, Turns},
};
use crate::{
    clock::{MILLISECOND, Nanos},
    harness::{Outcome, Program, Trial, Tuning},
    protocol::{Job, Load},
    relay::Link,
    results::{Column, Goal, Target},
};

const STREAM_PLAN: Plan = Plan::new(3, 2000, 4000);
const LIVE_PLAN: Plan = Plan::new(3, 500, 4000).live();
const ROUND_TRIP: Nanos = 40 * MILLISECOND;
const BOTTLENECK_MEGABITS: u64 = 100;
const LIBSRT_EAGER: Entrant = ("libsrt-eager", Program::Libsrt(Tuning::EagerRepair));

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    targets.extend(stream(turns, "lossy-1", 1.0, 85.0).await?);
    targets.extend(stream(turns, "lossy-5", 5.0, 70.0).await?);
    targets.extend(live(turns).await?);
    Ok(targets)
}

fn relayed(
    job: Job,
    loss_percent: f64,
    bottleneck: Option<u64>,
) -> impl AsyncFn(Program, Turn) -> Result<Outcome> {
    async move |program, Turn { timing, seed }| {
        let link = Link { round_trip: ROUND_TRIP, loss: loss_percent / 100.0, bottleneck, seed };
        Trial { link: Some(link), ..Trial::new(program, job) }.run(timing).await
    }
}

async fn stream(
    turns: &Turns<'_>,
    case: &'static str,
    loss_percent: f64,
    wanted_share: f64,
) -> Result<[Target; 2]> {
    let trial = relayed(Job::Bulk, loss_percent, Some(BOTTLENECK_MEGABITS * 1_000_000));
    let results = turns.take(case, STREAM_PLAN, &[LIBSRT, LIBSRT_LARGE, OURS], trial).await?;

    let columns = [
        Column::new("% of the link", 1, link_percent).with_ratio(),
        Column::new("Retransmitted %", 2, retransmitted_percent),
        Column::new("Queue overflows", 0, |run: &Outcome| run.relayed.overflowed as f64),
        Column::new("Kernel drops", 0, |run: &Outcome| run.kernel_drops as f64),
        relay_lateness(),
    ];
    let title = format!("Stream mode, 100 Mbit/s bottleneck, 40 ms RTT, {loss_percent}% loss");
    results.print(&title, results.best(&[LIBSRT.0, LIBSRT_LARGE.0], link_percent), &columns);
    if !results.rows.is_empty() {
        println!("\n% of the link for each seed, from {} on:", turns.options.seed);
    }
    for (peer, runs) in &results.rows {
        println!("- {peer}: {:.1?}", runs.iter().map(link_percent).collect::<Vec<_>>());
    }

    let share = results.spread(OURS.0, link_percent).map(|spread| spread.least);
    let repeats = results.spread(OURS.0, retransmitted_percent).map(|spread| spread.greatest);
    let worst = |what| format!("{case}: {what} on the worst seed");
    Ok([
        Target::new(worst("% of the link"), Goal::AtLeast(wanted_share), share),
        Target::new(worst("% retransmitted"), Goal::Below(2.0 * loss_percent), repeats),
    ])
}

async fn live(turns: &Turns<'_>) -> Result<[Target; 2]> {
    let trial = relayed(Job::Live(Load::busy(1, 10)), 20.0, None);
    let results = turns.take("lossy-live", LIVE_PLAN, &[LIBSRT, LIBSRT_EAGER, OURS], trial).await?;

    let columns = [
        Column::new("Lost %", 2, Outcome::lost_percent),
        Column::new("Extra data packets %", 1, extra_percent),
        relay_lateness(),
    ];
    results.print("Live at 10 Mbit/s, 40 ms RTT, 120 ms latency, 20% loss", LIBSRT.0, &columns);

    let lost = results.median(OURS.0, Outcome::lost_percent);
    let extra = results.median(OURS.0, extra_percent);
    Ok([
        Target::new("lossy-live: % lost", Goal::AtMost(0.3), lost),
        Target::new("lossy-live: % extra data packets", Goal::AtMost(35.0), extra),
    ])
}

/// Of payload, so the headers keep it to 97.1%.
fn link_percent(run: &Outcome) -> f64 {
    100.0 * run.megabits_per_second() / BOTTLENECK_MEGABITS as f64
}

fn retransmitted_percent(run: &Outcome) -> f64 {
    run.relayed.retransmitted_percent()
}

fn extra_percent(run: &Outcome) -> f64 {
    run.percent_of_offered(run.relayed.packets) - 100.0
}

/// Shows whether the relay was precise enough to be believed.
fn relay_lateness() -> Column<Outcome> {
    Column::new("Relay late p99, us", 0, |run| run.relayed.delays.percentile_micros(99.0))
}
