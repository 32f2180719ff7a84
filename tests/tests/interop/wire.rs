//! Losing chosen data packets in the relay, and counting what passes.

use std::sync::{Arc, Mutex};

use closecode_tests::relay::Relay;

const SEQ_MASK: u32 = u32::MAX >> 1;
const RETRANSMITTED: u32 = 1 << 26;

/// The header of a data packet.
pub(crate) struct DataHeader {
    pub(crate) seq: u32,
    pub(crate) is_parity: bool,
    pub(crate) is_retransmitted: bool,
}

impl DataHeader {
    pub(crate) fn parse(datagram: &[u8]) -> Option<Self> {
        let (&[seq, flags, ..], _) = datagram.as_chunks::<4>() else { return None };
        let (seq, flags) = (u32::from_be_bytes(seq), u32::from_be_bytes(flags));
        (seq <= SEQ_MASK).then_some(Self {
            seq,
            is_parity: flags % RETRANSMITTED == 0,
            is_retransmitted: flags & RETRANSMITTED != 0,
        })
    }
}

/// Of one direction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen {
    first_seq: Option<u32>,
    /// Not counting parity.
    pub(crate) lost: u64,
    pub(crate) retransmitted: u64,
    /// Retransmissions of what was lost here. A late ACK can cause others.
    pub(crate) repairs: u64,
}

pub(crate) struct Wire(Arc<Mutex<[Seen; 2]>>);

impl Wire {
    /// In both directions, drops the first copy of each message whose number `is_lost` picks.
    pub(crate) fn losing(relay: &Relay, is_lost: fn(u32) -> bool) -> Self {
        Self::losing_with_parity(relay, move |number, is_parity| !is_parity && is_lost(number))
    }

    /// A parity packet has the number of the last message that it covers.
    pub(crate) fn losing_with_parity(
        relay: &Relay,
        is_lost: impl Fn(u32, bool) -> bool + Send + 'static,
    ) -> Self {
        let directions = Arc::new(Mutex::new([Seen::default(); 2]));
        let wire = Self(directions.clone());
        relay.drop_if(move |to_server, datagram| {
            let Some(header) = DataHeader::parse(datagram) else { return false };
            let seen = &mut directions.lock().unwrap()[usize::from(to_server)];
            let number = header.seq.wrapping_sub(*seen.first_seq.get_or_insert(header.seq));
            let is_picked = is_lost(number & SEQ_MASK, header.is_parity);
            let drops = is_picked && !header.is_retransmitted;
            seen.repairs += u64::from(is_picked && header.is_retransmitted);
            seen.lost += u64::from(drops && !header.is_parity);
            seen.retransmitted += u64::from(header.is_retransmitted);
            drops
        });
        wire
    }

    /// Towards the caller, and towards the listener.
    pub(crate) fn seen(&self) -> [Seen; 2] {
        *self.0.lock().unwrap()
    }
}
