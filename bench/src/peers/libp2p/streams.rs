//! A behaviour that hands out each connection's raw streams.
//!
//! `libp2p-stream` cannot choose among connections to one peer, and drops streams that come together.

use std::{
    collections::VecDeque,
    convert::Infallible,
    task::{Context, Poll, ready},
};

use libp2p::{
    Multiaddr, PeerId, Stream, StreamProtocol,
    core::{Endpoint, transport::PortUse, upgrade::ReadyUpgrade},
    swarm::{
        CloseConnection, ConnectionDenied, ConnectionHandler, ConnectionHandlerEvent, ConnectionId,
        FromSwarm, NetworkBehaviour, SubstreamProtocol, ToSwarm, handler::ConnectionEvent,
    },
};
use tokio::sync::{mpsc, oneshot};

use crate::peers::driven::{Controls, Driven, QUEUE_LEN};

type Upgrade = ReadyUpgrade<StreamProtocol>;
type Request = oneshot::Sender<Stream>;

const UPGRADE: Upgrade = ReadyUpgrade::new(StreamProtocol::new("/bench/1"));

pub(super) struct Streams {
    established: mpsc::Sender<Driven<Stream>>,
    to_close: VecDeque<(PeerId, ConnectionId)>,
}

impl Streams {
    pub(super) fn new() -> (Self, mpsc::Receiver<Driven<Stream>>) {
        let (established, connections) = mpsc::channel(QUEUE_LEN);
        (Self { established, to_close: VecDeque::new() }, connections)
    }

    fn handler(&self) -> Result<Handler, ConnectionDenied> {
        let (handle, controls) = Driven::new();
        self.established
            .try_send(handle)
            .map_err(|full| ConnectionDenied::new(full.to_string()))?;
        Ok(Handler { controls, is_released: false })
    }
}

impl NetworkBehaviour for Streams {
    type ConnectionHandler = Handler;
    type ToSwarm = Infallible;

    fn handle_established_inbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<Handler, ConnectionDenied> {
        self.handler()
    }

    fn handle_established_outbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<Handler, ConnectionDenied> {
        self.handler()
    }

    fn on_swarm_event(&mut self, _: FromSwarm<'_>) {}

    fn on_connection_handler_event(&mut self, peer: PeerId, id: ConnectionId, _: Released) {
        self.to_close.push_back((peer, id));
    }

    /// The swarm polls this after each handler's event, so it needs no waker.
    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<Infallible, Infallible>> {
        let Some((peer_id, id)) = self.to_close.pop_front() else { return Poll::Pending };
        Poll::Ready(ToSwarm::CloseConnection { peer_id, connection: CloseConnection::One(id) })
    }
}

/// The workload has dropped its handle to the connection.
#[derive(Debug)]
pub(super) struct Released;

pub(super) struct Handler {
    controls: Controls<Stream>,
    is_released: bool,
}

impl ConnectionHandler for Handler {
    type FromBehaviour = Infallible;
    type ToBehaviour = Released;
    type InboundProtocol = Upgrade;
    type OutboundProtocol = Upgrade;
    type InboundOpenInfo = ();
    type OutboundOpenInfo = Request;

    fn listen_protocol(&self) -> SubstreamProtocol<Upgrade> {
        SubstreamProtocol::new(UPGRADE, ())
    }

    fn connection_keep_alive(&self) -> bool {
        true
    }

    fn poll(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<ConnectionHandlerEvent<Upgrade, Request, Released>> {
        if self.is_released {
            return Poll::Pending;
        }
        Poll::Ready(match ready!(self.controls.requests.poll_recv(cx)) {
            Some(request) => ConnectionHandlerEvent::OutboundSubstreamRequest {
                protocol: SubstreamProtocol::new(UPGRADE, request),
            },
            None => {
                self.is_released = true;
                ConnectionHandlerEvent::NotifyBehaviour(Released)
            }
        })
    }

    fn on_behaviour_event(&mut self, event: Infallible) {
        match event {}
    }

    fn on_connection_event(&mut self, event: ConnectionEvent<'_, Upgrade, Upgrade, (), Request>) {
        match event {
            ConnectionEvent::FullyNegotiatedInbound(inbound) => {
                self.controls.deliver(inbound.protocol);
            }
            ConnectionEvent::FullyNegotiatedOutbound(outbound) => {
                let _ = outbound.info.send(outbound.protocol);
            }
            _ => {}
        }
    }
}
