//! Deduplication of user data. It goes over every link, and the copies of one packet share a
//! timestamp that no other has.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// How many packets one link may lag behind another.
const MAX_REMEMBERED: usize = 1024;
/// No copy is this much older, in microseconds, so such a timestamp has come round again.
const MAX_LAG: u32 = 60_000_000;

#[derive(Debug, Default)]
pub(crate) struct Deduplicator {
    last_stamped: Option<u32>,
    /// In the order of arrival.
    delivered: VecDeque<u32>,
    /// The newest timestamp that is no longer remembered, and until when its copies may come.
    forgotten: Option<(u32, Instant)>,
}

/// Whether `timestamp` is `mark` or shortly before it.
fn is_behind(timestamp: u32, mark: u32) -> bool {
    mark.wrapping_sub(timestamp) < MAX_LAG
}

impl Deduplicator {
    /// A timestamp from `now` on that no other user data has.
    pub(crate) fn stamp(&mut self, now: u32) -> u32 {
        let last = self.last_stamped.filter(|&last| is_behind(now, last));
        *self.last_stamped.insert(last.map_or(now, |last| last.wrapping_add(1)))
    }

    /// Whether user data with this timestamp is to be delivered.
    pub(crate) fn admit(&mut self, now: Instant, timestamp: u32) -> bool {
        self.forgotten.take_if(|(_, until)| *until < now);
        let is_too_old =
            |this: &Self, it| this.forgotten.is_some_and(|(mark, _)| is_behind(it, mark));
        if is_too_old(self, timestamp) || self.delivered.iter().rev().any(|&it| it == timestamp) {
            return false;
        }
        if self.delivered.len() == MAX_REMEMBERED
            && let Some(oldest) = self.delivered.pop_front().filter(|&it| !is_too_old(self, it))
        {
            self.forgotten = Some((oldest, now + Duration::from_micros(MAX_LAG.into())));
        }
        self.delivered.push_back(timestamp);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_across_the_wrap_is_delivered_once_however_late_its_copies_are() {
        let (mut sender, mut receiver) = (Deduplicator::default(), Deduplicator::default());
        let now = Instant::now();
        let stamps: Vec<_> =
            (0..3 * MAX_REMEMBERED).map(|_| sender.stamp(u32::MAX - 1000)).collect();
        assert!(stamps.iter().all(|&stamp| receiver.admit(now, stamp)));
        assert!(!stamps.iter().any(|&stamp| receiver.admit(now, stamp)));
        assert!(receiver.admit(now + Duration::from_secs(71 * 60), stamps[0]), "it has come round");
    }
}
