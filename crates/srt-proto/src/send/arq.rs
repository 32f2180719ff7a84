//! Loss recovery at the sender (ARQ): what it makes of ACKs, NAKs, and their absence.
//!
//! See draft-sharabayko-srt, section 4.8, "Acknowledgement and Lost Packet Handling". We depart from
//! it in two ways. A NAK that crossed the retransmission is ignored, unless the packet's play time is
//! too near to wait for another. And a timeout retransmits a few probes, not everything in flight,
//! and doubles each time, where the RTO of section 5.1.2, "SRT's Default LiveCC Algorithm", grows
//! linearly.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use super::in_flight::{InFlight, SentPacket};
use crate::{
    CloseReason, Stats,
    close::Fault,
    congestion::FileCc,
    fec::Arq,
    handshake::Negotiated,
    packet::nak::LossReport,
    seq::SeqSpace,
    timing::{ACK_INTERVAL, RateLimiter, Rtt, backoff, delayed_ack_interval},
    too_late_drop::SenderDrop,
};

/// Covers late timers at both ends.
const TIMER_SLACK: Duration = Duration::from_millis(5);
const MAX_EARLY_RETRANSMISSIONS: u8 = 2;
/// Probes are two packets at most, so they can stay frequent. A dead peer meets the idle timeout.
const MAX_PROBE_INTERVAL: Duration = Duration::from_millis(250);
/// Loss alone seldom causes a longer run of timeouts without an RTT sample.
const LATE_FLIGHTS_BEFORE_KARN: u32 = 3;
const MAX_KARN_TIMEOUT: Duration = Duration::from_secs(2);

/// libsrt reports a loss only once in stream mode, so when that NAK or the retransmission is lost, or
/// the loss is at the tail, only an ACK that stands still shows it.
#[derive(Debug, Default)]
struct RetransmissionTimer {
    /// Timeouts since the ACK last moved.
    timeouts: u32,
    /// Flights whose ACK came only after a timeout, since the last RTT sample.
    late_flights: u32,
    /// Where the last of those ended. A long hole takes many timeouts, but counts once.
    late_flight_end: u64,
    /// The packets that the last timeout retransmitted.
    probes: Range<u64>,
}

#[derive(Debug)]
pub(super) struct SendArq {
    pub(super) space: SeqSpace,
    pub(super) flight: InFlight,
    /// Data to ACK, so it includes the time that the peer holds an ACK back.
    pub(super) rtt: Rtt,
    /// Measures the path in every mode, and sets the pace outside live mode.
    pub(super) file_cc: FileCc,
    pub(super) too_late_drop: SenderDrop,
    pub(super) last_sent_at: Instant,
    /// A group's links acknowledge promptly.
    pub(super) peer_delays_acks: bool,
    /// What a packet has on the wire besides its payload.
    overhead: usize,
    fec_arq: Arq,
    has_play_times: bool,
    timer: RetransmissionTimer,
    nak_limiter: RateLimiter,
}

impl SendArq {
    pub(super) fn new(
        now: Instant,
        negotiated: &Negotiated,
        overhead: usize,
        rtt: Rtt,
        too_late_drop: SenderDrop,
    ) -> Self {
        Self {
            space: SeqSpace::new(negotiated.send_seq),
            flight: InFlight::default(),
            rtt,
            file_cc: FileCc::new(now, negotiated.mss),
            too_late_drop,
            last_sent_at: now,
            peer_delays_acks: true,
            overhead,
            fec_arq: negotiated.fec.map_or(Arq::Always, |fec| fec.arq),
            has_play_times: negotiated.send_latency.is_some(),
            timer: RetransmissionTimer::default(),
            nak_limiter: RateLimiter::new(now),
        }
    }

    pub(super) fn wire_size(&self, payload: usize) -> u64 {
        (payload + self.overhead) as u64
    }

