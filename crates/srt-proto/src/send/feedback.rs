//! What the sender makes of ACKs, NAKs, and their absence.

use std::time::{Duration, Instant};

use super::{Sender, flight::Sent};
use crate::{
    CloseReason, Stats,
    close::Fault,
    fec::Arq,
    packet::{Ack, nak::LossReport},
    timing::{ACK_INTERVAL, backoff, delayed_ack_interval, timestamp},
};

/// Covers late timers at both ends.
const TIMER_SLACK: Duration = Duration::from_millis(5);
const MAX_HASTY_REPAIRS: u8 = 2;
/// Probes are two packets at most, so they can stay frequent. A dead peer meets the idle timeout.
const MAX_PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// Recovery by timer. libsrt reports a loss only once in stream mode, so when that report or the
/// repair is lost, or the loss is at the tail, only the standing ACK shows it.
#[derive(Debug, Default)]
pub(super) struct Stall {
    /// Timeouts since the ACK last moved.
    timeouts: u32,
    /// The packets that the last timeout resent on suspicion.
    suspects: std::ops::Range<u64>,
    /// One new packet may go out although the window is full.
    pub(super) may_probe: bool,
}

impl Sender {
    pub(crate) fn on_ack(&mut self, now: Instant, ack: &Ack) -> Result<(), Fault> {
        let Some(next) = self.space.index(ack.next, self.flight.first()) else { return Ok(()) };
        let next = self.on_link_ack(next, ack.details);
        if next > self.flight.end() {
            return Err(Fault(CloseReason::ROGUE, "ACK of a packet that was never sent"));
        }
        if let Some(details) = ack.details {
            // Taking the greater makes a reordered ACK harmless.
            self.peer_limit = self.peer_limit.max(next + u64::from(details.free_packets));
        }

        let (mut newest, mut bytes) = (None::<Sent>, 0);
        while let Some(packet) = self.flight.pop_before(next) {
            bytes += packet.piece.len;
            let is_newer = newest
                .is_none_or(|newest| newest.transmission.position < packet.transmission.position);
            if is_newer && !packet.abandoned && !self.is_too_fresh(now, &packet) {
                newest = Some(packet);
            }
        }
        if bytes == 0 {
            return Ok(());
        }
        self.buffer.acknowledge(bytes);
        self.last_message_at = self.last_message_at.and(Some(now));
        self.stall.timeouts = 0;
        if let Some(packet) = newest {
            self.on_arrived(now, &packet);
        }
        if self.flight.is_empty() {
            self.file_cc.on_all_acknowledged();
        }
        Ok(())
    }

    pub(crate) fn on_nak(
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
            if !self.rate_limiter.try_acquire(now, (last + 1).saturating_sub(first.max(cursor))) {
                return Ok(());
            }
            // The receiver gives a gap up when the packet behind it is due.
            let behind = self.flight.get(last + 1).and_then(|next| self.time_to_play(now, next));
            if behind != Some(Duration::ZERO) {
                (first.max(cursor)..=last).for_each(|index| self.on_reported(now, index, stats));
            }
            cursor = cursor.max(last + 1);
        }

