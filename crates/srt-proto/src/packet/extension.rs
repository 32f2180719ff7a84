//! The user-defined control type, 0x7FFF, of draft section 3.2, "Control Packets". Its subtypes
//! carry the KMREQ and KMRSP of a key refresh and, beyond the draft, user data and sealed control
//! packets.

use super::{CONTROL_BIT, PacketHeader, control_type, reverse_words};

const KMREQ: u16 = 3;
const KMRSP: u16 = 4;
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
            KMREQ => Some(Self::KmRequest(body)),
            KMRSP => Some(Self::KmResponse(body)),
            USER_DATA => Some(Self::UserData { kind: info, body }),
            SEALED => Some(Self::Sealed(body)),
            _ => None,
        }
    }

    pub(crate) fn encode(self, header: PacketHeader, buf: &mut Vec<u8>) {
        let (subtype, info, body) = match self {
            Self::KmRequest(body) => (KMREQ, 0, body),
            Self::KmResponse(body) => (KMRSP, 0, body),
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
