//! Data packets. Draft section 3.1, "Data Packets".

use super::{HeaderBytes, Malformed, PacketHeader};
use crate::{SocketId, seq::SeqNo};

const FIRST: u32 = 1 << 31;
const LAST: u32 = 1 << 30;
const IN_ORDER: u32 = 1 << 29;
const KEY_SHIFT: u32 = 27;
const RETRANSMITTED: u32 = 1 << 26;
const NUMBER_MASK: u32 = (1 << 26) - 1;

/// The KK field: which of the two current SEKs. The values are those on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyParity {
    Even = 1,
    Odd = 2,
}

impl KeyParity {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Even => Self::Odd,
            Self::Odd => Self::Even,
        }
    }
}

/// The fields of a data packet's header that a retransmission repeats, but for the sequence number
/// and the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DataHeader {
    /// With `last`, the PP field: the packet's position in its message.
    pub(crate) first: bool,
    pub(crate) last: bool,
    pub(crate) in_order: bool,
    pub(crate) key: Option<KeyParity>,
    pub(crate) message_number: u32,
    pub(crate) timestamp: u32,
}

impl DataHeader {
    /// An unencrypted message of one packet, the connection's `ordinal`th.
    pub(crate) fn solo(ordinal: u64, timestamp: u32) -> Self {
        // Message number 0 marks a packet filter's packets, so the count skips it.
        let message_number = (ordinal % u64::from(NUMBER_MASK)) as u32 + 1;
        Self { first: true, last: true, in_order: true, key: None, message_number, timestamp }
    }

    /// An FEC parity packet.
    pub(crate) fn fec(timestamp: u32) -> Self {
        Self { first: true, last: true, in_order: false, key: None, message_number: 0, timestamp }
    }

    pub(crate) fn is_fec(self) -> bool {
        self.message_number == 0
    }

    /// With the number of the message that is `distance` further on.
    pub(crate) fn counted_on(self, distance: i64) -> Self {
        let ordinal =
            (i64::from(self.message_number) - 1 + distance).rem_euclid(NUMBER_MASK.into());
        Self { message_number: ordinal as u32 + 1, ..self }
    }

    pub(crate) fn key_bits(self) -> u8 {
        self.key.map_or(0, |parity| parity as u8)
    }

    pub(crate) fn with_key_bits(self, bits: u8) -> Option<Self> {
        let key = match bits {
            0 => None,
            1 => Some(KeyParity::Even),
            2 => Some(KeyParity::Odd),
            _ => return None,
        };
        Some(Self { key, ..self })
    }

    pub(crate) fn to_bytes(
        self,
        destination: SocketId,
        seq: SeqNo,
        retransmitted: bool,
    ) -> HeaderBytes {
        let flags = [
            (self.first, FIRST),
            (self.last, LAST),
            (self.in_order, IN_ORDER),
            (retransmitted, RETRANSMITTED),
        ];
        let key = u32::from(self.key_bits()) << KEY_SHIFT;
        let info =
            flags.into_iter().fold(
                key | self.message_number,
                |info, (set, bit)| if set { info | bit } else { info },
            );
        PacketHeader { timestamp: self.timestamp, destination }.to_bytes(seq.value(), info)
    }

    pub(crate) fn encode(
        self,
        destination: SocketId,
        seq: SeqNo,
        retransmitted: bool,
        buf: &mut Vec<u8>,
    ) {
        buf.extend_from_slice(&self.to_bytes(destination, seq, retransmitted));
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Data<'a> {
    pub(crate) seq: SeqNo,
    pub(crate) retransmitted: bool,
    pub(crate) header: DataHeader,
    pub(crate) payload: &'a [u8],
}

impl<'a> Data<'a> {
    pub(super) fn parse(
        [seq, info, timestamp]: [u32; 3],
        payload: &'a [u8],
    ) -> Result<Self, Malformed> {
        let has = |bit| info & bit != 0;
        let header = DataHeader {
            first: has(FIRST),
            last: has(LAST),
            in_order: has(IN_ORDER),
            key: None,
            message_number: info & NUMBER_MASK,
            timestamp,
        };
        let header = header.with_key_bits((info >> KEY_SHIFT & 0b11) as u8).ok_or(Malformed)?;
        Ok(Self { seq: SeqNo::wrapping(seq), retransmitted: has(RETRANSMITTED), header, payload })
    }
}
