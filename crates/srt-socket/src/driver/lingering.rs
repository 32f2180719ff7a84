//! The connections that the application has dropped, and that are still closing.

use std::{collections::BTreeMap, sync::Arc};

use crate::socket::{Lifecycle, Socket, State};

/// The connections that the application has dropped and whose close is still running. Peers decide
/// how long that takes, so their number needs a limit of its own.
#[derive(Debug)]
pub(super) struct Lingering {
    limit: usize,
    /// By [`State::ending`], so the one that began to close first is first.
    sockets: BTreeMap<u64, Arc<Socket>>,
}

impl Lingering {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, sockets: BTreeMap::new() }
    }

    /// Returns the socket that has to make room, if one does.
    pub(super) fn insert(
        &mut self,
        socket: &Arc<Socket>,
        state: &mut State,
    ) -> Option<Arc<Socket>> {
        self.sockets.insert(state.ending?, socket.clone());
        state.lifecycle = Lifecycle::Lingering;
        (self.sockets.len() > self.limit)
            .then(|| self.sockets.pop_first())?
            .map(|(_, oldest)| oldest)
    }

    pub(super) fn remove(&mut self, state: &State) {
        if let Some(key) = state.ending {
            self.sockets.remove(&key);
        }
    }
}
