//! Control type 0x7FFF, whose subtypes carry what SRT added to UDT.

use super::{CONTROL_BIT, Envelope, control_type, reverse_words};

const KEY_REQUEST: u16 = 3;
const KEY_RESPONSE: u16 = 4;
const USER_DATA: u16 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extension<'a> {
    KeyRequest(&'a [u8]),
    KeyResponse(&'a [u8]),
    /// When received, `body` is still in wire order; see [`user_data_from_wire`].
    UserData {
        kind: u32,
        body: &'a [u8],
    },
}

impl<'a> Extension<'a> {
    pub(super) fn parse(subtype: u16, info: u32, body: &'a [u8]) -> Option<Self> {
        match subtype {
            KEY_REQUEST => Some(Self::KeyRequest(body)),
            KEY_RESPONSE => Some(Self::KeyResponse(body)),
            USER_DATA => Some(Self::UserData { kind: info, body }),
            _ => None,
        }
    }

    pub(crate) fn encode(self, envelope: Envelope, buf: &mut Vec<u8>) {
        let (subtype, info, body) = match self {
            Self::KeyRequest(body) => (KEY_REQUEST, 0, body),
            Self::KeyResponse(body) => (KEY_RESPONSE, 0, body),
            Self::UserData { kind, body } => (USER_DATA, kind, body),
        };
        envelope.put_header(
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
