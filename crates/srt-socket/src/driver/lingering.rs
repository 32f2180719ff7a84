//! The connections that the application has dropped, and that are still closing.

use std::{collections::BTreeMap, sync::Arc};

use crate::socket::{Lifecycle, Socket, State};

/// The connections that the application has dropped and whose close is still running. Peers decide
/// how long that takes, so their number needs a limit of its own.
#[derive(Debug)]
pub(super) struct Lingering {
    limit: usize,
    /// Oldest first.
    sockets: BTreeMap<u64, Arc<Socket>>,
    last_key: u64,
}

impl Lingering {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, sockets: BTreeMap::new(), last_key: 0 }
    }

    /// Returns the socket that has to make room, if one does.
    pub(super) fn insert(
        &mut self,
        socket: &Arc<Socket>,
        state: &mut State,
    ) -> Option<Arc<Socket>> {
        self.last_key += 1;
        self.sockets.insert(self.last_key, socket.clone());
        state.lifecycle = Lifecycle::Lingering(self.last_key);
        (self.sockets.len() > self.limit)
            .then(|| self.sockets.pop_first())?
            .map(|(_, oldest)| oldest)
    }

    pub(super) fn remove(&mut self, state: &State) {
        if let Lifecycle::Lingering(key) = state.lifecycle {
            self.sockets.remove(&key);
        }
    }
}
