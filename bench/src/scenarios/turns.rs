//! Has the peers take turns, run by run, so that a machine that changes pace affects all alike.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::Entrant;
use crate::{
    cli::Options,
    harness::{Outcome, Timing, Trial, pipe},
    protocol::{Job, LATE},
    results::Results,
};

/// A scenario's defaults.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    runs: u32,
    timing: Timing,
}

impl Plan {
    pub(super) const fn new(runs: u32, warm_up_millis: u64, window_millis: u64) -> Self {
        let warm_up = Duration::from_millis(warm_up_millis);
        let window = Duration::from_millis(window_millis);
        Self { runs, timing: Timing { warm_up, window, grace: Duration::ZERO } }
    }

    /// A message may be handed over that late, and read that much later again.
    pub(super) const fn live(mut self) -> Self {
        self.timing.grace = Duration::from_nanos(2 * LATE);
        self
    }

    fn smoke(self) -> Self {
        let mut smoke = Self::new(1, 0, 20);
        smoke.timing.grace = self.timing.grace / 2;
        smoke
    }
}

#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub(super) timing: Timing,
    /// The same for every peer in a run.
    pub(super) seed: u64,
}

pub(super) struct Turns<'a> {
    pub(super) options: &'a Options,
    cases: RefCell<BTreeSet<&'static str>>,
    peers: RefCell<BTreeSet<&'static str>>,
    has_run: Cell<bool>,
}

impl<'a> Turns<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        let (cases, peers) = Default::default();
        Self { options, cases, peers, has_run: Cell::new(false) }
    }

    /// Whether to enter `closecode pipe`. Only a run that did not ask for it goes on without it.
    pub(super) fn has_pipe(&self) -> bool {
        let is_optional = self.options.only.is_empty() && !self.options.smoke;
        let missing = pipe::command().err().filter(|_| is_optional);
        missing.inspect(|missing| println!("\nThe pipe is left out, because {missing}")).is_none()
    }

    /// Has each program do `job` at both ends.
    pub(super) async fn compare(
        &self,
        case: &'static str,
        plan: Plan,
        entrants: &[Entrant],
        job: Job,
    ) -> Result<Results<Outcome>> {
        let trial = async |program, turn: Turn| Trial::new(program, job).run(turn.timing).await;
        self.take(case, plan, entrants, trial).await
    }

    pub(super) async fn take<E: Copy, T>(
        &self,
        case: &'static str,
        plan: Plan,
        entrants: &[Entrant<E>],
        measure: impl AsyncFn(E, Turn) -> Result<T>,
    ) -> Result<Results<T>> {
        self.cases.borrow_mut().insert(case);
        self.peers.borrow_mut().extend(entrants.iter().map(|&(name, _)| name));
        let Options { cases, only, .. } = self.options;
        let is_chosen = |name| selects(cases, case) && selects(only, name);
        let entrants: Vec<_> = entrants.iter().filter(|(name, _)| is_chosen(name)).collect();
        let mut rows: Vec<_> = entrants.iter().map(|(name, _)| (*name, Vec::new())).collect();
        if rows.is_empty() {
            return Ok(Results { case, rows });
        }
        self.has_run.set(true);

        let plan = if self.options.smoke { plan.smoke() } else { plan };
        let runs = self.options.runs.unwrap_or(plan.runs);
        let window = self.options.window.unwrap_or(plan.timing.window);
        let timing = Timing { window, ..plan.timing };
        for run in 0..runs {
            eprintln!("{case}: run {} of {runs}, {window:?} after {:?}", run + 1, timing.warm_up);
            let turn = Turn { timing, seed: u64::from(self.options.seed) + u64::from(run) };
            for (&&(name, entrant), (_, measured)) in entrants.iter().zip(&mut rows) {
                let result = measure(entrant, turn).await;
                measured.push(result.with_context(|| format!("{name} in {case}"))?);
            }
        }
        Ok(Results { case, rows })
    }

    /// Fails if the command line named a peer or case that none of its scenarios has.
    pub(super) fn check_selection(&self) -> Result<()> {
        let Options { only, cases, .. } = self.options;
        for (kind, named, known) in [("peer", only, &self.peers), ("case", cases, &self.cases)] {
            let known = known.borrow();
            if let Some(name) = named.iter().find(|name| !known.contains(name.as_str())) {
                bail!("there is no {kind} {name:?} here, only {known:?}");
            }
        }
        ensure!(self.has_run.get(), "none of these peers is in any of these cases");
        Ok(())
    }
}

fn selects(selection: &[String], name: &str) -> bool {
    selection.is_empty() || selection.iter().any(|selected| selected == name)
}
