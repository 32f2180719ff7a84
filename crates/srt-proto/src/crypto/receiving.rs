//! The peer's keys.
//!
//! A packet names its key by one bit, and AES-CTR cannot tell a wrong key. libsrt changes keys whether
//! or not we got the announcement, so trusting the bit would deliver noise. But keys are used in turn,
//! so a key fits a packet only if the packet lies between those seen under the keys before and after.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use super::{
    KeyState,
    cipher::WrappingKey,
    data_key::DataKey,
    material::{self, KeyMaterial},
};
use crate::{
    Cipher,
    config::{EncryptionConfig, Passphrase},
    packet::{HeaderBytes, KeyParity},
};

/// The previous key, the active one, the announced one, and one more for very late packets.
const GENERATIONS: usize = 4;
/// A key refresh keeps the salt, so these only stop someone who changes it to use up the processor.
const MIN_DERIVATION_GAP: Duration = Duration::from_secs(1);
const MAX_DERIVATIONS: u8 = 4;

#[derive(Debug)]
struct Generation {
    parity: KeyParity,
    key: DataKey,
    /// The lowest and highest packet that it has decrypted.
    used: Option<RangeInclusive<u64>>,
    /// From this packet on, the peer is known to have moved to a key that we lack.
    retired_from: u64,
}

/// Why a payload was not decrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Undecryptable {
    /// The ends have no passphrase in common.
    NoSecret,
    /// Its key may still come, or the packet is not the peer's.
    NoKey,
}

#[derive(Debug)]
pub(crate) struct ReceiveKeys {
    passphrase: Option<Passphrase>,
    /// Once it is set, the peer cannot change it.
    cipher: Option<Cipher>,
    wrapping: Option<WrappingKey>,
    derived_at: Option<Instant>,
    derivations: u8,
    /// Oldest first.
    generations: VecDeque<Generation>,
    response: Option<Vec<u8>>,
    pub(crate) state: KeyState,
    pub(crate) refreshes: u64,
}

impl ReceiveKeys {
    pub(super) fn new(
        config: &EncryptionConfig,
        wrapping: Option<WrappingKey>,
        state: KeyState,
    ) -> Self {
        Self {
            passphrase: config.passphrase.clone(),
            cipher: wrapping.as_ref().map(|wrapping| wrapping.cipher).or(config.cipher),
            wrapping,
            derived_at: None,
            derivations: 0,
            generations: VecDeque::new(),
            response: None,
            state,
            refreshes: 0,
        }
    }

    /// Takes the keys in a message, and returns the first with its wrapping key.
    pub(super) fn learn(
        &mut self,
        now: Instant,
        message: &[u8],
    ) -> Result<(WrappingKey, KeyParity, DataKey), KeyState> {
        let passphrase = self.passphrase.as_ref().ok_or(KeyState::NoSecret)?;
        let KeyMaterial { salt, length, cipher, parities, wrapped } = KeyMaterial::parse(message)?;
        if self.cipher.is_some_and(|required| required != cipher) {
            return Err(KeyState::BadCipher);
        }
        let wrapping = match &self.wrapping {
            Some(known) if (known.salt, known.length) == (salt, length) => known.clone(),
            _ if self.derivations == MAX_DERIVATIONS => return Err(KeyState::BadSecret),
            _ if self.derived_at.is_some_and(|at| now < at + MIN_DERIVATION_GAP) => {
                return Err(KeyState::Securing);
            }
            _ => {
                (self.derived_at, self.derivations) = (Some(now), self.derivations + 1);
                WrappingKey::derive(passphrase, salt, length, cipher)
            }
        };
        let keys = wrapping.unwrap(wrapped).ok_or(KeyState::BadSecret)?;
        let mut keys: Vec<_> = parities.iter().copied().zip(keys.chunks(length.bytes())).collect();
        let first = (wrapping.clone(), keys[0].0, DataKey::new(&wrapping, keys[0].1));

        // If both are new, the one that follows our latest is the older.
        if self.generations.back().is_some_and(|latest| latest.parity == keys[0].0) {
            keys.reverse();
        }
        for (parity, bytes) in keys {
            if self.generations.iter().all(|known| *known.key.bytes != bytes) {
                if self.generations.len() == GENERATIONS {
                    self.generations.pop_front();
                }
                self.generations.push_back(Generation {
                    parity,
                    key: DataKey::new(&wrapping, bytes),
                    used: None,
                    retired_from: u64::MAX,
                });
            }
        }
        (self.wrapping, self.cipher, self.state) =
            (Some(wrapping), Some(cipher), KeyState::Secured);
        Ok(first)
    }

