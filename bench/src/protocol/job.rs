//! What a sender and a receiver are asked to do.

use serde::{Deserialize, Serialize};

use super::Window;
use crate::clock::{MILLISECOND, Nanos};

pub(crate) const MESSAGE_LEN: usize = 1316;
/// The default of every SRT implementation here.
pub(crate) const LATENCY: Nanos = 120 * MILLISECOND;
/// A message that is read longer than this after it was handed over is late.
pub(crate) const LATE: Nanos = 200 * MILLISECOND;

/// The sender calls, and the receiver listens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Side {
    Sender { port: u16 },
    Receiver,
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

/// Message `n` is due `n` gaps after the warm-up begins, on busy connection `n % busy`. That
/// spreads the connections' phases evenly.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) busy: usize,
    /// Further connections, which carry nothing.
    pub(crate) idle: usize,
    pub(crate) gap: Nanos,
}

impl Load {
    pub(crate) fn busy(connections: usize, megabits_each: u64) -> Self {
        let gap = MESSAGE_LEN as u64 * 8000 / (megabits_each * connections as u64);
        Self { busy: connections, idle: 0, gap }
    }

    pub(crate) fn idle(connections: usize) -> Self {
        Self { busy: 0, idle: connections, gap: 0 }
    }

    pub(crate) fn connections(&self) -> usize {
        self.busy + self.idle
    }

    pub(crate) fn due(&self, window: &Window, number: u64) -> Nanos {
        window.begin + number * self.gap
    }

    /// How many messages are due within the window.
    pub(crate) fn offered(&self, window: &Window) -> u64 {
        let due_before = |time: Nanos| (time - window.begin).div_ceil(self.gap);
        if self.busy == 0 { 0 } else { due_before(window.end) - due_before(window.start) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offered_messages_are_those_that_a_receiver_counts() {
        let load = Load::busy(300, 1);
        for start in [7, 7 + 10 * load.gap, 1_000_000] {
            let window = Window { begin: 7, start, end: 7 + 900 * load.gap, cutoff: 0 };
            let counted = (0..1000).filter(|&number| window.contains(load.due(&window, number)));
            assert_eq!(load.offered(&window), counted.count() as u64);
        }
    }
}
