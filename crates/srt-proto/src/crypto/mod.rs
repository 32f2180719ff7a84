//! Encryption. This file is the exchange of the first key in the handshake: draft section 6.1.5,
//! "Key Material Exchange". Every later key is [`km_refresh`]'s.
//!
//! In the draft both directions start with the initiator's SEK, and so with one key stream. A
//! [sealed](crate::seal) connection derives a key for each direction instead. An unsealed one with
//! AES-GCM refreshes its key before it sends any data.

mod entropy;
mod kek;
mod key_material;
mod km_refresh;
mod sek;

use std::time::Instant;

pub(crate) use entropy::Entropy;
use kek::Kek;
pub(crate) use km_refresh::{ReceiveKeys, SendKeys, Undecryptable};
use sek::Sek;
pub(crate) use sek::TAG_LEN;

use tracing::debug;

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
    /// The initiator's first SEK, and the KMREQ that carries it.
    pub(crate) fn request(
        config: &EncryptionConfig,
        peers_length: Option<KeyLength>,
        mut entropy: Entropy,
    ) -> (Self, Option<Vec<u8>>) {
        let Some(passphrase) = &config.passphrase else { return (Self::default(), None) };
        // The peer's wish is not authenticated, so it never shortens the key.
        let wishes = [config.key_length, peers_length].into_iter().flatten();
        let length = wishes.max_by_key(|length| length.bytes()).unwrap_or(KeyLength::Aes128);
        let cipher = config.cipher.unwrap_or(Cipher::Ctr);
        let kek = Kek::derive(passphrase, entropy.bytes(), length, cipher);
        let key = Sek::generate(&kek, &mut entropy);
        let receive = ReceiveKeys::new(config, Some(kek.clone()), KeyState::Unsecured);
        let send = SendKeys::new(config, kek, KeyParity::Even, key, entropy);
        let request = send.km_message();
        (
            Self { send: Some(Box::new(send)), receive: Some(Box::new(receive)), seal: None },
            Some(request),
        )
    }

    /// A random KEK, for an end whose peer cannot have its key. Deriving one would let any caller
    /// cost us a PBKDF2.
    fn unshared(config: &EncryptionConfig, mut entropy: Entropy) -> Self {
        let send = config.passphrase.as_ref().map(|_| {
            let length = config.key_length.unwrap_or(KeyLength::Aes128);
            let kek = Kek::random(&mut entropy, length, config.cipher.unwrap_or(Cipher::Ctr));
            let key = Sek::generate(&kek, &mut entropy);
            Box::new(SendKeys::new(config, kek, KeyParity::Even, key, entropy))
        });
        Self { send, ..Self::default() }
    }

    /// The responder's keys, and its KMRSP.
    pub(crate) fn respond(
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
                match receive.install(now, request) {
                    Ok((kek, parity, key)) => {
                        let send = Box::new(SendKeys::new(config, kek, parity, key, entropy));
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
        Ok((keys, Some(key_material::encode_failure(theirs))))
    }

    /// The initiator's keys, once the KMRSP has come.
    pub(crate) fn conclude(
        mut self,
        now: Instant,
        config: &EncryptionConfig,
        response: Option<&[u8]>,
    ) -> Result<Self, RejectCode> {
        let request = self.send.as_ref().map(|send| send.km_message());
        let (ours, theirs) = match (request, response, &mut self.receive) {
            (None, None, _) => return Ok(self),
            (Some(request), Some(echo), Some(receive)) if request == echo => {
                receive.install(now, echo).map_err(KeyState::reject_code)?;
                return Ok(self);
            }
            (None, Some(_), _) => (KeyState::Unsecured, KeyState::NoSecret),
            (Some(_), response, _) => {
                match response.map_or(Some(KeyState::NoSecret), key_material::parse_failure) {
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

    /// What [`seal`](Self::seal) would return.
    pub(crate) fn proof(&mut self, transcript: &[u8]) -> Option<[u8; 16]> {
        Some(Schedule::new(self.shared()?.0.secret(), transcript).proof())
    }

    /// Replaces the handshake's key with one for each direction, and returns the responder's proof.
    /// `None` if the ends have no key in common.
    pub(crate) fn seal(&mut self, ours: Side, transcript: &[u8]) -> Option<[u8; 16]> {
        let (send, receive) = self.shared()?;
        let schedule = Schedule::new(send.secret(), transcript);
        send.replace_first(&*schedule.data_key(ours));
        receive.replace_first(&*schedule.data_key(ours.other()));
        debug!(side = ?ours, "sealing control packets");
        self.seal = Some(schedule.seal(ours));
        Some(schedule.proof())
    }

    /// Refuses an unsealed connection if sealing is required, or if its AES-GCM would reuse nonces.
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
            send.force_refresh(now);
        }
        Ok(())
    }

    /// The ends have no key in common: refuses if encryption is enforced, or else goes on with these
    /// KM states. An end that has a passphrase never sends in the clear.
    fn mismatched(
        config: &EncryptionConfig,
        own: impl FnOnce() -> Self,
        ours: KeyState,
        theirs: KeyState,
    ) -> Result<Self, RejectCode> {
        debug!(send = ?ours, receive = ?theirs, config.enforced, "key material exchange failed");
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
