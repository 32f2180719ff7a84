//! A behaviour that hands out each connection's streams of one protocol, through channels.

use std::{
    collections::HashMap,
    convert::Infallible,
    task::{Context, Poll},
};

use closecode::ResetCode;
use closecode_libp2p::ResetExt;
use libp2p::{
    Multiaddr, PeerId, Stream, StreamProtocol,
    core::{Endpoint, transport::PortUse, upgrade::ReadyUpgrade},
    swarm::{
        ConnectionDenied, ConnectionHandler, ConnectionHandlerEvent, ConnectionId, FromSwarm,
        NetworkBehaviour, StreamUpgradeError, SubstreamProtocol, ToSwarm, handler::ConnectionEvent,
    },
};
use tokio::sync::{mpsc, oneshot};

/// How many of the peer's streams may wait for the session. Further ones read `REJECTED`.
const BACKLOG: usize = 256;

pub(super) type Opened = oneshot::Sender<Result<Stream, StreamUpgradeError<Infallible>>>;
type Upgrade = ReadyUpgrade<StreamProtocol>;

/// The far ends of one handler's channels.
pub(super) struct Channels {
    pub(super) open: mpsc::Sender<Opened>,
    pub(super) accepted: mpsc::Receiver<Stream>,
}

pub(super) struct Streams {
    protocol: StreamProtocol,
    unclaimed: HashMap<ConnectionId, Channels>,
}

impl Streams {
    pub(super) fn new(protocol: StreamProtocol) -> Self {
        Self { protocol, unclaimed: HashMap::new() }
    }

    pub(super) fn claim(&mut self, id: ConnectionId) -> Option<Channels> {
        self.unclaimed.remove(&id)
    }

    fn handler(&mut self, id: ConnectionId) -> Handler {
        let (open, to_open) = mpsc::channel(1);
        let (accept, accepted) = mpsc::channel(BACKLOG);
        self.unclaimed.insert(id, Channels { open, accepted });
        Handler { upgrade: Upgrade::new(self.protocol.clone()), to_open, accept }
    }
}

impl NetworkBehaviour for Streams {
    type ConnectionHandler = Handler;
    type ToSwarm = Infallible;

    fn handle_established_inbound_connection(
        &mut self,
        id: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<Handler, ConnectionDenied> {
        Ok(self.handler(id))
    }

    fn handle_established_outbound_connection(
        &mut self,
        id: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<Handler, ConnectionDenied> {
        Ok(self.handler(id))
    }

    fn on_swarm_event(&mut self, _: FromSwarm) {}

    fn on_connection_handler_event(&mut self, _: PeerId, _: ConnectionId, event: Infallible) {
        match event {}
    }

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<Infallible, Infallible>> {
        Poll::Pending
    }
}

pub(super) struct Handler {
    upgrade: Upgrade,
    to_open: mpsc::Receiver<Opened>,
    accept: mpsc::Sender<Stream>,
}

impl ConnectionHandler for Handler {
    type FromBehaviour = Infallible;
    type ToBehaviour = Infallible;
    type InboundProtocol = Upgrade;
    type OutboundProtocol = Upgrade;
    type InboundOpenInfo = ();
    type OutboundOpenInfo = Opened;

    fn listen_protocol(&self) -> SubstreamProtocol<Upgrade> {
        SubstreamProtocol::new(self.upgrade.clone(), ())
    }

    /// The session decides when a connection is idle.
    fn connection_keep_alive(&self) -> bool {
        true
    }

    fn poll(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<ConnectionHandlerEvent<Upgrade, Opened, Infallible>> {
        let Poll::Ready(Some(opened)) = self.to_open.poll_recv(cx) else { return Poll::Pending };
        let protocol = SubstreamProtocol::new(self.upgrade.clone(), opened);
        Poll::Ready(ConnectionHandlerEvent::OutboundSubstreamRequest { protocol })
    }

    fn on_behaviour_event(&mut self, event: Infallible) {
        match event {}
    }

    fn on_connection_event(&mut self, event: ConnectionEvent<Upgrade, Upgrade, (), Opened>) {
        match event {
            ConnectionEvent::FullyNegotiatedInbound(inbound) => {
                if let Err(refused) = self.accept.try_send(inbound.protocol) {
                    let _ = refused.into_inner().reset(ResetCode::REJECTED);
                }
            }
            ConnectionEvent::FullyNegotiatedOutbound(outbound) => {
                let _ = outbound.info.send(Ok(outbound.protocol));
            }
            ConnectionEvent::DialUpgradeError(failure) => {
                let _ = failure.info.send(Err(failure.error));
            }
            _ => {}
        }
    }
}
