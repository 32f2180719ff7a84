//! Decides which peers stay. It could be a library's: nobody hands it anything of the plug-in's.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use closecode_libp2p::{CloseCode, Handle};
use libp2p::{
    Multiaddr, PeerId,
    core::{Endpoint, transport::PortUse},
    swarm::{ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, ToSwarm, dummy},
};
use tokio::time::{Sleep, sleep};

use crate::protocol::{SLOT_EXPIRED, STILL_SYNCING, WRONG_FORK};

const SLOT: Duration = Duration::from_millis(500);

/// The manager has sent a peer away with this code.
#[derive(Debug)]
pub(crate) struct Goodbye(pub(crate) CloseCode);

#[derive(Default)]
pub(crate) struct PeerManager {
    /// None until the node has synced.
    fork: Option<&'static str>,
    slots: HashMap<ConnectionId, Pin<Box<Sleep>>>,
    events: VecDeque<Goodbye>,
}

impl PeerManager {
    pub(crate) fn follow(&mut self, fork: &'static str) {
        self.fork = Some(fork);
    }

    pub(crate) fn on_status(&mut self, connection: ConnectionId, their_fork: &str) {
        match self.fork {
            None => self.goodbye(connection, STILL_SYNCING, "catching up with the chain"),
            Some(fork) if fork != their_fork => {
                self.goodbye(connection, WRONG_FORK, &format!("this node follows {fork}"));
            }
            Some(_) => {
                self.slots.entry(connection).or_insert_with(|| Box::pin(sleep(SLOT)));
            }
        }
    }

    /// In place of `ToSwarm::CloseConnection`, which has no room for a reason.
    fn goodbye(&mut self, connection: ConnectionId, code: CloseCode, message: &str) {
        // There is none once the connection has closed.
        if let Some(handle) = Handle::for_connection(connection) {
            handle.close_connection(connection, code, message).expect("our codes can be sent");
            self.events.push_back(Goodbye(code));
        }
    }
}

impl NetworkBehaviour for PeerManager {
    type ConnectionHandler = dummy::ConnectionHandler;
    type ToSwarm = Goodbye;

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<ToSwarm<Goodbye, Infallible>> {
        let expired = self.slots.extract_if(|_, timer| timer.as_mut().poll(cx).is_ready());
        for (connection, _) in Vec::from_iter(expired) {
            self.goodbye(connection, SLOT_EXPIRED, &format!("a slot lasts {SLOT:?}"));
        }
        self.events.pop_front().map_or(Poll::Pending, |it| Poll::Ready(ToSwarm::GenerateEvent(it)))
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        if let FromSwarm::ConnectionClosed(closed) = event {
            self.slots.remove(&closed.connection_id);
        }
    }

    fn handle_established_inbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<dummy::ConnectionHandler, ConnectionDenied> {
        Ok(dummy::ConnectionHandler)
    }

    fn handle_established_outbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<dummy::ConnectionHandler, ConnectionDenied> {
        Ok(dummy::ConnectionHandler)
    }

    fn on_connection_handler_event(&mut self, _: PeerId, _: ConnectionId, event: Infallible) {
        match event {}
    }
}
