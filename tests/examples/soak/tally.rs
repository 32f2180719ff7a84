//! What has happened on one transport.

use std::{collections::BTreeMap, fmt, sync::Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Count {
    Calls,
    Unconnected,
    Cancelled,
    Killed,
    WholeTransfers,
    CheckedBytes,
    ResetsRead,
    CodesRead,
    Timeouts,
}

#[derive(Default)]
pub(crate) struct Tally(Mutex<BTreeMap<Count, usize>>);

impl Tally {
    pub(crate) fn add(&self, count: Count, amount: usize) {
        *self.0.lock().unwrap().entry(count).or_default() += amount;
    }

    pub(crate) fn has_transferred(&self) -> bool {
        self.0.lock().unwrap().contains_key(&Count::WholeTransfers)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0.lock().unwrap())
    }
}
