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
    /// Peers decide how long a close takes, so the number that linger needs a limit of its own.
    limit: usize,
    /// By [`State::ending`](crate::socket::State::ending), so the one that began to close first is first.
    pub(super) lingering: Mutex<BTreeMap<u64, Lingerer>>,
}

impl Closing {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        let (endings, lingering) = Default::default();
        Arc::new(Self { endings, limit, lingering })
    }

    /// The place of a connection that begins to end now.
    pub(super) fn next_ending(&self) -> u64 {
        self.endings.fetch_add(1, Ordering::Relaxed)
    }

    /// Returns the connection that has to make room, if one does.
    pub(super) fn insert(&self, ending: u64, lingerer: Lingerer) -> Option<Lingerer> {
        let mut lingering = lock(&self.lingering);
        lingering.insert(ending, lingerer);
        (lingering.len() > self.limit).then(|| lingering.pop_first())?.map(|(_, oldest)| oldest)
    }

    pub(super) fn remove(&self, ending: u64) {
        lock(&self.lingering).remove(&ending);
    }
}
