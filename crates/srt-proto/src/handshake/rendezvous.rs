//! Two ends that call each other. Each waves until it hears the other; the cookies then decide who
//! offers and who responds, and the initiator's agreement ends it.

use super::{
    Concluded, ConnectError, RejectCode, VERSION,
    negotiation::{Offer, respond},
    state::{Outcome, Step},
};
use crate::{
    Config,
    crypto::Entropy,
    packet::handshake::{Handshake, HandshakeType},
    timing::PeerTime,
};

/// With a small positive cookie, the two rules of [`contest`] disagree for one peer in 4096 at most.
pub(super) const COOKIES: std::ops::Range<u32> = 1..1 << 20;

#[derive(Debug)]
enum Stage {
    Waving,
    Offering(Offer),
    AwaitingOffer,
    AwaitingAgreement { concluded: Concluded, response: Handshake },
}

#[derive(Debug)]
pub(super) struct Rendezvous {
    ours: Handshake,
    entropy: Entropy,
    stage: Stage,
}

/// Whether we initiate. libsrt 1.5 goes by the sign of the wrapped difference, and the draft and
/// libsrt 1.6 by a signed comparison. Where those disagree, only the peer's next packet can tell.
fn contest(ours: u32, theirs: u32) -> Option<bool> {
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
            Stage::Offering(offer) => offer.request.clone(),
            Stage::AwaitingOffer => self.ours.without_extensions(HandshakeType::Conclusion),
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
            return self.refuse(RejectCode::VERSION);
        }
        if peer.cookie == self.ours.cookie {
            return self.refuse(RejectCode::RDVCOOKIE);
        }

        let is_response = peer.extensions.hs.map(|options| options.is_response);
        match (&mut self.stage, is_response) {
            (Stage::Waving | Stage::AwaitingOffer, Some(false)) => {
                match respond(config, &self.ours, peer, time, self.entropy.fork()) {
                    Ok((concluded, response)) => {
                        self.stage = Stage::AwaitingAgreement { concluded, response }
                    }
                    Err(code) => return self.refuse(code),
                }
            }
            (Stage::Offering(offer), Some(true)) => {
                return match offer.conclude(config, peer, time) {
                    Ok(concluded) => Step::Finished {
                        outcome: Outcome::Connected(concluded),
                        reply: Some(Box::new(
                            self.ours.without_extensions(HandshakeType::Agreement),
                        )),
                    },
                    Err(code) => self.refuse(code),
                };
            }
            // A conclusion without an offer is the peer's way of saying that it will respond.
            (Stage::Waving, None) => match contest(self.ours.cookie, peer.cookie)
                .or((peer.kind == HandshakeType::Conclusion).then_some(true))
            {
                Some(true) => {
                    self.stage = Stage::Offering(Offer::new(
                        config,
                        &self.ours,
                        peer.key_length,
                        self.entropy.fork(),
                    ))
                }
                Some(false) => self.stage = Stage::AwaitingOffer,
                None => return Step::Ignored,
            },
            _ => return Step::Ignored,
        }
        Step::Advanced
    }

    /// The agreement has come, or a packet that only a connected peer sends stands in for it.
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

    fn refuse(&self, code: RejectCode) -> Step {
        Step::failed(
            ConnectError::Incompatible(code),
            Some(self.ours.without_extensions(HandshakeType::Rejection(code))),
        )
    }
}
