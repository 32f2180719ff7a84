//! One direction of a link: random loss, then a bottleneck with a drop-tail queue, then the delay.

use std::collections::VecDeque;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};

use crate::clock::{Nanos, SECOND};

/// The IPv4 and UDP headers take their time at the bottleneck too.
const HEADERS_LEN: usize = 28;

/// The same in both directions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) round_trip: Nanos,
    /// From 0 to 1.
    pub(crate) loss: f64,
    /// In bits per second. Its queue holds one round trip's worth.
    pub(crate) bottleneck: Option<u64>,
    pub(crate) seed: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Queued,
    Lost,
    Overflowed,
}

pub(super) struct Lane {
    link: Link,
    lots: Xoshiro256PlusPlus,
    /// When the bottleneck will have sent all that it holds.
    busy_until: Nanos,
    /// With their times of arrival, which ascend.
    in_flight: VecDeque<(Nanos, Vec<u8>)>,
}

impl Lane {
    pub(super) fn new(link: Link) -> Self {
        let lots = Xoshiro256PlusPlus::seed_from_u64(link.seed);
        Self { link, lots, busy_until: 0, in_flight: VecDeque::new() }
    }

    pub(super) fn admit(&mut self, now: Nanos, datagram: &[u8], is_spared: bool) -> Fate {
        if !is_spared && self.lots.random_bool(self.link.loss) {
            return Fate::Lost;
        }
        if self.busy_until > now + self.link.round_trip {
            return Fate::Overflowed;
        }
        let bits = 8 * (datagram.len() + HEADERS_LEN) as u64;
        let transmission = self.link.bottleneck.map_or(0, |rate| bits * SECOND / rate);
        self.busy_until = self.busy_until.max(now) + transmission;
        self.in_flight.push_back((self.busy_until + self.link.round_trip / 2, datagram.to_vec()));
        Fate::Queued
    }

    pub(super) fn next_arrival(&self) -> Option<Nanos> {
        Some(self.in_flight.front()?.0)
    }

    pub(super) fn take_arrived(&mut self, now: Nanos) -> Option<(Nanos, Vec<u8>)> {
        if self.next_arrival()? <= now { self.in_flight.pop_front() } else { None }
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;
    use crate::clock::MILLISECOND;

    const LINK: Link = Link { round_trip: 40 * MILLISECOND, loss: 0.0, bottleneck: None, seed: 1 };

    #[test]
    fn a_burst_leaves_at_the_rate_of_the_bottleneck_and_the_excess_overflows() {
        let mut lane = Lane::new(Link { bottleneck: Some(12_000_000), ..LINK });
        let fates: Vec<_> = (0..50).map(|_| lane.admit(0, &[0; 1472], false)).collect();
        assert_eq!(fates.iter().filter(|&fate| *fate == Fate::Overflowed).count(), 9);
        assert_eq!(lane.take_arrived(21 * MILLISECOND - 1), None);
        let arrivals = iter::from_fn(|| lane.take_arrived(SECOND)).map(|(time, _)| time);
        assert!(arrivals.eq((21..=61).map(|millis| millis * MILLISECOND)));
    }

    #[test]
    fn the_seed_decides_the_losses_and_spared_datagrams_pass() {
        let losses = |seed, is_spared| {
            let mut lane = Lane::new(Link { loss: 0.2, seed, ..LINK });
            (0..10_000).filter(|_| lane.admit(0, &[], is_spared) == Fate::Lost).collect::<Vec<_>>()
        };
        assert!((1850..2150).contains(&losses(1, false).len()));
        assert_eq!(losses(1, false), losses(1, false));
        assert_ne!(losses(1, false), losses(2, false));
        assert!(losses(1, true).is_empty());
    }
}
