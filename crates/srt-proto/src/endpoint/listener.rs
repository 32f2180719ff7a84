//! The listener's side of the handshake, for callers that have no connection yet.
//!
//! See draft-sharabayko-srt, section 4.3.1, "Caller-Listener Handshake". Beyond the draft, pending
//! handshakes and key derivations are limited, and a repeated conclusion gets the same answer.

use std::collections::VecDeque;

use super::{
    attempts::{Attempt, AttemptKey, Attempts},
    limits::{Exceeded, Limits},
};
use crate::{
    EndpointStats, KeyLength, RejectCode, Route, SocketId, Transmit,
    handshake::{SynCookies, listener},
    packet::{
        PacketHeader,
        handshake::{Handshake, HandshakeType},
    },
    timing::PeerTime,
};

/// More responses than this are dropped; callers ask again.
const MAX_QUEUED_RESPONSES: usize = 1024;

/// A handshake that is addressed to socket id 0.
#[derive(Debug)]
pub(crate) struct Request {
    pub(super) route: Route,
    pub(crate) handshake: Box<Handshake>,
    pub(super) time: PeerTime,
}

impl Request {
    pub(super) fn key(&self) -> AttemptKey {
        AttemptKey::of(self.route.remote_addr, &self.handshake)
    }
}

/// A conclusion request that the listener does not answer by itself.
pub(super) enum Conclusion {
    /// The application has to decide on it.
    New(Request),
    /// This connection has to repeat its response.
    Repeated(SocketId),
}

pub(super) struct Listener {
    pub(super) is_listening: bool,
    pub(super) advertised_key_length: Option<KeyLength>,
    attempts: Attempts,
    limits: Limits,
    cookies: SynCookies,
    responses: VecDeque<(Route, Handshake)>,
}

impl Listener {
    pub(super) fn new(limits: Limits, cookies: SynCookies) -> Self {
        Self {
            is_listening: false,
            advertised_key_length: None,
            attempts: Attempts::default(),
            limits,
            cookies,
            responses: VecDeque::new(),
        }
    }

    pub(super) fn on_request(
        &mut self,
        request: Request,
        stats: &mut EndpointStats,
    ) -> Option<Conclusion> {
        let Request { route, handshake, time } = &request;
        match handshake.kind {
            HandshakeType::Induction if self.is_listening => {
                let cookie = self.cookies.issue(time.arrived, route.remote_addr);
                self.respond(
                    *route,
                    listener::induction_response(handshake, cookie, self.advertised_key_length),
                );
            }
            HandshakeType::Conclusion => return self.on_conclusion(request, stats),
            _ => stats.unroutable += 1,
        }
        None
    }

    fn on_conclusion(&mut self, request: Request, stats: &mut EndpointStats) -> Option<Conclusion> {
        let (now, caller) = (request.time.arrived, request.route.remote_addr);
        if !self.cookies.verify(now, caller, request.handshake.cookie) {
            stats.bad_cookies += 1;
            return None;
        }
        match self.attempts.get(&request.key()) {
            Some(Attempt::Accepted(id)) => return Some(Conclusion::Repeated(id)),
            Some(Attempt::Rejected(code)) => self.send_rejection(&request, code),
            Some(Attempt::Pending | Attempt::Closed) => {}
            None if !self.is_listening => self.reject(&request, RejectCode::DOWN, stats),
            None => {
                let needs_key = request.handshake.extensions.key_material.is_some();
                match self.limits.add_pending(now, caller.ip(), needs_key) {
                    Ok(()) => {
                        self.attempts.set(request.key(), Attempt::Pending);
                        return Some(Conclusion::New(request));
                    }
                    Err(Exceeded::PendingHandshakes) => {
                        self.reject(&request, RejectCode::BACKLOG, stats);
                    }
                    Err(Exceeded::KeyDerivations) => {
                        tracing::trace!(%caller, "conclusion ignored: too many key derivations");
                        stats.throttled += 1;
                    }
                }
            }
        }
        None
    }

    /// Notes what became of a caller, who is then no longer pending.
    pub(super) fn record(&mut self, key: AttemptKey, outcome: Attempt) {
        if let Some(Attempt::Pending) = self.attempts.set(key, outcome) {
            self.limits.remove_pending();
        }
    }

    pub(super) fn reject(
        &mut self,
        request: &Request,
        code: RejectCode,
        stats: &mut EndpointStats,
    ) {
        tracing::debug!(caller = %request.route.remote_addr, %code, "caller rejected");
        stats.rejected += 1;
        self.record(request.key(), Attempt::Rejected(code));
        self.send_rejection(request, code);
    }

    fn send_rejection(&mut self, request: &Request, code: RejectCode) {
        self.respond(
            request.route,
            request.handshake.without_extensions(HandshakeType::Rejection(code)),
        );
    }

    fn respond(&mut self, route: Route, response: Handshake) {
        if self.responses.len() < MAX_QUEUED_RESPONSES {
            self.responses.push_back((route, response));
        }
    }

    pub(super) fn poll_transmit(&mut self, buf: &mut Vec<u8>) -> Option<Transmit> {
        buf.clear();
        let (route, response) = self.responses.pop_front()?;
        let header = PacketHeader { timestamp: 0, destination: response.socket_id };
        response.encode(header, route.remote_addr.ip(), buf);
        Some(Transmit { route, segment_size: buf.len() })
    }
}
