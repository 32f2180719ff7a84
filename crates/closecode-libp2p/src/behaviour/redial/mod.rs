//! Remembers what peers have advised, and holds dials back or makes them accordingly.

mod policy;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use closecode::{Advice, CloseInfo, Origin};
use libp2p_core::Multiaddr;
use libp2p_identity::PeerId;
use libp2p_swarm::{ConnectionId, dial_opts::DialOpts};
use tokio::time::{Instant, Sleep, sleep_until};

pub use self::policy::RedialPolicy;
use super::event::Event;
use crate::runtime;

/// A connection that lasts this long ends a row of attempts.
const STABLE_AFTER: Duration = Duration::from_secs(60);

/// Why a dial was denied.
#[derive(Debug, thiserror::Error)]
#[error("not dialing this peer for another {left:.1?}: its last connection was {reason}")]
pub(crate) struct DialBackoff {
    left: Duration,
    #[source]
    reason: CloseInfo,
}

struct Peer {
    reason: CloseInfo,
    /// Missing if the peer had dialed us.
    address: Option<Multiaddr>,
    attempt: u32,
    held_until: Instant,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Scheduled,
    Dialing(ConnectionId),
    Connected { since: Instant },
    Resting,
}

pub(crate) struct Redial {
    policy: RedialPolicy,
    /// Whether to back off and redial when told to use another connection, and there is none.
    redials_canceled: bool,
    peers: HashMap<PeerId, Peer>,
    /// No redial is due before this. It saves a search on every poll.
    next_due: Option<Instant>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Redial {
    pub(crate) fn new(policy: RedialPolicy) -> Self {
        Self { policy, redials_canceled: false, peers: HashMap::new(), next_due: None, timer: None }
    }

    pub(crate) fn redialing_canceled(self, redials_canceled: bool) -> Self {
        Self { redials_canceled, ..self }
    }

    pub(crate) fn check_dial(&self, peer_id: PeerId) -> Result<(), DialBackoff> {
        let now = Instant::now();
        match self.peers.get(&peer_id) {
            Some(peer) if now < peer.held_until => {
                Err(DialBackoff { left: peer.held_until - now, reason: peer.reason.clone() })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn forget(&mut self, peer_id: PeerId) -> bool {
        self.peers.remove(&peer_id).is_some()
    }

    pub(crate) fn on_first_connection(&mut self, peer_id: PeerId) {
        if let Some(peer) = self.peers.get_mut(&peer_id) {
            let now = Instant::now();
            (peer.phase, peer.held_until) = (Phase::Connected { since: now }, now);
        }
    }

    pub(crate) fn on_last_close(
        &mut self,
        peer_id: PeerId,
        address: Option<&Multiaddr>,
        reason: &CloseInfo,
    ) -> Option<Event> {
        let earlier = self.peers.remove(&peer_id).filter(|peer| match peer.phase {
            Phase::Connected { since } => since.elapsed() < STABLE_AFTER,
            _ => true,
        });
        let advice = match reason.advice() {
            // The peer's other connection is from before a restart, or both ends canceled one.
            Advice::UseOtherConnection if self.redials_canceled && address.is_some() => {
                Advice::BackOff
            }
            advice => advice,
        };
        let is_trusted = reason.by() == Origin::Remote && reason.is_authenticated();
        if !is_trusted || !matches!(advice, Advice::BackOff | Advice::DoNotRetry) {
            return None;
        }
        let (attempt, known) = earlier.map_or((0, None), |peer| (peer.attempt, peer.address));
        let address = address.cloned().or(known);
        let (reason, held_until) = (reason.clone(), Instant::now() + self.policy.ban);
        let peer = Peer { reason, address, attempt, held_until, phase: Phase::Resting };
        if advice == Advice::BackOff {
            return self.back_off(peer_id, peer);
        }
        let was_dialed = peer.address.is_some();
        self.insert(peer_id, peer);
        was_dialed.then_some(Event::RedialAbandoned { peer_id })
    }

    pub(crate) fn on_dial_failure(&mut self, peer_id: PeerId, id: ConnectionId) -> Option<Event> {
        if self.peers.get(&peer_id)?.phase != Phase::Dialing(id) {
            return None;
        }
        let peer = self.peers.remove(&peer_id)?;
        self.back_off(peer_id, peer)
    }

    fn back_off(&mut self, peer_id: PeerId, mut peer: Peer) -> Option<Event> {
        let attempt = peer.attempt.saturating_add(1);
        let delay = self.policy.delay(attempt);
        let (due, was_dialed) = (Instant::now() + delay, peer.address.is_some());
        let will_dial = was_dialed && attempt <= self.policy.max_attempts;
        (peer.attempt, peer.held_until) = (attempt, due);
        peer.phase = if will_dial { Phase::Scheduled } else { Phase::Resting };
        if self.insert(peer_id, peer) && will_dial {
            self.next_due = Some(self.next_due.map_or(due, |next| next.min(due)));
            return Some(Event::RedialScheduled { peer_id, attempt, delay });
        }
        was_dialed.then_some(Event::RedialAbandoned { peer_id })
    }

    /// Returns whether there was room.
    fn insert(&mut self, peer_id: PeerId, peer: Peer) -> bool {
        self.peers.insert(peer_id, peer);
        if self.peers.len() > self.policy.max_peers {
            // Anyone can connect under new identities, and must not push out the peers we dial.
            let worth = |peer: &Peer| (peer.address.is_some(), peer.held_until);
            if let Some((&least, _)) = self.peers.iter().min_by_key(|(_, peer)| worth(peer)) {
                self.peers.remove(&least);
            }
        }
        self.peers.contains_key(&peer_id)
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<DialOpts> {
        while let Some(due) = self.next_due {
            let timer =
                self.timer.get_or_insert_with(|| Box::pin(runtime::enter(|| sleep_until(due))));
            if timer.deadline() != due {
                timer.as_mut().reset(due);
            }
            ready!(timer.as_mut().poll(cx));

            let scheduled = self.peers.iter_mut().filter(|(_, p)| p.phase == Phase::Scheduled);
            let first = scheduled.min_by_key(|(_, peer)| peer.held_until);
            self.next_due = first.as_ref().map(|(_, peer)| peer.held_until);
            if let Some((&peer_id, peer)) = first.filter(|(_, p)| p.held_until <= Instant::now()) {
                let addresses = peer.address.iter().cloned().collect();
                let dial = DialOpts::peer_id(peer_id).addresses(addresses);
                let dial = dial.extend_addresses_through_behaviour().build();
                peer.phase = Phase::Dialing(dial.connection_id());
                return Poll::Ready(dial);
            }
        }
        Poll::Pending
    }
}
