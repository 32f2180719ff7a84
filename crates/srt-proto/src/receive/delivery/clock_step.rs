//! Tells a step of either end's clock from a change in the path.
//!
//! Draft section 4.7, "Drift Management", has only gradual drift. A suspended virtual machine makes
//! the two clocks differ by seconds at once. That changes the apparent one-way delay but not the round
//! trip, whereas the path changes the one by no more than the other.

use std::time::{Duration, Instant};

use crate::SocketId;

/// Covers the drift since the reference was taken, in microseconds. Drift correction does the rest.
const MIN_STEP: i64 = 15_000;
/// A step has to show for this long, and in this many samples.
const CONFIRMATION_TIME: Duration = Duration::from_secs(2);
const CONFIRMATION_SAMPLES: u32 = 3;
/// The reference is the quickest sample of such a period, since a slow one could hide a step.
const REFERENCE_PERIOD: Duration = Duration::from_secs(5);
/// A first sample that is this much further from the handshake than the path explains is not
/// taken for the reference, in microseconds.
const MAX_HANDSHAKE_ERROR: i64 = 500_000;

/// What a control packet shows, in microseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// How much later it came than the handshake's time base says.
    pub(super) offset: i64,
    pub(super) rtt: i64,
    pub(super) link: SocketId,
}

/// The quickest of a run of samples.
#[derive(Clone, Copy, Debug)]
struct Run {
    began: Instant,
    samples: u32,
    quickest: Sample,
}

impl Run {
    fn extend(run: Option<Self>, now: Instant, sample: Sample) -> Self {
        let run = run.unwrap_or(Self { began: now, samples: 0, quickest: sample });
        let quickest = if sample.rtt <= run.quickest.rtt { sample } else { run.quickest };
        Self { samples: run.samples.saturating_add(1), quickest, ..run }
    }
}

pub(super) enum Finding {
    Steady,
    /// It takes samples with a round trip of their own to tell.
    Suspect,
    /// Our clock has gained this many microseconds on the peer's.
    Step(i64),
}

#[derive(Debug, Default)]
pub(super) struct StepDetector {
    reference: Option<Sample>,
    /// Samples that agree with the reference, and those that do not.
    steady: Option<Run>,
    suspect: Option<Run>,
    last_rtt: i64,
    /// The mean difference between consecutive round trips.
    jitter: i64,
}

/// How much of the change from `reference` the path does not explain.
fn unexplained(reference: Sample, sample: Sample) -> i64 {
    let (change, path) = (sample.offset - reference.offset, sample.rtt - reference.rtt);
    change - change.clamp(path.min(0), path.max(0))
}

/// Whether another path explains the change. That can be slower one way and quicker the other.
fn fits_another_path(reference: Sample, sample: Sample) -> bool {
    (-reference.rtt - MIN_STEP..=sample.rtt + MIN_STEP)
        .contains(&(sample.offset - reference.offset))
}

impl StepDetector {
    pub(super) fn has_samples(&self) -> bool {
        self.reference.is_some()
    }

    /// Whether a step awaits confirmation.
    pub(super) fn is_suspecting(&self) -> bool {
        self.suspect.is_some()
    }

    fn reference(&mut self, sample: Sample) -> Sample {
        *self.reference.get_or_insert_with(|| {
            (self.last_rtt, self.jitter) = (sample.rtt, sample.rtt / 4);
            let is_far = sample.offset.abs() > sample.rtt + MAX_HANDSHAKE_ERROR;
            if is_far { Sample { offset: 0, ..sample } } else { sample }
        })
    }

    /// Jitter can delay one direction while it speeds up the other, but not by more than a round trip.
    fn threshold(&self, reference: Sample) -> i64 {
        MIN_STEP + (4 * self.jitter).min(reference.rtt)
    }

    /// Takes a keepalive, whose round trip is an earlier one. The reference follows it by `max_drift`.
    pub(super) fn on_keepalive(&mut self, sample: Sample, max_drift: i64) -> Finding {
        let reference = self.reference(sample);
        if sample.link != reference.link && fits_another_path(reference, sample) {
            (self.reference, self.steady) = (Some(sample), None);
            return Finding::Steady;
        }
        let change = unexplained(reference, sample);
        if change.abs() > self.threshold(reference) {
            return Finding::Suspect;
        }
        let offset = reference.offset + change.clamp(-max_drift, max_drift);
        (self.reference, self.steady) = (Some(Sample { offset, ..reference }), None);
        Finding::Steady
    }

    pub(super) fn on_ackack(&mut self, now: Instant, sample: Sample) -> Finding {
        let reference = self.reference(sample);
        let difference = (sample.rtt - self.last_rtt).abs().min(sample.rtt.min(self.last_rtt));
        (self.last_rtt, self.jitter) = (sample.rtt, (7 * self.jitter + difference) / 8);

        let (change, threshold) = (unexplained(reference, sample), self.threshold(reference));
        let has_new_path =
            sample.link != reference.link || (sample.rtt - reference.rtt).abs() > threshold;
        if change.abs() <= threshold || (has_new_path && fits_another_path(reference, sample)) {
            // A slow sample could hide the step, but the path may also stay slow.
            let recent = self.suspect.filter(|run| now < run.began + REFERENCE_PERIOD);
            if recent.is_some_and(|run| sample.rtt > run.quickest.rtt + threshold) {
                return Finding::Suspect;
            }
            let run = Run::extend(self.steady, now, sample);
            (self.steady, self.suspect) = (Some(run), None);
            if run.began + REFERENCE_PERIOD <= now {
                (self.reference, self.steady) = (Some(run.quickest), None);
            }
            return Finding::Steady;
        }

        let agrees = |run: &Run| unexplained(run.quickest, sample).abs() <= threshold;
        let run = Run::extend(self.suspect.filter(agrees), now, sample);
        if run.samples < CONFIRMATION_SAMPLES || now < run.began + CONFIRMATION_TIME {
            self.suspect = Some(run);
            return Finding::Suspect;
        }
        (self.reference, self.steady, self.suspect) = (Some(run.quickest), None, None);
        Finding::Step(unexplained(reference, run.quickest))
    }
}
