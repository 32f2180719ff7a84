//! The receiving rate and link capacity in a full ACK.
//!
//! See draft-sharabayko-srt, section 5.2.1.3, "Link Capacity and Receiving Rate Estimation". Our
//! sender has no use for either, but libsrt's sets its window and its pace by them.
//!
//! The packets of one GRO batch have the same arrival time. All that is known of them is that they came
//! since the batch before, so a batch is measured as a whole.

use std::time::{Duration, Instant};

use crate::{packet::ArrivalRates, seq::SeqNo};

/// libsrt sends the packet whose number is a multiple of this, and the next, back to back.
const PROBE_PERIOD: u32 = 16;
/// What is reported until there is a measurement. libsrt starts from 16 packets a second, and if a
/// loss comes before it has heard better, it stays near that for minutes. It weighs a report by 1/8.
const ASSUMED_PACKET_RATE: u32 = 8000;
/// A gap that is more than this many times the median, or as much below it, is left out of the rate.
const OUTLIER_FACTOR: u32 = 8;

#[derive(Debug, Default)]
pub(super) struct ArrivalRateEstimator {
    /// From a packet's arrival at this host until it is handled.
    pub(super) receive_delay: Duration,
    last_arrival: Option<Instant>,
    /// A ring, whose `newest` may still grow.
    batches: [Batch; 16],
    newest: usize,
    /// The first packet of a probe pair, if it was the latest to come.
    probe_began: Option<SeqNo>,
    /// Whether the newest batch began with the second packet of a pair.
    ends_probe: bool,
    /// The latest probe pairs' gaps in nanoseconds, newest first; zero until there is one.
    probe_gaps: [u32; 9],
}

/// The packets that have one arrival time.
#[derive(Clone, Copy, Debug, Default)]
struct Batch {
    /// Nanoseconds since the batch before; zero if that is unknown.
    gap: u32,
    packets: u32,
    bytes: u32,
}

impl Batch {
    fn gap_per_packet(&self) -> u32 {
        self.gap.div_ceil(self.packets.max(1))
    }
}

impl ArrivalRateEstimator {
    pub(super) fn on_packet(
        &mut self,
        now: Instant,
        seq: SeqNo,
        retransmitted: bool,
        bytes: usize,
    ) {
        let arrived = now.checked_sub(self.receive_delay).unwrap_or(now);
        let previous = self.last_arrival.replace(arrived);
        let is_second = self.probe_began.is_some_and(|first| seq.value() == first.value() + 1);
        self.probe_began =
            (!retransmitted && seq.value().is_multiple_of(PROBE_PERIOD)).then_some(seq);

        if let Some(previous) = previous.filter(|&previous| previous < arrived) {
            let gap = (arrived - previous).as_nanos().try_into().unwrap_or(u32::MAX);
            self.newest = (self.newest + 1) % self.batches.len();
            self.batches[self.newest] = Batch { gap, packets: 0, bytes: 0 };
            self.ends_probe = is_second && !retransmitted;
            if self.ends_probe {
                self.probe_gaps.rotate_right(1);
            }
        }
        let batch = &mut self.batches[self.newest];
        batch.packets = batch.packets.saturating_add(1);
        batch.bytes = batch.bytes.saturating_add(bytes as u32);
        if self.ends_probe {
            self.probe_gaps[0] = batch.gap_per_packet();
        }
    }

    pub(super) fn rates(&self) -> ArrivalRates {
        let capacity_packets = median(self.probe_gaps)
            .map_or(0, |gap| per_second(1, Duration::from_nanos(gap.into())));
        let Some(typical) = median(self.batches.map(|batch| batch.gap_per_packet())) else {
            return ArrivalRates { packets: ASSUMED_PACKET_RATE, bytes: 0, capacity_packets };
        };
        // A pause of the sender's says nothing about the link. Counting it would shrink libsrt's
        // window, and so lengthen the next pause.
        let usual = (typical / OUTLIER_FACTOR).max(1)..=typical.saturating_mul(OUTLIER_FACTOR);
        let total = |part: fn(&Batch) -> u32| -> u64 {
            let batches = self.batches.iter().filter(|it| usual.contains(&it.gap_per_packet()));
            batches.map(|it| u64::from(part(it))).sum()
        };
        let elapsed = Duration::from_nanos(total(|it| it.gap));
        ArrivalRates {
            packets: per_second(total(|it| it.packets), elapsed).max(1),
            bytes: per_second(total(|it| it.bytes), elapsed),
            capacity_packets,
        }
    }
}

/// Of those that are not zero.
fn median<const N: usize>(mut gaps: [u32; N]) -> Option<u32> {
    gaps.sort_unstable();
    let known = &gaps[gaps.partition_point(|&gap| gap == 0)..];
    known.get(known.len() / 2).copied()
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
    fn batches_change_no_estimate() {
        for batches in [&[1][..], &[3], &[7], &[31], &[1, 2, 10]] {
            let ArrivalRates { packets, capacity_packets, .. } = rates_when_read_in(batches, 0);
            assert!(capacity_packets.abs_diff(10_000) <= 1, "{batches:?}: {capacity_packets}");
            assert!(packets.abs_diff(10_000) <= 1, "{batches:?}: {packets}");
        }
    }

    #[test]
    fn a_senders_pauses_do_not_lower_the_receiving_rate() {
        let (mut estimator, mut now) = (ArrivalRateEstimator::default(), Instant::now());
        for seq in 0..100 {
            now += Duration::from_micros(if seq % 10 == 0 { 10_000 } else { 100 });
            estimator.on_packet(now, SeqNo::wrapping(seq), false, 1000);
        }
        let ArrivalRates { packets, bytes, .. } = estimator.rates();
        assert!(packets.abs_diff(10_000) <= 1 && bytes.abs_diff(10_000_000) <= 1, "{packets}");
    }

    #[test]
    fn the_capacity_is_unknown_while_every_pair_comes_in_one_batch() {
        assert_eq!(rates_when_read_in(&[8], 12).capacity_packets, 0);
    }
}
