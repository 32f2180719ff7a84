//! The handshake packet. Draft section 3.2.1, "Handshake".

use std::net::IpAddr;

pub(crate) use super::handshake_extensions::{
    Extensions, GroupMembership, HsExtension, MAX_TEXT_LEN, SealExtension,
};
use super::{
    Malformed, PacketHeader, control_type, handshake_extensions::put_word_reversed, put_words,
    words,
};
use crate::{KeyLength, RejectCode, SocketId, seq::SeqNo};

const FIXED_LEN: usize = 48;
const REJECTION_BASE: u32 = 1000;

/// Values of [`Handshake::extension_field`].
pub(crate) mod extension_field {
    /// In an induction request: UDT's datagram socket type.
    pub(crate) const DATAGRAM_SOCKET: u16 = 2;
    /// In an induction response: the listener speaks version 5.
    pub(crate) const MAGIC: u16 = 0x4A17;
    /// In a conclusion: an HSREQ or HSRSP follows.
    pub(crate) const HSREQ: u16 = 1;
    /// In a conclusion: key material follows.
    pub(crate) const KMREQ: u16 = 2;
    /// In a conclusion: a stream id, congestion, filter or group extension follows.
    pub(crate) const CONFIG: u16 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HandshakeType {
    /// Opens a rendezvous.
    Waveahand,
    Induction,
    Conclusion,
    /// Ends a rendezvous.
    Agreement,
    Rejection(RejectCode),
    Other(u32),
}

impl HandshakeType {
    fn from_wire(value: u32) -> Self {
        match value {
            0 => Self::Waveahand,
            1 => Self::Induction,
            0xFFFF_FFFE => Self::Agreement,
            u32::MAX => Self::Conclusion,
            REJECTION_BASE..=0x7FFF_FFFF => {
                Self::Rejection(RejectCode::new(value - REJECTION_BASE))
            }
            _ => Self::Other(value),
        }
    }

    fn to_wire(self) -> u32 {
        match self {
            Self::Waveahand => 0,
            Self::Induction => 1,
            Self::Agreement => 0xFFFF_FFFE,
            Self::Conclusion => u32::MAX,
            Self::Rejection(code) => REJECTION_BASE + code.value(),
            Self::Other(value) => value,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Handshake {
    pub(crate) version: u32,
    /// The key size that the sender would like.
    pub(crate) key_length: Option<KeyLength>,
    pub(crate) extension_field: u16,
    pub(crate) initial_seq: SeqNo,
    pub(crate) mss: u32,
    pub(crate) flow_window: u32,
    pub(crate) kind: HandshakeType,
    pub(crate) socket_id: SocketId,
    pub(crate) cookie: u32,
    pub(crate) extensions: Extensions,
}

impl Handshake {
    /// The same fields with another handshake type.
    pub(crate) fn without_extensions(&self, kind: HandshakeType) -> Self {
        Self { kind, extension_field: 0, extensions: Extensions::default(), ..*self }
    }

    /// Whether it answers a request, which no handshake that is meant for a listener does.
    pub(crate) fn is_response(&self) -> bool {
        match self.kind {
            HandshakeType::Induction => self.extension_field == extension_field::MAGIC,
            HandshakeType::Conclusion => self.extensions.hs.is_some_and(|hs| hs.is_response),
            HandshakeType::Rejection(_) => true,
            _ => false,
        }
    }

    pub(crate) fn parse(body: &[u8]) -> Result<Self, Malformed> {
        let (fixed, extensions) = body.split_at_checked(FIXED_LEN).ok_or(Malformed)?;
        let [version, fields, initial_seq, mss, flow_window, kind, socket_id, cookie] =
            words(fixed).ok_or(Malformed)?;
        let kind = HandshakeType::from_wire(kind);
        Ok(Self {
            version,
            key_length: KeyLength::from_bytes(8 * (fields >> 16) as usize),
            extension_field: fields as u16,
            initial_seq: SeqNo::checked(initial_seq).ok_or(Malformed)?,
            mss,
            flow_window,
            kind,
            socket_id: SocketId(socket_id),
            cookie,
            extensions: if kind == HandshakeType::Conclusion {
                Extensions::parse(extensions)?
            } else {
                Extensions::default()
            },
        })
    }

    /// libsrt fills the address field with the recipient's address, not the sender's.
    pub(crate) fn encode(&self, header: PacketHeader, recipient: IpAddr, buf: &mut Vec<u8>) {
        header.put_control_header(control_type::HANDSHAKE, 0, buf);
        let key_length = self.key_length.map_or(0, |length| length.bytes() as u32 / 8);
        put_words(
            &[
                self.version,
                key_length << 16 | u32::from(self.extension_field),
                self.initial_seq.value(),
            ],
            buf,
        );
        put_words(&[self.mss, self.flow_window, self.kind.to_wire()], buf);
        put_words(&[self.socket_id.0, self.cookie], buf);
        let address_end = buf.len() + 16;
        match recipient {
            IpAddr::V4(ip) => put_word_reversed(&ip.octets(), buf),
            IpAddr::V6(ip) => put_word_reversed(&ip.octets(), buf),
        }
        buf.resize(address_end, 0);
        self.extensions.encode(buf);
    }
}
