//! The rendezvous handshake, in which two ends call each other. Draft section 4.3.2, "Rendezvous
//! Handshake".
//!
//! Each sends WAVEAHAND until it hears the other. The cookie contest then makes one the initiator,
//! whose AGREEMENT ends the handshake. One state machine serves the draft's serial and parallel
//! flows. Our cookie is random where the draft hashes the address and the time, and a draw is
//! rejected with `RDVCOOKIE` where the draft waits for new cookies.

use tracing::debug;

use super::{
    Concluded, ConnectError, RejectCode, VERSION,
    negotiation::{ConclusionRequest, respond},
    state::{Outcome, Step},
};
use crate::{
    Config,
    crypto::Entropy,
    packet::handshake::{Handshake, HandshakeType},
    timing::PeerTime,
};

/// With a small positive cookie, the two rules of [`cookie_contest`] disagree for one peer in 4096 at most.
pub(super) const COOKIES: std::ops::Range<u32> = 1..1 << 20;

#[derive(Debug)]
enum Stage {
    Waving,
    /// The initiator sends its HSREQ.
    Initiating(ConclusionRequest),
    /// The responder sends a conclusion without extensions.
    AwaitingRequest,
    /// The responder sends its HSRSP.
    AwaitingAgreement {
        concluded: Concluded,
        response: Handshake,
    },
}

#[derive(Debug)]
pub(super) struct Rendezvous {
    ours: Handshake,
    entropy: Entropy,
    stage: Stage,
}

/// Whether we are the initiator: draft section 4.3.2.1, "Cookie Contest".
///
/// libsrt 1.5 goes by the sign of the wrapped difference, and the draft and
/// libsrt 1.6 by a signed comparison. Where those disagree, only the peer's next packet can tell.
fn cookie_contest(ours: u32, theirs: u32) -> Option<bool> {
    (ours as i32)
        .checked_sub(theirs as i32)
        .filter(|&difference| difference != i32::MIN)
        .map(|difference| difference > 0)
}

impl Rendezvous {
    pub(super) fn new(ours: Handshake, entropy: Entropy) -> Self {
        Self { ours, entropy, stage: Stage::Waving }
    }

    pub(super) fn is_responding(&self) -> bool {
        matches!(self.stage, Stage::AwaitingAgreement { .. })
    }

    pub(super) fn request(&self) -> Handshake {
        match &self.stage {
            Stage::Waving => self.ours.without_extensions(HandshakeType::Waveahand),
            Stage::Initiating(conclusion) => conclusion.request.clone(),
            Stage::AwaitingRequest => self.ours.without_extensions(HandshakeType::Conclusion),
            Stage::AwaitingAgreement { response, .. } => response.clone(),
        }
    }

    pub(super) fn on_handshake(
        &mut self,
        config: &Config,
        peer: &Handshake,
        time: PeerTime,
    ) -> Step {
        match peer.kind {
            HandshakeType::Waveahand | HandshakeType::Conclusion => {}
            HandshakeType::Agreement => return self.on_peer_connected(),
            _ => return Step::Ignored,
        }
        if peer.version != VERSION {
            return self.reject(RejectCode::VERSION);
        }
        if peer.cookie == self.ours.cookie {
            return self.reject(RejectCode::RDVCOOKIE);
        }

        let is_response = peer.extensions.hs.map(|hs| hs.is_response);
        match (&mut self.stage, is_response) {
            (Stage::Waving | Stage::AwaitingRequest, Some(false)) => {
                match respond(config, &self.ours, peer, time, self.entropy.fork()) {
                    Ok((concluded, response)) => {
                        self.stage = Stage::AwaitingAgreement { concluded, response }
                    }
                    Err(code) => return self.reject(code),
                }
            }
            (Stage::Initiating(conclusion), Some(true)) => {
                return match conclusion.conclude(config, peer, time) {
                    Ok(concluded) => Step::Finished {
                        outcome: Outcome::Connected(concluded),
                        reply: Some(Box::new(
                            self.ours.without_extensions(HandshakeType::Agreement),
                        )),
                    },
                    Err(code) => self.reject(code),
                };
            }
            // A conclusion without an HSREQ is the peer's way of saying that it will respond.
            (Stage::Waving, None) => match cookie_contest(self.ours.cookie, peer.cookie)
                .or((peer.kind == HandshakeType::Conclusion).then_some(true))
            {
                Some(true) => {
                    self.stage = Stage::Initiating(ConclusionRequest::new(
                        config,
                        &self.ours,
                        peer.key_length,
                        self.entropy.fork(),
                    ))
                }
                Some(false) => self.stage = Stage::AwaitingRequest,
                None => return Step::Ignored,
            },
            _ => return Step::Ignored,
        }
        debug!(initiator = matches!(self.stage, Stage::Initiating(_)), "rendezvous advanced");
        Step::Advanced
    }

    /// The AGREEMENT has come, or a packet that only a connected peer sends stands in for it.
    pub(super) fn on_peer_connected(&mut self) -> Step {
        match std::mem::replace(&mut self.stage, Stage::Waving) {
            Stage::AwaitingAgreement { concluded, .. } => {
                Step::Finished { outcome: Outcome::Connected(concluded), reply: None }
            }
            earlier => {
                self.stage = earlier;
                Step::Ignored
            }
        }
    }

    fn reject(&self, code: RejectCode) -> Step {
        Step::failed(
            ConnectError::Incompatible(code),
            Some(self.ours.without_extensions(HandshakeType::Rejection(code))),
        )
    }
}
