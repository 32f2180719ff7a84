//! One connection's handshake state, in any role: retransmission, the connect timeout, and
//! repeating the last packet for a peer that missed it. Draft section 4.3, "Handshake Messages".

use std::time::{Duration, Instant};

use tracing::{debug, trace};

use super::{
    Concluded, ConnectError, RejectCode,
    caller::Caller,
    negotiation::common_fields,
    rendezvous::{self, Rendezvous},
};
use crate::{
    Config, SocketId,
    crypto::Entropy,
    packet::handshake::{Handshake, HandshakeType},
    seal::Seal,
    seq::SeqNo,
    timing::PeerTime,
};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// People start the two ends of a rendezvous by hand.
const RENDEZVOUS_TIMEOUT_FACTOR: u32 = 10;
/// A rendezvous that has rejected its peer stays this long, to repeat that if it was lost.
const REJECTION_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) enum Outcome {
    Connected(Concluded),
    /// We reject a listener's conclusion response. It already has a connection with this id, which
    /// takes a SHUTDOWN to end.
    ResponseRejected(SocketId, RejectCode, Option<Box<Seal>>),
    Failed(ConnectError),
}

/// What a packet did to a handshake.
pub(super) enum Step {
    Ignored,
    /// There is a new request to send.
    Advanced,
    /// `reply` is sent now, and whenever the peer repeats itself.
    Finished {
        outcome: Outcome,
        reply: Option<Box<Handshake>>,
    },
}

impl Step {
    pub(super) fn failed(error: ConnectError, reply: Option<Handshake>) -> Self {
        Self::Finished { outcome: Outcome::Failed(error), reply: reply.map(Box::new) }
    }
}

#[derive(Debug)]
enum State {
    Caller(Box<Caller>),
    Rendezvous(Box<Rendezvous>),
    /// A group, which waits for the handshake of its first link.
    Group,
    Finished {
        result: Result<(), ConnectError>,
        reply: Option<Box<Handshake>>,
    },
}

#[derive(Debug)]
pub(crate) struct HandshakeState {
    state: State,
    /// Where handshakes go: 0 until the peer has a connection of its own.
    peer_id: SocketId,
    send_at: Option<Instant>,
    ends_at: Option<Instant>,
    /// When the present request first went out, and whether it has gone out again.
    request_sent: Option<(Instant, bool)>,
}

impl HandshakeState {
    pub(crate) fn call(
        now: Instant,
        config: &Config,
        id: SocketId,
        seq: SeqNo,
        entropy: Entropy,
    ) -> Self {
        let caller = Caller::new(common_fields(config, id, seq, 0), entropy);
        Self::new(now, State::Caller(Box::new(caller)), Some(now + config.connect_timeout))
    }

    pub(crate) fn rendezvous(
        now: Instant,
        config: &Config,
        id: SocketId,
        seq: SeqNo,
        mut entropy: Entropy,
    ) -> Self {
        let cookies = rendezvous::COOKIES;
        let cookie =
            cookies.start + u32::from_be_bytes(entropy.bytes()) % (cookies.end - cookies.start);
        let rendezvous = Rendezvous::new(common_fields(config, id, seq, cookie), entropy);
        Self::new(
            now,
            State::Rendezvous(Box::new(rendezvous)),
            Some(now + config.connect_timeout * RENDEZVOUS_TIMEOUT_FACTOR),
        )
    }

    pub(crate) fn accepted(now: Instant, peer_id: SocketId, response: Handshake) -> Self {
        Self {
            peer_id,
            ..Self::new(
                now,
                State::Finished { result: Ok(()), reply: Some(Box::new(response)) },
                None,
            )
        }
    }

    pub(crate) fn for_group() -> Self {
        let (state, peer_id) = (State::Group, SocketId::LISTENER);
        Self { state, peer_id, send_at: None, ends_at: None, request_sent: None }
    }

    pub(crate) fn on_first_link(&mut self) {
        self.state = State::Finished { result: Ok(()), reply: None };
    }

    fn new(now: Instant, state: State, ends_at: Option<Instant>) -> Self {
        Self { state, peer_id: SocketId::LISTENER, send_at: Some(now), ends_at, request_sent: None }
    }

    pub(crate) fn peer_id(&self) -> SocketId {
        self.peer_id
    }

