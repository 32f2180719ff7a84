//! Periodic NAK reports (`nakreport`): a loss is reported again until the packet comes or is dropped.
//!
//! See draft-sharabayko-srt, section 4.8.2, "Packet Retransmission (NAKs)". The draft reports all
//! losses together every NAKInterval, of at least 20 ms. Here each gap has its own timer, in the
//! [loss list](super::loss_list). In live mode the floor is 10 ms, and the first few reports come sooner.
//! In the other modes the interval is a whole round trip and 5 ms, not half of one.

use std::time::{Duration, Instant};

use crate::{Config, Mode, timing::Rtt};

/// Gives the sender's pacer time to let a retransmission out before it is asked for again.
const PACING_SLACK: Duration = Duration::from_millis(5);
const MIN_LIVE_INTERVAL: Duration = Duration::from_millis(10);
/// The waits between the first reports of a loss in live mode, in halves of the interval. A report
/// is repeated soon in case it is lost, and often once the first retransmission is overdue. Some
/// senders retransmit at every report, so the first round trip has no more than the usual two.
const FIRST_LIVE_WAITS: [u32; 6] = [1, 3, 1, 1, 1, 1];

#[derive(Clone, Copy, Debug)]
pub(super) struct PeriodicNak {
    is_enabled: bool,
    is_live: bool,
}

impl PeriodicNak {
    pub(super) fn new(config: &Config) -> Self {
        Self { is_enabled: config.periodic_nak, is_live: config.mode == Mode::Live }
    }

    /// The draft's NAKInterval. Only a live stream cannot wait a whole round trip to find a report lost.
    pub(super) fn interval(self, rtt: &Rtt) -> Duration {
        if self.is_live {
            (rtt.upper_bound() / 2).max(MIN_LIVE_INTERVAL)
        } else {
            rtt.upper_bound() + PACING_SLACK
        }
    }

    /// When to report a loss again that is being reported now, after `report_count` reports.
    pub(super) fn next_report(self, now: Instant, rtt: &Rtt, report_count: u8) -> Option<Instant> {
        let halves = FIRST_LIVE_WAITS.get(usize::from(report_count)).filter(|_| self.is_live);
        let interval = self.interval(rtt);
        self.is_enabled.then(|| now + halves.map_or(interval, |&halves| interval * halves / 2))
    }
}
