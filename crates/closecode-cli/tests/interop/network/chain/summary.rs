//! What a run has measured, and what it has found wrong.

use std::time::Duration;

use super::accounts::Account;
use crate::network::clock;

#[derive(Default)]
pub(super) struct Summary {
    /// Until the stream was back: without an idle timeout, and with one.
    delays: [Vec<Duration>; 2],
    stretches: Vec<Account>,
    failures: Vec<String>,
}

impl Summary {
    /// A stretch with a restart has no account.
    pub(super) fn add(
        &mut self,
        chain: &str,
        delay: Duration,
        has_timed_out: bool,
        stretch: Option<Account>,
    ) {
        let account = stretch.as_ref().map_or_else(|| "restarted".to_owned(), Account::to_string);
        println!("          {chain}: back after {delay:.2?}; {account}");
        self.delays[usize::from(has_timed_out)].push(delay);
        self.stretches.extend(stretch);
    }

    pub(super) fn fail(&mut self, problem: String) {
        println!("FAILED: {problem}");
        self.failures.push(problem);
    }

    pub(super) fn conclude(mut self) {
        for (delays, case) in self.delays.iter_mut().zip(["without", "with"]) {
            delays.sort();
            if let Some(longest) = delays.last() {
                let (count, median) = (delays.len(), delays[delays.len() / 2]);
                println!(
                    "{count} recoveries {case} a timeout: median {median:.2?}, longest {longest:.2?}"
                );
            }
        }
        for (has_endings, case) in [(false, "lived"), (true, "broke")] {
            let stretches = self.stretches.iter().filter(|it| (it.endings > 0) == has_endings);
            let count = stretches.clone().count();
            let total = stretches.fold(Account::default(), |total, stretch| total.plus(1, stretch));
            println!("{count} stretches in which the connections {case}: {total}");
        }
        let (wall, longest) = (clock::wall(), clock::longest_stall());
        let stalled = wall.saturating_sub(clock::now());
        println!("{wall:.0?} in all, less {stalled:.1?} of stalls, the longest of {longest:.0?}");
        assert!(self.failures.is_empty(), "{:#?}", self.failures);
    }
}
