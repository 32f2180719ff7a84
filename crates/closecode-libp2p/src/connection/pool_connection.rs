//! What is known of one `ConnectionId`, also before its muxer exists.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use closecode::CloseCode;
use libp2p_swarm::ConnectionId;

use super::{CloseReason, MuxedConnection, Shared};
use crate::lock;

/// A connection as the swarm's pool knows it, pending or established. It joins a `ConnectionId` to its
/// muxer.
pub(crate) struct PoolConnection {
    pub(crate) id: ConnectionId,
    pub(crate) shared: Arc<Shared>,
    is_tagged: AtomicBool,
    is_gated: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A dial to several addresses may get several. One is left once it is established.
    muxers: Vec<Arc<MuxedConnection>>,
    reason: Option<CloseReason>,
}

impl PoolConnection {
    pub(crate) fn new(id: ConnectionId, shared: Arc<Shared>) -> Arc<Self> {
        let (is_tagged, is_gated, state) = Default::default();
        Arc::new(Self { id, shared, is_tagged, is_gated, state })
    }

    pub(crate) fn attach(&self, muxed: Arc<MuxedConnection>) {
        let mut state = lock(&self.state);
        if let Some(reason) = &state.reason {
            muxed.end(reason);
        }
        state.muxers.push(muxed);
    }

    /// Closes the losers of a dial race: the swarm has dropped their muxers by now.
    pub(crate) fn cancel_losing_dials(&self) {
        lock(&self.state).muxers.retain(|muxed| {
            let has_lost = muxed.is_abandoned();
            if has_lost {
                muxed.end(&CloseCode::DIAL_CANCELED.into());
            }
            !has_lost
        });
    }

    pub(crate) fn muxed(&self) -> Option<Arc<MuxedConnection>> {
        lock(&self.state).muxers.last().cloned()
    }

    /// Starts to close the connection, now or when it has a muxer. Returns whether this reason is
    /// the first, which stands.
    pub(crate) fn end(&self, reason: CloseReason) -> bool {
        let mut state = lock(&self.state);
        for muxed in &state.muxers {
            muxed.end(&reason);
        }
        let is_first = state.reason.is_none();
        state.reason.get_or_insert(reason);
        is_first
    }

    pub(crate) fn reason(&self) -> Option<CloseReason> {
        lock(&self.state).reason.clone()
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
