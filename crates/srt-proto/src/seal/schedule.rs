//! Derives a sealed connection's keys from its handshake.

use hkdf::Hkdf;
use sha2::Sha256;
use zeroize::Zeroizing;

use super::Seal;
use crate::SocketId;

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
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transcript<'a> {
    pub(crate) initiator: SocketId,
    pub(crate) responder: SocketId,
    /// The responder's. It makes the keys of a replayed request differ.
    pub(crate) nonce: [u8; 16],
    pub(crate) key_material: &'a [u8],
    pub(crate) stream_id: &'a str,
}

pub(crate) struct Schedule(Hkdf<Sha256>);

impl Schedule {
    /// `secret` is the data key of the handshake, which is then never used on data.
    pub(crate) fn new(secret: &[u8], transcript: &Transcript<'_>) -> Self {
        let salt = [
            &transcript.nonce[..],
            &transcript.initiator.value().to_be_bytes(),
            &transcript.responder.value().to_be_bytes(),
            // Key material states its own length.
            transcript.key_material,
            transcript.stream_id.as_bytes(),
        ];
        Self(Hkdf::new(Some(&salt.concat()), secret))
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
        Box::new(Seal {
            send_key: self.derive(ours, b"control"),
            receive_key: self.derive(ours.other(), b"control"),
            sent: 0,
            received: Default::default(),
        })
    }
}
