//! Finds a swarm by one of its `ConnectionId`s, which are unique in the process and not only in the swarm.
//!
//! Pinned by `peer_manager::a_behaviour_closes_*` in `tests/plugin`.

use std::{
    any::Any,
    sync::{Arc, Mutex, PoisonError, Weak},
};

type Swarm = dyn Any + Send + Sync;

static SWARMS: Mutex<Vec<Weak<Swarm>>> = Mutex::new(Vec::new());

/// Lists a swarm's state for as long as that lives.
pub(crate) fn add(swarm: Arc<Swarm>) {
    let mut swarms = SWARMS.lock().unwrap_or_else(PoisonError::into_inner);
    swarms.retain(|swarm| swarm.strong_count() > 0);
    swarms.push(Arc::downgrade(&swarm));
}

/// The one that has the connection. If several do, none: a guess could close a stranger's.
pub(crate) fn find<T: Any + Send + Sync>(has_connection: impl Fn(&T) -> bool) -> Option<Arc<T>> {
    let swarms = SWARMS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let live = swarms.iter().filter_map(|swarm| swarm.upgrade()?.downcast().ok());
    let mut found = live.filter(|swarm: &Arc<T>| has_connection(swarm));
    found.next().filter(|_| found.next().is_none())
}
