//! The state that the behaviour shares with its handles.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    task::{Context, Waker},
    time::Duration,
};

use libp2p_identity::PeerId;
use libp2p_swarm::ConnectionId;
use tokio::sync::watch;

use crate::{
    Config, Reason,
    denial::Hook,
    link::{Link, Verdict},
    lock,
    report::Reporter,
};

/// What every connection of a node needs.
pub(crate) struct Common {
    pub(crate) is_strict: bool,
    pub(crate) reporter: Reporter,
    pub(crate) denial_hook: Option<Hook>,
    /// Each close in progress holds a receiver, and aborts once a shutdown has run out of time.
    pub(crate) closing: watch::Sender<bool>,
    pub(crate) max_closing: usize,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) link: Arc<Link>,
    pub(crate) peer: Option<PeerId>,
    pub(crate) is_established: bool,
    pub(crate) is_relayed: bool,
}

pub(crate) struct Node {
    pub(crate) common: Arc<Common>,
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
    shutdown: Option<Verdict>,
}

impl Node {
    pub(crate) fn new(config: &Config) -> Arc<Self> {
        let common = Arc::new(Common {
            is_strict: config.is_strict,
            reporter: Reporter::default(),
            denial_hook: config.denial_hook.clone(),
            closing: watch::Sender::new(false),
            max_closing: config.max_closing,
        });
        let (shutdown_timeout, history_len) = (config.shutdown_timeout, config.history);
        Arc::new(Self { common, shutdown_timeout, history_len, state: Mutex::default() })
    }

    pub(crate) fn add(&self, id: ConnectionId, peer: Option<PeerId>) -> Arc<Link> {
        let link = Link::new(id, self.common.clone());
        let mut state = lock(&self.state);
        if let Some(verdict) = &state.shutdown {
            link.end(verdict.clone());
        }
        let entry = Entry { link: link.clone(), peer, is_established: false, is_relayed: false };
        state.connections.insert(id, entry);
        link
    }

    pub(crate) fn link(&self, id: ConnectionId) -> Option<Arc<Link>> {
        Some(lock(&self.state).connections.get(&id)?.link.clone())
    }

    pub(crate) fn establish(&self, id: ConnectionId, peer: PeerId, is_relayed: bool) {
        let state = &mut *lock(&self.state);
        let Some(entry) = state.connections.get_mut(&id) else { return };
        (entry.peer, entry.is_established, entry.is_relayed) = (Some(peer), true, is_relayed);
        // It was closed too late to fail its handshake, or its muxer is not ours.
        if entry.link.verdict().is_some() {
            state.to_close.push_back((peer, id));
        }
    }

    pub(crate) fn remove(&self, id: ConnectionId) -> Option<Arc<Link>> {
        Some(lock(&self.state).connections.remove(&id)?.link)
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        lock(&self.state).connections.values().cloned().collect()
    }

    pub(crate) fn connections_of(&self, peer: PeerId) -> Vec<ConnectionId> {
        let state = lock(&self.state);
        let of_peer = state.connections.iter().filter(|(_, entry)| entry.peer == Some(peer));
        of_peer.map(|(id, _)| *id).collect()
    }

    /// Sends the verdict, and has the swarm let go. Returns whether there is such a connection.
    pub(crate) fn close(&self, id: ConnectionId, verdict: &Verdict) -> bool {
        let Some(link) = self.link(id) else { return false };
        if link.end(verdict.clone()) {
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

    /// Turns all later connections down. Returns the verdict that stands.
    pub(crate) fn stop_admitting(&self, verdict: Verdict) -> Verdict {
        lock(&self.state).shutdown.get_or_insert(verdict).clone()
    }

    pub(crate) fn shutdown_verdict(&self) -> Option<Verdict> {
        lock(&self.state).shutdown.clone()
    }

    pub(crate) fn remember(&self, id: ConnectionId, reason: Reason) {
        let history = &mut lock(&self.state).history;
        history.push_back((id, reason));
        if history.len() > self.history_len {
            history.pop_front();
        }
    }

    pub(crate) fn recall(&self, id: ConnectionId) -> Option<Reason> {
        let state = lock(&self.state);
        match state.connections.get(&id).map(|entry| entry.link.clone()) {
            Some(link) => {
                drop(state);
                link.session()?.close_info().map(Reason::Connection)
            }
            None => state.history.iter().rfind(|(ended, _)| *ended == id).map(|e| e.1.clone()),
        }
    }
}
