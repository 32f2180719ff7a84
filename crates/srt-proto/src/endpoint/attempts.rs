//! What became of each caller's conclusion request.

use std::{
    collections::{HashMap, VecDeque},
    net::SocketAddr,
};

use crate::{RejectCode, SocketId, packet::handshake::Handshake, seq::SeqNo};

/// How many finished attempts are remembered.
const MAX_FINISHED: usize = 1024;

/// What the repeats of one conclusion have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct AttemptKey(SocketAddr, SocketId, SeqNo);

impl AttemptKey {
    pub(super) fn of(caller: SocketAddr, request: &Handshake) -> Self {
        Self(caller, request.socket_id, request.initial_seq)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Attempt {
    /// The application has not decided yet.
    Pending,
    Accepted(SocketId),
    Rejected(RejectCode),
    /// Its connection has come and gone.
    Closed,
}

/// The callers that have shown a cookie, so that a repeated conclusion gets the same answer and the
/// application sees each caller once.
#[derive(Debug, Default)]
pub(super) struct Attempts {
    /// Callers choose the keys, so this map keeps the standard, flood-proof hasher.
    states: HashMap<AttemptKey, Attempt>,
    /// The rejected and the closed, oldest first.
    finished: VecDeque<AttemptKey>,
}

impl Attempts {
    pub(super) fn get(&self, key: &AttemptKey) -> Option<Attempt> {
        self.states.get(key).copied()
    }

    /// Returns what it was before.
    pub(super) fn set(&mut self, key: AttemptKey, attempt: Attempt) -> Option<Attempt> {
        let before = self.states.insert(key, attempt);
        if let Attempt::Rejected(_) | Attempt::Closed = attempt {
            self.finished.push_back(key);
        }
        if self.finished.len() > MAX_FINISHED
            && let Some(oldest) = self.finished.pop_front()
        {
            self.states.remove(&oldest);
        }
        before
    }
}
