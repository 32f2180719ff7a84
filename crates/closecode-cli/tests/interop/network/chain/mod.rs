//! Live chains of pipes, through a seeded series of faults.
//!
//! The default is one round, in which each kind of fault comes once. `CLOSECODE_CHAIN_SECONDS` adds
//! rounds until that time is up, and `CLOSECODE_CHAIN_SEED` chooses their order and places.

mod accounts;
mod faults;
mod plant;
mod stage;
mod summary;

use std::{env, time::Duration};

use closecode_tests::netns::isolated;
use rand::{SeedableRng, rngs::StdRng};

use self::{
    accounts::Account,
    faults::Fault,
    plant::{Chain, Plant},
    summary::Summary,
};
use super::{clock, program::TIME_LIMIT};

const BACK_WITHIN: Duration = Duration::from_secs(2);
/// The default, which the pipes run with.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

fn setting(name: &str, default: u64) -> u64 {
    let number = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
    env::var(name).map_or(default, number)
}

#[test]
fn a_live_chain_outlasts_random_faults_and_counts_what_it_loses() {
    isolated(|| {
        let seed = setting("CLOSECODE_CHAIN_SEED", 1);
        let length = Duration::from_secs(setting("CLOSECODE_CHAIN_SECONDS", 0));
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        let mut run = Run::start();
        for round in 0.. {
            // A leak shows only in a process that lives long, so the second half restarts none.
            let has_restarts = round == 0 || clock::wall() < length / 2;
            let faults = Fault::round(&mut random, has_restarts);
            for fault in faults.into_iter().take_while(|_| round == 0 || clock::wall() < length) {
                run.go_through(fault);
            }
            if clock::wall() >= length {
                break;
            }
        }
        run.finish();
    });
}

struct Run {
    plant: Plant,
    /// Each chain's, as of the last fault's end.
    accounts: [Account; 2],
    summary: Summary,
}

impl Run {
    fn start() -> Self {
        let mut plant = Plant::start();
        let accounts = plant.chains.each_mut().map(|chain| {
            wait_until_back(chain, clock::now());
            Account::take(chain)
        });
        Self { plant, accounts, summary: Summary::default() }
    }

    fn go_through(&mut self, fault: Fault) {
        println!("{:6.1} s  {fault:?}", clock::wall().as_secs_f32());
        fault.apply(&mut self.plant);
        let ended = clock::now();
        let delays = self.plant.chains.each_mut().map(|chain| wait_until_back(chain, ended));

        for (index, chain) in self.plant.chains.iter_mut().enumerate() {
            let (before, delay) = (self.accounts[index].clone(), delays[index]);
            let was_restarted = index == plant::RELAYED && fault.is_restart();
            let mut stretch = None;
            // A counter may lag behind its loss.
            clock::within(BACK_WITHIN, || {
                self.accounts[index] = Account::take(chain);
                stretch = (!was_restarted).then(|| self.accounts[index].since(&before));
                stretch.as_ref().is_none_or(|stretch| stretch.problem().is_none())
            });

            let has_timed_out =
                fault.is_kill() && was_restarted || self.accounts[index].timeouts > before.timeouts;
            let limit = BACK_WITHIN + if has_timed_out { IDLE_TIMEOUT } else { Duration::ZERO };
            let late = (delay > limit).then(|| format!("back after {delay:.2?}, not {limit:?}"));
            let mut problems: Vec<_> =
                late.into_iter().chain(stretch.as_ref().and_then(Account::problem)).collect();
            problems.extend(chain.stages.iter_mut().filter_map(|stage| stage.measure()));

            self.summary.add(chain.name, delay, has_timed_out, stretch);
            for problem in &problems {
                self.summary.fail(format!("{fault:?}, {} chain: {problem}", chain.name));
            }
            if !problems.is_empty() {
                chain.stages.iter().for_each(|stage| stage.program.show());
            }
        }
    }

    fn finish(self) {
        let Self { plant, mut summary, .. } = self;
        for chain in &plant.chains {
            let arrivals = chain.viewer.arrivals();
            println!(
                "{} chain: {} packets in, {} out",
                chain.name,
                chain.feed.sent(),
                arrivals.len()
            );
            if let Some(pair) = arrivals.windows(2).find(|pair| pair[0].number >= pair[1].number) {
                summary.fail(format!("{} chain: repeated or out of order: {pair:?}", chain.name));
            }
            for stage in &chain.stages {
                println!("    {stage}");
                stage.growth().into_iter().for_each(|problem| summary.fail(problem));
            }
        }
        drop(plant);
        summary.conclude();
    }
}

/// How long after `since` the chain carried the present again.
fn wait_until_back(chain: &mut Chain, since: Duration) -> Duration {
    let first = clock::find(TIME_LIMIT, || {
        chain.assert_running();
        chain.viewer.run(since, Duration::ZERO, |arrival| chain.is_on_time(arrival))
    });
    let Some(first) = first else {
        let last = chain.viewer.arrivals().last().copied();
        panic!("the {} chain is not back at {:?}; it last gave {last:?}", chain.name, clock::now());
    };
    first.arrived - since
}
