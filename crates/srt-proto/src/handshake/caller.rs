use super::{
    ConnectError, RejectCode, VERSION,
    negotiation::Offer,
    state::{Outcome, Step},
};
use crate::{
    Config,
    crypto::Entropy,
    packet::handshake::{Handshake, HandshakeType, extension_field},
    timing::PeerTime,
};

/// An induction request poses as version 4, so that a listener of any age answers it.
const INDUCTION_VERSION: u32 = 4;

#[derive(Debug)]
pub(super) struct Caller {
    ours: Handshake,
    entropy: Entropy,
    /// Present once the listener has given a cookie.
    offer: Option<Offer>,
}

impl Caller {
    pub(super) fn new(ours: Handshake, entropy: Entropy) -> Self {
        Self { ours, entropy, offer: None }
    }

    /// Both requests go to socket id 0.
    pub(super) fn request(&self) -> Handshake {
        match &self.offer {
            Some(offer) => offer.request.clone(),
            None => Handshake {
                version: INDUCTION_VERSION,
                key_length: None,
                extension_field: extension_field::DATAGRAM_SOCKET,
                ..self.ours.without_extensions(HandshakeType::Induction)
            },
        }
    }

    pub(super) fn on_response(
        &mut self,
        config: &Config,
        response: &Handshake,
        time: PeerTime,
    ) -> Step {
        match (response.kind, &mut self.offer) {
            (HandshakeType::Induction, None) if response.version < VERSION => {
                Step::failed(ConnectError::Incompatible(RejectCode::VERSION), None)
            }
            (HandshakeType::Induction, None) => {
                self.ours.cookie = response.cookie;
                self.offer =
                    Some(Offer::new(config, &self.ours, response.key_length, self.entropy.fork()));
                Step::Advanced
            }
            (HandshakeType::Conclusion, Some(offer)) => {
                let same_seq = response.initial_seq == self.ours.initial_seq;
                let outcome = match offer.conclude(config, response, time) {
                    Ok(concluded) if same_seq => Outcome::Connected(concluded),
                    Ok((_, keys)) => {
                        Outcome::ResponseRejected(response.socket_id, RejectCode::ROGUE, keys.seal)
                    }
                    Err(code) => {
                        Outcome::ResponseRejected(response.socket_id, code, offer.take_seal())
                    }
                };
                Step::Finished { outcome, reply: None }
            }
            _ => Step::Ignored,
        }
    }
}
