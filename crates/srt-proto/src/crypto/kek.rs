//! The key encrypting key: PBKDF2 of the passphrase, and AES key wrap. Draft section 6.1.4, "Key
//! Encrypting Key (KEK)".

use std::fmt;

use aes::{Aes128, Aes192, Aes256, cipher::KeyInit};
use aes_kw::AesKw;
use zeroize::Zeroizing;

use super::Entropy;
use crate::{Cipher, KeyLength, config::Passphrase};

pub(super) type Salt = [u8; 16];
/// Zeroed when dropped.
pub(super) type Secret = Zeroizing<Vec<u8>>;

pub(super) const WRAP_OVERHEAD: usize = 8;
/// A fuzzer would spend nearly all its time on them.
const PBKDF2_ROUNDS: u32 = if cfg!(fuzzing) { 1 } else { 2048 };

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

/// The key that the passphrase and a salt give, which wraps the SEKs.
#[derive(Clone)]
pub(super) struct Kek {
    pub(super) salt: Salt,
    pub(super) length: KeyLength,
    /// Of the SEKs.
    pub(super) cipher: Cipher,
    key: Secret,
}

impl Kek {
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

impl fmt::Debug for Kek {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kek").finish_non_exhaustive()
    }
}
