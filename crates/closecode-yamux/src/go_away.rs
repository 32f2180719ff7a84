//! The last frames of a connection: the close note and the GoAway.

use closecode::{CloseCode, CloseInfo, Message};

use crate::frame::{Header, Kind};

/// Never opened, so that a peer that knows no notes skips them.
pub(crate) const NOTE_STREAM: u32 = u32::MAX;
const NOTE_MAGIC: [u8; 4] = *b"CLSN";
const NOTE_PREFIX_LEN: usize = NOTE_MAGIC.len() + size_of::<u32>();

const YAMUX_PROTOCOL_ERROR: u32 = 1;
const YAMUX_INTERNAL_ERROR: u32 = 2;

/// The number for the GoAway of this reason.
pub(crate) fn code(reason: &CloseInfo) -> u32 {
    // js-libp2p throws away unread data on any GoAway but 0, which an ordinary close must not cause.
    if reason.code() == CloseCode::CLOSE { 0 } else { reason.code().value() }
}

/// The frames that tell the peer this reason.
pub(crate) fn encode(reason: &CloseInfo) -> Vec<u8> {
    let go_away = code(reason);
    let needs_note = go_away != reason.code().value() || reason.message().is_some();
    let mut frames = if needs_note { encode_note(reason) } else { Vec::new() };
    frames.extend(Header::go_away(go_away).encode());
    frames
}

pub(crate) fn encode_note(reason: &CloseInfo) -> Vec<u8> {
    let text = reason.message().map_or("", Message::as_str);
    let length = (NOTE_PREFIX_LEN + text.len()) as u32;
    let header = Header { kind: Kind::Data, flags: 0, stream: NOTE_STREAM, length };
    [&header.encode()[..], &NOTE_MAGIC, &reason.code().value().to_be_bytes(), text.as_bytes()]
        .concat()
}

/// The peer's reason, from its GoAway and the note before it.
pub(crate) fn decode(go_away: u32, note: Option<Note>) -> CloseInfo {
    match note {
        Some(note) if go_away == 0 => note.into_reason(),
        Some(note) => Note { code: go_away, ..note }.into_reason(),
        None => Note { code: go_away, message: None }.into_reason(),
    }
}

pub(crate) struct Note {
    code: u32,
    message: Option<Message>,
}

impl Note {
    /// How much of a body [`parse`](Self::parse) needs: enough to see that a message is too long.
    pub(crate) const PARSED_LEN: usize = NOTE_PREFIX_LEN + Message::MAX_LEN + 1;

    pub(crate) fn is_carried_by(header: Header) -> bool {
        header.kind == Kind::Data && header.flags == 0 && header.stream == NOTE_STREAM
    }

    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let (code, text) = body.strip_prefix(&NOTE_MAGIC)?.split_first_chunk()?;
        Some(Self { code: u32::from_be_bytes(*code), message: Message::from_wire(text) })
    }

    pub(crate) fn into_reason(self) -> CloseInfo {
        let remote = CloseInfo::remote(match self.code {
            YAMUX_PROTOCOL_ERROR => CloseCode::PROTOCOL_VIOLATION,
            code => CloseCode::new(code),
        });
        let reason = match self.code {
            YAMUX_PROTOCOL_ERROR => remote.with_transport_reason("protocol error"),
            YAMUX_INTERNAL_ERROR => remote.with_transport_reason("internal error"),
            _ => remote,
        };
        reason.with_raw(self.code.into()).with_message(self.message.unwrap_or_default())
    }
}
