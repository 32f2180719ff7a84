//! What one trial measured, and the figures that follow from it. An undefined figure is NaN.

use crate::{
    clock::MILLISECOND,
    protocol::{FAN_OUT_LATENCY, Job, LATE, LATENCY, Report, Window},
};

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) job: Job,
    pub(crate) window: Window,
    pub(crate) sent: Report,
    pub(crate) received: Report,
    pub(crate) relayed: Report,
    /// CPU seconds per second of the window.
    pub(crate) sender_cores: f64,
    pub(crate) receiver_cores: f64,
    /// The resident bytes that the receiver gained between listening and the end of the window.
    pub(crate) receiver_growth: u64,
    /// Datagrams that found the receiver's or the relay's socket full, warm-up included.
    pub(crate) kernel_drops: u64,
}

impl Outcome {
    pub(crate) fn megabits_per_second(&self) -> f64 {
        self.received.counted as f64 * 8e-6 / self.window.seconds()
    }

    pub(crate) fn exchanges_per_second(&self) -> f64 {
        self.sent.counted as f64 / self.window.seconds()
    }

    pub(crate) fn sender_cpu_percent(&self) -> f64 {
        100.0 * self.sender_cores
    }

    pub(crate) fn receiver_cpu_percent(&self) -> f64 {
        100.0 * self.receiver_cores
    }

    /// Of one core, at both ends together.
    pub(crate) fn cpu_percent(&self) -> f64 {
        self.sender_cpu_percent() + self.receiver_cpu_percent()
    }

    pub(crate) fn cpu_seconds(&self) -> f64 {
        (self.sender_cores + self.receiver_cores) * self.window.seconds()
    }

    pub(crate) fn cpu_seconds_per_gb(&self) -> f64 {
        self.cpu_seconds() / (self.received.counted as f64 * 1e-9)
    }

    /// The live messages that were due within the window.
    pub(crate) fn offered(&self) -> f64 {
        match self.job {
            Job::Live(load) => load.offered(&self.window) as f64,
            _ => f64::NAN,
        }
    }

    pub(crate) fn micros_a_message(&self, cores: f64) -> f64 {
        1e6 * cores * self.window.seconds() / self.offered()
    }

    pub(crate) fn percent_of_offered(&self, count: u64) -> f64 {
        100.0 * count as f64 / self.offered()
    }

    pub(crate) fn lost_percent(&self) -> f64 {
        100.0 * (self.offered() - self.received.counted as f64) / self.offered()
    }

    /// Read within 2 ms of their time, which a lost message is not.
    pub(crate) fn punctual_percent(&self) -> f64 {
        let latency = if self.job.is_fan_out() { FAN_OUT_LATENCY } else { LATENCY };
        let is_punctual = |delay: u64| delay.abs_diff(latency) <= 2 * MILLISECOND;
        self.percent_of_offered(self.received.delays.count(is_punctual))
    }

    pub(crate) fn late_percent(&self) -> f64 {
        self.percent_of_offered(self.received.delays.count(|delay| delay > LATE))
    }
}