        // The receiver saw the gap because the packet after it came.
        if let Some(&packet) = self.flight.get(cursor).filter(|_| cursor > near)
            && !self.is_too_fresh(now, &packet)
        {
            self.on_arrived(now, &packet);
        }
        Ok(())
    }

    fn on_reported(&mut self, now: Instant, index: u64, stats: &mut Stats) {
        let Some(packet) = self.flight.get(index) else { return };
        let since = now.saturating_duration_since(packet.transmission.sent_at);
        // A report that left before the repair could have arrived is no news.
        if packet.retransmitted && since < self.repair_time() {
            // But if the news would come too late to act on, it is better not to wait for it.
            let wait = self.repair_time() - since + TIMER_SLACK;
            let is_last_chance = self.time_to_play(now, packet).is_some_and(|left| left < wait);
            if !is_last_chance || since < TIMER_SLACK || packet.hasty_repairs == MAX_HASTY_REPAIRS {
                return;
            }
            self.flight.get_mut(index).into_iter().for_each(|packet| packet.hasty_repairs += 1);
        }
        self.declare_lost(index, stats);
    }

    /// For how much longer a copy that is sent arrives in time, if late ones are of no use.
    fn time_to_play(&self, now: Instant, packet: &Sent) -> Option<Duration> {
        let age = timestamp(self.epoch, now).wrapping_sub(packet.piece.header.timestamp) as i32;
        let latency = self.lifetime.and(self.latency)?;
        Some(latency.saturating_sub(Duration::from_micros(age.max(0) as u64)))
    }

    /// Whether news of this packet must be about an earlier transmission than its latest.
    fn is_too_fresh(&self, now: Instant, packet: &Sent) -> bool {
        packet.retransmitted
            && now < packet.transmission.sent_at + self.file_cc.min_rtt().unwrap_or_default()
    }

    /// The least time in which a repair arrives and the peer can tell us.
    fn repair_time(&self) -> Duration {
        self.file_cc.min_rtt().unwrap_or_default().max(self.rtt.smoothed() * 3 / 4)
    }

    fn on_arrived(&mut self, now: Instant, packet: &Sent) {
        if !packet.retransmitted && !self.file_cc.is_resolved(&packet.transmission) {
            let rtt = now.saturating_duration_since(packet.transmission.sent_at);
            self.rtt.update(rtt);
            self.file_cc.on_rtt(now, rtt);
        }
        self.file_cc.on_arrived(now, &packet.transmission);
    }

    fn declare_lost(&mut self, index: u64, stats: &mut Stats) {
        if self.flight.request_resend(index)
            && let Some(packet) = self.flight.get(index)
        {
            self.file_cc.on_lost(self.wire_size(packet.piece.len));
            stats.packets_reported_lost += 1;
        }
    }

    pub(super) fn patience(&self) -> Duration {
        let leisure = self.lifetime.and(self.latency).filter(|_| self.link.is_none());
        let rtt = self.file_cc.min_rtt().unwrap_or_default();
        let held_back = leisure.map_or(ACK_INTERVAL, |latency| delayed_ack_interval(latency, rtt));
        self.rtt.upper_bound() + held_back + TIMER_SLACK
    }

    pub(super) fn stall_deadline(&self) -> Option<Instant> {
        let since = match self.flight.get(self.flight.first()) {
            Some(oldest) if oldest.awaits_resend => return None,
            // Only its expiry ends the wait for a packet that is never sent again.
            Some(oldest) if self.arq == Arq::Never && self.lifetime.is_some() => {
                oldest.piece.expires?.max(oldest.transmission.sent_at)
            }
            // While packets flow, parity or the request that follows its failure is still to come.
            Some(oldest) if self.arq == Arq::OnRequest => {
                oldest.transmission.sent_at.max(self.last_sent_at)
            }
            Some(oldest) => oldest.transmission.sent_at,
            // The peer's buffer is full, and the ACK that says otherwise may get lost.
            None if self.buffer.unsent() > 0 && !self.has_new_data() && !self.stall.may_probe => {
                return Some(self.last_sent_at + self.patience().max(MAX_PROBE_INTERVAL));
            }
            None => return None,
        };
        Some(since + backoff(self.patience(), self.stall.timeouts, MAX_PROBE_INTERVAL))
    }

    pub(super) fn on_stall(&mut self, now: Instant, stats: &mut Stats) {
        let first = self.flight.first();
        let Some(&oldest) = self.flight.get(first) else {
            self.stall.may_probe = true;
            return;
        };
        self.stall.timeouts += 1;

        // After an outage, one drop request covers all that is too old to play.
        if self.lifetime.is_some() && oldest.piece.has_expired(now) {
            let mut index = first;
            while self.flight.get(index).is_some_and(|packet| packet.piece.has_expired(now)) {
                self.flight.request_resend(index);
                index += 1;
            }
            return;
        }

        // An ACK that stopped right behind the last suspects shows a longer hole: double the guess.
        let suspects = &self.stall.suspects;
        let count = if suspects.end == first { 2 * (suspects.end - suspects.start) } else { 1 };
        self.stall.suspects = first..self.flight.end().min(first + count.max(1));
        for index in self.stall.suspects.clone() {
            if self
                .flight
                .get(index)
                .is_some_and(|packet| packet.transmission.sent_at + self.patience() <= now)
            {
                self.declare_lost(index, stats);
            }
        }

        // If nothing later is known to have arrived, the newest packet draws a report of all gaps.
        if !self.file_cc.is_resolved(&oldest.transmission) {
            self.flight.request_resend(self.flight.end() - 1);
        }
    }
}
