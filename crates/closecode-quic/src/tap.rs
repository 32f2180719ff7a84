//! Keeps a connection's closing packet, to send it again (RFC 9000, section 10.2.1).
//!
//! quinn repeats a close only in answer to the peer, and forgets the connection after a few round
//! trips. A peer that is only listening would never hear of it.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use quinn::{AsyncUdpSocket, udp::Transmit};
use tokio::time::Instant;

/// How long after a close an endpoint sends no stateless reset. One would end the peer's connection
/// ahead of the repeats, or pass for the cause if they are all lost. Twice quinn's idle timeout.
const NO_RESETS_FOR: Duration = Duration::from_secs(60);

/// What the taps of one endpoint have in common.
#[derive(Debug, Default)]
pub(crate) struct Taps {
    alive: AtomicUsize,
    last_close: Mutex<Option<Instant>>,
}

impl Taps {
    pub(crate) fn add(self: &Arc<Self>) -> Arc<Tap> {
        self.alive.fetch_add(1, Ordering::Relaxed);
        Arc::new(Tap {
            all: self.clone(),
            is_closing: AtomicBool::new(false),
            last: Mutex::new(None),
        })
    }

    /// A tap for a caller, unless there are `limit` connections already.
    pub(crate) fn add_within(self: &Arc<Self>, limit: usize) -> Option<Arc<Tap>> {
        Some(self.add()).filter(|_| self.alive.load(Ordering::Relaxed) <= limit)
    }

    pub(crate) fn has_closed_lately(&self) -> bool {
        lock(&self.last_close).is_some_and(|time| time.elapsed() < NO_RESETS_FOR)
    }
}

/// One connection's. It lives from the first packet until quinn and the repeats are both done.
pub(crate) struct Tap {
    all: Arc<Taps>,
    is_closing: AtomicBool,
    last: Mutex<Option<Kept>>,
}

struct Kept {
    socket: Arc<dyn AsyncUdpSocket>,
    /// All but the contents.
    envelope: Transmit<'static>,
    contents: Box<[u8]>,
}

impl Tap {
    /// Call this before quinn is told to close. Its lock then orders the flag.
    pub(crate) fn expect_close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
        *lock(&self.all.last_close) = Some(Instant::now());
    }

    /// A last batch of data may come first, so each transmit replaces the one before.
    pub(crate) fn observe(&self, socket: &Arc<dyn AsyncUdpSocket>, transmit: &Transmit<'_>) {
        if self.is_closing.load(Ordering::Relaxed) {
            let Transmit { destination, ecn, contents, segment_size, src_ip } = *transmit;
            let envelope = Transmit { destination, ecn, contents: &[], segment_size, src_ip };
            let kept = Kept { socket: socket.clone(), envelope, contents: contents.into() };
            *lock(&self.last) = Some(kept);
        }
    }

    pub(crate) fn repeat(&self) {
        if let Some(Kept { socket, envelope, contents }) = &*lock(&self.last) {
            // A full socket is one more way to lose it.
            let _ = socket.try_send(&Transmit { contents, ..*envelope });
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.all.alive.fetch_sub(1, Ordering::Relaxed);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn stateless_resets_pause_for_a_minute_after_a_close() {
        let taps = Arc::<Taps>::default();
        let tap = taps.add();
        assert!(!taps.has_closed_lately());
        tap.expect_close();
        tokio::time::advance(Duration::from_secs(59)).await;
        assert!(taps.has_closed_lately());
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(!taps.has_closed_lately());
    }
}
