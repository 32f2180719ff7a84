//! The state that the behaviour shares with its handles.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    task::{Context, Waker},
    time::Duration,
};

use closecode::{CloseInfo, ResetInfo};
use libp2p_identity::PeerId;
use libp2p_swarm::{ConnectionDenied, ConnectionId};
use tokio::sync::watch;

use super::{
    config::Config,
    denial::{self, Hook},
    reason::Reason,
    report::Reporter,
};
use crate::{
    connection::{CloseReason, Observer, PoolConnection, Shared, TransportKind},
    lock,
    workarounds::swarms,
};

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) connection: Arc<PoolConnection>,
    pub(crate) peer: Option<PeerId>,
    pub(crate) is_established: bool,
    pub(crate) is_relayed: bool,
}

pub(crate) struct Node {
    pub(crate) shared: Arc<Shared>,
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) shutdown_timeout: Duration,
    history_len: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    connections: HashMap<ConnectionId, Entry>,
    /// What the swarm has yet to be asked to close: each connection at most once.
    to_close: VecDeque<(PeerId, ConnectionId)>,
    behaviour: Option<Waker>,
    history: VecDeque<(ConnectionId, Reason)>,
    shutdown: Option<CloseReason>,
}

impl Node {
    pub(crate) fn new(config: &Config) -> Arc<Self> {
        let reporter = Arc::new(Reporter::new(config));
        let shared = Arc::new(Shared {
            is_strict: config.is_strict,
            rejects_unread: config.rejects_unread,
            codes: config.codes.clone(),
            observer: Box::new(Hooks {
                reporter: reporter.clone(),
                denial: config.denial_hook.clone(),
            }),
            closing: watch::Sender::new(false),
            max_closing: config.max_closing,
        });
        let (shutdown_timeout, history_len) = (config.shutdown_timeout, config.history);
        let state = Mutex::default();
        let node = Arc::new(Self { shared, reporter, shutdown_timeout, history_len, state });
        swarms::add(node.clone());
        node
    }

    /// For a record from a handshake or a denial. Those from a muxer have their names already.
    pub(crate) fn name(&self, reason: Reason) -> Reason {
        match reason {
            Reason::Connection(info) => Reason::Connection(self.shared.name_close(info)),
            reset => reset,
        }
    }

    pub(crate) fn add(&self, id: ConnectionId, peer: Option<PeerId>) -> Arc<PoolConnection> {
        let connection = PoolConnection::new(id, self.shared.clone());
        let mut state = lock(&self.state);
        if let Some(reason) = &state.shutdown {
            connection.end(reason.clone());
        }
        let entry = Entry {
            connection: connection.clone(),
            peer,
            is_established: false,
            is_relayed: false,
        };
        state.connections.insert(id, entry);
        connection
    }

    pub(crate) fn connection(&self, id: ConnectionId) -> Option<Arc<PoolConnection>> {
        Some(lock(&self.state).connections.get(&id)?.connection.clone())
    }

    pub(crate) fn set_peer(&self, id: ConnectionId, peer: PeerId) {
        if let Some(entry) = lock(&self.state).connections.get_mut(&id) {
            entry.peer = Some(peer);
        }
    }

    pub(crate) fn establish(&self, id: ConnectionId, peer: PeerId, is_relayed: bool) {
        let state = &mut *lock(&self.state);
        let Some(entry) = state.connections.get_mut(&id) else { return };
        (entry.peer, entry.is_established, entry.is_relayed) = (Some(peer), true, is_relayed);
        // It was closed too late to fail its handshake, or its muxer is not ours.
        if entry.connection.reason().is_some() {
            state.to_close.push_back((peer, id));
        }
    }

    pub(crate) fn remove(&self, id: ConnectionId) -> Option<Arc<PoolConnection>> {
        Some(lock(&self.state).connections.remove(&id)?.connection)
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        lock(&self.state).connections.values().cloned().collect()
    }

    pub(crate) fn connections_of(&self, peer: PeerId) -> Vec<ConnectionId> {
        let state = lock(&self.state);
        let of_peer = state.connections.iter().filter(|(_, entry)| entry.peer == Some(peer));
        of_peer.map(|(id, _)| *id).collect()
    }

    /// Whether the peer has an established connection that is not ending.
    pub(crate) fn is_connected(&self, peer: PeerId) -> bool {
        lock(&self.state).connections.values().any(|entry| {
            entry.peer == Some(peer)
                && entry.is_established
                && entry.connection.reason().is_none()
                && entry.connection.muxed().is_none_or(|muxed| muxed.close_info().is_none())
        })
    }

    /// Sends the reason, and has the swarm let go. Returns whether there is such a connection.
    pub(crate) fn close(&self, id: ConnectionId, reason: &CloseReason) -> bool {
        let Some(connection) = self.connection(id) else { return false };
        if connection.end(reason.clone()) {
            let state = &mut *lock(&self.state);
            if let Some(Entry { peer: Some(peer), is_established: true, .. }) =
                state.connections.get(&id)
            {
                state.to_close.push_back((*peer, id));
                if let Some(behaviour) = state.behaviour.take() {
                    behaviour.wake();
                }
            }
        }
        true
    }

    pub(crate) fn next_to_close(&self, cx: &Context<'_>) -> Option<(PeerId, ConnectionId)> {
        let mut state = lock(&self.state);
        match &mut state.behaviour {
            Some(waker) => waker.clone_from(cx.waker()),
            waker => *waker = Some(cx.waker().clone()),
        }
        state.to_close.pop_front()
    }

    /// Turns all later connections down. Returns the reason that stands.
    pub(crate) fn stop_admitting(&self, reason: CloseReason) -> CloseReason {
        lock(&self.state).shutdown.get_or_insert(reason).clone()
    }

    pub(crate) fn shutdown_reason(&self) -> Option<CloseReason> {
        lock(&self.state).shutdown.clone()
    }

    pub(crate) fn remember(&self, id: ConnectionId, reason: Reason) {
        let history = &mut lock(&self.state).history;
        history.push_back((id, self.name(reason)));
        if history.len() > self.history_len {
            history.pop_front();
        }
    }

    pub(crate) fn recall(&self, id: ConnectionId) -> Option<Reason> {
        let state = lock(&self.state);
        match state.connections.get(&id).map(|entry| entry.connection.clone()) {
            Some(connection) => {
                drop(state);
                connection.muxed()?.close_info().map(Reason::Connection)
            }
            None => state.history.iter().rfind(|(ended, _)| *ended == id).map(|e| e.1.clone()),
        }
    }
}

struct Hooks {
    reporter: Arc<Reporter>,
    denial: Option<Hook>,
}

impl Observer for Hooks {
    fn on_reset(&self, transport: TransportKind, info: &ResetInfo, protocol: Option<&str>) {
        self.reporter.reset(transport, info, protocol);
    }

    fn on_protocol(&self, protocol: &str) {
        self.reporter.protocol(protocol);
    }

    fn on_denial(&self, cause: &ConnectionDenied, configured: Option<CloseInfo>) -> CloseInfo {
        denial::reason(cause, self.denial.as_ref(), configured)
    }
}
