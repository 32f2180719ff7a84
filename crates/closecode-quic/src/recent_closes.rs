//! The peers that may not know yet that an endpoint has closed their connection.
//!
//! They get no stateless reset, which would pass for the cause if every close was lost.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use tokio::time::Instant;

/// Twice quinn's default idle timeout.
const NO_RESETS_FOR: Duration = Duration::from_secs(60);
/// Beyond this many, the oldest is forgotten. Its peer is the most likely to have timed out.
const CAPACITY: usize = 16_384;

/// Ordered by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CloseId(u64);

/// An address without IPv6's flow label and scope.
type Peer = (IpAddr, u16);

#[derive(Debug, Default)]
pub(crate) struct RecentCloses {
    count: u64,
    by_age: BTreeMap<CloseId, (Peer, Instant)>,
    by_peer: BTreeSet<(Peer, CloseId)>,
}

impl RecentCloses {
    pub(crate) fn insert(&mut self, peer: SocketAddr) -> CloseId {
        self.count += 1;
        let (close, peer) = (CloseId(self.count), (peer.ip(), peer.port()));
        self.by_age.insert(close, (peer, Instant::now()));
        self.by_peer.insert((peer, close));
        self.expire();
        close
    }

    pub(crate) fn remove(&mut self, close: CloseId) {
        if let Some((peer, _)) = self.by_age.remove(&close) {
            self.by_peer.remove(&(peer, close));
        }
    }

    pub(crate) fn contains(&mut self, peer: SocketAddr) -> bool {
        self.expire();
        let peer = (peer.ip(), peer.port());
        self.by_peer.range((peer, CloseId(0))..=(peer, CloseId(u64::MAX))).next().is_some()
    }

    fn expire(&mut self) {
        while let Some((&oldest, (_, time))) = self.by_age.first_key_value()
            && (self.by_age.len() > CAPACITY || time.elapsed() >= NO_RESETS_FOR)
        {
            self.remove(oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn peer(port: usize) -> SocketAddr {
        ([127, 0, 0, 1], port as u16).into()
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_is_kept_for_a_minute_after_its_last_unanswered_close() {
        let mut closes = RecentCloses::default();
        closes.insert(peer(1));
        advance(Duration::from_secs(59)).await;
        let answered = closes.insert(peer(1));
        closes.remove(answered);
        assert!(closes.contains(peer(1)) && !closes.contains(peer(2)));
        advance(Duration::from_secs(1)).await;
        assert!(!closes.contains(peer(1)));
    }

    #[tokio::test(start_paused = true)]
    async fn the_oldest_makes_room() {
        let mut closes = RecentCloses::default();
        for port in 0..=CAPACITY {
            closes.insert(peer(port));
        }
        assert!(!closes.contains(peer(0)) && closes.contains(peer(1)));
        assert_eq!((closes.by_age.len(), closes.by_peer.len()), (CAPACITY, CAPACITY));
    }
}
