//! The receiving rate and link capacity in a full ACK.
//!
//! See draft-sharabayko-srt, section 5.2.1.3, "Link Capacity and Receiving Rate Estimation". The
//! receiving rate is a plain mean here, without libsrt's median filter. Our sender has no use for
//! either, but libsrt's sets its window and its pace by them.

use std::time::{Duration, Instant};

use crate::{packet::ArrivalRates, seq::SeqNo};

/// libsrt sends the packet whose number is a multiple of this, and the next, back to back.
const PROBE_PERIOD: u32 = 16;
/// Packets that are read in one batch have the same arrival time.
const SHORTEST_GAP: Duration = Duration::from_micros(1);
/// What is reported until there is a measurement. libsrt starts from 16 packets a second, and if a
/// loss comes before it has heard better, it stays near that for minutes. It weighs a report by 1/8.
const ASSUMED_PACKET_RATE: u32 = 8000;

#[derive(Debug, Default)]
pub(super) struct ArrivalRateEstimator {
    span: Option<Span>,
    probe_began: Option<(SeqNo, Instant)>,
    /// The latest probe pairs' gaps in nanoseconds, newest first; zero until there is one.
    probe_gaps: [u32; 9],
    rates: ArrivalRates,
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
            Some((first, began)) if seq.value() == first.value() + 1 => {
                let gap = now.saturating_duration_since(began).max(SHORTEST_GAP);
                self.probe_gaps.rotate_right(1);
                self.probe_gaps[0] = gap.as_nanos().try_into().unwrap_or(u32::MAX);
            }
            _ if seq.value().is_multiple_of(PROBE_PERIOD) => self.probe_began = Some((seq, now)),
            _ => {}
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
