//! From what the swarm reports to a close reason for the peer and an event for the application.

use std::{io, iter};

use closecode::{CloseCode, CloseInfo, Error};
use libp2p_core::{ConnectedPoint, Multiaddr, transport::TransportError};
use libp2p_identity::PeerId;
use libp2p_swarm::{
    ConnectionClosed, ConnectionDenied, ConnectionError, ConnectionId, DialError, DialFailure,
    ListenError, ListenFailure,
};

use super::{Behaviour, denial, event::Event, reason, reason::Reason};
use crate::{
    connection::{CloseReason, PoolConnection, TransportKind, circuit, is_relayed},
    workarounds::{per_peer_limit, tag},
};

impl Behaviour {
    pub(super) fn on_closed(&mut self, closed: ConnectionClosed<'_>) {
        let ConnectionClosed { peer_id, connection_id, endpoint, cause, .. } = closed;
        let Some(connection) = self.node.remove(connection_id) else { return };
        self.checks.closed(connection.is_gated());
        let (code, without_codes) = match cause {
            None => (CloseCode::CLOSE, CloseInfo::local(CloseCode::NONE)),
            Some(ConnectionError::KeepAliveTimeout) => {
                (CloseCode::GARBAGE_COLLECTED, CloseInfo::local(CloseCode::NONE))
            }
            // Only the kind, because a foreign muxer's text may quote the peer.
            Some(ConnectionError::IO(error)) => {
                (CloseCode::NONE, CloseInfo::network(&io::Error::from(error.kind())))
            }
        };
        connection.end(code.into());
        let recorded = record(&connection).or_else(|| match cause {
            Some(ConnectionError::IO(error)) if !connection.is_tagged() => {
                record_in(error, endpoint)
            }
            _ => None,
        });
        let (transport, info) = recorded.unwrap_or((TransportKind::Other, without_codes));
        let info = self.node.shared.name_close(info);
        self.node.remember(connection_id, Reason::Connection(info.clone()));

        let dialed = match endpoint {
            ConnectedPoint::Dialer { address, .. } => Some(address),
            ConnectedPoint::Listener { .. } => None,
        };
        let redial = self.redial.as_mut().filter(|_| closed.remaining_established == 0);
        let next = redial.and_then(|redial| redial.on_last_close(peer_id, dialed, &info));
        self.emit([Event::Closed { peer_id, connection_id, transport, info }]);
        self.emit(next);
    }

    pub(super) fn on_dial_failure(&mut self, failure: DialFailure<'_>) {
        let DialFailure { peer_id, error, connection_id } = failure;
        match error {
            DialError::Denied { cause } => self.on_denied(connection_id, peer_id, cause, None),
            DialError::WrongPeerId { .. } => {
                self.close_pending(connection_id, peer_id, "you are not the peer that was dialed");
            }
            _ if self.close_pending(connection_id, peer_id, "") => {}
            DialError::Transport(errors) => {
                if let Some(reason) = Reason::find(error) {
                    self.node.remember(connection_id, reason);
                }
                for (address, error) in errors {
                    self.report_refusal(connection_id, peer_id, address, error);
                }
            }
            _ => {}
        }
        if let (Some(redial), Some(peer_id)) = (&mut self.redial, peer_id) {
            let next = redial.on_dial_failure(peer_id, connection_id);
            self.emit(next);
        }
    }

    pub(super) fn on_listen_failure(&mut self, failure: ListenFailure<'_>) {
        let ListenFailure { local_addr, error, connection_id, peer_id, .. } = failure;
        match error {
            ListenError::Denied { cause } => {
                self.on_denied(connection_id, peer_id, cause, Some(local_addr));
            }
            _ if self.close_pending(connection_id, peer_id, "") => {}
            ListenError::Transport(error) => {
                if let Some(reason) = reason::of_handshake(local_addr, error) {
                    self.node.remember(connection_id, reason);
                }
                self.report_refusal(connection_id, peer_id, local_addr, error);
            }
            _ => {}
        }
    }

