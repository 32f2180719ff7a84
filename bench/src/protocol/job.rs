//! What a sender and a receiver are asked to do.

use serde::{Deserialize, Serialize};

use super::Window;
use crate::clock::{MILLISECOND, Nanos};

pub(crate) const MESSAGE_LEN: usize = 1316;
/// The default of every SRT implementation here.
pub(crate) const LATENCY: Nanos = 120 * MILLISECOND;
pub(crate) const FAN_OUT_LATENCY: Nanos = 300 * MILLISECOND;
/// A message that is read longer than this after it was handed over is late.
pub(crate) const LATE: Nanos = 200 * MILLISECOND;

/// The caller sends, except in a fan-out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Side {
    Caller { port: u16 },
    Listener,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    /// One byte stream, as fast as it goes.
    Bulk,
    /// Round trips on one byte stream.
    Ping,
    Live(Load),
    /// One short exchange on each of many streams.
    Streams,
    /// One short exchange on each of many connections.
    Connections,
}

impl Job {
    pub(crate) fn is_fan_out(self) -> bool {
        matches!(self, Self::Live(Load { layout: Layout::FanOut, .. }))
    }

    pub(crate) fn is_sender(self, side: Side) -> bool {
        matches!(side, Side::Listener) == self.is_fan_out()
    }
}

/// Where the connections of a live job run. `peers/peer.h` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Layout {
    /// The callers share one port.
    OnePort = 0,
    /// Each caller has an address of its own.
    Apart = 1,
    /// The same, and the listener sends to all of them at once, with [`FAN_OUT_LATENCY`].
    FanOut = 2,
}

/// Message `n` goes on busy connection `n % busy`. It is due `n` gaps after the warm-up begins, which
/// spreads the connections' phases evenly, or in a fan-out with the first of its round.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) busy: usize,
    /// Further connections, which carry nothing.
    pub(crate) idle: usize,
    pub(crate) gap: Nanos,
    pub(crate) layout: Layout,
}

impl Load {
    pub(crate) fn busy(connections: usize, megabits_each: u64) -> Self {
        let gap = MESSAGE_LEN as u64 * 8000 / (megabits_each * connections as u64);
        Self { busy: connections, idle: 0, gap, layout: Layout::OnePort }
    }

    /// 200 messages a second to each, which is 2.1 Mbit/s.
    pub(crate) fn fan_out(viewers: usize) -> Self {
        Self {
            busy: viewers,
            idle: 0,
            gap: 5 * MILLISECOND / viewers as u64,
            layout: Layout::FanOut,
        }
    }

    /// How many messages are due at once.
    fn round(&self) -> u64 {
        if self.layout == Layout::FanOut { self.busy as u64 } else { 1 }
    }

    pub(crate) fn idle(connections: usize) -> Self {
        Self { busy: 0, idle: connections, gap: 0, layout: Layout::OnePort }
    }

    pub(crate) fn connections(&self) -> usize {
        self.busy + self.idle
    }

    pub(crate) fn due(&self, window: &Window, number: u64) -> Nanos {
        window.begin + (number - number % self.round()) * self.gap
    }

    /// How many messages are due within the window.
    pub(crate) fn offered(&self, window: &Window) -> u64 {
        let due_before =
            |time: Nanos| (time - window.begin).div_ceil(self.gap).next_multiple_of(self.round());
        if self.busy == 0 { 0 } else { due_before(window.end) - due_before(window.start) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offered_messages_are_those_that_a_receiver_counts() {
        let loads = [Load::busy(300, 1), Load::fan_out(50)];
        let starts = |load: Load| [7, 7 + 10 * load.gap, 1_000_000].map(|start| (load, start));
        for (load, start) in loads.into_iter().flat_map(starts) {
            let window = Window { begin: 7, start, end: 7 + 900 * load.gap, cutoff: 0 };
            let counted = (0..1000).filter(|&number| window.contains(load.due(&window, number)));
            assert_eq!(load.offered(&window), counted.count() as u64);
        }
    }
}
