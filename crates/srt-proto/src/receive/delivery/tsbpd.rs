//! Timestamp-based packet delivery (TSBPD): the time at which each message is played.
//!
//! See draft-sharabayko-srt, sections 4.5, "Timestamp-Based Packet Delivery", and 4.7, "Drift
//! Management". A message waits in the [read queue](super::read_queue) until that time.
//!
//! We depart from the draft in three ways. A timestamp is compared with the present, so there is no
//! wrapping period. One that is more than 10 s ahead is capped. And drift is sampled by time, not
//! by a count of packets: it follows the quickest control packet of each second, which queues
//! delayed least, and half of any change in the RTT is put down to the path and not to the clock.
//! A [step](super::clock_step) is followed at once.

use std::time::{Duration, Instant};

use super::clock_step::{Finding, Sample, StepDetector};
use crate::{SocketId, handshake::Negotiated, timing::PeerTime};

const DRIFT_PERIOD: Duration = Duration::from_secs(1);
/// Follows 1000 ppm, and is too small for a decoder to notice.
const MAX_DRIFT_STEP_MICROS: i64 = 1000;
/// A timestamp further ahead is wrong, and must not hold up the stream for an hour.
const MAX_LEAD: Duration = Duration::from_secs(10);
/// On some platforms, an older libsrt stamps its control packets by the CPU's counter, and its
/// handshake and data by the time of day.
const OLDEST_SINGLE_CLOCK_PEER: u32 = 0x01_03_03;

/// A control packet that the peer sent without delay.
#[derive(Clone, Copy, Debug)]
pub(in crate::receive) struct ClockReading {
    pub(in crate::receive) time: PeerTime,
    pub(in crate::receive) rtt: Duration,
    /// An ACKACK has measured that round trip. A keepalive goes by earlier ones.
    pub(in crate::receive) is_ackack: bool,
    /// Tells the links of a group apart.
    pub(in crate::receive) link: SocketId,
}

#[derive(Clone, Copy, Debug)]
struct DriftSample {
    /// How much later it came than its timestamp says, in microseconds.
    lateness: i64,
    rtt: Duration,
}

#[derive(Debug)]
pub(super) struct Tsbpd {
    /// The peer's conclusion handshake, which gives the draft's TsbpdTimeBase.
    base: PeerTime,
    pub(super) latency: Duration,
    corrects_drift: bool,
    peer_version: u32,
    /// How far our clock has run ahead of the peer's, in microseconds.
    drift: i64,
    first_rtt: Option<Duration>,
    period_ends: Instant,
    quickest: Option<DriftSample>,
    steps: StepDetector,
}

impl Tsbpd {
    pub(super) fn new(negotiated: &Negotiated, latency: Duration, corrects_drift: bool) -> Self {
        let base = negotiated.time_base;
        Self {
            base,
            latency,
            corrects_drift,
            peer_version: negotiated.peer_version,
            drift: 0,
            first_rtt: None,
            period_ends: base.arrived + DRIFT_PERIOD,
            quickest: None,
            steps: StepDetector::default(),
        }
    }

    /// In microseconds. Comparing with the present resolves the wrap, however long the silence was.
    fn lateness(&self, now: Instant, timestamp: u32) -> i64 {
        let elapsed =
            now.saturating_duration_since(self.base.arrived).as_micros() as i64 - self.drift;
        let peers_present = self.base.timestamp.wrapping_add(elapsed as u32);
        (peers_present.wrapping_sub(timestamp) as i32).into()
    }

    /// The draft's PktTsbpdTime.
    pub(super) fn play_time(&self, now: Instant, timestamp: u32) -> Instant {
        let lateness = self.lateness(now, timestamp);
        let (on_time, distance) =
            (now + self.latency, Duration::from_micros(lateness.unsigned_abs()));
        if lateness < 0 {
            on_time + distance.min(MAX_LEAD)
        } else if self.steps.is_suspecting() && distance > self.latency {
            // It may be fresh, and a relay would drop it for its age.
            now
        } else {
            on_time.checked_sub(distance).unwrap_or(now)
        }
    }

    pub(super) fn on_clock_reading(&mut self, reading: ClockReading) -> Finding {
        if !self.corrects_drift {
            return Finding::Steady;
        }
        let ClockReading { time, rtt, is_ackack, link } = reading;
        let lateness = self.lateness(time.arrived, time.timestamp);
        if self.peer_version < OLDEST_SINGLE_CLOCK_PEER
            && !self.steps.has_samples()
            && Duration::from_micros(lateness.unsigned_abs()) > MAX_LEAD
        {
            tracing::debug!("control packets have a clock of their own, so drift is not corrected");
            self.corrects_drift = false;
            return Finding::Steady;
        }
        let sample = Sample { offset: lateness + self.drift, rtt: rtt.as_micros() as i64, link };
        let finding = if is_ackack {
            self.steps.on_ackack(time.arrived, sample)
        } else {
            self.steps.on_keepalive(sample, MAX_DRIFT_STEP_MICROS)
        };
        match finding {
            Finding::Steady => self.follow_drift(time, DriftSample { lateness, rtt }),
            Finding::Suspect => {}
            Finding::Step(micros) => {
                tracing::debug!(micros, "a clock has stepped");
                (self.drift, self.quickest) = (self.drift + micros, None);
            }
        }
        finding
    }

    fn follow_drift(&mut self, time: PeerTime, sample: DriftSample) {
        let quickest = self
            .quickest
            .take()
            .filter(|best| (best.rtt, best.lateness) <= (sample.rtt, sample.lateness))
            .unwrap_or(sample);
        if time.arrived < self.period_ends {
            self.quickest = Some(quickest);
            return;
        }
        let first_rtt = *self.first_rtt.get_or_insert(quickest.rtt);
        let path_change = (quickest.rtt.as_micros() as i64 - first_rtt.as_micros() as i64) / 2;
        self.drift +=
            (quickest.lateness - path_change).clamp(-MAX_DRIFT_STEP_MICROS, MAX_DRIFT_STEP_MICROS);
        self.period_ends = time.arrived + DRIFT_PERIOD;
    }
}
