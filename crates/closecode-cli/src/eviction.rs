//! A limit on things that wait for a peer, where a newcomer never has to wait for them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    net::IpAddr,
    sync::{Arc, Mutex},
};

use tokio_util::sync::CancellationToken;

use crate::lock;

/// Beyond its limit it evicts the oldest entry of the address that has the most, so that one
/// address's flood takes nothing from the others.
#[derive(Clone)]
pub(crate) struct Pool {
    limit: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    next_id: u64,
    entries: BTreeMap<u64, (IpAddr, CancellationToken)>,
}

/// Leaves its pool when it is dropped.
pub(crate) struct Entry {
    id: u64,
    evicted: CancellationToken,
    state: Arc<Mutex<State>>,
}

impl Pool {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, state: Arc::default() }
    }

    pub(crate) fn insert(&self, peer: IpAddr) -> Entry {
        let (mut state, evicted) = (lock(&self.state), CancellationToken::new());
        let id = state.next_id;
        state.next_id += 1;
        state.entries.insert(id, (peer, evicted.clone()));
        if state.entries.len() > self.limit {
            state.evict();
        }
        Entry { id, evicted, state: self.state.clone() }
    }
}

impl State {
    fn evict(&mut self) {
        let mut addresses = HashMap::new();
        for (&id, (peer, _)) in &self.entries {
            addresses.entry(*peer).or_insert((0, Reverse(id))).0 += 1;
        }
        let oldest = addresses.into_values().max().map(|(_, Reverse(id))| id);
        if let Some((peer, evicted)) = oldest.and_then(|id| self.entries.remove(&id)) {
            tracing::debug!(%peer, "evicting a socket, because too many wait for their peers");
            evicted.cancel();
        }
    }
}

impl Entry {
    /// Gives `work` up, and returns `None`, once this is evicted.
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.evicted.cancelled() => None,
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        lock(&self.state).entries.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_address_loses_its_oldest_entry() {
        let pool = Pool::new(3);
        let insert = |host: u8| pool.insert([127, 0, 0, host].into());
        drop([1, 1, 1].map(insert));
        let entries = [1, 2, 2, 2, 3, 4].map(insert);
        let evicted = entries.each_ref().map(|entry| entry.evicted.is_cancelled());
        assert_eq!(evicted, [true, true, true, false, false, false]);
        let entries = [5, 6, 6, 6, 6].map(insert);
        assert!(!entries[0].evicted.is_cancelled() && entries[1].evicted.is_cancelled());
    }
}