    /// The packets before `next` have arrived. Returns how many bytes that newly acknowledges.
    pub(super) fn on_ack(&mut self, now: Instant, next: u64) -> usize {
        let (mut newest, mut bytes) = (None::<SentPacket>, 0);
        while let Some(packet) = self.flight.pop_before(next) {
            bytes += packet.block.len;
            let is_newer = newest
                .is_none_or(|newest| newest.transmission.position < packet.transmission.position);
            if is_newer && !packet.is_dropped && !self.is_ambiguous(now, &packet) {
                newest = Some(packet);
            }
        }
        if bytes == 0 {
            return 0;
        }
        if self.timer.timeouts > 0 && next > self.timer.late_flight_end {
            self.timer.late_flights = self.timer.late_flights.saturating_add(1);
            self.timer.late_flight_end = self.flight.end();
        }
        self.timer.timeouts = 0;
        if let Some(packet) = newest {
            self.on_arrived(now, &packet);
        }
        if self.flight.is_empty() {
            self.file_cc.on_all_acknowledged();
            self.timer.late_flights = 0;
        }
        bytes
    }

    pub(super) fn on_nak(
        &mut self,
        now: Instant,
        report: LossReport<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        let near = self.flight.first();
        // Only moving forward bounds the work by the flight, however the ranges overlap.
        let mut cursor = near;
        for (first, last) in report {
            let Some(last) = self.space.index(last, near) else { continue };
            let first = self.space.index(first, near).unwrap_or(0);
            if first > last || last >= self.flight.end() {
                return Err(Fault(CloseReason::ROGUE, "NAK of a packet that was never sent"));
            }
            if !self.nak_limiter.try_acquire(now, (last + 1).saturating_sub(first.max(cursor))) {
                return Ok(());
            }
            tracing::trace!(
                first = self.space.seq(first).value(),
                packets = last + 1 - first,
                "peer reported loss"
            );
            let after_gap = self.flight.get(last + 1).map(|next| next.block.header.timestamp);
            let is_too_late = self.too_late_drop.is_gap_dropped(now, after_gap);
            for index in first.max(cursor)..=last {
                let Some(packet) = self.flight.get_mut(index) else { continue };
                stats.packets_requested += u64::from(!packet.awaits_retransmission);
                if !is_too_late {
                    self.on_reported(now, index, stats);
                } else if !(packet.retransmitted || packet.awaits_retransmission) {
                    stats.packets_reported_lost += u64::from(!packet.is_reported_too_late);
                    packet.is_reported_too_late = true;
                }
            }
            cursor = cursor.max(last + 1);
        }

        // The receiver saw the gap because the packet after it came.
        if let Some(&packet) = self.flight.get(cursor).filter(|_| cursor > near)
            && !self.is_ambiguous(now, &packet)
        {
            self.on_arrived(now, &packet);
        }
        Ok(())
    }

    fn on_reported(&mut self, now: Instant, index: u64, stats: &mut Stats) {
        let Some(packet) = self.flight.get(index) else { return };
        let since = now.saturating_duration_since(packet.transmission.sent_at);
        // A report that left before the retransmission could have arrived is no news.
        if packet.retransmitted && since < self.retransmission_rtt() {
            // But if the news would come too late to act on, it is better not to wait for it.
            let wait = self.retransmission_rtt() - since + TIMER_SLACK;
            let is_last_chance = self
                .too_late_drop
                .time_to_play(now, packet.block.header.timestamp)
                .is_some_and(|left| left < wait);
            if !is_last_chance
                || since < TIMER_SLACK
                || packet.early_retransmissions == MAX_EARLY_RETRANSMISSIONS
            {
                return;
            }
            self.flight
                .get_mut(index)
                .into_iter()
                .for_each(|packet| packet.early_retransmissions += 1);
        }
        self.declare_lost(index, stats);
    }

    /// Whether news of this packet comes too soon to be about its latest transmission.
    fn is_ambiguous(&self, now: Instant, packet: &SentPacket) -> bool {
        packet.retransmitted
            && now < packet.transmission.sent_at + self.file_cc.min_rtt().unwrap_or_default()
    }

    /// The least time in which a retransmission arrives and the peer can tell us.
    fn retransmission_rtt(&self) -> Duration {
        self.file_cc.min_rtt().unwrap_or_default().max(self.rtt.smoothed() * 3 / 4)
    }

    fn on_arrived(&mut self, now: Instant, packet: &SentPacket) {
        if !packet.retransmitted && !self.file_cc.is_resolved(&packet.transmission) {
            let rtt = now.saturating_duration_since(packet.transmission.sent_at);
            self.rtt.update(rtt);
            self.timer.late_flights = 0;
            self.file_cc.on_rtt(now, rtt);
        }
        self.file_cc.on_arrived(now, &packet.transmission);
    }

