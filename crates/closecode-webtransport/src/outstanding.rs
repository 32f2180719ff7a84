//! Counts what the peer has yet to acknowledge.
//!
//! quinn tells that only of a finished stream. But it keeps each written [`Bytes`] until then, so
//! a hold that travels inside the buffer is released at the right time.

use std::sync::atomic::{Ordering, fence};

use bytes::Bytes;
use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct Outstanding(watch::Sender<()>);

/// Counts for as long as it lives.
pub(crate) type Hold = watch::Receiver<()>;

// A writer takes a hold and then looks for a close, while a closer records its close and then looks
// for holds. The fences make sure that one of them sees the other.
impl Outstanding {
    pub(crate) fn hold(&self) -> Hold {
        let hold = self.0.subscribe();
        fence(Ordering::SeqCst);
        hold
    }

    pub(crate) fn is_empty(&self) -> bool {
        fence(Ordering::SeqCst);
        self.0.is_closed()
    }

    pub(crate) async fn emptied(&self) {
        fence(Ordering::SeqCst);
        self.0.closed().await;
    }
}

/// A copy of `data` that keeps `holds` until its last part is released.
pub(crate) fn tracked(data: &[u8], holds: impl Send + 'static) -> Bytes {
    struct Owner<H>(Box<[u8]>, H);

    impl<H> AsRef<[u8]> for Owner<H> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(Owner(data.into(), holds))
}
