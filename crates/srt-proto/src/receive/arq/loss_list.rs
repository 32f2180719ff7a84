//! The receiver's loss list: the missing packets, and when each is next reported in a NAK.
//!
//! See draft-sharabayko-srt, section 4.8.2, "Packet Retransmission (NAKs)".

use std::{collections::VecDeque, ops::Range, time::Instant};

use crate::timing::earliest;

#[derive(Debug)]
struct Gap {
    packets: Range<u64>,
    report_at: Option<Instant>,
    reports: u8,
    is_declared_lost: bool,
}

/// It has at most one entry for every two packets of the receive window.
#[derive(Debug)]
pub(super) struct LossList {
    /// In ascending order.
    gaps: VecDeque<Gap>,
    /// Only this many of the oldest are reported, and the rest wait their turn. Every NAK takes a pass
    /// over them, so the work grows with the square of their number.
    max_reported: usize,
    /// None of those is due before this.
    next_report_at: Option<Instant>,
}

impl LossList {
    /// It reports as many gaps at a time as a `window` of this many packets can have.
    pub(super) fn new(window: u64) -> Self {
        let max_reported = window.div_ceil(2) as usize;
        Self { gaps: VecDeque::new(), max_reported, next_report_at: None }
    }

    /// Adds a gap above all others, to be reported at `report_at` or once it is declared lost.
    pub(super) fn push(&mut self, packets: Range<u64>, report_at: Option<Instant>) {
        self.gaps.push_back(Gap { packets, report_at, reports: 0, is_declared_lost: false });
        self.next_report_at = earliest([self.deadline(), report_at]);
    }

    /// The unreported gaps that end at or before `index` are not mere reordering, so they are due.
    pub(super) fn declare_lost(&mut self, now: Instant, index: u64) {
        let end = self.gaps.partition_point(|gap| gap.packets.end <= index);
        for gap in self.gaps.range_mut(..end).rev().take_while(|gap| !gap.is_declared_lost) {
            (gap.report_at, gap.is_declared_lost, self.next_report_at) =
                (Some(now), true, Some(now));
        }
    }

    /// The end of the first gap.
    pub(super) fn first_end(&self) -> Option<u64> {
        self.gaps.front().map(|gap| gap.packets.end)
    }

    pub(super) fn remove(&mut self, index: u64) {
        let position = self.gaps.partition_point(|gap| gap.packets.end <= index);
        let Some(gap) = self.gaps.get_mut(position).filter(|gap| gap.packets.contains(&index))
        else {
            return;
        };
        let (before, after) = (gap.packets.start..index, index + 1..gap.packets.end);
        match (before.is_empty(), after.is_empty()) {
            (true, true) => {
                self.gaps.remove(position);
                self.on_removed(1);
            }
            (true, false) => gap.packets = after,
            (false, true) => gap.packets = before,
            (false, false) => {
                gap.packets = before;
                let rest = Gap { packets: after, ..*gap };
                self.gaps.insert(position + 1, rest);
            }
        }
    }

    pub(super) fn remove_before(&mut self, index: u64) {
        let count = self.gaps.partition_point(|gap| gap.packets.end <= index);
        self.gaps.drain(..count);
        self.on_removed(count);
        if let Some(gap) = self.gaps.front_mut() {
            gap.packets.start = gap.packets.start.max(index);
        }
    }

    /// As many of those that waited now have their turn.
    fn on_removed(&mut self, count: usize) {
        let reported = self.gaps.iter().take(self.max_reported);
        for gap in reported.skip(self.max_reported.saturating_sub(count)) {
            self.next_report_at = earliest([self.next_report_at, gap.report_at]);
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.next_report_at.filter(|_| !self.gaps.is_empty())
    }

    /// Hands `report` at most `limit` gaps that are due, and makes each due again when
    /// `repeat_at` says, given how often it had been reported before.
    pub(super) fn take_due(
        &mut self,
        now: Instant,
        repeat_at: impl Fn(u8) -> Option<Instant>,
        limit: usize,
        mut report: impl FnMut(Range<u64>),
    ) {
        let reported = self.gaps.iter_mut().take(self.max_reported);
        for gap in reported.filter(|gap| gap.report_at.is_some_and(|at| at <= now)).take(limit) {
            report(gap.packets.clone());
            (gap.report_at, gap.is_declared_lost) = (repeat_at(gap.reports), true);
            gap.reports = gap.reports.saturating_add(1);
        }
        self.next_report_at =
            self.gaps.iter().take(self.max_reported).filter_map(|gap| gap.report_at).min();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn due(losses: &mut LossList, now: Instant, limit: usize) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        losses.take_due(now, |_| Some(now + Duration::from_secs(1)), limit, |gap| gaps.push(gap));
        gaps
    }

    #[test]
    fn arrivals_trim_split_and_remove_gaps() {
        let (now, mut losses) = (Instant::now(), LossList::new(32));
        losses.push(10..20, Some(now));
        losses.push(30..31, Some(now));
        for index in [10, 19, 15, 30, 25, 15] {
            losses.remove(index);
        }
        assert_eq!(due(&mut losses, now, 9), [11..15, 16..19]);
    }

    #[test]
    fn what_does_not_fit_one_report_stays_due() {
        let (now, mut losses) = (Instant::now(), LossList::new(32));
        (0..4).for_each(|n| losses.push(2 * n..2 * n + 1, Some(now)));
        assert_eq!(due(&mut losses, now, 2), [0..1, 2..3]);
        assert_eq!(losses.deadline(), Some(now));
        assert_eq!(due(&mut losses, now, 9), [4..5, 6..7]);
        assert_eq!(losses.deadline(), Some(now + Duration::from_secs(1)));
    }

    #[test]
    fn gaps_that_waited_are_due_as_older_ones_go() {
        let (now, mut losses) = (Instant::now(), LossList::new(4));
        (0..6).for_each(|n| losses.push(2 * n..2 * n + 1, Some(now)));
        assert_eq!(due(&mut losses, now, 9), [0..1, 2..3]);
        assert_eq!(losses.deadline(), Some(now + Duration::from_secs(1)));
        losses.remove(2);
        assert_eq!(losses.deadline(), Some(now));
        assert_eq!(due(&mut losses, now, 9).pop(), Some(4..5));
        losses.remove_before(7);
        assert_eq!(losses.deadline(), Some(now));
        assert_eq!(due(&mut losses, now, 9), [8..9, 10..11]);
    }
}
