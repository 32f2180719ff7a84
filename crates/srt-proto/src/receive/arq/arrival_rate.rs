//! The receiving rate and link capacity in a full ACK.
//!
//! See draft-sharabayko-srt, section 5.2.1.3, "Link Capacity and Receiving Rate Estimation". The
//! receiving rate is a plain mean here, without libsrt's median filter. Our sender has no use for
//! either, but libsrt's sets its window and its pace by them.
//!
//! The packets of one GRO batch have the same arrival time. All that is known of them is that they came
//! since the batch before, so for the capacity a batch is measured as a whole.

use std::time::{Duration, Instant};

use crate::{packet::ArrivalRates, seq::SeqNo};

/// libsrt sends the packet whose number is a multiple of this, and the next, back to back.
const PROBE_PERIOD: u32 = 16;
/// What is reported until there is a measurement. libsrt starts from 16 packets a second, and if a
/// loss comes before it has heard better, it stays near that for minutes. It weighs a report by 1/8.
const ASSUMED_PACKET_RATE: u32 = 8000;

#[derive(Debug, Default)]
pub(super) struct ArrivalRateEstimator {
    /// From a packet's arrival at this host until it is handled.
    pub(super) receive_delay: Duration,
    span: Option<Span>,
    probe_began: Option<(SeqNo, Instant)>,
    probe_ended: Option<ProbeEnd>,
    /// The latest probe pairs' gaps in nanoseconds, newest first; zero until there is one.
    probe_gaps: [u32; 9],
    rates: ArrivalRates,
}

/// The batch that began with the second packet of the latest probe pair.
#[derive(Debug)]
struct ProbeEnd {
    arrived: Instant,
    /// Since the pair's first packet.
    gap: Duration,
    packets: u32,
}

/// The arrivals since the rates were last worked out.
#[derive(Debug)]
struct Span {
    began: Instant,
    ended: Instant,
    packets: u64,
    bytes: u64,
}

impl ArrivalRateEstimator {
    pub(super) fn on_packet(
        &mut self,
        now: Instant,
        seq: SeqNo,
        retransmitted: bool,
        bytes: usize,
    ) {
        let now = now.checked_sub(self.receive_delay).unwrap_or(now);
        match &mut self.span {
            Some(span) => {
                span.ended = now;
                span.packets += 1;
                span.bytes += bytes as u64;
            }
            None => self.span = Some(Span { began: now, ended: now, packets: 0, bytes: 0 }),
        }

        match self.probe_began.take() {
            _ if retransmitted => {}
            Some((first, began)) if seq.value() == first.value() + 1 && now > began => {
                self.probe_gaps.rotate_right(1);
                self.probe_ended = Some(ProbeEnd { arrived: now, gap: now - began, packets: 0 });
            }
            _ if seq.value().is_multiple_of(PROBE_PERIOD) => self.probe_began = Some((seq, now)),
            _ => {}
        }
        self.probe_ended.take_if(|end| end.arrived != now);
        if let Some(end) = &mut self.probe_ended {
            end.packets = end.packets.saturating_add(1);
            let gap = u32::try_from(end.gap.as_nanos()).unwrap_or(u32::MAX);
            self.probe_gaps[0] = gap.div_ceil(end.packets);
        }
    }

    pub(super) fn rates(&mut self) -> ArrivalRates {
        if let Some(span) = self.span.take_if(|span| span.ended > span.began) {
            let elapsed = span.ended - span.began;
            self.rates.packets = per_second(span.packets, elapsed);
            self.rates.bytes = per_second(span.bytes, elapsed);
        }
        let mut gaps = self.probe_gaps;
        let known = gaps.iter().take_while(|&&gap| gap > 0).count();
        if known > 0 {
            let (_, &mut median, _) = gaps[..known].select_nth_unstable(known / 2);
            self.rates.capacity_packets = per_second(1, Duration::from_nanos(median.into()));
        }
        let packets =
            if self.rates.packets == 0 { ASSUMED_PACKET_RATE } else { self.rates.packets };
        ArrivalRates { packets, ..self.rates }
    }
}

fn per_second(count: u64, elapsed: Duration) -> u32 {
    // libsrt averages these in 32-bit signed arithmetic, after multiplying by 7.
    const LARGEST: f64 = (i32::MAX / 8) as f64;
    (count as f64 / elapsed.as_secs_f64()).min(LARGEST) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rates on a full link of 10,000 packets a second, which is read in batches of these sizes.
    fn rates_when_read_in(batches: &[u32], first_seq: u32) -> ArrivalRates {
        let (mut estimator, start) = (ArrivalRateEstimator::default(), Instant::now());
        let mut count = 0;
        for &batch in batches.iter().cycle().take(200) {
            let now = start + Duration::from_micros(100) * (count + batch);
            for seq in (first_seq + count..).take(batch as usize) {
                estimator.on_packet(now, SeqNo::wrapping(seq), false, 1000);
            }
            count += batch;
        }
        estimator.rates()
    }

    #[test]
    fn batches_do_not_change_the_capacity() {
        for batches in [&[1][..], &[3], &[7], &[31], &[1, 2, 10]] {
            let ArrivalRates { capacity_packets, .. } = rates_when_read_in(batches, 0);
            assert!(capacity_packets.abs_diff(10_000) <= 1, "{batches:?}: {capacity_packets}");
        }
    }

    #[test]
    fn the_capacity_is_unknown_while_every_pair_comes_in_one_batch() {
        assert_eq!(rates_when_read_in(&[8], 12).capacity_packets, 0);
    }
}
