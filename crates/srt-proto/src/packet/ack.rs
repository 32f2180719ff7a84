//! Full, small and light ACKs. Draft section 3.2.4, "ACK (Acknowledgment)".

use std::time::Duration;

use super::{Malformed, PacketHeader, control_type, put_words, words};
use crate::{seq::SeqNo, timing::Rtt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ack {
    /// Everything before this packet has arrived.
    pub(crate) next: SeqNo,
    /// A light ACK has none, and is not confirmed.
    pub(crate) details: Option<AckDetails>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AckDetails {
    pub(crate) number: u32,
    pub(crate) rtt_micros: u32,
    pub(crate) rtt_variance_micros: u32,
    /// How many packets from `next` on the receiver has room for.
    pub(crate) free_packets: u32,
    /// Zero where the ACK is too short to hold them.
    pub(crate) rates: ArrivalRates,
}

/// What libsrt's congestion control steers by, each per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ArrivalRates {
    pub(crate) packets: u32,
    pub(crate) capacity_packets: u32,
    pub(crate) bytes: u32,
}

impl AckDetails {
    /// The round trip, if the peer has measured one that can be believed.
    pub(crate) fn rtt(self) -> Option<Duration> {
        let rtt = Duration::from_micros(self.rtt_micros.into());
        (rtt != Rtt::UNMEASURED.smoothed() && rtt <= Duration::from_secs(10)).then_some(rtt)
    }
}

impl Ack {
    pub(super) fn parse(number: u32, body: &[u8]) -> Result<Self, Malformed> {
        let [next] = words(body).ok_or(Malformed)?;
        let next = SeqNo::checked(next).ok_or(Malformed)?;
        if body.len() == 4 {
            return Ok(Self { next, details: None });
        }
        let [_, rtt_micros, rtt_variance_micros, free_packets] = words(body).ok_or(Malformed)?;
        let optional =
            |index: usize| body.get(4 * index..).and_then(words).map_or(0, |[word]| word);
        let rates = ArrivalRates {
            packets: optional(4),
            capacity_packets: optional(5),
            bytes: optional(6),
        };
        let details = AckDetails { number, rtt_micros, rtt_variance_micros, free_packets, rates };
        Ok(Self { next, details: Some(details) })
    }

    pub(crate) fn encode(&self, header: PacketHeader, buf: &mut Vec<u8>) {
        let number = self.details.map_or(0, |details| details.number);
        header.put_control_header(control_type::ACK, number, buf);
        put_words(&[self.next.value()], buf);
        if let Some(AckDetails { rtt_micros, rtt_variance_micros, free_packets, rates, .. }) =
            self.details
        {
            put_words(&[rtt_micros, rtt_variance_micros, free_packets], buf);
            put_words(&[rates.packets, rates.capacity_packets, rates.bytes], buf);
        }
    }
}
