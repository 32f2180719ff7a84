//! Answering callers.

use std::{net::SocketAddr, time::Instant};

use super::{
    DatagramEvent, Endpoint, Member,
    attempts::{Attempt, AttemptKey},
};
use crate::{
    Config, Connection, RejectCode, Route, Transmit,
    handshake::{HandshakeState, Outcome, listener},
    packet::{
        PacketHeader,
        handshake::{Handshake, HandshakeType},
    },
    timing::PeerTime,
};

/// More answers than this are dropped; callers ask again.
const MAX_QUEUED_RESPONSES: usize = 1024;

/// A caller that has proved its address. It counts as a pending handshake until it is passed to
/// [`Endpoint::accept`] or [`Endpoint::reject`].
#[derive(Debug)]
#[must_use]
pub struct Incoming {
    route: Route,
    pub(super) request: Box<Handshake>,
    time: PeerTime,
}

impl Incoming {
    /// The caller's address.
    pub fn remote_addr(&self) -> SocketAddr {
        self.route.remote_addr
    }

    /// The caller's stream id, decoded lossily. Escape it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.request.extensions.stream_id.as_deref()
    }

    /// Whether the caller speaks the handshake of SRT before 1.3. It has no stream id then, and
    /// [`Endpoint::accept`] rejects it with `VERSION`.
    pub fn is_obsolete(&self) -> bool {
        self.request.version < 5
    }

    fn key(&self) -> AttemptKey {
        AttemptKey::of(self.route.remote_addr, &self.request)
    }
}

impl Endpoint {
    /// Takes a handshake that is for no connection.
    pub(super) fn on_request(
        &mut self,
        route: Route,
        request: Handshake,
        time: PeerTime,
    ) -> Option<DatagramEvent> {
        match request.kind {
            HandshakeType::Induction if self.listening => {
                let cookie = self.cookies.issue(time.arrived, route.remote_addr);
                self.respond(
                    route,
                    listener::induction_response(&request, cookie, self.advertised_key_length),
                );
            }
            HandshakeType::Conclusion => {
                let incoming = Incoming { route, request: Box::new(request), time };
                return self.on_conclusion(time.arrived, incoming);
            }
            _ => self.stats.unroutable += 1,
        }
        None
    }

    fn on_conclusion(&mut self, now: Instant, incoming: Incoming) -> Option<DatagramEvent> {
        if !self.cookies.verify(now, incoming.route.remote_addr, incoming.request.cookie) {
            self.stats.bad_cookies += 1;
            return None;
        }
        match self.attempts.get(&incoming.key()) {
            Some(Attempt::Accepted(id)) => return Some(DatagramEvent::Connection(id)),
            Some(Attempt::Rejected(code)) => self.respond(
                incoming.route,
                incoming.request.without_extensions(HandshakeType::Rejection(code)),
            ),
            Some(Attempt::Pending | Attempt::Over) => {}
            None if !self.listening => self.reject(incoming, RejectCode::DOWN),
            None if self.attempts.pending() >= self.config.max_pending_handshakes => {
                self.reject(incoming, RejectCode::BACKLOG);
            }
            None if incoming.request.extensions.key_material.is_some()
                && !self.derivations.allow(now, incoming.route.remote_addr.ip()) =>
            {
                self.stats.throttled += 1
            }
            None => {
                self.attempts.set(incoming.key(), Attempt::Pending);
                return Some(DatagramEvent::Incoming(incoming));
            }
        }
        None
    }

    /// Lets a caller in with these settings.
    ///
    /// # Errors
    ///
    /// The code that the caller is rejected with, if its settings do not fit these or the endpoint is full.
    pub fn accept(
        &mut self,
        now: Instant,
        incoming: Incoming,
        config: Config,
    ) -> Result<Connection, RejectCode> {
        self.accept_as(now, incoming, config, |_| {})
    }

    pub(super) fn accept_as(
        &mut self,
        now: Instant,
        incoming: Incoming,
        mut config: Config,
        prepare: impl FnOnce(&mut Connection),
    ) -> Result<Connection, RejectCode> {
        let concluded = self.unused_id().ok_or(RejectCode::RESOURCE).and_then(|id| {
            listener::conclude(&incoming.request, incoming.time, &config, id, self.entropy.fork())
        });
        let (concluded, response) = match concluded {
            Ok(concluded) => concluded,
            Err(code) => {
                self.reject(incoming, code);
                return Err(code);
            }
        };
        let (id, key) = (response.socket_id, incoming.key());
        self.members.insert(id, Member { remote: incoming.route.remote_addr, attempt: Some(key) });
        self.attempts.set(key, Attempt::Accepted(id));
        config.stream_id = incoming.request.extensions.stream_id;
        let handshake = HandshakeState::accepted(now, incoming.request.socket_id, response);
        let mut connection = Connection::new(now, id, incoming.route, config, handshake);
        prepare(&mut connection);
        connection.on_outcome(now, Some(Outcome::Connected(concluded)));
        Ok(connection)
    }

    /// Turns a caller down.
    pub fn reject(&mut self, incoming: Incoming, code: RejectCode) {
        self.stats.rejected += 1;
        self.attempts.set(incoming.key(), Attempt::Rejected(code));
        self.respond(
            incoming.route,
            incoming.request.without_extensions(HandshakeType::Rejection(code)),
        );
    }

    fn respond(&mut self, route: Route, response: Handshake) {
        if self.responses.len() < MAX_QUEUED_RESPONSES {
            self.responses.push_back((route, response));
        }
    }

    /// Replaces the contents of `buf` with the next answer to a caller that has no connection.
    pub fn poll_transmit(&mut self, buf: &mut Vec<u8>) -> Option<Transmit> {
        buf.clear();
        let (route, response) = self.responses.pop_front()?;
        let header = PacketHeader { timestamp: 0, destination: response.socket_id };
        response.encode(header, route.remote_addr.ip(), buf);
        Some(Transmit { route, segment_size: buf.len() })
    }
}
