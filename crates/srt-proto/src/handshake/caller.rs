//! The caller's side. Draft sections 4.3.1.1.1, "The Induction Request", and 4.3.1.2.1, "The
//! Conclusion Request".

use super::{
    ConnectError, RejectCode, VERSION,
    negotiation::ConclusionRequest,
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
    conclusion: Option<ConclusionRequest>,
}

impl Caller {
    pub(super) fn new(ours: Handshake, entropy: Entropy) -> Self {
        Self { ours, entropy, conclusion: None }
    }

    /// Both requests go to socket id 0.
    pub(super) fn request(&self) -> Handshake {
        match &self.conclusion {
            Some(conclusion) => conclusion.request.clone(),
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
        match (response.kind, &mut self.conclusion) {
            (HandshakeType::Induction, None) if response.version < VERSION => {
                Step::failed(ConnectError::Incompatible(RejectCode::VERSION), None)
            }
            (HandshakeType::Induction, None)
                if response.extension_field != extension_field::MAGIC =>
            {
                Step::failed(ConnectError::Incompatible(RejectCode::ROGUE), None)
            }
            (HandshakeType::Induction, None) => {
                self.ours.cookie = response.cookie;
                self.conclusion = Some(ConclusionRequest::new(
                    config,
                    &self.ours,
                    response.key_length,
                    self.entropy.fork(),
                ));
                Step::Advanced
            }
            (HandshakeType::Conclusion, Some(conclusion)) => {
                let same_seq = response.initial_seq == self.ours.initial_seq;
                let outcome = match conclusion.conclude(config, response, time) {
                    Ok(concluded) if same_seq => Outcome::Connected(concluded),
                    Ok((_, keys)) => {
                        Outcome::ResponseRejected(response.socket_id, RejectCode::ROGUE, keys.seal)
                    }
                    Err(code) => {
                        Outcome::ResponseRejected(response.socket_id, code, conclusion.take_seal())
                    }
                };
                Step::Finished { outcome, reply: None }
            }
            _ => Step::Ignored,
        }
    }
}
