//! Telling the sender what came and what did not.

use std::time::{Duration, Instant};

use super::{
    Receiver,
    acks::{AckKind, Progress},
};
use crate::{
    Stats,
    packet::{Ack, AckDetails, Extension, PacketHeader, nak},
    timing::{PeerTime, Rtt, earliest},
};

/// Gives the sender's pacing time to let a repair out before it is asked for again.
const NAK_SLACK: Duration = Duration::from_millis(5);
const MIN_LIVE_NAK_INTERVAL: Duration = Duration::from_millis(10);
/// The waits between the first reports of a loss in live mode, in halves of the usual interval. A
/// report is repeated soon in case it is lost, and often once the first repair is overdue. Some
/// senders resend at every report, so the first round trip has no more than the usual two.
const LIVE_NAK_RHYTHM: [u32; 6] = [1, 3, 1, 1, 1, 1];

impl Receiver {
    fn progress(&self) -> Progress {
        Progress { next: self.reorder.next(), limit: self.limit }
    }

    pub(crate) fn rtt(&self) -> &Rtt {
        self.acks.rtt()
    }

    pub(crate) fn on_ackack(&mut self, time: PeerTime, number: u32) {
        if let Some(rtt) = self.acks.on_ackack(time.arrived, number) {
            self.on_clock_sample(time, rtt);
        }
    }

    /// Keeps the drift correction going while no data flows.
    pub(crate) fn on_keepalive(&mut self, time: PeerTime) {
        match self.acks.rtt().measured() {
            Some(rtt) => self.on_clock_sample(time, rtt),
            // Its confirmation measures the round trip.
            None if self.tsbpd.is_some() => self.acks.request_full(),
            None => {}
        }
    }

    fn on_clock_sample(&mut self, time: PeerTime, rtt: Duration) {
        match (&mut self.tsbpd, &mut self.tap) {
            (Some(tsbpd), _) => tsbpd.on_sample(time, rtt),
            (_, Some(tap)) => tap.clock_sample = Some((time, rtt)),
            _ => {}
        }
    }

    /// A live stream has no time to wait for a whole round trip before it finds a report lost.
    pub(super) fn nak_interval(&self) -> Duration {
        let round_trip = self.rtt().upper_bound();
        if self.is_live {
            (round_trip / 2).max(MIN_LIVE_NAK_INTERVAL)
        } else {
            round_trip + NAK_SLACK
        }
    }

    /// Makes the next [`poll_ack`](Self::poll_ack) cover everything that has come.
    pub(crate) fn acknowledge_now(&mut self) {
        self.acks.request_light();
    }

    /// Appends a NAK, an ACK or the answer to a key announcement, if one is due.
    pub(crate) fn poll_control(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        if let Some(response) = self.keys.as_mut().and_then(|keys| keys.poll_km_response()) {
            Extension::KmResponse(&response).encode(header, buf);
            return true;
        }
        // The ACK goes first: at a loss, libsrt sets its pace by the last rate that it has heard.
        self.poll_ack(now, header, stats, buf) || self.poll_nak(now, header, stats, buf)
    }

    pub(crate) fn poll_ack(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        let progress = self.progress();
        let details = match self.acks.poll(now, progress) {
            None => return false,
            Some(AckKind::Light) => None,
            Some(AckKind::Full { number }) => Some(AckDetails {
                number,
                rtt_micros: micros(self.rtt().smoothed()),
                rtt_variance_micros: micros(self.rtt().variance()),
                free_packets: (progress.limit - progress.next) as u32,
                rates: self.meter.rates(),
            }),
        };
        stats.acks_sent += u64::from(details.is_some());
        Ack { next: self.space.seq(progress.next), details }.encode(header, buf);
        true
    }

    fn poll_nak(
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
        let (interval, repeats, is_live) = (self.nak_interval(), self.repeats_naks, self.is_live);
        let repeat_at = |reports| {
            let halves = if is_live { LIVE_NAK_RHYTHM.get(usize::from(reports)) } else { None };
            repeats.then(|| now + halves.map_or(interval, |&halves| interval * halves / 2))
        };
        self.losses.take_due(now, repeat_at, self.nak_entries, |gap| {
            nak::encode_entry(self.space.seq(gap.start), self.space.seq(gap.end - 1), buf);
        });
        // The gap that was due may have been filled since.
        if buf.len() == header_end {
            buf.clear();
        }
        stats.naks_sent += u64::from(!buf.is_empty());
        !buf.is_empty()
    }

    pub(crate) fn feedback_deadline(&self) -> Option<Instant> {
        earliest([self.acks.deadline(self.progress()), self.losses.deadline()])
    }
}

fn micros(duration: Duration) -> u32 {
    duration.as_micros().min(i32::MAX as u128) as u32
}
