//! What idle connections cost: in CPU, in memory, and to a busy connection beside them.

use anyhow::Result;

use super::{
    LIBSRT, LIBSRT_SMALL, OURS,
    turns::{Plan, Turn, Turns},
};
use crate::{
    harness::{Outcome, Trial},
    protocol::{Job, Load},
    results::{Column, Goal, Target},
};

/// Whole seconds, since each connection sends a keepalive once a second.
const PLAN: Plan = Plan::new(3, 1000, 2000).live();
/// Two costs that are the same differ by about this much on a virtual machine.
const NOISE: f64 = 0.1;

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let (some, many) = if turns.options.smoke { (4, 8) } else { (1000, 10_000) };
    let mut targets = vec![beside_libsrt(turns, some).await?];
    targets.extend(at_scale(turns, many).await?);
    Ok(targets)
}

async fn beside_libsrt(turns: &Turns<'_>, count: usize) -> Result<Target> {
    let job = Job::Live(Load::idle(count));
    let results = turns.compare("idle-cpu", PLAN, &[LIBSRT, LIBSRT_SMALL, OURS], job).await?;

    let libsrt = results.best(&[LIBSRT.0, LIBSRT_SMALL.0], |run| -run.cpu_percent());
    let columns = [
        Column::new("CPU %, both ends", 2, Outcome::cpu_percent).with_ratio(),
        Column::new("Listener CPU %", 2, Outcome::receiver_cpu_percent).with_ratio(),
        Column::new("Listener KiB each", 1, kibibytes_each),
    ];
    results.print(&format!("{count} idle connections"), libsrt, &columns);
    let cpu = results.ratio(OURS.0, libsrt, Outcome::cpu_percent);
    Ok(Target::new(format!("idle: CPU at {count}, ours / {libsrt}"), Goal::AtMost(0.25), cpu))
}

/// The same connections idle and with one more that is busy, and then the busy one alone.
struct Trio {
    idle: Outcome,
    together: Outcome,
    alone: Outcome,
}

impl Trio {
    fn micros_alone(&self) -> f64 {
        micros_per_packet(self.alone.cpu_seconds(), &self.alone)
    }

    fn micros_together(&self) -> f64 {
        micros_per_packet(self.together.cpu_seconds(), &self.together)
    }

    /// The idle connections' keepalives are packets too, as many as the busy one's.
    fn micros_net(&self) -> f64 {
        micros_per_packet(self.together.cpu_seconds() - self.idle.cpu_seconds(), &self.together)
    }
}

async fn at_scale(turns: &Turns<'_>, count: usize) -> Result<[Target; 2]> {
    let busy = Load::busy(1, if turns.options.smoke { 10 } else { 100 });
    let trio = async |program, turn: Turn| {
        let run = |load| Trial::new(program, Job::Live(load)).run(turn.timing);
        Ok(Trio {
            idle: run(Load::idle(count)).await?,
            together: run(Load { idle: count, ..busy }).await?,
            alone: run(busy).await?,
        })
    };
    let results = turns.take("idle-scale", PLAN, &[OURS], trio).await?;

    let memory: fn(&Trio) -> f64 = |trio| kibibytes_each(&trio.idle);
    let columns = [
        Column::new("Listener KiB each", 2, memory),
        Column::new("Idle CPU %, both ends", 1, |trio: &Trio| trio.idle.cpu_percent()),
        Column::new("CPU us a packet, alone", 2, Trio::micros_alone),
        Column::new("Beside the idle", 2, Trio::micros_together),
        Column::new("Less their own CPU", 2, Trio::micros_net),
    ];
    let title = format!("{count} idle connections, and one live stream at 100 Mbit/s");
    results.print(&title, OURS.0, &columns);

    let memory = results.median(OURS.0, memory);
    let growth = results.median(OURS.0, |trio| trio.micros_net() / trio.micros_alone());
    let cost = format!("idle: net CPU a packet, beside {count} / alone");
    Ok([
        Target::new(format!("idle: KiB a connection at {count}"), Goal::AtMost(10.0), memory),
        Target::new(cost, Goal::AtMost(1.0 + NOISE), growth),
    ])
}

fn kibibytes_each(run: &Outcome) -> f64 {
    let Job::Live(load) = run.job else { return f64::NAN };
    run.receiver_growth as f64 / 1024.0 / load.connections() as f64
}

fn micros_per_packet(cpu_seconds: f64, run: &Outcome) -> f64 {
    cpu_seconds * 1e6 / run.received.counted as f64
}
