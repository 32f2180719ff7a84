//! The extensions of a conclusion. Draft sections 3.2.1.1, "Handshake Extension Message", to
//! 3.2.1.4, "Group Membership Extension". The seal extension and the `SEALS` flag are ours.

use super::{Malformed, pad_to_words, put_words, reverse_words, words};
use crate::{GroupKind, SocketId, stream_id::StreamId};

mod extension_type {
    pub(super) const HSREQ: u16 = 1;
    pub(super) const HSRSP: u16 = 2;
    pub(super) const KMREQ: u16 = 3;
    pub(super) const KMRSP: u16 = 4;
    pub(super) const SID: u16 = 5;
    pub(super) const CONGESTION: u16 = 6;
    pub(super) const FILTER: u16 = 7;
    pub(super) const GROUP: u16 = 8;
    /// Ours. In ASCII it reads "CL".
    pub(super) const SEAL: u16 = 0x434C;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extensions {
    pub(crate) hs: Option<HsExtension>,
    pub(crate) stream_id: Option<StreamId>,
    /// Absent means `live`.
    pub(crate) congestion: Option<String>,
    /// A KMREQ beside an HSREQ, and a KMRSP beside an HSRSP.
    pub(crate) key_material: Option<Vec<u8>>,
    pub(crate) filter: Option<String>,
    pub(crate) group: Option<GroupMembership>,
    pub(crate) seal: Option<SealExtension>,
}

/// Says that the connection is a link of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupMembership {
    /// The sender's own id for the group.
    pub(crate) id: SocketId,
    /// `None` for a type or a flag that we do not know.
    pub(crate) kind: Option<GroupKind>,
    pub(crate) weight: u16,
}

impl GroupMembership {
    pub(crate) fn words(self) -> [u32; 2] {
        let kind = self.kind.map_or(0, GroupKind::to_wire);
        [self.id.0, u32::from(kind) << 24 | u32::from(self.weight)]
    }
}

/// A responder's consent to sealed control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SealExtension {
    pub(crate) nonce: [u8; 16],
    pub(crate) proof: [u8; 16],
}

impl SealExtension {
    /// With the version. Nobody assigns extension types, so a vendor may have chosen ours too.
    const MAGIC: &[u8] = b"SEAL\0\0\0\x01";

    fn parse(content: &[u8]) -> Option<Self> {
        let (&[nonce, proof, ..], _) = content.strip_prefix(Self::MAGIC)?.as_chunks() else {
            return None;
        };
        Some(Self { nonce, proof })
    }
}

/// The HSREQ or HSRSP. Its flags have the names of draft section 3.2.1.1.1, "Handshake Extension
/// Message Flags".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HsExtension {
    pub(crate) is_response: bool,
    /// Major, minor and patch, a byte each.
    pub(crate) srt_version: u32,
    pub(crate) flags: u32,
    /// Of the receiver at the end that sends this, in milliseconds.
    pub(crate) own_latency: u16,
    /// Of the other end's receiver.
    pub(crate) peer_latency: u16,
}

impl HsExtension {
    pub(crate) const TSBPDSND: u32 = 1;
    pub(crate) const TSBPDRCV: u32 = 1 << 1;
    /// Set by every peer since 1.3, whether or not it encrypts.
    pub(crate) const CRYPT: u32 = 1 << 2;
    pub(crate) const TLPKTDROP: u32 = 1 << 3;
    pub(crate) const PERIODICNAK: u32 = 1 << 4;
    pub(crate) const REXMITFLG: u32 = 1 << 5;
    pub(crate) const STREAM: u32 = 1 << 6;
    pub(crate) const PACKET_FILTER: u32 = 1 << 7;
    /// Ours: an initiator offers sealed control.
    pub(crate) const SEALS: u32 = 1 << 30;

    pub(crate) fn words(self) -> [u32; 3] {
        let latencies = u32::from(self.own_latency) << 16 | u32::from(self.peer_latency);
        [self.srt_version, self.flags, latencies]
    }
}

