//! Keys, and SRT's way of using AES-CTR and the AES key wrap.

use std::fmt;

use aes::{
    Aes128, Aes128Enc, Aes192, Aes192Enc, Aes256, Aes256Enc,
    cipher::{BlockCipherEncrypt, InnerIvInit, KeyInit, StreamCipherCore, consts::U16},
};
use aes_kw::AesKw;
use ctr::{CtrCore, flavors::Ctr32BE};
use rand::{Rng, SeedableRng, rngs::StdRng};
use zeroize::Zeroizing;

use crate::{KeyLength, config::Passphrase, seq::SeqNo};

pub(super) type Salt = [u8; 16];
/// Zeroed when dropped.
pub(super) type Secret = Zeroizing<Vec<u8>>;

pub(super) const WRAP_OVERHEAD: usize = 8;
const PBKDF2_ROUNDS: u32 = 2048;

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
    key: Secret,
}

impl WrappingKey {
    /// Takes about a millisecond.
    pub(super) fn derive(passphrase: &Passphrase, salt: Salt, length: KeyLength) -> Self {
        let mut key = Secret::new(vec![0; length.bytes()]);
        pbkdf2::pbkdf2_hmac::<sha1::Sha1>(passphrase.bytes(), &salt[8..], PBKDF2_ROUNDS, &mut key);
        Self { salt, length, key }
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

fn keyed<C: KeyInit>(key: &[u8]) -> C {
    C::new_from_slice(key).expect("the cipher was chosen by the key's length")
}

/// Boxed, so that moving a key leaves no copy of its schedule behind.
#[derive(Clone)]
enum Schedule {
    Aes128(Box<Aes128Enc>),
    Aes192(Box<Aes192Enc>),
    Aes256(Box<Aes256Enc>),
}

#[derive(Clone)]
pub(super) struct DataKey {
    pub(super) bytes: Secret,
    salt: Salt,
    schedule: Schedule,
}

impl DataKey {
    /// `bytes` must have the wrapping key's length.
    pub(super) fn new(wrapping: &WrappingKey, bytes: &[u8]) -> Self {
        let schedule = match wrapping.length {
            KeyLength::Aes128 => Schedule::Aes128(Box::new(keyed(bytes))),
            KeyLength::Aes192 => Schedule::Aes192(Box::new(keyed(bytes))),
            KeyLength::Aes256 => Schedule::Aes256(Box::new(keyed(bytes))),
        };
        Self { bytes: Secret::new(bytes.to_vec()), salt: wrapping.salt, schedule }
    }

    pub(super) fn generate(wrapping: &WrappingKey, entropy: &mut Entropy) -> Self {
        let mut bytes = Secret::new(vec![0; wrapping.length.bytes()]);
        entropy.fill(&mut bytes);
        Self::new(wrapping, &bytes)
    }

    /// Encrypts or decrypts one packet's payload.
    pub(super) fn apply(&self, seq: SeqNo, payload: &mut [u8]) {
        // The sequence number goes into bytes 10 to 13, and the last two count blocks.
        let counter = (u128::from_be_bytes(self.salt) >> 16 ^ u128::from(seq.value())) << 16;
        match &self.schedule {
            Schedule::Aes128(aes) => apply_keystream(&**aes, counter, payload),
            Schedule::Aes192(aes) => apply_keystream(&**aes, counter, payload),
            Schedule::Aes256(aes) => apply_keystream(&**aes, counter, payload),
        }
    }
}

fn apply_keystream(
    aes: &impl BlockCipherEncrypt<BlockSize = U16>,
    counter: u128,
    payload: &mut [u8],
) {
    CtrCore::<_, Ctr32BE>::inner_iv_init(aes, &counter.to_be_bytes().into())
        .apply_keystream_partial(payload.into());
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
