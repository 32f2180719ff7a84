//! From what the swarm reports to a verdict for the peer and an event for the application.

use std::io;

use closecode::{CloseCode, CloseInfo, Message};
use libp2p_core::{ConnectedPoint, Multiaddr};
use libp2p_identity::PeerId;
use libp2p_swarm::{
    ConnectionClosed, ConnectionDenied, ConnectionError, ConnectionId, DialError, DialFailure,
    ListenError, ListenFailure,
};

use super::Behaviour;
use crate::{
    Event, TransportKind, denial,
    link::{Link, Verdict},
    reason,
};

impl Behaviour {
    pub(super) fn on_closed(&mut self, closed: ConnectionClosed<'_>) {
        let ConnectionClosed { peer_id, connection_id, endpoint, cause, .. } = closed;
        let Some(link) = self.node.remove(connection_id) else { return };
        self.checks.closed(link.is_gated());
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
        link.end(code.into());
        let (transport, info) = record(&link).unwrap_or((TransportKind::Other, without_codes));
        self.node.remember(connection_id, info.clone());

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
                self.dismiss(connection_id, "you are not the peer that was dialed");
            }
            _ => self.dismiss(connection_id, ""),
        }
        if let DialError::Transport(errors) = error {
            for (index, (address, info)) in reason::refusals(errors).enumerate() {
                if index == 0 {
                    self.node.remember(connection_id, info.clone());
                }
                let (transport, info) = (TransportKind::of_handshake(address), info.clone());
                self.emit([Event::Refused { peer_id, connection_id, transport, info }]);
            }
        }
        if let (Some(redial), Some(peer_id)) = (&mut self.redial, peer_id) {
            let next = redial.on_dial_failure(peer_id, connection_id);
            self.emit(next);
        }
    }

    pub(super) fn on_listen_failure(&mut self, failure: ListenFailure<'_>) {
        let ListenFailure { local_addr, error, connection_id, peer_id, .. } = failure;
        if let ListenError::Denied { cause } = error {
            return self.on_denied(connection_id, peer_id, cause, Some(local_addr));
        }
        self.dismiss(connection_id, "");
        if let Some(info) = reason::of_listen(local_addr, error).cloned() {
            self.node.remember(connection_id, info.clone());
            let transport = TransportKind::of_handshake(local_addr);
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
        let reason = denial::reason(cause, self.denial_hook.as_ref());
        let link = self.node.remove(connection_id);
        let recorded = link.as_ref().and_then(|link| {
            link.end(Verdict::new(reason.code(), reason.message().map_or("", Message::as_str)));
            record(link)
        });
        let transport = listener.filter(|_| peer_id.is_none()).map(TransportKind::of_handshake);
        let (transport, info) =
            recorded.unwrap_or((transport.unwrap_or(TransportKind::Other), reason));
        self.node.remember(connection_id, info.clone());
        // A dial that is denied before it starts has turned nobody down.
        if listener.is_some() || link.is_some_and(|link| link.is_tagged()) {
            self.emit([Event::Refused { peer_id, connection_id, transport, info }]);
        }
    }

    /// Closes whatever muxer a failed connection got as far as having.
    fn dismiss(&self, id: ConnectionId, message: &str) {
        if let Some(link) = self.node.remove(id) {
            link.end(Verdict::new(CloseCode::CLOSE, message));
        }
    }
}

/// How a connection with codes ended.
fn record(link: &Link) -> Option<(TransportKind, CloseInfo)> {
    let session = link.session()?;
    Some((session.kind, session.connection.close_info()?))
}
