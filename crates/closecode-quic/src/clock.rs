//! Keeps a connection in the closing state for as long as its close is repeated.
//!
//! quinn forgets a connection three probe timeouts after its close. But only quinn can read the
//! peer's answer or check a stateless reset's token, so the connection's time stands still meanwhile.

use std::{
    sync::Mutex,
    task::{Context, Poll, Waker},
    time::Instant,
};

use quinn::{Runtime, TokioRuntime};

use crate::tap::lock;

#[derive(Default)]
pub(crate) struct Clock(Mutex<Option<Pause>>);

struct Pause {
    at: Instant,
    timer: Option<Waker>,
}

impl Clock {
    pub(crate) fn pause(&self) {
        lock(&self.0).get_or_insert_with(|| Pause { at: TokioRuntime.now(), timer: None });
    }

    /// Jumps to the true time.
    pub(crate) fn resume(&self) {
        let timer = lock(&self.0).take().and_then(|pause| pause.timer);
        if let Some(timer) = timer {
            timer.wake();
        }
    }

    pub(crate) fn paused_at(&self) -> Option<Instant> {
        lock(&self.0).as_ref().map(|pause| pause.at)
    }

    pub(crate) fn poll_running(&self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(pause) = &mut *lock(&self.0) else { return Poll::Ready(()) };
        pause.timer = Some(cx.waker().clone());
        Poll::Pending
    }
}