    /// Puts another key in the place of the handshake's.
    pub(super) fn replace_first(&mut self, bytes: &[u8]) {
        self.generations.truncate(1);
        if let Some((first, wrapping)) = self.generations.front_mut().zip(self.wrapping.as_ref()) {
            first.key = DataKey::new(wrapping, &bytes[..wrapping.length.bytes()]);
        }
    }

    pub(crate) fn authenticates(&self) -> bool {
        self.cipher == Some(Cipher::Gcm) && !self.generations.is_empty()
    }

    pub(crate) fn on_km_request(&mut self, now: Instant, message: &[u8]) {
        self.response = match self.learn(now, message) {
            Ok(_) => Some(message.to_vec()),
            Err(KeyState::Securing) => None,
            Err(failure) => Some(material::encode_failure(failure)),
        };
    }

    pub(crate) fn poll_km_response(&mut self) -> Option<Vec<u8>> {
        self.response.take()
    }

    /// Whether packets in the clear are to be expected.
    pub(crate) fn takes_cleartext(&self) -> bool {
        self.passphrase.is_none() || self.state == KeyState::Unsecured
    }

    /// Writes the plaintext into `buffer`, and returns its length.
    pub(crate) fn decrypt(
        &mut self,
        parity: KeyParity,
        index: u64,
        header: &HeaderBytes,
        payload: &[u8],
        buffer: &mut [u8],
    ) -> Result<usize, Undecryptable> {
        if self.generations.is_empty() {
            return Err(Undecryptable::NoSecret);
        }
        let only = if self.authenticates() { None } else { Some(self.fitting(parity, index)?) };
        let (position, len) = (self.generations.iter().enumerate().rev())
            .filter(|&(at, it)| it.parity == parity && only.is_none_or(|only| only == at))
            .find_map(|(at, it)| Some((at, it.key.decrypt(header, payload, buffer)?)))
            .ok_or(Undecryptable::NoKey)?;

        let generation = &mut self.generations[position];
        self.refreshes += u64::from(generation.used.is_none() && position > 0);
        let used = generation.used.take().unwrap_or(index..=index);
        if index >= *used.end() {
            self.state = KeyState::Secured;
        }
        generation.used = Some(index.min(*used.start())..=index.max(*used.end()));
        Ok(len)
    }

    /// The position of the one key that a packet without a tag can be under.
    fn fitting(&mut self, parity: KeyParity, index: u64) -> Result<usize, Undecryptable> {
        let fits = |&candidate: &usize| {
            self.generations.iter().enumerate().all(|(position, generation)| {
                match &generation.used {
                    _ if position == candidate => {
                        generation.parity == parity && index < generation.retired_from
                    }
                    Some(used) if position < candidate => *used.end() < index,
                    Some(used) => index < *used.start(),
                    None => true,
                }
            })
        };
        // Two keys fit only if we saw nothing under the one between them. The newer is then likelier.
        let Some(position) = (0..self.generations.len()).rfind(fits) else {
            // The key after the missing one has the same bit as the one that we hold.
            for generation in &mut self.generations {
                if generation.used.as_ref().is_some_and(|used| *used.end() < index) {
                    generation.retired_from = generation.retired_from.min(index);
                }
            }
            self.state = KeyState::Securing;
            return Err(Undecryptable::NoKey);
        };
        Ok(position)
    }
}
