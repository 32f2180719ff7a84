//! One UDP port on several threads, which the draft leaves to implementations.

use std::iter::Sum;

use super::{Endpoint, limits::Limits};
use crate::{EndpointConfig, EndpointStats, crypto::Entropy};

impl Endpoint {
    /// `count` endpoints that serve one UDP port together, so that each can have a thread. The driver
    /// must give all datagrams from one address and port to the same one, and call that peer from it.
    ///
    /// The limits of `config` hold for all together, and only handshakes and closes touch what they
    /// share. A connection's socket id, modulo `count`, is its endpoint's position. `seed` is as for
    /// [`new`](Self::new).
    ///
    /// Before one is dropped while the others go on, [`remove`](Self::remove) its connections and answer
    /// its callers, or they keep their places.
    pub fn workers(config: EndpointConfig, seed: [u8; 32], count: u8) -> Vec<Self> {
        let (limits, mut entropy) = (Limits::new(config), Entropy::new(seed));
        (0..count).map(|index| Self::worker(limits.clone(), entropy.fork(), index, count)).collect()
    }
}

/// Adds up the counters of a port's [workers](Endpoint::workers).
impl Sum for EndpointStats {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            malformed: sum.malformed + next.malformed,
            unroutable: sum.unroutable + next.unroutable,
            bad_cookies: sum.bad_cookies + next.bad_cookies,
            throttled: sum.throttled + next.throttled,
            rejected: sum.rejected + next.rejected,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{
        net::SocketAddr,
        sync::mpsc,
        time::{Duration, Instant},
    };

    use super::*;
    use crate::{Config, DatagramEvent, Route, endpoint::GROUP_ID_BIT};

    fn peer() -> SocketAddr {
        ([192, 0, 2, 1], 9000).into()
    }

    #[test]
    fn each_worker_draws_its_ids_from_all_of_its_own_part() {
        let workers = Endpoint::workers(EndpointConfig::default(), [1; 32], 7);
        for (index, mut worker) in (0..).zip(workers) {
            let ids: Vec<_> = (0..100).map(|_| worker.unused_id().value()).collect();
            assert!(ids.iter().all(|id| id % 7 == index && *id < GROUP_ID_BIT));
            assert!(ids.iter().any(|id| *id < GROUP_ID_BIT / 8));
            assert!(ids.iter().any(|id| *id > GROUP_ID_BIT / 8 * 7));
        }
    }

    #[test]
    fn a_datagram_is_routed_while_the_limits_are_locked() {
        let mut workers = Endpoint::workers(EndpointConfig::default(), [1; 32], 2);
        let (now, mut worker) = (Instant::now(), workers.remove(1));
        let id = worker.connect(now, peer(), Config::live()).unwrap().id();
        let datagram = [0, 0, 0, id.value(), 0].map(u32::to_be_bytes);

        let (_locked, (done, routed)) = (workers[0].limits.lock(), mpsc::channel());
        std::thread::spawn(move || {
            done.send(worker.handle(now, Route::new(peer()), datagram.as_flattened())).ok();
        });
        let event = routed.recv_timeout(Duration::from_secs(60)).unwrap();
        assert!(matches!(event, Some(DatagramEvent::Connection(to)) if to == id));
    }
}
