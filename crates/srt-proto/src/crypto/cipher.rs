//! Random keys, and the key that wraps them.

use std::fmt;

use aes::{Aes128, Aes192, Aes256, cipher::KeyInit};
use aes_kw::AesKw;
use rand::{Rng, SeedableRng, rngs::StdRng};
use zeroize::Zeroizing;

use super::data_key::DataKey;
use crate::{Cipher, KeyLength, config::Passphrase};

pub(super) type Salt = [u8; 16];
/// Zeroed when dropped.
pub(super) type Secret = Zeroizing<Vec<u8>>;

pub(super) const WRAP_OVERHEAD: usize = 8;
/// A fuzzer would spend nearly all its time on them.
const PBKDF2_ROUNDS: u32 = if cfg!(fuzzing) { 1 } else { 2048 };

/// A random generator that replaces its own seed at each use, so that its state does not reveal
/// the keys that it gave out before.
pub(crate) struct Entropy(Zeroizing<[u8; 32]>);

impl Entropy {
    pub(crate) fn new(seed: [u8; 32]) -> Self {
        Self(Zeroizing::new(seed))
    }

    pub(super) fn fill(&mut self, bytes: &mut [u8]) {
        let mut rng = StdRng::from_seed(*self.0);
        rng.fill_bytes(&mut *self.0);
        rng.fill_bytes(bytes);
    }

    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill(&mut bytes);
        bytes
    }

    pub(crate) fn fork(&mut self) -> Self {
        Self::new(self.bytes())
    }
}

/// Evaluates `$body` with `$aes` as the cipher type for a key length.
macro_rules! with_aes {
    ($length:expr, $aes:ident => $body:expr) => {
        match $length {
            KeyLength::Aes128 => {
                type $aes = Aes128;
                $body
            }
            KeyLength::Aes192 => {
                type $aes = Aes192;
                $body
            }
            KeyLength::Aes256 => {
                type $aes = Aes256;
                $body
            }
        }
    };
}

/// The key that the passphrase and a salt give, which protects the data keys.
#[derive(Clone)]
pub(super) struct WrappingKey {
    pub(super) salt: Salt,
    pub(super) length: KeyLength,
    /// Of the data keys.
    pub(super) cipher: Cipher,
    key: Secret,
}

impl WrappingKey {
    /// Takes about a millisecond.
    pub(super) fn derive(
        passphrase: &Passphrase,
        salt: Salt,
        length: KeyLength,
        cipher: Cipher,
    ) -> Self {
        let mut key = Secret::new(vec![0; length.bytes()]);
        pbkdf2::pbkdf2_hmac::<sha1::Sha1>(passphrase.bytes(), &salt[8..], PBKDF2_ROUNDS, &mut key);
        Self { salt, length, cipher, key }
    }

    pub(super) fn random(entropy: &mut Entropy, length: KeyLength, cipher: Cipher) -> Self {
        let mut key = Secret::new(vec![0; length.bytes()]);
        entropy.fill(&mut key);
        Self { salt: entropy.bytes(), length, cipher, key }
    }

    pub(super) fn wrap(&self, keys: &[u8]) -> Vec<u8> {
        let mut wrapped = vec![0; keys.len() + WRAP_OVERHEAD];
        with_aes!(self.length, Aes => keyed::<AesKw<Aes>>(&self.key).wrap_key(keys, &mut wrapped))
            .expect("keys are whole 8-byte blocks");
        wrapped
    }

    /// `None` if they were wrapped under another passphrase.
    pub(super) fn unwrap(&self, wrapped: &[u8]) -> Option<Secret> {
        let mut keys = Secret::new(vec![0; wrapped.len().checked_sub(WRAP_OVERHEAD)?]);
        with_aes!(self.length, Aes => keyed::<AesKw<Aes>>(&self.key).unwrap_key(wrapped, &mut keys)).ok()?;
        Some(keys)
    }
}

pub(super) fn keyed<C: KeyInit>(key: &[u8]) -> C {
    C::new_from_slice(key).expect("the cipher was chosen by the key's length")
}

macro_rules! hide_in_debug {
    ($($secret:ident),*) => {$(
        impl fmt::Debug for $secret {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($secret)).finish_non_exhaustive()
            }
        }
    )*};
}

hide_in_debug!(Entropy, WrappingKey, DataKey);
