//! Control type 0x7FFF, whose subtypes carry what SRT added to UDT.

use super::{CONTROL_BIT, PacketHeader, control_type, reverse_words};

const KEY_REQUEST: u16 = 3;
const KEY_RESPONSE: u16 = 4;
const USER_DATA: u16 = 5;
/// Ours. In ASCII it reads "CL".
const SEALED: u16 = 0x434C;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extension<'a> {
    KmRequest(&'a [u8]),
    KmResponse(&'a [u8]),
    /// When received, `body` is still in wire order; see [`user_data_from_wire`].
    UserData {
        kind: u32,
        body: &'a [u8],
    },
    /// Another control packet, encrypted.
    Sealed(&'a [u8]),
}

impl<'a> Extension<'a> {
    /// The first half of a sealed packet's header.
    pub(crate) const SEALED_KIND: [u8; 8] = ((0xFFFF_0000 | SEALED as u64) << 32).to_be_bytes();

    pub(super) fn parse(subtype: u16, info: u32, body: &'a [u8]) -> Option<Self> {
        match subtype {
            KEY_REQUEST => Some(Self::KmRequest(body)),
            KEY_RESPONSE => Some(Self::KmResponse(body)),
            USER_DATA => Some(Self::UserData { kind: info, body }),
            SEALED => Some(Self::Sealed(body)),
            _ => None,
        }
    }

    pub(crate) fn encode(self, header: PacketHeader, buf: &mut Vec<u8>) {
        let (subtype, info, body) = match self {
            Self::KmRequest(body) => (KEY_REQUEST, 0, body),
            Self::KmResponse(body) => (KEY_RESPONSE, 0, body),
            Self::UserData { kind, body } => (USER_DATA, kind, body),
            Self::Sealed(body) => (SEALED, 0, body),
        };
        header.put_header(
            CONTROL_BIT | u32::from(control_type::EXTENSION) << 16 | u32::from(subtype),
            info,
            buf,
        );
        let start = buf.len();
        buf.extend_from_slice(body);
        if subtype == USER_DATA {
            reverse_words(&mut buf[start..]);
        }
    }
}

pub(crate) fn user_data_from_wire(body: &[u8]) -> Vec<u8> {
    let mut data = body.to_vec();
    reverse_words(&mut data);
    data
}
