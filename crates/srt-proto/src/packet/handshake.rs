//! The handshake packet and its extension blocks.

use std::net::IpAddr;

use super::{Envelope, Malformed, control_type, pad_to_words, put_words, reverse_words, words};
use crate::{KeyLength, RejectCode, SocketId, seq::SeqNo};

const FIXED_LEN: usize = 48;
const REJECTION_BASE: u32 = 1000;

mod block {
    pub(super) const OPTIONS_REQUEST: u16 = 1;
    pub(super) const OPTIONS_RESPONSE: u16 = 2;
    pub(super) const KEY_REQUEST: u16 = 3;
    pub(super) const KEY_RESPONSE: u16 = 4;
    pub(super) const STREAM_ID: u16 = 5;
    pub(super) const CONGESTION: u16 = 6;
    pub(super) const FILTER: u16 = 7;
    pub(super) const GROUP: u16 = 8;
}

/// Values of [`Handshake::extension_field`].
pub(crate) mod extension_field {
    /// In an induction request: UDT's datagram socket type.
    pub(crate) const DATAGRAM_SOCKET: u16 = 2;
    /// In an induction response: the listener speaks version 5.
    pub(crate) const MAGIC: u16 = 0x4A17;
    /// In a conclusion: an options block follows.
    pub(crate) const HAS_OPTIONS: u16 = 1;
    /// In a conclusion: key material follows.
    pub(crate) const HAS_KEYS: u16 = 2;
    /// In a conclusion: a stream id, congestion, filter or group block follows.
    pub(crate) const HAS_CONFIG: u16 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Opens a rendezvous.
    Wave,
    Induction,
    Conclusion,
    /// Ends a rendezvous.
    Agreement,
    Rejection(RejectCode),
    Other(u32),
}

impl Kind {
    fn from_wire(value: u32) -> Self {
        match value {
            0 => Self::Wave,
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
            Self::Wave => 0,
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
    pub(crate) kind: Kind,
    pub(crate) socket_id: SocketId,
    pub(crate) cookie: u32,
    pub(crate) blocks: Blocks,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Blocks {
    pub(crate) options: Option<Options>,
    pub(crate) stream_id: Option<String>,
    /// Absent means `live`.
    pub(crate) congestion: Option<String>,
    /// A request or a response, as the options are.
    pub(crate) key_material: Option<Vec<u8>>,
    pub(crate) has_filter: bool,
    pub(crate) has_group: bool,
}

/// The HSREQ or HSRSP block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Options {
    pub(crate) is_response: bool,
    /// Major, minor and patch, a byte each.
    pub(crate) srt_version: u32,
    pub(crate) flags: u32,
    /// Of the receiver at the end that sends this block, in milliseconds.
    pub(crate) own_latency: u16,
    /// Of the other end's receiver.
    pub(crate) peer_latency: u16,
}

impl Options {
    pub(crate) const SENDS_TIMED: u32 = 1;
    pub(crate) const RECEIVES_TIMED: u32 = 1 << 1;
    /// Set by every peer since 1.3, whether or not it encrypts.
    pub(crate) const KNOWS_KEY_BITS: u32 = 1 << 2;
    pub(crate) const DROPS_LATE: u32 = 1 << 3;
    pub(crate) const REPEATS_NAKS: u32 = 1 << 4;
    pub(crate) const MARKS_RETRANSMISSIONS: u32 = 1 << 5;
    pub(crate) const STREAM_MODE: u32 = 1 << 6;
}

impl Handshake {
    /// The same fields as another kind of packet, without the blocks.
    pub(crate) fn bare(&self, kind: Kind) -> Self {
        Self { kind, extension_field: 0, blocks: Blocks::default(), ..*self }
    }

    pub(crate) fn parse(body: &[u8]) -> Result<Self, Malformed> {
        let (fixed, blocks) = body.split_at_checked(FIXED_LEN).ok_or(Malformed)?;
        let [version, fields, initial_seq, mss, flow_window, kind, socket_id, cookie] =
            words(fixed).ok_or(Malformed)?;
        let kind = Kind::from_wire(kind);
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
            blocks: if kind == Kind::Conclusion {
                Blocks::parse(blocks)?
            } else {
                Blocks::default()
            },
        })
    }