impl Extensions {
    pub(super) fn parse(mut rest: &[u8]) -> Result<Self, Malformed> {
        let mut extensions = Self::default();
        while let Some([header]) = words(rest) {
            let len = 4 * usize::from(header as u16);
            let (content, after) = rest[4..].split_at_checked(len).ok_or(Malformed)?;
            rest = after;
            match (header >> 16) as u16 {
                kind @ (extension_type::HSREQ | extension_type::HSRSP) => {
                    let [srt_version, flags, latencies] = words(content).ok_or(Malformed)?;
                    let is_response = kind == extension_type::HSRSP;
                    let (own_latency, peer_latency) = ((latencies >> 16) as u16, latencies as u16);
                    extensions.hs = Some(HsExtension {
                        is_response,
                        srt_version,
                        flags,
                        own_latency,
                        peer_latency,
                    });
                }
                extension_type::KMREQ | extension_type::KMRSP => {
                    extensions.key_material = Some(content.to_vec())
                }
                extension_type::SID => {
                    let id = parse_bytes(content)?;
                    extensions.stream_id = (!id.is_empty()).then(|| StreamId::new(&id));
                }
                extension_type::CONGESTION => extensions.congestion = Some(parse_text(content)?),
                extension_type::FILTER => extensions.filter = Some(parse_text(content)?),
                extension_type::GROUP => {
                    let [id, details] = words(content).ok_or(Malformed)?;
                    let [kind, flags, ..] = details.to_be_bytes();
                    let kind = GroupKind::from_wire(kind).filter(|_| flags == 0);
                    extensions.group =
                        Some(GroupMembership { id: SocketId(id), kind, weight: details as u16 });
                }
                extension_type::SEAL => extensions.seal = SealExtension::parse(content),
                // Vendors add extensions of their own.
                _ => {}
            }
        }
        Ok(extensions)
    }

    pub(super) fn encode(&self, buf: &mut Vec<u8>) {
        if let Some(hs) = self.hs {
            let kind = if hs.is_response { extension_type::HSRSP } else { extension_type::HSREQ };
            put_extension_header(kind, 12, buf);
            put_words(&hs.words(), buf);
            if let Some(keys) = &self.key_material {
                let kind =
                    if hs.is_response { extension_type::KMRSP } else { extension_type::KMREQ };
                put_extension_header(kind, keys.len(), buf);
                buf.extend_from_slice(keys);
            }
        }
        for (kind, text) in [
            (extension_type::SID, self.stream_id.as_ref().map(StreamId::bytes)),
            (extension_type::CONGESTION, self.congestion.as_deref().map(str::as_bytes)),
            (extension_type::FILTER, self.filter.as_deref().map(str::as_bytes)),
        ] {
            if let Some(text) = text {
                put_extension_header(kind, text.len(), buf);
                put_word_reversed(text, buf);
            }
        }
        if let Some(group) = self.group {
            put_extension_header(extension_type::GROUP, 8, buf);
            put_words(&group.words(), buf);
        }
        if let Some(SealExtension { nonce, proof }) = &self.seal {
            let content = [SealExtension::MAGIC, nonce, proof].concat();
            put_extension_header(extension_type::SEAL, content.len(), buf);
            buf.extend_from_slice(&content);
        }
    }

    /// Whether there is a stream id, congestion, filter or group extension.
    pub(crate) fn has_config(&self) -> bool {
        self.stream_id.is_some()
            || self.congestion.is_some()
            || self.filter.is_some()
            || self.group.is_some()
    }
}

/// The longest text extension: a stream id.
pub(crate) const MAX_TEXT_LEN: usize = 512;

fn parse_text(content: &[u8]) -> Result<String, Malformed> {
    Ok(String::from_utf8_lossy(&parse_bytes(content)?).into_owned())
}

fn parse_bytes(content: &[u8]) -> Result<Vec<u8>, Malformed> {
    if content.len() > MAX_TEXT_LEN {
        return Err(Malformed);
    }
    let mut text = Vec::with_capacity(content.len());
    put_word_reversed(content, &mut text);
    while text.pop_if(|byte| *byte == 0).is_some() {}
    Ok(text)
}

fn put_extension_header(kind: u16, content_len: usize, buf: &mut Vec<u8>) {
    put_words(&[u32::from(kind) << 16 | content_len.div_ceil(4) as u32], buf);
}

pub(super) fn put_word_reversed(bytes: &[u8], buf: &mut Vec<u8>) {
    let start = buf.len();
    buf.extend_from_slice(bytes);
    pad_to_words(start, buf);
    reverse_words(&mut buf[start..]);
}
