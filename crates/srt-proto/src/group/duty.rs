//! Which links send, and which have stopped getting their packets through.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::timing::{ACK_INTERVAL, Rtt, earliest};

/// A packet may go unacknowledged at least this long, if the latency leaves time for it.
const USUAL_PATIENCE: Duration = Duration::from_millis(60);
/// Packets given to a link within this time are watched as one.
const LOT_PERIOD: Duration = Duration::from_millis(5);
/// A link has to work for this many latencies before others are rested for it.
const PROBATION_LATENCIES: u32 = 4;

#[derive(Debug)]
pub(crate) struct Duty {
    pub(crate) weight: u16,
    pub(crate) is_active: bool,
    /// One past the last packet that it was given, and that it had acknowledged.
    given: u64,
    acknowledged: u64,
    /// Where each unacknowledged lot ends, and when it was given. Empty while the link is unstable.
    awaited: VecDeque<(u64, Instant)>,
    unstable_since: Option<Instant>,
    /// Present from its activation or recovery until it has proved itself.
    probation_ends: Option<Instant>,
    patience: Duration,
    probation: Duration,
}

impl Duty {
    pub(crate) fn new(weight: u16) -> Self {
        Self {
            weight,
            is_active: false,
            given: 0,
            acknowledged: 0,
            awaited: VecDeque::new(),
            unstable_since: None,
            probation_ends: None,
            patience: USUAL_PATIENCE,
            probation: Duration::ZERO,
        }
    }

    /// Judges the link by its ACK alone: a peer whose packets still come may be getting none of ours.
    pub(crate) fn observe(
        &mut self,
        now: Instant,
        acknowledged: u64,
        rtt: &Rtt,
        latency: Duration,
    ) {
        // The rest of the latency is for the link that takes over, which may be slower.
        self.patience = (rtt.upper_bound() + rtt.smoothed())
            .max(USUAL_PATIENCE)
            .min(latency * 2 / 3)
            .max(rtt.smoothed() + 2 * ACK_INTERVAL + LOT_PERIOD);
        self.probation = PROBATION_LATENCIES * latency.max(self.patience);

        if acknowledged > self.acknowledged {
            self.acknowledged = acknowledged;
            self.awaited.retain(|&(end, _)| end > acknowledged);
            if self.unstable_since.take().is_some() {
                self.probation_ends = Some(now + self.probation);
                self.awaited.extend((acknowledged < self.given).then_some((self.given, now)));
            }
        }
        if self.answer_by().is_some_and(|at| at <= now) {
            self.awaited.clear();
            self.unstable_since = Some(now);
        }
        self.probation_ends.take_if(|at| *at <= now);
    }

    pub(crate) fn on_given(&mut self, now: Instant, end: u64) {
        if end > std::mem::replace(&mut self.given, end) && !self.is_unstable() {
            match self.awaited.back_mut() {
                Some((lot_end, at)) if now < *at + LOT_PERIOD => *lot_end = end,
                _ => self.awaited.push_back((end, now)),
            }
        }
    }

    fn answer_by(&self) -> Option<Instant> {
        self.awaited.front().map(|&(_, given_at)| given_at + self.patience)
    }

    pub(crate) fn activate(&mut self, now: Instant) {
        if !std::mem::replace(&mut self.is_active, true) {
            self.probation_ends = Some(now + self.probation);
        }
    }

    pub(crate) fn is_unstable(&self) -> bool {
        self.unstable_since.is_some()
    }

    /// While no link gets anything through, the fault may be the peer's reader.
    pub(crate) fn excuse(&mut self, now: Instant) {
        self.unstable_since = self.unstable_since.and(Some(now));
    }

    /// When it will have been unstable for `limit`.
    pub(crate) fn hopeless_at(&self, limit: Duration) -> Option<Instant> {
        self.unstable_since.map(|since| since + limit)
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        earliest([self.answer_by(), self.probation_ends])
    }
}

/// A link's position in the group, and its weight.
type Candidate = Option<(usize, u16)>;

/// The heaviest link of each sort. Among equals the earlier one wins.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    working: Candidate,
    proven: Candidate,
    reserve: Candidate,
}

impl Survey {
    pub(crate) fn add(&mut self, position: usize, duty: &Duty) {
        let enter = |best: &mut Candidate| {
            if best.is_none_or(|(_, weight)| weight < duty.weight) {
                *best = Some((position, duty.weight));
            }
        };
        match (duty.is_active, duty.is_unstable()) {
            (_, true) => {}
            (false, false) => enter(&mut self.reserve),
            (true, false) => {
                enter(&mut self.working);
                if duty.probation_ends.is_none() {
                    enter(&mut self.proven);
                }
            }
        }
    }

    pub(crate) fn has_stable_link(&self) -> bool {
        self.working.or(self.reserve).is_some()
    }

    /// Applies the rules of a backup group. An unstable link that outweighs the working one goes on
    /// sending, so that it can show when it has recovered.
    pub(crate) fn assign(&self, now: Instant, position: usize, duty: &mut Duty) {
        let outweighs_working = self.working.is_none_or(|(_, weight)| weight < duty.weight);
        let is_first_reserve = self.reserve.is_some_and(|(first, _)| first == position);
        if (is_first_reserve && outweighs_working) || !self.has_stable_link() {
            duty.activate(now);
        } else if self.proven.is_some_and(|(at, weight)| at != position && weight >= duty.weight) {
            duty.is_active = false;
        }
    }
}
