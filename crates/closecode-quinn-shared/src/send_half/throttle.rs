//! Holds a writer back while its peer grants a few bytes at a time and acknowledges none.
//!
//! quinn keeps each write as a buffer of its own, which for one byte costs some 200. Collecting such
//! writes here instead would report data as written that has no credit yet, and may never get any.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::time::timeout;

use super::Copies;
use crate::delivery::Delivery;

const MAX_SHORT_COPIES: usize = 96;

#[derive(Default)]
pub(super) struct Throttle(Option<Pin<Box<dyn Future<Output = ()> + Send + Sync>>>);

impl Throttle {
    /// Waits for an acknowledgement if there are too many short copies, or for the connection's end.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        delivery: &Delivery,
        copies: &Copies,
    ) -> Poll<()> {
        if copies.short() >= MAX_SHORT_COPIES {
            copies.register(cx.waker());
        }
        if let Some(excess) = copies.short().checked_sub(MAX_SHORT_COPIES) {
            let give_up = self.0.get_or_insert_with(|| {
                // In case quinn ever releases late. It doubles, so that a peer gains little by it.
                let limit = Duration::from_secs(1 << excess.min(20));
                let (quinn, _context) = (delivery.quinn.clone(), delivery.runtime.enter());
                Box::pin(timeout(limit, async move { quinn.closed().await }).map(drop))
            });
            ready!(give_up.poll_unpin(cx));
        }
        self.0 = None;
        Poll::Ready(())
    }
}

impl fmt::Debug for Throttle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Throttle").field(&self.0.is_some()).finish()
    }
}
