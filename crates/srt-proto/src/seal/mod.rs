//! Sealed control, our extension for connections with a passphrase: each direction gets keys of its
//! own, and every control packet after the handshake travels under AES-GCM. SPEC.md has the format.
//!
//! The draft protects payloads alone: section 6.1.1, "Encryption Scope".

mod replay;
mod schedule;
#[cfg(test)]
mod vectors;

use std::fmt;

use aes::{Aes256Enc, cipher::consts::U12};
use aes_gcm::{AeadInOut, AesGcm};
use replay::ReplayWindow;
pub(crate) use schedule::{Schedule, Side, transcript};

use tracing::trace;

use crate::{
    crypto::TAG_LEN,
    packet::{Extension, HEADER_LEN, Packet},
};

/// The header's type and type-specific field move inside, and the timestamp and socket id stay
/// outside.
const KIND_LEN: usize = 8;
const COUNTER_LEN: usize = 8;
/// How much longer sealing makes a packet.
pub(crate) const SEAL_OVERHEAD: usize = COUNTER_LEN + KIND_LEN + TAG_LEN;

/// Holds any packet that was sealed.
type Scratch = [u8; 1500];

/// The keys and counters of both directions.
pub(crate) struct Seal {
    sending: AesGcm<Aes256Enc, U12>,
    receiving: AesGcm<Aes256Enc, U12>,
    sent: u64,
    received: ReplayWindow,
}

/// Whether a sealed connection sends and takes this packet only under its seal.
pub(crate) fn covers(packet: &Packet<'_>) -> bool {
    !matches!(
        packet,
        Packet::Data(_) | Packet::Handshake(_) | Packet::Extension(Extension::Sealed(_))
    )
}

fn nonce(counter: [u8; COUNTER_LEN]) -> [u8; 12] {
    std::array::from_fn(|at| at.checked_sub(4).map_or(0, |at| counter[at]))
}

impl Seal {
    /// Replaces the control packet in `buf` with its sealed form.
    pub(crate) fn seal(&mut self, buf: &mut Vec<u8>) {
        let counter = self.sent.to_be_bytes();
        self.sent += 1;

        let mut kind = Extension::SEALED_KIND;
        buf[..KIND_LEN].swap_with_slice(&mut kind);
        buf.splice(HEADER_LEN..HEADER_LEN, counter.into_iter().chain(kind));
        let (clear, text) = buf.split_at_mut(HEADER_LEN + COUNTER_LEN);
        let tag = self
            .sending
            .encrypt_inout_detached(&nonce(counter).into(), &clear[..HEADER_LEN], text.into())
            .expect("a packet is far below GCM's limit");
        buf.extend_from_slice(&tag);
    }

    /// The control packet inside, unless this one is forged, altered or has come before.
    pub(crate) fn open<'a>(
        &mut self,
        datagram: &[u8],
        scratch: &'a mut Scratch,
    ) -> Option<&'a [u8]> {
        let (header, body) = datagram.split_at_checked(HEADER_LEN)?;
        let (&counter, rest) = body.split_first_chunk::<COUNTER_LEN>()?;
        let (text, &tag) = rest.split_last_chunk::<TAG_LEN>()?;
        if text.len() < KIND_LEN || !self.received.is_new(u64::from_be_bytes(counter)) {
            trace!(counter = u64::from_be_bytes(counter), "sealed packet is replayed or cut short");
            return None;
        }
        // The body lands in its place, and the kind then moves to the front.
        let packet = scratch.get_mut(..HEADER_LEN - KIND_LEN + text.len())?;
        let plaintext = &mut packet[HEADER_LEN - KIND_LEN..];
        plaintext.copy_from_slice(text);
        self.receiving
            .decrypt_inout_detached(&nonce(counter).into(), header, plaintext.into(), &tag.into())
            .inspect_err(|_| trace!("sealed packet failed authentication"))
            .ok()?;
        self.received.insert(u64::from_be_bytes(counter));
        packet.copy_within(HEADER_LEN - KIND_LEN..HEADER_LEN, 0);
        packet[KIND_LEN..HEADER_LEN].copy_from_slice(&header[KIND_LEN..]);
        Some(packet)
    }
}

impl fmt::Debug for Seal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Seal").finish_non_exhaustive()
    }
}
