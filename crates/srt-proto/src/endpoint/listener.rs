//! The listener's side of the handshake, for callers that have no connection yet.
//!
//! See draft-sharabayko-srt, section 4.3.1, "Caller-Listener Handshake". Beyond the draft, pending
//! handshakes and key derivations are limited, and a repeated conclusion gets the same answer.

use std::collections::VecDeque;

use super::{
    attempts::{Attempt, AttemptKey, Attempts},
    derivations::DerivationLimiter,
};
use crate::{
    EndpointConfig, EndpointStats, KeyLength, RejectCode, Route, SocketId, Transmit,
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
    pub(super) attempts: Attempts,
    max_pending: usize,
    cookies: SynCookies,
    derivations: DerivationLimiter,
    responses: VecDeque<(Route, Handshake)>,
}

impl Listener {
    pub(super) fn new(config: &EndpointConfig, cookies: SynCookies) -> Self {
        Self {
            is_listening: false,
            advertised_key_length: None,
            attempts: Attempts::default(),
            max_pending: config.max_pending_handshakes,
            cookies,
            derivations: DerivationLimiter::new(config.max_key_derivations),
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
            None if self.attempts.pending() >= self.max_pending => {
                self.reject(&request, RejectCode::BACKLOG, stats);
            }
            None if request.handshake.extensions.key_material.is_some()
                && !self.derivations.allow(now, caller.ip()) =>
            {
                tracing::trace!(%caller, "conclusion ignored: too many key derivations");
                stats.throttled += 1
            }
            None => {
                self.attempts.set(request.key(), Attempt::Pending);
                return Some(Conclusion::New(request));
            }
        }
        None
    }

    pub(super) fn reject(
        &mut self,
        request: &Request,
        code: RejectCode,
        stats: &mut EndpointStats,
    ) {
        tracing::debug!(caller = %request.route.remote_addr, %code, "caller rejected");
        stats.rejected += 1;
        self.attempts.set(request.key(), Attempt::Rejected(code));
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
