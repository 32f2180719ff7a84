//! Keeps a connection's closing packet, to send it again (RFC 9000, section 10.2.1).
//!
//! quinn retransmits a close only in answer to the peer, and forgets the connection after a few round
//! trips. A peer that is only listening would never hear of it.

use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use closecode_quinn_shared::assumption::Assumption;
use quinn::{AsyncUdpSocket, udp::Transmit};

use crate::{
    clock::Clock,
    recent_closes::{CloseId, RecentCloses},
};

/// The least size of a datagram with a PATH_CHALLENGE (RFC 9000, section 8.2.1).
const PADDED: usize = 1200;

static SENDS_FROM_OWN_TASK: Assumption = Assumption::new(
    "quinn did not send a connection's packets from the task that it spawned for it, so a close \
     that is lost is not repeated",
);

/// What the taps of one endpoint have in common.
#[derive(Debug, Default)]
pub(crate) struct Taps {
    alive: AtomicUsize,
    closes: Mutex<RecentCloses>,
}

impl Taps {
    pub(crate) fn add(self: &Arc<Self>) -> Arc<Tap> {
        self.alive.fetch_add(1, Ordering::Relaxed);
        Arc::new(Tap {
            all: self.clone(),
            clock: Clock::default(),
            has_sent: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
            validated: Mutex::new(None),
            last: Mutex::new(None),
        })
    }

    /// A tap for a client, unless there are `limit` connections already.
    pub(crate) fn add_within(self: &Arc<Self>, limit: usize) -> Option<Arc<Tap>> {
        Some(self.add()).filter(|_| self.alive.load(Ordering::Relaxed) <= limit)
    }

    pub(crate) fn has_closed_lately(&self, peer: SocketAddr) -> bool {
        lock(&self.closes).contains(peer)
    }
}

/// One connection's. It lives from the first packet until quinn and the retransmissions are both done.
pub(crate) struct Tap {
    all: Arc<Taps>,
    pub(crate) clock: Clock,
    has_sent: AtomicBool,
    is_closing: AtomicBool,
    /// The last address at which the peer has shown that it receives.
    validated: Mutex<Option<SocketAddr>>,
    last: Mutex<Option<ClosePacket>>,
}

struct ClosePacket {
    socket: Arc<dyn AsyncUdpSocket>,
    /// All but the contents.
    transmit: Transmit<'static>,
    contents: Box<[u8]>,
}

impl Tap {
    /// Notes the handshake's address, unless a later one is known.
    pub(crate) fn set_validated(&self, peer: SocketAddr) {
        lock(&self.validated).get_or_insert(peer);
    }

    /// Call this before quinn is told to close. Its lock then orders the flag.
    ///
    /// Gives `None` if the tap has missed the connection's packets. They may pass for the endpoint's
    /// own then, so nothing is withheld.
    pub(crate) fn expect_close(&self, peer: SocketAddr) -> Option<CloseId> {
        if !self.has_sent.load(Ordering::Relaxed) {
            SENDS_FROM_OWN_TASK.has_failed();
            return None;
        }
        self.is_closing.store(true, Ordering::Relaxed);
        Some(lock(&self.all.closes).insert(peer))
    }

    /// For a peer that knows that the connection has ended. A stateless reset can only help it.
    pub(crate) fn forget_close(&self, close: CloseId) {
        lock(&self.all.closes).remove(close);
    }

    pub(crate) fn observe(&self, socket: &Arc<dyn AsyncUdpSocket>, transmit: &Transmit<'_>) {
        let Transmit { destination, ecn, contents, segment_size, src_ip } = *transmit;
        self.has_sent.store(true, Ordering::Relaxed);
        if self.is_closing.load(Ordering::Relaxed) {
            // A last batch of data may come first, so each transmit replaces the one before.
            let transmit = Transmit { destination, ecn, contents: &[], segment_size, src_ip };
            let kept = ClosePacket { socket: socket.clone(), transmit, contents: contents.into() };
            *lock(&self.last) = Some(kept);
        } else if contents.len() < PADDED {
            // Until a new address is validated, quinn puts a PATH_CHALLENGE in all but a close.
            *lock(&self.validated) = Some(destination);
        }
    }

    /// An address that is not validated gets only what quinn sends, which keeps the count for the
    /// amplification limit.
    pub(crate) fn retransmit_close(&self) {
        if let Some(ClosePacket { socket, transmit, contents }) = &*lock(&self.last)
            && *lock(&self.validated) == Some(transmit.destination)
        {
            // A full socket is one more way to lose it.
            let _ = socket.try_send(&Transmit { contents, ..*transmit });
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.all.alive.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tap_that_has_seen_no_packet_withholds_nothing() {
        let (taps, peer) = (Arc::<Taps>::default(), ([127, 0, 0, 1], 1).into());
        assert!(taps.add().expect_close(peer).is_none());
        assert!(!taps.has_closed_lately(peer));
    }
}
