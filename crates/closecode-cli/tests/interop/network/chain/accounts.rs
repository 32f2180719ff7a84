//! What a chain has lost, beside what its pipes have counted.

use std::{collections::BTreeMap, fmt, time::SystemTime};

use serde_json::Value;

use super::plant::Chain;
use crate::network::{clock, program::TIME_LIMIT};

const BEFORE_WRITING: [&str; 4] =
    ["unconnected", "send_buffer_full", "output_blocked", "send_failed"];
/// Such a packet may have arrived, or be counted by the receiver as well.
const IN_DOUBT: [&str; 2] = ["expired", "unacknowledged"];
/// More than a pipe holds between reading and writing while the stream flows.
const QUEUED: i64 = 128;

/// Totals since the start, or their change over a stretch of time.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    /// Sent into the chain, and never came out.
    missing: i64,
    /// By cause, over all the pipes.
    drops: BTreeMap<String, i64>,
    /// Connections that have ended.
    pub(super) endings: i64,
    pub(super) timeouts: i64,
    /// A pipe's packets that were read, but neither written nor dropped, if that is no queue's worth.
    unexplained: Option<i64>,
}

impl Account {
    /// The stream goes on meanwhile. The counters are read at a moment around which nothing is lost,
    /// so they and the viewer speak of the same packets.
    pub(super) fn take(chain: &mut Chain) -> Self {
        let account = clock::find(TIME_LIMIT, || {
            let (_, missing) = progress(chain);
            let account = Self::read(chain, missing);
            let sent = chain.feed.sent();
            let has_passed = clock::within(TIME_LIMIT, || progress(chain).0 >= sent);
            (has_passed && progress(chain).1 == missing).then_some(account)
        });
        account.unwrap_or_else(|| panic!("the {} chain keeps losing packets", chain.name))
    }

    fn read(chain: &mut Chain, missing: i64) -> Self {
        let (mut account, now) = (Self { missing, ..Self::default() }, SystemTime::now());
        for stage in &mut chain.stages {
            let totals = stage.totals_since(now);
            for (cause, count) in totals["drops"].as_object().unwrap() {
                *account.drops.entry(cause.clone()).or_default() += count.as_i64().unwrap();
            }
            let unwritten = sum(&totals["drops"], &BEFORE_WRITING);
            let queued =
                sum(&totals, &["packets_read"]) - sum(&totals, &["packets_written"]) - unwritten;
            if !(0..=QUEUED).contains(&queued) {
                account.unexplained = Some(queued);
            }
            for ending in stage.program.events("closed") {
                account.endings += 1;
                account.timeouts += i64::from(ending["by"] == "network");
            }
        }
        account
    }

    pub(super) fn since(&self, earlier: &Self) -> Self {
        self.clone().plus(-1, earlier)
    }

    pub(super) fn plus(mut self, factor: i64, other: &Self) -> Self {
        self.missing += factor * other.missing;
        self.endings += factor * other.endings;
        self.timeouts += factor * other.timeouts;
        for (cause, count) in &other.drops {
            *self.drops.entry(cause.clone()).or_default() += factor * count;
        }
        self
    }

    fn dropped(&self) -> i64 {
        let certain = self.drops.iter().filter(|(cause, _)| !IN_DOUBT.contains(&cause.as_str()));
        certain.map(|(_, count)| count).sum()
    }

    /// What is wrong with a stretch in which every process lived.
    pub(super) fn problem(&self) -> Option<String> {
        if let Some(packets) = self.unexplained {
            return Some(format!("a pipe has read {packets} more than it has written or dropped"));
        }
        let adds_up = match self.endings {
            0 => self.dropped() == self.missing,
            _ => self.drops.values().sum::<i64>() >= self.missing,
        };
        (!adds_up).then(|| self.to_string())
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} missing, {} counted as dropped", self.missing, self.dropped())?;
        for (cause, count) in self.drops.iter().filter(|&(_, &count)| count != 0) {
            write!(f, "; {cause} {count}")?;
        }
        if self.endings > 0 {
            write!(f, "; {} endings", self.endings)?;
        }
        Ok(())
    }
}

/// How many packets the viewer has got past, and how many of those it lacks.
fn progress(chain: &Chain) -> (u64, i64) {
    let viewer_drops = chain.viewer_drops();
    let arrivals = chain.viewer.arrivals();
    let passed = arrivals.last().map_or(0, |last| last.number + 1);
    (passed, passed as i64 - arrivals.len() as i64 - viewer_drops as i64)
}

fn sum(object: &Value, fields: &[&str]) -> i64 {
    let count = |field: &&str| object[field].as_i64().unwrap_or_else(|| panic!("no {field}"));
    fields.iter().map(count).sum()
}
