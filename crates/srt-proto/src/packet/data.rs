use super::{Envelope, Malformed};
use crate::{SocketId, seq::SeqNo};

const FIRST: u32 = 1 << 31;
const LAST: u32 = 1 << 30;
const IN_ORDER: u32 = 1 << 29;
const KEY_SHIFT: u32 = 27;
const RETRANSMITTED: u32 = 1 << 26;
const NUMBER_MASK: u32 = (1 << 26) - 1;

/// Which of the two current keys. The values are those on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parity {
    Even = 1,
    Odd = 2,
}

impl Parity {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Even => Self::Odd,
            Self::Odd => Self::Even,
        }
    }
}

/// What a data packet says of itself, and repeats when it is sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    /// The first packet of its message.
    pub(crate) first: bool,
    pub(crate) last: bool,
    pub(crate) in_order: bool,
    pub(crate) key: Option<Parity>,
    pub(crate) number: u32,
    pub(crate) timestamp: u32,
}

impl Label {
    /// A whole message in the clear, the connection's `ordinal`th.
    pub(crate) fn whole(ordinal: u64, timestamp: u32) -> Self {
        // Message number 0 marks a packet filter's packets, so the count skips it.
        let number = (ordinal % u64::from(NUMBER_MASK)) as u32 + 1;
        Self { first: true, last: true, in_order: true, key: None, number, timestamp }
    }

    pub(crate) fn encode(
        self,
        destination: SocketId,
        seq: SeqNo,
        retransmitted: bool,
        buf: &mut Vec<u8>,
    ) {
        let flags = [
            (self.first, FIRST),
            (self.last, LAST),
            (self.in_order, IN_ORDER),
            (retransmitted, RETRANSMITTED),
        ];
        let key = self.key.map_or(0, |parity| parity as u32) << KEY_SHIFT;
        let info = flags
            .into_iter()
            .fold(key | self.number, |info, (set, bit)| if set { info | bit } else { info });
        Envelope { timestamp: self.timestamp, destination }.put_header(seq.value(), info, buf);
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Data<'a> {
    pub(crate) seq: SeqNo,
    pub(crate) retransmitted: bool,
    pub(crate) label: Label,
    pub(crate) payload: &'a [u8],
}

impl<'a> Data<'a> {
    pub(super) fn parse(
        [seq, info, timestamp]: [u32; 3],
        payload: &'a [u8],
    ) -> Result<Self, Malformed> {
        let key = match info >> KEY_SHIFT & 0b11 {
            0 => None,
            1 => Some(Parity::Even),
            2 => Some(Parity::Odd),
            _ => return Err(Malformed),
        };
        let has = |bit| info & bit != 0;
        let label = Label {
            first: has(FIRST),
            last: has(LAST),
            in_order: has(IN_ORDER),
            key,
            number: info & NUMBER_MASK,
            timestamp,
        };
        Ok(Self { seq: SeqNo::wrapping(seq), retransmitted: has(RETRANSMITTED), label, payload })
    }
}
