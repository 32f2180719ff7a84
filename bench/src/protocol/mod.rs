//! What the harness and its children say to each other, one line of JSON at a time.
//!
//! A child says [`Event::Ready`] once it listens or has connected, reads a [`Window`], works, and
//! says [`Event::Report`]. It then carries on until it is killed, so its peer is never cut off.

pub(crate) mod child;
mod delays;
mod job;

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    delays::{DelayRecorder, Delays},
    job::{FAN_OUT_LATENCY, Job, LATE, LATENCY, Layout, Load, MESSAGE_LEN, Side},
};
use crate::clock::Nanos;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    /// With the port that it listens on, or 0.
    Ready(u16),
    Report(Report),
    Corrupt,
    Failed(String),
}

/// The times of a trial. `peers/control.c` reads the fields in this order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    /// The warm-up begins.
    pub(crate) begin: Nanos,
    pub(crate) start: Nanos,
    pub(crate) end: Nanos,
    /// Live messages that have not come by now are lost.
    pub(crate) cutoff: Nanos,
}

impl Window {
    pub(crate) fn contains(&self, time: Nanos) -> bool {
        (self.start..self.end).contains(&time)
    }

    pub(crate) fn seconds(&self) -> f64 {
        (self.end - self.start) as f64 * 1e-9
    }
}

/// Each child fills in what it knows.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Report {
    /// The bytes, messages or exchanges that were checked, in the window or not.
    pub(crate) verified: u64,
    /// Those of them that belong to the window.
    pub(crate) counted: u64,
    /// SRT data packets, retransmissions included.
    pub(crate) packets: u64,
    pub(crate) retransmitted: u64,
    /// Packets that found the relay's queue full.
    pub(crate) overflowed: u64,
    pub(crate) delays: Delays,
}

impl Report {
    pub(crate) fn add_verified(&mut self, amount: u64, is_in_window: bool) {
        self.verified += amount;
        self.counted += if is_in_window { amount } else { 0 };
    }

    pub(crate) fn retransmitted_percent(&self) -> f64 {
        100.0 * self.retransmitted as f64 / self.packets as f64
    }
}
