use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

/// How one direction treats datagrams.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    pub(super) delay: Duration,
    /// Added at random to each datagram's delay, which reorders them.
    pub(super) jitter: Duration,
    pub(super) loss: f64,
    pub(super) duplication: f64,
    pub(super) bottleneck: Option<Bottleneck>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bottleneck {
    pub(super) bits_per_second: f64,
    /// What would wait longer is dropped.
    pub(super) queue: Duration,
}

impl Link {
    pub(super) fn with_rtt(rtt: Duration) -> Self {
        Self { delay: rtt / 2, ..Self::default() }
    }
}

/// One direction, with the datagrams under way.
pub(super) struct Wire {
    pub(super) link: Link,
    rng: StdRng,
    under_way: BTreeMap<(Instant, u64), Vec<u8>>,
    serial: u64,
    busy_until: Instant,
}

impl Wire {
    pub(super) fn new(now: Instant, link: Link, seed: u64) -> Self {
        Self {
            link,
            rng: StdRng::seed_from_u64(seed),
            under_way: BTreeMap::new(),
            serial: 0,
            busy_until: now,
        }
    }

    /// How long a datagram would now wait at the bottleneck.
    pub(super) fn queue_delay(&self, now: Instant) -> Duration {
        self.busy_until.saturating_duration_since(now)
    }

    pub(super) fn send(&mut self, now: Instant, datagram: &[u8]) {
        const IP_AND_UDP_HEADERS: usize = 28;
        let mut leaves = now;
        if let Some(Bottleneck { bits_per_second, queue }) = self.link.bottleneck {
            if self.queue_delay(now) > queue {
                return;
            }
            let bits = 8 * (datagram.len() + IP_AND_UDP_HEADERS);
            leaves =
                self.busy_until.max(now) + Duration::from_secs_f64(bits as f64 / bits_per_second);
            self.busy_until = leaves;
        }
        for _ in 0..=u8::from(self.rng.random_bool(self.link.duplication)) {
            if !self.rng.random_bool(self.link.loss) {
                let arrives =
                    leaves + self.link.delay + self.link.jitter.mul_f64(self.rng.random());
                self.serial += 1;
                self.under_way.insert((arrives, self.serial), datagram.to_vec());
            }
        }
    }

    pub(super) fn next_arrival(&self) -> Option<Instant> {
        self.under_way.first_key_value().map(|(&(at, _), _)| at)
    }

    pub(super) fn receive(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.under_way
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
            .map(|entry| entry.remove())
    }
}
