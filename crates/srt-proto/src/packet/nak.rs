//! Loss reports: single numbers, and ranges whose first word has its top bit set. Draft section
//! 3.2.5, "NAK (Negative Acknowledgement or Loss Report)", and the appendix "Packet Sequence List
//! Coding".

use super::{Malformed, PacketHeader, control_type, put_words};
use crate::seq::SeqNo;

const RANGE_BIT: u32 = 1 << 31;

/// The most bytes that one entry takes.
pub(crate) const MAX_ENTRY_LEN: usize = 8;

/// Yields the first and last number of each entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LossReport<'a>(&'a [[u8; 4]]);

impl<'a> LossReport<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let (words @ [_, ..], []) = body.as_chunks() else { return Err(Malformed) };
        let mut rest = Self(words);
        while rest.next().is_some() {}
        if rest.0.is_empty() { Ok(Self(words)) } else { Err(Malformed) }
    }
}

impl Iterator for LossReport<'_> {
    type Item = (SeqNo, SeqNo);

    fn next(&mut self) -> Option<Self::Item> {
        let first = u32::from_be_bytes(*self.0.first()?);
        let len = if first & RANGE_BIT == 0 { 1 } else { 2 };
        let last = SeqNo::checked(u32::from_be_bytes(*self.0.get(len - 1)?))?;
        self.0 = &self.0[len..];
        Some((SeqNo::wrapping(first), last))
    }
}

pub(crate) fn encode_header(header: PacketHeader, buf: &mut Vec<u8>) {
    header.put_control_header(control_type::NAK, 0, buf);
}

pub(crate) fn encode_entry(first: SeqNo, last: SeqNo, buf: &mut Vec<u8>) {
    if first != last {
        put_words(&[first.value() | RANGE_BIT], buf);
    }
    put_words(&[last.value()], buf);
}
