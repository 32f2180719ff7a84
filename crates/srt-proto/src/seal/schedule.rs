//! The key schedule: derives a sealed connection's keys from its handshake, by HKDF.

use aes_gcm::{AesGcm, KeyInit};
use hkdf::Hkdf;
use sha2::Sha256;
use zeroize::Zeroizing;

use super::Seal;
use crate::packet::handshake::{GroupMembership, Handshake, HsExtension};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Initiator,
    Responder,
}

impl Side {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Initiator => Self::Responder,
            Self::Responder => Self::Initiator,
        }
    }

    fn name(self) -> &'static [u8] {
        match self {
            Self::Initiator => b"initiator ",
            Self::Responder => b"responder ",
        }
    }
}

/// The parts of the handshake that the keys depend on, so that nobody on the way can change them.
/// The responder's `nonce` makes the keys of a replayed request differ.
pub(crate) fn transcript(nonce: [u8; 16], request: &Handshake, response: &Handshake) -> Vec<u8> {
    let mut bytes = nonce.to_vec();
    for Handshake { initial_seq, mss, flow_window, socket_id, extensions, .. } in
        [request, response]
    {
        let fixed = [initial_seq.value(), *mss, *flow_window, socket_id.value()];
        let hs = extensions.hs.map(HsExtension::words).unwrap_or_default();
        let group = extensions.group.map(GroupMembership::words).unwrap_or_default();
        bytes.extend([&fixed[..], &hs, &group].concat().into_iter().flat_map(u32::to_be_bytes));
    }
    let stream_id = request.extensions.stream_id.as_ref().map_or(&[][..], |id| id.bytes());
    let filter = response.extensions.filter.as_deref().unwrap_or_default().as_bytes();
    for part in [request.extensions.key_material.as_deref().unwrap_or_default(), stream_id, filter]
    {
        bytes.extend((part.len() as u32).to_be_bytes());
        bytes.extend(part);
    }
    bytes
}

pub(crate) struct Schedule(Hkdf<Sha256>);

impl Schedule {
    /// `secret` is the SEK of the handshake, which is then never used on data.
    pub(crate) fn new(secret: &[u8], transcript: &[u8]) -> Self {
        Self(Hkdf::new(Some(transcript), secret))
    }

    fn derive<const N: usize>(&self, side: Side, purpose: &[u8]) -> Zeroizing<[u8; N]> {
        let mut key = Zeroizing::new([0; N]);
        self.0
            .expand_multi_info(&[b"srt sealed 1 ", side.name(), purpose], &mut *key)
            .expect("keys are far below HKDF's limit");
        key
    }

    /// Shows the initiator that the responder has the passphrase and saw the same handshake.
    pub(crate) fn proof(&self) -> [u8; 16] {
        *self.derive(Side::Responder, b"proof")
    }

    /// The first key of the data that `sender` sends, to be cut to the agreed length.
    pub(crate) fn data_key(&self, sender: Side) -> Zeroizing<[u8; 32]> {
        self.derive(sender, b"data")
    }

    pub(crate) fn seal(&self, ours: Side) -> Box<Seal> {
        let cipher = |sender| AesGcm::new((&*self.derive::<32>(sender, b"control")).into());
        Box::new(Seal {
            sending: cipher(ours),
            receiving: cipher(ours.other()),
            sent: 0,
            received: Default::default(),
        })
    }
}