    /// libsrt fills the address field with the recipient's address, not the sender's.
    pub(crate) fn encode(&self, envelope: Envelope, recipient: IpAddr, buf: &mut Vec<u8>) {
        envelope.put_control_header(control_type::HANDSHAKE, 0, buf);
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
        self.blocks.encode(buf);
    }
}

impl Blocks {
    fn parse(mut rest: &[u8]) -> Result<Self, Malformed> {
        let mut blocks = Self::default();
        while let Some([header]) = words(rest) {
            let len = 4 * usize::from(header as u16);
            let (content, after) = rest[4..].split_at_checked(len).ok_or(Malformed)?;
            rest = after;
            match (header >> 16) as u16 {
                kind @ (block::OPTIONS_REQUEST | block::OPTIONS_RESPONSE) => {
                    let [srt_version, flags, latencies] = words(content).ok_or(Malformed)?;
                    let is_response = kind == block::OPTIONS_RESPONSE;
                    let (own_latency, peer_latency) = ((latencies >> 16) as u16, latencies as u16);
                    blocks.options = Some(Options {
                        is_response,
                        srt_version,
                        flags,
                        own_latency,
                        peer_latency,
                    });
                }
                block::KEY_REQUEST | block::KEY_RESPONSE => {
                    blocks.key_material = Some(content.to_vec())
                }
                block::STREAM_ID => blocks.stream_id = Some(parse_text(content)?),
                block::CONGESTION => blocks.congestion = Some(parse_text(content)?),
                block::FILTER => blocks.has_filter = true,
                block::GROUP => blocks.has_group = true,
                // Vendors add blocks of their own.
                _ => {}
            }
        }
        Ok(blocks)
    }

    fn encode(&self, buf: &mut Vec<u8>) {
        if let Some(options) = self.options {
            let kind =
                if options.is_response { block::OPTIONS_RESPONSE } else { block::OPTIONS_REQUEST };
            put_block_header(kind, 12, buf);
            let latencies = u32::from(options.own_latency) << 16 | u32::from(options.peer_latency);
            put_words(&[options.srt_version, options.flags, latencies], buf);
            if let Some(keys) = &self.key_material {
                let kind =
                    if options.is_response { block::KEY_RESPONSE } else { block::KEY_REQUEST };
                put_block_header(kind, keys.len(), buf);
                buf.extend_from_slice(keys);
            }
        }
        for (kind, text) in
            [(block::STREAM_ID, &self.stream_id), (block::CONGESTION, &self.congestion)]
        {
            if let Some(text) = text {
                put_block_header(kind, text.len(), buf);
                put_word_reversed(text.as_bytes(), buf);
            }
        }
    }
}

/// The longest text block: a stream id.
pub(crate) const MAX_TEXT_LEN: usize = 512;

fn parse_text(content: &[u8]) -> Result<String, Malformed> {
    if content.len() > MAX_TEXT_LEN {
        return Err(Malformed);
    }
    let mut text = Vec::with_capacity(content.len());
    put_word_reversed(content, &mut text);
    Ok(String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned())
}

fn put_block_header(kind: u16, content_len: usize, buf: &mut Vec<u8>) {
    put_words(&[u32::from(kind) << 16 | content_len.div_ceil(4) as u32], buf);
}

fn put_word_reversed(bytes: &[u8], buf: &mut Vec<u8>) {
    let start = buf.len();
    buf.extend_from_slice(bytes);
    pad_to_words(start, buf);
    reverse_words(&mut buf[start..]);
}
