use std::{
    cell::Cell,
    collections::BTreeMap,
    ops::Range,
    rc::Rc,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::packet::{Extension, HEADER_LEN, Packet};

/// How one direction treats datagrams.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Path {
    pub(crate) delay: Duration,
    /// Added at random to each datagram's delay, which reorders them.
    pub(crate) jitter: Duration,
    pub(crate) loss: f64,
    /// The chance that the datagram after a lost one is lost too, if that is greater.
    pub(crate) burstiness: f64,
    pub(crate) duplication: f64,
    /// The chance that one bit is flipped in a way that UDP's checksum misses.
    pub(crate) corruption: f64,
    /// Leaves alone the control packets that no key protects.
    pub(crate) spares_control: bool,
    pub(crate) bottleneck: Option<Bottleneck>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bottleneck {
    pub(crate) bits_per_second: f64,
    /// What would wait longer is dropped.
    pub(crate) queue: Duration,
}

impl Path {
    pub(crate) fn with_rtt(rtt: Duration) -> Self {
        Self { delay: rtt / 2, ..Self::default() }
    }
}

/// One direction, with the datagrams under way.
pub(crate) struct Wire {
    pub(crate) path: Path,
    /// Everything sent at these times is lost.
    pub(crate) outages: Vec<Range<Instant>>,
    was_lost: bool,
    rng: StdRng,
    under_way: BTreeMap<(Instant, u64), Vec<u8>>,
    serial: u64,
    /// Shared by the wires that go through one bottleneck.
    busy_until: Rc<Cell<Instant>>,
}

impl Wire {
    pub(crate) fn new(now: Instant, path: Path, seed: u64) -> Self {
        Self {
            path,
            rng: StdRng::seed_from_u64(seed),
            under_way: BTreeMap::new(),
            serial: 0,
            busy_until: Rc::new(Cell::new(now)),
            outages: Vec::new(),
            was_lost: false,
        }
    }

    pub(crate) fn share_bottleneck_with(&mut self, other: &Self) {
        self.busy_until = other.busy_until.clone();
    }

    /// How long a datagram would now wait at the bottleneck.
    pub(crate) fn queue_delay(&self, now: Instant) -> Duration {
        self.busy_until.get().saturating_duration_since(now)
    }

    pub(crate) fn send(&mut self, now: Instant, datagram: &[u8]) {
        const IP_AND_UDP_HEADERS: usize = 28;
        if self.outages.iter().any(|outage| outage.contains(&now)) {
            return;
        }
        let mut leaves = now;
        if let Some(Bottleneck { bits_per_second, queue }) = self.path.bottleneck {
            if self.queue_delay(now) > queue {
                return;
            }
            let bits = 8 * (datagram.len() + IP_AND_UDP_HEADERS);
            leaves = self.busy_until.get().max(now)
                + Duration::from_secs_f64(bits as f64 / bits_per_second);
            self.busy_until.set(leaves);
        }
        for _ in 0..=u8::from(self.rng.random_bool(self.path.duplication)) {
            let Path { loss, burstiness, .. } = self.path;
            self.was_lost =
                self.rng.random_bool(if self.was_lost { loss.max(burstiness) } else { loss });
            if !self.was_lost {
                let arrives =
                    leaves + self.path.delay + self.path.jitter.mul_f64(self.rng.random());
                self.serial += 1;
                let copy = self.corrupt(datagram.to_vec());
                self.under_way.insert((arrives, self.serial), copy);
            }
        }
    }

    fn corrupt(&mut self, mut datagram: Vec<u8>) -> Vec<u8> {
        let is_protected = |datagram| {
            matches!(
                Packet::parse(datagram),
                Ok(Packet::Data(_) | Packet::Extension(Extension::Sealed(_)))
            )
        };
        if self.path.corruption > 0.0
            && (!self.path.spares_control || is_protected(&datagram))
            && self.rng.random_bool(self.path.corruption)
        {
            // Half of the hits go to the header, where they do the most harm.
            let reach = if self.rng.random() { HEADER_LEN } else { datagram.len() };
            datagram[self.rng.random_range(0..reach)] ^= 1 << self.rng.random_range(0..8);
        }
        datagram
    }

    pub(crate) fn next_arrival(&self) -> Option<Instant> {
        self.under_way.first_key_value().map(|(&(at, _), _)| at)
    }

    pub(crate) fn receive(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.under_way
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
            .map(|entry| entry.remove())
    }
}
