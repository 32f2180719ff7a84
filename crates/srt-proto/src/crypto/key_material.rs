//! The key material (KM) message of a KMREQ or KMRSP, which carries one or both SEKs under the KEK.
//! Draft section 3.2.2, "Key Material".

use super::{
    KeyState,
    kek::{Kek, Salt, Secret, WRAP_OVERHEAD},
    sek::Sek,
};
use crate::{Cipher, KeyLength, packet::KeyParity};

/// Version 1, "keying material", and the vendor's signature.
const SIGNATURE: [u8; 3] = [0x12, 0x20, 0x29];
/// The cipher, and whether it authenticates.
const CTR: [u8; 2] = [2, 0];
const GCM: [u8; 2] = [4, 1];
const CARRIED_BY_SRT: u8 = 2;

#[derive(Debug)]
pub(super) struct KeyMaterial<'a> {
    pub(super) salt: Salt,
    pub(super) length: KeyLength,
    pub(super) cipher: Cipher,
    /// In the order of the wrapped keys.
    pub(super) parities: &'static [KeyParity],
    pub(super) wrapped: &'a [u8],
}

impl<'a> KeyMaterial<'a> {
    /// The error is what to answer.
    pub(super) fn parse(message: &'a [u8]) -> Result<Self, KeyState> {
        let (header, rest) = message.split_first_chunk::<16>().ok_or(KeyState::BadSecret)?;
        let (&salt, wrapped) = rest.split_first_chunk().ok_or(KeyState::BadSecret)?;
        let parities: &[_] = match header[3] & 0b11 {
            1 => &[KeyParity::Even],
            2 => &[KeyParity::Odd],
            3 => &[KeyParity::Even, KeyParity::Odd],
            _ => return Err(KeyState::BadSecret),
        };
        let length =
            KeyLength::from_bytes(4 * usize::from(header[15])).ok_or(KeyState::BadSecret)?;
        if header[..3] != SIGNATURE
            || header[14] != 4
            || wrapped.len() != parities.len() * length.bytes() + WRAP_OVERHEAD
        {
            return Err(KeyState::BadSecret);
        }
        let cipher = match [header[8], header[9]] {
            CTR => Cipher::Ctr,
            GCM => Cipher::Gcm,
            _ => return Err(KeyState::BadCipher),
        };
        Ok(Self { salt, length, cipher, parities, wrapped })
    }
}

pub(super) fn encode(kek: &Kek, even: Option<&Sek>, odd: Option<&Sek>) -> Vec<u8> {
    let mut keys = Secret::new(Vec::with_capacity(2 * kek.length.bytes()));
    [even, odd].into_iter().flatten().for_each(|key| keys.extend_from_slice(&key.bytes));
    let present = u8::from(even.is_some()) | u8::from(odd.is_some()) << 1;
    let sizes = [kek.salt.len(), kek.length.bytes()].map(|bytes| bytes as u8 / 4);
    let cipher = if kek.cipher == Cipher::Gcm { GCM } else { CTR };
    let header =
        [&SIGNATURE[..], &[present, 0, 0, 0, 0], &cipher, &[CARRIED_BY_SRT, 0, 0, 0], &sizes];
    [&header.concat()[..], &kek.salt, &kek.wrap(&keys)].concat()
}

/// The one-word response that says why keys were not taken. Unlike all else it is little-endian.
pub(super) fn encode_failure(state: KeyState) -> Vec<u8> {
    (state as u32).to_le_bytes().to_vec()
}

pub(super) fn parse_failure(message: &[u8]) -> Option<KeyState> {
    // A big-endian libsrt writes it the other way round.
    let (&[state, 0, 0, 0] | &[0, 0, 0, state]) = message else { return None };
    let known = [KeyState::Unsecured, KeyState::NoSecret, KeyState::BadCipher];
    Some(known.into_iter().find(|&known| known as u8 == state).unwrap_or(KeyState::BadSecret))
}