    /// Returns whether it was not queued for retransmission yet.
    fn declare_lost(&mut self, index: u64, stats: &mut Stats) -> bool {
        let is_new = self.flight.schedule_retransmission(index);
        if let Some(packet) = self.flight.get(index).filter(|_| is_new) {
            self.file_cc.on_lost(self.wire_size(packet.block.len));
            stats.packets_reported_lost +=
                u64::from(packet.retransmitted || !packet.is_reported_too_late);
        }
        is_new
    }

    /// The retransmission timeout, before backoff.
    pub(super) fn rto(&self) -> Duration {
        let latency = self.too_late_drop.peer_latency().filter(|_| self.peer_delays_acks);
        let rtt = self.file_cc.min_rtt().unwrap_or_default();
        let held_back = latency.map_or(ACK_INTERVAL, |latency| delayed_ack_interval(latency, rtt));
        self.rtt.upper_bound() + held_back + TIMER_SLACK
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let since = match self.flight.get(self.flight.first()) {
            Some(oldest) if oldest.awaits_retransmission => return None,
            // Only its expiry ends the wait for a packet that is never sent again.
            Some(oldest) if self.fec_arq == Arq::Never && self.too_late_drop.is_enabled() => {
                oldest.block.expires?.max(oldest.transmission.sent_at)
            }
            // While packets flow, FEC or the NAK that follows its failure is still to come.
            Some(oldest) if self.fec_arq == Arq::OnRequest => {
                oldest.transmission.sent_at.max(self.last_sent_at)
            }
            Some(oldest) => oldest.transmission.sent_at,
            None => return None,
        };
        Some(since + self.timeout())
    }

    fn timeout(&self) -> Duration {
        let rto = self.rto();
        let probe_interval = backoff(rto, self.timer.timeouts, MAX_PROBE_INTERVAL);
        if self.has_play_times {
            return probe_interval;
        }
        // Karn's algorithm: when the round trip outgrows the timeout, every packet is sent twice and
        // none gives a sample, unless the backoff outlasts the ACKs. Live data cannot wait for that.
        let doublings = self.timer.late_flights.saturating_sub(LATE_FLIGHTS_BEFORE_KARN);
        probe_interval.max(backoff(rto, doublings, MAX_KARN_TIMEOUT))
    }

    pub(super) fn on_timeout(&mut self, now: Instant, stats: &mut Stats) {
        let first = self.flight.first();
        let Some(&oldest) = self.flight.get(first) else { return };
        self.timer.timeouts += 1;
        tracing::trace!(
            first = self.space.seq(first).value(),
            timeouts = self.timer.timeouts,
            "retransmission timeout"
        );

        // After an outage, one drop request covers all that is too old to play.
        if self.too_late_drop.is_enabled() && oldest.block.has_expired(now) {
            let mut index = first;
            while self.flight.get(index).is_some_and(|packet| packet.block.has_expired(now)) {
                self.flight.schedule_retransmission(index);
                index += 1;
            }
            return;
        }

        // An ACK that stopped right behind the last probes shows a longer hole: double the guess.
        let probes = &self.timer.probes;
        let count = if probes.end == first { 2 * (probes.end - probes.start) } else { 1 };
        self.timer.probes = first..self.flight.end().min(first + count.max(1));
        for index in self.timer.probes.clone() {
            if self
                .flight
                .get(index)
                .is_some_and(|packet| packet.transmission.sent_at + self.rto() <= now)
                && self.declare_lost(index, stats)
            {
                stats.packets_requested += 1;
            }
        }

        // If nothing later is known to have arrived, the newest packet draws a report of all gaps.
        if !self.file_cc.is_resolved(&oldest.transmission) {
            self.flight.schedule_retransmission(self.flight.end() - 1);
        }
    }

    /// Whether the ACK has stood still for longer than one loss explains.
    pub(super) fn is_peer_silent(&self) -> bool {
        self.timer.timeouts > 1
    }

    /// When to probe a full window, in case the ACK that opened it was lost.
    pub(super) fn window_probe_time(&self) -> Instant {
        self.last_sent_at + self.rto().max(MAX_PROBE_INTERVAL)
    }
}
