//! Live connections at 1 Mbit/s on one port, each caller at its own address, with nothing lost or late.

use anyhow::Result;

use super::{
    Entrant, LIBSRT, LIBSRT_SMALL, OURS, SRT_TOKIO,
    turns::{Plan, Turn, Turns},
};
use crate::{
    content::Corrupt,
    harness::{Outcome, Program, Trial},
    protocol::{Job, Layout, Load},
    results::{Column, Goal, Target},
};

const PLAN: Plan = Plan::new(3, 500, 2000).live();
const ENTRANTS: [Entrant; 4] = [LIBSRT, LIBSRT_SMALL, SRT_TOKIO, OURS];
const STEPS: [usize; 10] = [100, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200];

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    match turns.options.connections {
        Some(connections) => run_one_count(turns, connections as usize).await,
        None => search(turns).await,
    }
}

/// The callers are always ours. libsrt's would need two threads each, and give out before its listener.
pub(super) fn trial(listener: Program, connections: usize) -> Trial {
    let job = Job::Live(Load { layout: Layout::Apart, ..Load::busy(connections, 1) });
    Trial { receiver: listener, ..Trial::new(OURS.1, job) }
}

async fn run_one_count(turns: &Turns<'_>, connections: usize) -> Result<Vec<Target>> {
    let run = async |program, turn: Turn| trial(program, connections).run(turn.timing).await;
    let results = turns.take("crowd", PLAN, &ENTRANTS, run).await?;
    let columns = [
        Column::new("Lost %", 3, Outcome::lost_percent),
        Column::new("Late %", 3, Outcome::late_percent),
        Column::new("Listener CPU %", 1, Outcome::receiver_cpu_percent).with_ratio(),
        Column::new("Callers' CPU %", 1, Outcome::sender_cpu_percent).with_ratio(),
        Column::new("Kernel drops", 0, |run: &Outcome| run.kernel_drops as f64),
    ];
    let libsrt = results.best(&[LIBSRT.0, LIBSRT_SMALL.0], |run| -run.cpu_percent());
    results.print(&format!("{connections} live connections at 1 Mbit/s"), libsrt, &columns);
    Ok(Vec::new())
}

/// The highest step that held and its trial, if any did.
type Held = Option<(usize, Outcome)>;

async fn search(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let steps = if turns.options.smoke { &[2, 4][..] } else { &STEPS };
    let most = async |program, turn| bisect(steps, program, turn).await;
    let results = turns.take("crowd", PLAN, &ENTRANTS, most).await?;

    let libsrt = results.best(&[LIBSRT.0, LIBSRT_SMALL.0], connections);
    let columns = [
        Column::new("Connections", 0, connections).with_ratio(),
        Column::new("Listener CPU %", 0, |held| there(held, Outcome::receiver_cpu_percent)),
        Column::new("Callers' CPU %", 0, |held| there(held, Outcome::sender_cpu_percent)),
    ];
    let title = format!("The most live connections at 1 Mbit/s, of {steps:?}");
    results.print(&title, libsrt, &columns);

    let target = |peer, goal| {
        let ratio = results.ratio(OURS.0, peer, connections);
        Target::new(format!("crowd: connections, ours / {peer}"), goal, ratio)
    };
    Ok(vec![target(libsrt, Goal::AtLeast(4.0)), target(SRT_TOKIO.0, Goal::Above(1.0))])
}

fn connections(held: &Held) -> f64 {
    held.as_ref().map_or(0.0, |&(connections, _)| connections as f64)
}

fn there(held: &Held, figure: fn(&Outcome) -> f64) -> f64 {
    held.as_ref().map_or(f64::NAN, |(_, run)| figure(run))
}

/// Ten steps take four trials at most.
async fn bisect(steps: &[usize], program: Program, turn: Turn) -> Result<Held> {
    let (mut untried, mut held) = (steps, None);
    while !untried.is_empty() {
        let middle = (untried.len() - 1) / 2;
        let step = untried[middle];
        let failure = match trial(program, step).run(turn.timing).await {
            Ok(run) if run.lost_percent() == 0.0 && run.late_percent() == 0.0 => {
                (held, untried) = (Some((step, run)), &untried[middle + 1..]);
                continue;
            }
            Ok(run) => format!("{:.3}% lost, {:.3}% late", run.lost_percent(), run.late_percent()),
            // Overload can break connections, but excuses neither wrong bytes nor the least step.
            Err(error) if error.is::<Corrupt>() || step == steps[0] => return Err(error),
            Err(error) => format!("{error:#}"),
        };
        eprintln!("  {program:?} does not hold {step}: {failure}");
        untried = &untried[..middle];
    }
    Ok(held)
}
