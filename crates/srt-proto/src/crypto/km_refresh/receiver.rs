//! The receiver's side of key refresh: install announced keys, and pick the one for each packet.
//!
//! A packet names its key only as even or odd, and AES-CTR cannot tell a wrong key. libsrt changes
//! keys whether or not we got the announcement, so trusting the KK field would deliver noise. But
//! keys are used in turn, so a key fits a packet only if the packet lies between those seen under
//! the keys before and after.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use tracing::{debug, trace};

use crate::{
    Cipher,
    config::{EncryptionConfig, Passphrase},
    crypto::{
        KeyState,
        kek::Kek,
        key_material::{self, KeyMaterial},
        sek::Sek,
    },
    packet::{HeaderBytes, KeyParity},
};

/// The previous key, the active one, the announced one, and one more for very late packets.
const GENERATIONS: usize = 4;
/// A key refresh keeps the salt, so these only stop someone who changes it to use up the processor.
const MIN_DERIVATION_INTERVAL: Duration = Duration::from_secs(1);
const MAX_DERIVATIONS: u8 = 4;

/// One of the peer's successive SEKs.
#[derive(Debug)]
struct Generation {
    parity: KeyParity,
    key: Sek,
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
    kek: Option<Kek>,
    derived_at: Option<Instant>,
    derivations: u8,
    /// Oldest first.
    generations: VecDeque<Generation>,
    response: Option<Vec<u8>>,
    pub(crate) state: KeyState,
    pub(crate) refreshes: u64,
}

impl ReceiveKeys {
    pub(in crate::crypto) fn new(
        config: &EncryptionConfig,
        kek: Option<Kek>,
        state: KeyState,
    ) -> Self {
        Self {
            passphrase: config.passphrase.clone(),
            cipher: kek.as_ref().map(|kek| kek.cipher).or(config.cipher),
            kek,
            derived_at: None,
            derivations: 0,
            generations: VecDeque::new(),
            response: None,
            state,
            refreshes: 0,
        }
    }

    /// Installs the SEKs of a KM message, and returns the first with its KEK.
    pub(in crate::crypto) fn install(
        &mut self,
        now: Instant,
        message: &[u8],
    ) -> Result<(Kek, KeyParity, Sek), KeyState> {
        let passphrase = self.passphrase.as_ref().ok_or(KeyState::NoSecret)?;
        let KeyMaterial { salt, length, cipher, parities, wrapped } = KeyMaterial::parse(message)?;
        if self.cipher.is_some_and(|required| required != cipher) {
            return Err(KeyState::BadCipher);
        }
        let kek = match &self.kek {
            Some(known) if (known.salt, known.length) == (salt, length) => known.clone(),
            _ if self.derivations == MAX_DERIVATIONS => return Err(KeyState::BadSecret),
            _ if self.derived_at.is_some_and(|at| now < at + MIN_DERIVATION_INTERVAL) => {
                return Err(KeyState::Securing);
            }
            _ => {
                (self.derived_at, self.derivations) = (Some(now), self.derivations + 1);
                Kek::derive(passphrase, salt, length, cipher)
            }
        };
        let keys = kek.unwrap(wrapped).ok_or(KeyState::BadSecret)?;
        let mut keys: Vec<_> = parities.iter().copied().zip(keys.chunks(length.bytes())).collect();
        let first = (kek.clone(), keys[0].0, Sek::new(&kek, keys[0].1));

        // If both are new, the one that follows our latest is the older.
        if self.generations.back().is_some_and(|latest| latest.parity == keys[0].0) {
            keys.reverse();
        }
        for (parity, bytes) in keys {
            if self.generations.iter().all(|known| *known.key.bytes != bytes) {
                if self.generations.len() == GENERATIONS {
                    self.generations.pop_front();
                }
                debug!(key = ?parity, ?length, ?cipher, "installed a receiving key");
                self.generations.push_back(Generation {
                    parity,
                    key: Sek::new(&kek, bytes),
                    used: None,
                    retired_from: u64::MAX,
                });
            }
        }
        (self.kek, self.cipher, self.state) = (Some(kek), Some(cipher), KeyState::Secured);
        Ok(first)
    }

    /// Replaces the handshake's SEK with a sealed connection's derived one.
    pub(in crate::crypto) fn replace_first(&mut self, bytes: &[u8]) {
        self.generations.truncate(1);
        if let Some((first, kek)) = self.generations.front_mut().zip(self.kek.as_ref()) {
            first.key = Sek::new(kek, &bytes[..kek.length.bytes()]);
        }
    }

    pub(crate) fn authenticates(&self) -> bool {
        self.cipher == Some(Cipher::Gcm) && !self.generations.is_empty()
    }

    pub(crate) fn on_km_request(&mut self, now: Instant, message: &[u8]) {
        let installed = self.install(now, message);
        self.response = match installed.inspect_err(|state| debug!(?state, "refused a KMREQ")) {
            Ok(_) => Some(message.to_vec()),
            Err(KeyState::Securing) => None,
            Err(failure) => Some(key_material::encode_failure(failure)),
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
            trace!(index, state = ?self.state, "cannot decrypt: no key in common");
            return Err(Undecryptable::NoSecret);
        }
        let only =
            if self.authenticates() { None } else { Some(self.generation_for(parity, index)?) };
        let (position, len) = (self.generations.iter().enumerate().rev())
            .filter(|&(at, it)| it.parity == parity && only.is_none_or(|only| only == at))
            .find_map(|(at, it)| Some((at, it.key.decrypt(header, payload, buffer)?)))
            .ok_or(Undecryptable::NoKey)
            .inspect_err(
                |_| trace!(index, key = ?parity, "cannot decrypt: authentication failed"),
            )?;

        let generation = &mut self.generations[position];
        if generation.used.is_none() && position > 0 {
            self.refreshes += 1;
            debug!(key = ?parity, index, self.refreshes, "the peer refreshed its key");
        }
        let used = generation.used.take().unwrap_or(index..=index);
        if index >= *used.end() {
            self.state = KeyState::Secured;
        }
        generation.used = Some(index.min(*used.start())..=index.max(*used.end()));
        Ok(len)
    }

    /// The position of the one key that a packet without a tag can be under.
    fn generation_for(&mut self, parity: KeyParity, index: u64) -> Result<usize, Undecryptable> {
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
            // The key after the missing one has the same parity as the one that we hold.
            for generation in &mut self.generations {
                if generation.used.as_ref().is_some_and(|used| *used.end() < index) {
                    generation.retired_from = generation.retired_from.min(index);
                }
            }
            if self.state != KeyState::Securing {
                debug!(key = ?parity, index, "the peer uses a key whose KMREQ has not come");
            }
            trace!(index, key = ?parity, "cannot decrypt: unknown key");
            self.state = KeyState::Securing;
            return Err(Undecryptable::NoKey);
        };
        Ok(position)
    }
}
