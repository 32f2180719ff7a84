//! The stream encrypting key, and its use on payloads. Draft sections 6.1.3, "Stream Encrypting Key
//! (SEK)", 6.2.2, "Encrypting the Payload", and 6.3.2, "Decrypting the Payload".
//!
//! AES-GCM's nonce is that of libsrt from 1.5.4 on.

use std::{fmt, sync::Arc};

use aes::{
    Aes128Enc, Aes192Enc, Aes256Enc,
    cipher::{
        BlockCipherEncrypt, InnerIvInit, KeyInit, StreamCipherCore,
        consts::{U12, U16},
        inout::InOutBuf,
    },
};
use aes_gcm::{AeadInOut, AesGcm};
use ctr::{CtrCore, flavors::Ctr32BE};

use super::{
    Entropy,
    kek::{Kek, Salt, Secret, keyed},
};
use crate::{Cipher, KeyLength, packet::HeaderBytes};

pub(crate) const TAG_LEN: usize = 16;

type Text<'a> = InOutBuf<'a, 'a, u8>;

/// `header` is that of the packet's first transmission. Each call copies as it goes, which hides the
/// wait for memory behind the cipher.
trait PayloadCipher: Send + Sync {
    fn encrypt(&self, salt: &Salt, header: &HeaderBytes, text: Text<'_>) -> Option<[u8; TAG_LEN]>;

    fn decrypt<'a>(
        &self,
        salt: &Salt,
        header: &HeaderBytes,
        payload: &[u8],
        buffer: &'a mut [u8],
    ) -> Option<&'a [u8]>;
}

fn sequence_number(header: &HeaderBytes) -> u128 {
    u128::from_be_bytes(*header) >> 96
}

struct AesCtr<Aes>(Aes);

impl<Aes: BlockCipherEncrypt<BlockSize = U16> + Send + Sync> PayloadCipher for AesCtr<Aes> {
    fn encrypt(&self, salt: &Salt, header: &HeaderBytes, text: Text<'_>) -> Option<[u8; TAG_LEN]> {
        // The sequence number goes into bytes 10 to 13, and the last two count blocks.
        let counter = (u128::from_be_bytes(*salt) >> 16 ^ sequence_number(header)) << 16;
        CtrCore::<_, Ctr32BE>::inner_iv_init(&self.0, &counter.to_be_bytes().into())
            .apply_keystream_partial(text);
        None
    }

    fn decrypt<'a>(
        &self,
        salt: &Salt,
        header: &HeaderBytes,
        payload: &[u8],
        buffer: &'a mut [u8],
    ) -> Option<&'a [u8]> {
        let plaintext = buffer.get_mut(..payload.len())?;
        self.encrypt(salt, header, Text::new(payload, plaintext).ok()?);
        Some(plaintext)
    }
}

/// The first 12 bytes of the salt, with the sequence number in the last four.
fn gcm_nonce(salt: &Salt, header: &HeaderBytes) -> aes_gcm::Nonce<U12> {
    let block = (u128::from_be_bytes(*salt) ^ sequence_number(header) << 32).to_be_bytes();
    std::array::from_fn(|at| block[at]).into()
}

impl<Aes: BlockCipherEncrypt<BlockSize = U16> + Send + Sync> PayloadCipher for AesGcm<Aes, U12> {
    fn encrypt(&self, salt: &Salt, header: &HeaderBytes, text: Text<'_>) -> Option<[u8; TAG_LEN]> {
        let tag = self.encrypt_inout_detached(&gcm_nonce(salt, header), header, text);
        Some(tag.expect("a packet is far below GCM's limit").into())
    }

    fn decrypt<'a>(
        &self,
        salt: &Salt,
        header: &HeaderBytes,
        payload: &[u8],
        buffer: &'a mut [u8],
    ) -> Option<&'a [u8]> {
        let (ciphertext, &tag) = payload.split_last_chunk::<TAG_LEN>()?;
        let plaintext = buffer.get_mut(..ciphertext.len())?;
        let text = Text::new(ciphertext, plaintext).ok()?;
        self.decrypt_inout_detached(&gcm_nonce(salt, header), header, text, &tag.into()).ok()?;
        Some(plaintext)
    }
}

#[derive(Clone)]
pub(super) struct Sek {
    pub(super) bytes: Secret,
    salt: Salt,
    /// On the heap, so that moving a key leaves no copy of its schedule behind.
    schedule: Arc<dyn PayloadCipher>,
}

fn schedule<Aes>(cipher: Cipher, key: &[u8]) -> Arc<dyn PayloadCipher>
where
    Aes: BlockCipherEncrypt<BlockSize = U16> + KeyInit + Send + Sync + 'static,
{
    match cipher {
        Cipher::Ctr => Arc::new(AesCtr(keyed::<Aes>(key))),
        Cipher::Gcm => Arc::new(keyed::<AesGcm<Aes, U12>>(key)),
    }
}

impl Sek {
    /// `bytes` must have the KEK's length.
    pub(super) fn new(kek: &Kek, bytes: &[u8]) -> Self {
        let schedule = match kek.length {
            KeyLength::Aes128 => schedule::<Aes128Enc>(kek.cipher, bytes),
            KeyLength::Aes192 => schedule::<Aes192Enc>(kek.cipher, bytes),
            KeyLength::Aes256 => schedule::<Aes256Enc>(kek.cipher, bytes),
        };
        Self { bytes: Secret::new(bytes.to_vec()), salt: kek.salt, schedule }
    }

    pub(super) fn generate(kek: &Kek, entropy: &mut Entropy) -> Self {
        let mut bytes = Secret::new(vec![0; kek.length.bytes()]);
        entropy.fill(&mut bytes);
        Self::new(kek, &bytes)
    }

    /// Appends the payload that these two parts make, encrypted, and the tag if the cipher has one.
    pub(super) fn encrypt(&self, header: &HeaderBytes, parts: [&[u8]; 2], buf: &mut Vec<u8>) {
        let start = buf.len();
        let text = if let [whole, []] | [[], whole] = parts {
            buf.resize(start + whole.len(), 0);
            Text::new(whole, &mut buf[start..]).expect("the lengths are equal")
        } else {
            parts.into_iter().for_each(|part| buf.extend_from_slice(part));
            (&mut buf[start..]).into()
        };
        if let Some(tag) = self.schedule.encrypt(&self.salt, header, text) {
            buf.extend_from_slice(&tag);
        }
    }

    /// Writes the plaintext into `buffer` and returns its length, or `None` if the tag fails.
    pub(super) fn decrypt(
        &self,
        header: &HeaderBytes,
        payload: &[u8],
        buffer: &mut [u8],
    ) -> Option<usize> {
        self.schedule.decrypt(&self.salt, header, payload, buffer).map(<[u8]>::len)
    }
}

impl fmt::Debug for Sek {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sek").finish_non_exhaustive()
    }
}