    /// Whether this is a rendezvous that has answered the peer's HSREQ and awaits its AGREEMENT.
    pub(crate) fn is_responding(&self) -> bool {
        matches!(&self.state, State::Rendezvous(rendezvous) if rendezvous.is_responding())
    }

    pub(crate) fn result(&self) -> Option<Result<(), ConnectError>> {
        match self.state {
            State::Finished { result, .. } => Some(result),
            _ => None,
        }
    }

    pub(crate) fn on_handshake(
        &mut self,
        config: &Config,
        handshake: &Handshake,
        time: PeerTime,
    ) -> Option<Outcome> {
        trace!(kind = ?handshake.kind, handshake.version, peer_id = %handshake.socket_id, "received a handshake");
        let step = match (&mut self.state, handshake.kind) {
            (
                State::Finished { reply: Some(_), .. },
                HandshakeType::Waveahand | HandshakeType::Conclusion,
            ) => Step::Advanced,
            (State::Finished { .. } | State::Group, _) => Step::Ignored,
            (_, HandshakeType::Rejection(code)) => Step::failed(ConnectError::Rejected(code), None),
            (State::Caller(caller), _) => caller.on_response(config, handshake, time),
            (State::Rendezvous(rendezvous), _) => {
                let step = rendezvous.on_handshake(config, handshake, time);
                if !matches!(step, Step::Ignored) {
                    self.peer_id = handshake.socket_id;
                }
                step
            }
        };
        self.advance(time.arrived, step)
    }

    /// The peer sent something that only a connected one sends.
    pub(crate) fn on_traffic(&mut self, now: Instant) -> Option<Outcome> {
        let State::Rendezvous(rendezvous) = &mut self.state else { return None };
        let step = rendezvous.on_peer_connected();
        self.advance(now, step)
    }

    pub(crate) fn on_timeout(&mut self, now: Instant) -> Option<Outcome> {
        self.ends_at.take_if(|end| *end <= now)?;
        self.abort(now, ConnectError::TimedOut)
    }

    /// Does nothing once the handshake is over.
    pub(crate) fn abort(&mut self, now: Instant, error: ConnectError) -> Option<Outcome> {
        if self.result().is_some() { None } else { self.advance(now, Step::failed(error, None)) }
    }

    fn advance(&mut self, now: Instant, step: Step) -> Option<Outcome> {
        let Step::Finished { outcome, reply } = step else {
            if let Step::Advanced = step {
                (self.send_at, self.request_sent) = (Some(now), None);
            }
            return None;
        };
        let result = match outcome {
            Outcome::Connected((negotiated, _)) => {
                self.peer_id = negotiated.peer_id;
                Ok(())
            }
            Outcome::ResponseRejected(peer_id, code, _) => {
                self.peer_id = peer_id;
                Err(ConnectError::Incompatible(code))
            }
            Outcome::Failed(error) => Err(error),
        };
        if let Err(error) = result {
            debug!(%error, "handshake failed");
        }
        self.send_at = reply.is_some().then_some(now);
        self.ends_at = (reply.is_some() && result.is_err()).then(|| now + REJECTION_PERIOD);
        self.state = State::Finished { result, reply };
        Some(outcome)
    }

    pub(crate) fn poll_handshake(&mut self, now: Instant) -> Option<Handshake> {
        self.send_at.take_if(|at| *at <= now)?;
        let request = match &self.state {
            State::Caller(caller) => caller.request(),
            State::Rendezvous(rendezvous) => rendezvous.request(),
            State::Group => return None,
            State::Finished { reply, .. } => return reply.as_deref().cloned(),
        };
        debug!(kind = ?request.kind, retransmitted = self.request_sent.is_some(), "sending a handshake");
        self.send_at = Some(now + RETRY_INTERVAL);
        self.request_sent =
            Some(self.request_sent.map_or((now, false), |(first, _)| (first, true)));
        Some(request)
    }

    /// The first RTT sample, unless a retransmission leaves open which request was answered.
    pub(crate) fn round_trip(&self, now: Instant) -> Option<Duration> {
        self.request_sent
            .filter(|&(_, retried)| !retried)
            .map(|(sent, _)| now.saturating_duration_since(sent))
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        crate::timing::earliest([self.send_at, self.ends_at])
    }
}
