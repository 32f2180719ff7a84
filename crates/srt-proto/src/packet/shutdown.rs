//! SHUTDOWN. Draft section 3.2.7, "Shutdown", gives it no content. Ours carries a close code and a
//! message, as SPEC.md describes.

use super::{Malformed, PacketHeader, control_type, pad_to_words, put_words, words};
use crate::seq::SeqNo;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shutdown<'a> {
    pub(crate) code: u32,
    /// Empty if there is none.
    pub(crate) message: &'a [u8],
    /// Only under a seal: the sequence number after the sender's last packet.
    pub(crate) end: SeqNo,
}

impl<'a> Shutdown<'a> {
    pub(crate) const MAX_MESSAGE_LEN: usize = 256;

    pub(super) fn parse(info: u32, body: &'a [u8]) -> Result<Self, Malformed> {
        let end = SeqNo::wrapping(info);
        if body.is_empty() {
            return Ok(Self { code: 0, message: &[], end });
        }
        let [code] = words(body).ok_or(Malformed)?;
        Ok(Self { code, message: Self::parse_message(&body[4..]).unwrap_or_default(), end })
    }

    /// A message that is cut short or too long is left out, and the code stands.
    fn parse_message(part: &[u8]) -> Option<&[u8]> {
        let (len, text) = part.split_first_chunk()?;
        let len = usize::from(u16::from_be_bytes(*len));
        text.get(..len).filter(|_| len <= Self::MAX_MESSAGE_LEN)
    }

    pub(crate) fn encode(&self, header: PacketHeader, buf: &mut Vec<u8>) {
        header.put_control_header(control_type::SHUTDOWN, self.end.value(), buf);
        put_words(&[self.code], buf);
        if !self.message.is_empty() {
            let start = buf.len();
            buf.extend_from_slice(&(self.message.len() as u16).to_be_bytes());
            buf.extend_from_slice(self.message);
            pad_to_words(start, buf);
        }
    }
}
