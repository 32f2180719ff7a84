use std::time::{Duration, Instant};

use super::{
    ConnectError, RejectCode, Terms, VERSION,
    terms::{Role, offer},
};
use crate::{
    Config, SocketId,
    packet::handshake::{Blocks, Handshake, Kind, extension_field},
    seq::SeqNo,
};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// An induction request poses as version 4, so that a listener of any age answers it.
const INDUCTION_VERSION: u32 = 4;

/// How the caller's handshake ended.
#[derive(Debug)]
pub(crate) enum Outcome {
    /// The listener has a connection with this id, whether or not we can agree to its terms.
    Answered {
        peer_id: SocketId,
        terms: Result<Terms, RejectCode>,
    },
    Failed(ConnectError),
}

#[derive(Debug)]
pub(crate) struct Caller {
    conclusion: Handshake,
    has_cookie: bool,
    send_at: Instant,
    give_up_at: Instant,
    last_sent: Option<Instant>,
    retried: bool,
}

impl Caller {
    pub(crate) fn new(now: Instant, config: &Config, id: SocketId, initial_seq: SeqNo) -> Self {
        Self {
            conclusion: offer(Role::Caller, config, id, initial_seq, config.mss),
            has_cookie: false,
            send_at: now,
            give_up_at: now + config.connect_timeout,
            last_sent: None,
            retried: false,
        }
    }

    /// The request that is due, if any. It goes to socket id 0.
    pub(crate) fn poll_request(&mut self, now: Instant) -> Option<Handshake> {
        if now < self.send_at {
            return None;
        }
        self.send_at = now + RETRY_INTERVAL;
        self.retried = self.last_sent.replace(now).is_some();
        Some(if self.has_cookie {
            self.conclusion.clone()
        } else {
            Handshake {
                version: INDUCTION_VERSION,
                extension_field: extension_field::DATAGRAM_SOCKET,
                kind: Kind::Induction,
                blocks: Blocks::default(),
                ..self.conclusion
            }
        })
    }

    pub(crate) fn on_response(
        &mut self,
        now: Instant,
        config: &Config,
        response: &Handshake,
    ) -> Option<Outcome> {
        match (response.kind, self.has_cookie) {
            (Kind::Rejection(code), _) => Some(Outcome::Failed(ConnectError::Rejected(code))),
            (Kind::Induction, false) if response.version < VERSION => {
                Some(Outcome::Failed(ConnectError::Incompatible(RejectCode::VERSION)))
            }
            (Kind::Induction, false) => {
                self.conclusion.cookie = response.cookie;
                self.has_cookie = true;
                self.send_at = now;
                self.last_sent = None;
                None
            }
            (Kind::Conclusion, true) => {
                let terms = if response.initial_seq == self.conclusion.initial_seq {
                    Terms::agree(Role::Caller, config, response)
                } else {
                    Err(RejectCode::ROGUE)
                };
                Some(Outcome::Answered { peer_id: response.socket_id, terms })
            }
            _ => None,
        }
    }

    /// How long the answer took, unless a retry leaves open which request it answers.
    pub(crate) fn round_trip(&self, now: Instant) -> Option<Duration> {
        self.last_sent.filter(|_| !self.retried).map(|sent| now.saturating_duration_since(sent))
    }

    pub(crate) fn has_timed_out(&self, now: Instant) -> bool {
        self.give_up_at <= now
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.send_at.min(self.give_up_at)
    }
}
