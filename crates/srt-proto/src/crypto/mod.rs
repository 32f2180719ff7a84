//! Payload encryption: agreeing on a first key in the handshake, and each direction's keys after it.

mod cipher;
mod data_key;
mod material;
mod receiving;
mod sending;

use std::time::Instant;

pub(crate) use cipher::Entropy;
use cipher::WrappingKey;
use data_key::DataKey;
pub(crate) use data_key::TAG_LEN;
pub(crate) use receiving::{ReceiveKeys, Undecryptable};
pub(crate) use sending::SendKeys;

use crate::{
    Cipher, KeyLength, RejectCode, Sealing,
    config::EncryptionConfig,
    packet::KeyParity,
    seal::{Schedule, Seal, Side},
};

/// Before it, 65,536 packets in a row share one AES-GCM nonce.
const OLDEST_GCM_PEER: u32 = 0x01_05_04;

/// How encryption stands in one direction. The numbers are libsrt's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyState {
    /// The data travels in the clear.
    #[default]
    Unsecured = 0,
    /// The sender uses a key whose announcement has not come.
    Securing = 1,
    /// The data is encrypted, and the receiver has the key.
    Secured = 2,
    /// The data is encrypted, and the receiver has no passphrase.
    NoSecret = 3,
    /// The data is encrypted, and the receiver has another passphrase.
    BadSecret = 4,
    /// The ends use different cipher modes.
    BadCipher = 5,
}

impl KeyState {
    fn reject_code(self) -> RejectCode {
        match self {
            Self::BadSecret => RejectCode::BADSECRET,
            Self::BadCipher => RejectCode::CRYPTO,
            _ => RejectCode::UNSECURE,
        }
    }
}

/// What the handshake leaves each direction with. A connection without a passphrase at either end
/// has neither.
#[derive(Debug, Default)]
pub(crate) struct Keys {
    pub(crate) send: Option<Box<SendKeys>>,
    pub(crate) receive: Option<Box<ReceiveKeys>>,
    pub(crate) seal: Option<Box<Seal>>,
}

impl Keys {
    /// The initiator's first key, and the message that carries it.
    pub(crate) fn offer(
        config: &EncryptionConfig,
        peers_length: Option<KeyLength>,
        mut entropy: Entropy,
    ) -> (Self, Option<Vec<u8>>) {
        let Some(passphrase) = &config.passphrase else { return (Self::default(), None) };
        let length = config.key_length.or(peers_length).unwrap_or(KeyLength::Aes128);
        let cipher = config.cipher.unwrap_or(Cipher::Ctr);
        let wrapping = WrappingKey::derive(passphrase, entropy.bytes(), length, cipher);
        let key = DataKey::generate(&wrapping, &mut entropy);
        let receive = ReceiveKeys::new(config, Some(wrapping.clone()), KeyState::Unsecured);
        let send = SendKeys::new(config, wrapping, KeyParity::Even, key, entropy);
        let request = send.material();
        (
            Self { send: Some(Box::new(send)), receive: Some(Box::new(receive)), seal: None },
            Some(request),
        )
    }

    /// For an end whose peer can never have its key. Deriving one would let any caller cost us that.
    fn unshared(config: &EncryptionConfig, mut entropy: Entropy) -> Self {
        let send = config.passphrase.as_ref().map(|_| {
            let length = config.key_length.unwrap_or(KeyLength::Aes128);
            let wrapping =
                WrappingKey::random(&mut entropy, length, config.cipher.unwrap_or(Cipher::Ctr));
            let key = DataKey::generate(&wrapping, &mut entropy);
            Box::new(SendKeys::new(config, wrapping, KeyParity::Even, key, entropy))
        });
        Self { send, ..Self::default() }
    }

