//! The closes of an endpoint's workers, in one order and under one limit.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use super::Multiplexer;
use crate::{lock, socket::Socket};

/// A dropped connection that is still closing, and its worker.
pub(super) type Lingerer = (Weak<Multiplexer>, Arc<Socket>);

#[derive(Debug)]
pub(crate) struct Closing {
    endings: AtomicU64,
    /// Absent with one worker, whose driver keeps to the limit by itself.
    limit: Option<usize>,
    /// By [`State::ending`](crate::socket::State::ending).
    pub(super) lingering: Mutex<BTreeMap<u64, Lingerer>>,
}

impl Closing {
    pub(crate) fn new(workers: usize, limit: usize) -> Arc<Self> {
        let (endings, lingering) = Default::default();
        Arc::new(Self { endings, limit: (workers > 1).then_some(limit), lingering })
    }

    /// The place of a connection that begins to end now.
    pub(super) fn next_ending(&self) -> u64 {
        self.endings.fetch_add(1, Ordering::Relaxed)
    }

    /// Returns the connection that has to make room, if one does.
    pub(super) fn insert(&self, ending: u64, lingerer: Lingerer) -> Option<Lingerer> {
        let (limit, mut lingering) = (self.limit?, lock(&self.lingering));
        lingering.insert(ending, lingerer);
        (lingering.len() > limit).then(|| lingering.pop_first())?.map(|(_, oldest)| oldest)
    }

    pub(super) fn remove(&self, ending: u64) {
        if self.limit.is_some() {
            lock(&self.lingering).remove(&ending);
        }
    }
}
