//! Loss recovery at the receiver (ARQ): telling the sender what has come and what is missing.
//!
//! See draft-sharabayko-srt, section 4.8, "Acknowledgement and Lost Packet Handling". The draft
//! reports a gap at once. As in libsrt, `lossmaxttl` and FEC can put that off; unlike libsrt, the
//! reorder tolerance is fixed at `lossmaxttl` and does not adapt.

mod ack;
mod arrival_rate;
mod loss_list;
mod periodic_nak;

use std::time::{Duration, Instant};

pub(super) use ack::AckState;
use ack::{AckKind, AckSchedule};
use arrival_rate::ArrivalRateEstimator;
use loss_list::LossList;
use periodic_nak::PeriodicNak;

use crate::{
    Config, Mode, Stats,
    fec::Arq,
    handshake::Negotiated,
    packet::{Ack, AckDetails, Data, IPV6_OVERHEAD, PacketHeader, nak},
    seal::SEAL_OVERHEAD,
    seq::SeqSpace,
    timing::{Rtt, earliest},
};

/// How much longer FEC puts off the first report of a loss: by this many packets, or this time.
#[derive(Clone, Copy, Debug, Default)]
struct FecDelay {
    packets: u64,
    time: Duration,
}

#[derive(Debug)]
pub(super) struct ReceiveArq {
    space: SeqSpace,
    acks: AckSchedule,
    losses: LossList,
    periodic_nak: PeriodicNak,
    /// A gap is reported once this many packets have come after it.
    reorder_tolerance: u64,
    /// Absent if FEC is agreed with `arq:never`, and nothing is reported.
    fec_delay: Option<FecDelay>,
    /// The most gaps in one NAK.
    max_nak_entries: usize,
    arrival_rate: ArrivalRateEstimator,
}

impl ReceiveArq {
    pub(super) fn new(
        now: Instant,
        config: &Config,
        negotiated: &Negotiated,
        window: u64,
        rtt: Rtt,
    ) -> Self {
        let latency = negotiated.receive_latency;
        let may_delay_acks = config.live.too_late_drop && config.periodic_nak;
        let has_file_cc = config.mode != Mode::Live;
        Self {
            space: SeqSpace::new(negotiated.receive_seq),
            acks: AckSchedule::new(
                now,
                window,
                rtt,
                latency.filter(|_| may_delay_acks),
                has_file_cc,
            ),
            losses: LossList::new(window),
            periodic_nak: PeriodicNak::new(config),
            reorder_tolerance: config.reorder_tolerance,
            fec_delay: negotiated.fec.map_or(Some(FecDelay::default()), |fec| match fec.arq {
                Arq::Never => None,
                // Waiting for FEC over half the latency would leave a retransmission no time.
                Arq::OnRequest => Some(FecDelay {
                    packets: fec.matrix.size(),
                    time: latency.unwrap_or_default() / 2,
                }),
                Arq::Always => Some(FecDelay::default()),
            }),
            max_nak_entries: (negotiated.mss.saturating_sub(IPV6_OVERHEAD + SEAL_OVERHEAD)
                / nak::MAX_ENTRY_LEN)
                .max(1),
            arrival_rate: ArrivalRateEstimator::default(),
        }
    }

    pub(super) fn configure(&mut self, config: &Config) {
        self.reorder_tolerance = config.reorder_tolerance;
    }

    pub(super) fn disable_delayed_acks(&mut self) {
        self.acks.delayed_ack_latency = None;
    }

    pub(super) fn rtt(&self) -> &Rtt {
        self.acks.rtt()
    }

    pub(super) fn set_receive_delay(&mut self, delay: Duration) {
        self.arrival_rate.receive_delay = delay;
    }

    /// Measures the arrival of any data packet, wanted or not.
    pub(super) fn on_arrival(&mut self, now: Instant, data: &Data<'_>) {
        self.arrival_rate.on_packet(now, data.seq, data.retransmitted, data.payload.len());
    }

    /// Packet `index` has come or been dropped. `end` was one past the highest before it.
    pub(super) fn on_resolved(&mut self, now: Instant, index: u64, end: u64, stats: &mut Stats) {
        if index < end {
            self.losses.remove(index);
            return self.acks.request_light();
        }
        if index > end {
            stats.packets_lost += index - end;
            let wait =
                self.fec_delay.map(|fec| fec.time.max(self.periodic_nak.interval(self.rtt())));
            self.losses.push(end..index, wait.map(|wait| now + wait));
        }
        if let Some(fec) = self.fec_delay {
            self.losses
                .declare_lost(now, index.saturating_sub(self.reorder_tolerance + fec.packets));
        }
    }

    /// Stops asking for the packets before `index`.
    pub(super) fn forget_before(&mut self, index: u64) {
        self.losses.remove_before(index);
    }

    pub(super) fn first_gap_end(&self) -> Option<u64> {
        self.losses.first_end()
    }

    pub(super) fn request_light_ack(&mut self) {
        self.acks.request_light();
    }

    pub(super) fn request_full_ack(&mut self) {
        self.acks.request_full();
    }

    /// Returns the round trip that this measured.
    pub(super) fn on_ackack(&mut self, now: Instant, number: u32) -> Option<Duration> {
        self.acks.on_ackack(now, number)
    }

    pub(super) fn poll_ack(
        &mut self,
        now: Instant,
        state: AckState,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        let (next, number) = match self.acks.poll(now, state) {
            None => return false,
            Some(AckKind::Light) => (state.next, None),
            Some(AckKind::Full { number, next }) => (next, Some(number)),
        };
        let details = number.map(|number| AckDetails {
            number,
            rtt_micros: micros(self.rtt().smoothed()),
            rtt_variance_micros: micros(self.rtt().variance()),
            free_packets: (state.limit - next) as u32,
            rates: self.arrival_rate.rates(),
        });
        stats.acks_sent += u64::from(details.is_some());
        Ack { next: self.space.seq(next), details }.encode(header, buf);
        true
    }

    pub(super) fn poll_nak(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        if self.losses.deadline().is_none_or(|due| now < due) {
            return false;
        }
        nak::encode_header(header, buf);
        let header_end = buf.len();
        let next_report = |earlier| self.periodic_nak.next_report(now, self.acks.rtt(), earlier);
        self.losses.take_due(now, next_report, self.max_nak_entries, |gap| {
            let (first, last) = (self.space.seq(gap.start), self.space.seq(gap.end - 1));
            tracing::trace!(first = first.value(), last = last.value(), "loss reported");
            nak::encode_entry(first, last, buf);
        });
        // The gap that was due may have been filled since.
        if buf.len() == header_end {
            buf.clear();
        }
        stats.naks_sent += u64::from(!buf.is_empty());
        !buf.is_empty()
    }

    pub(super) fn deadline(&self, state: AckState) -> Option<Instant> {
        earliest([self.acks.deadline(state), self.losses.deadline()])
    }
}

fn micros(duration: Duration) -> u32 {
    duration.as_micros().min(i32::MAX as u128) as u32
}
