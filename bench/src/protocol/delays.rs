//! Histograms of delays, to the microsecond.

use serde::{Deserialize, Serialize};

use crate::clock::Nanos;

/// Longer delays count as this.
const LONGEST_MICROS: usize = 1_000_000;

/// Records in constant time, and takes memory only for the pages that it touches.
pub(crate) struct DelayRecorder(Vec<u32>);

impl DelayRecorder {
    pub(crate) fn new() -> Self {
        Self(vec![0; LONGEST_MICROS + 1])
    }

    pub(crate) fn record(&mut self, delay: Nanos) {
        self.0[LONGEST_MICROS.min(((delay + 500) / 1000) as usize)] += 1;
    }

    pub(crate) fn delays(&self) -> Delays {
        Delays((0..).zip(self.0.iter().copied()).filter(|&(_, count)| count > 0).collect())
    }
}

/// Pairs of microseconds and how often they occurred, in ascending order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Delays(Vec<(u32, u32)>);

impl Delays {
    pub(crate) fn count(&self, matches: impl Fn(Nanos) -> bool) -> u64 {
        let matching = self.0.iter().filter(|&&(micros, _)| matches(Nanos::from(micros) * 1000));
        matching.map(|&(_, count)| u64::from(count)).sum()
    }

    /// NaN if nothing was recorded.
    pub(crate) fn mean_micros(&self) -> f64 {
        let total: f64 = self.0.iter().map(|&(micros, n)| f64::from(micros) * f64::from(n)).sum();
        total / self.count(|_| true) as f64
    }

    /// NaN if nothing was recorded.
    pub(crate) fn percentile_micros(&self, percent: f64) -> f64 {
        let rank = self.count(|_| true) as f64 * percent / 100.0;
        let mut seen = 0.0;
        let found = self.0.iter().find(|&&(_, count)| {
            seen += f64::from(count);
            seen >= rank
        });
        found.map_or(f64::NAN, |&(micros, _)| micros.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_follow_from_what_was_recorded() {
        let mut recorder = DelayRecorder::new();
        (1..=100).for_each(|micros| recorder.record(micros * 1000 - 400));
        let delays = recorder.delays();
        assert_eq!(delays.mean_micros(), 50.5);
        assert_eq!([1.0, 50.0, 99.0].map(|at| delays.percentile_micros(at)), [1.0, 50.0, 99.0]);
        assert_eq!(delays.count(|delay| delay > 90_000), 10);
    }
}