    fn report_refusal(
        &mut self,
        connection_id: ConnectionId,
        peer_id: Option<PeerId>,
        address: &Multiaddr,
        error: &TransportError<io::Error>,
    ) {
        // On a circuit, the reason is the relay's and not this peer's.
        if let Some(Reason::Connection(info)) = reason::of_handshake(address, error)
            && !is_relayed(address)
            && !info.is_timeout()
        {
            let transport = TransportKind::of_handshake(address);
            let info = self.node.shared.name_close(info);
            self.emit([Event::Refused { peer_id, connection_id, transport, info }]);
        }
    }

    fn on_denied(
        &mut self,
        connection_id: ConnectionId,
        peer_id: Option<PeerId>,
        cause: &ConnectionDenied,
        listener: Option<&Multiaddr>,
    ) {
        if denial::is_by_list(cause) {
            self.checks.denied_by_list();
        }
        let configured = tag::take_denial_reason(connection_id).or_else(|| {
            let is_duplicate = self.cancels_duplicates
                && per_peer_limit::is_exceeded(cause)
                && peer_id.is_some_and(|peer_id| self.node.is_connected(peer_id));
            is_duplicate.then(|| CloseInfo::local(CloseCode::DIAL_CANCELED))
        });
        let shared = &self.node.shared;
        let reason = shared.name_close(shared.observer.on_denial(cause, configured));
        let connection = self.node.remove(connection_id);
        let recorded = connection.as_ref().and_then(|connection| {
            connection.end(CloseReason::from(&reason));
            record(connection)
        });
        let transport = listener.filter(|_| peer_id.is_none()).map(TransportKind::of_handshake);
        let (transport, info) =
            recorded.unwrap_or((transport.unwrap_or(TransportKind::Other), reason));
        self.node.remember(connection_id, Reason::Connection(info.clone()));
        // A dial that is denied before it starts has turned nobody down.
        if listener.is_some() || connection.is_some_and(|connection| connection.is_tagged()) {
            self.emit([Event::Refused { peer_id, connection_id, transport, info }]);
        }
    }

    /// Closes whatever muxer a failed connection got as far as having. Returns whether it failed
    /// because this node had closed it during its handshake.
    fn close_pending(
        &mut self,
        connection_id: ConnectionId,
        peer_id: Option<PeerId>,
        message: &str,
    ) -> bool {
        let Some(connection) = self.node.remove(connection_id) else { return false };
        let was_open = connection.end(CloseReason::new(CloseCode::CLOSE, message));
        let Some((transport, info)) = record(&connection).filter(|_| !was_open) else {
            return false;
        };
        self.node.remember(connection_id, Reason::Connection(info.clone()));
        self.emit([Event::Refused { peer_id, connection_id, transport, info }]);
        true
    }
}

/// How a connection with codes ended.
fn record(connection: &PoolConnection) -> Option<(TransportKind, CloseInfo)> {
    let muxed = connection.muxed()?;
    Some((muxed.kind, muxed.close_info()?))
}

/// The same from the error of a muxer of ours that has no tag, as under another executor.
fn record_in(error: &io::Error, endpoint: &ConnectedPoint) -> Option<(TransportKind, CloseInfo)> {
    if endpoint.is_relayed() {
        // Our muxer's error is only ever boxed. A foreign one's may hold the relay's record.
        let boxes = iter::successors(Some(error), |error| error.get_ref()?.downcast_ref());
        let innermost = boxes.last().filter(|error| error.kind() == io::ErrorKind::Other)?;
        let Error::Closed(info) = innermost.get_ref()?.downcast_ref()? else { return None };
        return Some((TransportKind::Yamux, circuit::relayed_record(info.clone())));
    }
    let transport = match TransportKind::of_handshake(endpoint.get_remote_address()) {
        TransportKind::Other => TransportKind::Yamux,
        kind => kind,
    };
    Some((transport, CloseInfo::find(error)?.clone()))
}
