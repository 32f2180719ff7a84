use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use closecode::{CloseCode, Message};
use libp2p_swarm::ConnectionId;

use crate::{lock, node::Common, session::Session};

/// What to tell the peer.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub(crate) code: CloseCode,
    pub(crate) message: Message,
    /// Whether written data is given up.
    pub(crate) is_abort: bool,
}

impl Verdict {
    pub(crate) fn new(code: CloseCode, message: &str) -> Self {
        Self { code, message: message.into(), is_abort: false }
    }
}

impl From<CloseCode> for Verdict {
    fn from(code: CloseCode) -> Self {
        Self::new(code, "")
    }
}

/// Joins a `ConnectionId` to its muxer, from the start of the handshake.
pub(crate) struct Link {
    pub(crate) id: ConnectionId,
    pub(crate) common: Arc<Common>,
    is_tagged: AtomicBool,
    is_gated: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A dial to several addresses may get several. One is left once it is established.
    sessions: Vec<Arc<Session>>,
    verdict: Option<Verdict>,
}

impl Link {
    pub(crate) fn new(id: ConnectionId, common: Arc<Common>) -> Arc<Self> {
        let (is_tagged, is_gated, state) = Default::default();
        Arc::new(Self { id, common, is_tagged, is_gated, state })
    }

    pub(crate) fn attach(&self, session: Arc<Session>) {
        let mut state = lock(&self.state);
        if let Some(verdict) = &state.verdict {
            session.end(verdict);
        }
        state.sessions.push(session);
    }

    /// Dismisses the losers of a dial race: the swarm has dropped their muxers by now.
    pub(crate) fn settle_race(&self) {
        lock(&self.state).sessions.retain(|session| {
            let has_lost = session.is_abandoned();
            if has_lost {
                session.end(&CloseCode::DIAL_CANCELED.into());
            }
            !has_lost
        });
    }

    pub(crate) fn session(&self) -> Option<Arc<Session>> {
        lock(&self.state).sessions.last().cloned()
    }

    /// Starts to close the connection, now or when it has a muxer. Returns whether this verdict is
    /// the first, which stands.
    pub(crate) fn end(&self, verdict: Verdict) -> bool {
        let mut state = lock(&self.state);
        for session in &state.sessions {
            session.end(&verdict);
        }
        let is_first = state.verdict.is_none();
        state.verdict.get_or_insert(verdict);
        is_first
    }

    pub(crate) fn verdict(&self) -> Option<Verdict> {
        lock(&self.state).verdict.clone()
    }

    pub(crate) fn mark_tagged(&self) {
        self.is_tagged.store(true, Ordering::Relaxed);
    }

    /// Whether this crate's executor ran the handshake.
    pub(crate) fn is_tagged(&self) -> bool {
        self.is_tagged.load(Ordering::Relaxed)
    }

    pub(crate) fn mark_gated(&self) {
        self.is_gated.store(true, Ordering::Relaxed);
    }

    /// Whether a [`Gate`](crate::Gate) watches this connection.
    pub(crate) fn is_gated(&self) -> bool {
        self.is_gated.load(Ordering::Relaxed)
    }
}