    /// The responder's keys, and its answer.
    pub(crate) fn answer(
        now: Instant,
        config: &EncryptionConfig,
        request: Option<&[u8]>,
        entropy: Entropy,
    ) -> Result<(Self, Option<Vec<u8>>), RejectCode> {
        let (ours, theirs) = match request {
            None if config.passphrase.is_none() => return Ok((Self::default(), None)),
            None => (KeyState::NoSecret, KeyState::Unsecured),
            Some(request) => {
                let mut receive = Box::new(ReceiveKeys::new(config, None, KeyState::Unsecured));
                match receive.learn(now, request) {
                    Ok((wrapping, parity, key)) => {
                        let send = Box::new(SendKeys::new(config, wrapping, parity, key, entropy));
                        return Ok((
                            Self { send: Some(send), receive: Some(receive), seal: None },
                            Some(request.to_vec()),
                        ));
                    }
                    Err(failure) => (failure, failure),
                }
            }
        };
        let keys = Self::mismatched(config, || Self::unshared(config, entropy), ours, theirs)?;
        Ok((keys, Some(material::encode_failure(theirs))))
    }

    /// The initiator's keys, once the answer has come.
    pub(crate) fn conclude(
        mut self,
        now: Instant,
        config: &EncryptionConfig,
        response: Option<&[u8]>,
    ) -> Result<Self, RejectCode> {
        let request = self.send.as_ref().map(|send| send.material());
        let (ours, theirs) = match (request, response, &mut self.receive) {
            (None, None, _) => return Ok(self),
            (Some(request), Some(echo), Some(receive)) if request == echo => {
                receive.learn(now, echo).map_err(KeyState::reject_code)?;
                return Ok(self);
            }
            (None, Some(_), _) => (KeyState::Unsecured, KeyState::NoSecret),
            (Some(_), response, _) => {
                match response.map_or(Some(KeyState::NoSecret), material::parse_failure) {
                    Some(KeyState::NoSecret | KeyState::Unsecured) => {
                        (KeyState::NoSecret, KeyState::Unsecured)
                    }
                    Some(failure) => (failure, failure),
                    None => (KeyState::BadSecret, KeyState::BadSecret),
                }
            }
        };
        Self::mismatched(config, || self, ours, theirs)
    }

    fn shared(&mut self) -> Option<(&mut SendKeys, &mut ReceiveKeys)> {
        let both = self.send.as_deref_mut().zip(self.receive.as_deref_mut());
        both.filter(|(send, _)| send.state == KeyState::Secured)
    }

    /// Replaces the handshake's key with one for each direction, and returns the responder's proof.
    /// `None` if the ends have no key in common.
    pub(crate) fn seal(&mut self, ours: Side, transcript: &[u8]) -> Option<[u8; 16]> {
        let (send, receive) = self.shared()?;
        let schedule = Schedule::new(send.secret(), transcript);
        send.replace_first(&*schedule.data_key(ours));
        receive.replace_first(&*schedule.data_key(ours.other()));
        self.seal = Some(schedule.seal(ours));
        Some(schedule.proof())
    }

    /// The last checks, for either end.
    pub(crate) fn finish(
        &mut self,
        now: Instant,
        config: &EncryptionConfig,
        peer_version: u32,
    ) -> Result<(), RejectCode> {
        if self.seal.is_some() {
            return Ok(());
        }
        if config.sealing == Sealing::Required {
            return Err(RejectCode::UNSECURE);
        }
        if let Some((send, _)) = self.shared().filter(|(send, _)| send.cipher() == Cipher::Gcm) {
            if peer_version < OLDEST_GCM_PEER {
                return Err(RejectCode::CRYPTO);
            }
            // The peer sends under the same key and nonces, and one repeat lets anyone forge tags.
            send.shun_active(now);
        }
        Ok(())
    }

    /// Refuses, or goes on with these states. An end that has a passphrase never sends in the clear.
    fn mismatched(
        config: &EncryptionConfig,
        own: impl FnOnce() -> Self,
        ours: KeyState,
        theirs: KeyState,
    ) -> Result<Self, RejectCode> {
        if config.enforced {
            return Err(theirs.reject_code());
        }
        let mut send = own().send;
        if let Some(send) = &mut send {
            send.state = ours;
        }
        Ok(Self {
            send,
            receive: Some(Box::new(ReceiveKeys::new(config, None, theirs))),
            seal: None,
        })
    }
}
