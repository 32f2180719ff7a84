use super::{Envelope, Malformed};
use crate::seq::SeqNo;

const WHOLE_MESSAGE: u32 = 0b11 << 30;
const IN_ORDER: u32 = 1 << 29;
const KEY_BITS: u32 = 0b11 << 27;
const RETRANSMITTED: u32 = 1 << 26;
const MESSAGE_NUMBERS: u64 = (1 << 26) - 1;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Data<'a> {
    pub(crate) seq: SeqNo,
    pub(crate) retransmitted: bool,
    pub(crate) payload: &'a [u8],
}

impl<'a> Data<'a> {
    pub(super) fn parse(seq: u32, info: u32, payload: &'a [u8]) -> Result<Self, Malformed> {
        // No key was agreed, and ciphertext must not reach the reader as data.
        if info & KEY_BITS != 0 {
            return Err(Malformed);
        }
        Ok(Self { seq: SeqNo::wrapping(seq), retransmitted: info & RETRANSMITTED != 0, payload })
    }

    /// Writes the header of a packet that is a whole message, the connection's `ordinal`th.
    pub(crate) fn encode_header(
        envelope: Envelope,
        seq: SeqNo,
        ordinal: u64,
        retransmitted: bool,
        buf: &mut Vec<u8>,
    ) {
        // Message number 0 marks a packet filter's packets, so the count skips it.
        let number = (ordinal % MESSAGE_NUMBERS) as u32 + 1;
        let again = if retransmitted { RETRANSMITTED } else { 0 };
        envelope.put_header(seq.value(), WHOLE_MESSAGE | IN_ORDER | again | number, buf);
    }
}
