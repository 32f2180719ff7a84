//! A sleep that is less than a millisecond late.
//!
//! tokio rounds a deadline up to its next tick, and then parks for whole milliseconds, so on a quiet
//! thread its sleep is up to two late. That would all be jitter in the delivery of live messages.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use crate::now;

const TICK: Duration = Duration::from_millis(1);

/// Sleeps until a tick before its deadline, and on if that turns out too early.
#[derive(Debug)]
pub(crate) struct Sleep {
    deadline: Instant,
    inner: Pin<Box<tokio::time::Sleep>>,
}

impl Sleep {
    /// One that is due at once.
    pub(crate) fn new() -> Self {
        let deadline = now();
        Self { deadline, inner: Box::pin(tokio::time::sleep_until(deadline.into())) }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(crate) fn reset(&mut self, deadline: Instant) {
        self.deadline = deadline;
        // A time in the past would wake the task for nothing.
        let now = now();
        let early = now + deadline.saturating_duration_since(now).saturating_sub(TICK);
        self.inner.as_mut().reset(early.min(deadline).into());
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.inner.as_mut().poll(cx));
        if now() >= self.deadline {
            return Poll::Ready(());
        }
        self.inner.as_mut().reset(self.deadline.into());
        self.inner.as_mut().poll(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_is_never_early_nor_a_millisecond_late() {
        let mut sleep = Sleep::new();
        for micros in (0..5000).step_by(13) {
            tokio::time::advance(Duration::from_micros(70)).await;
            let deadline = now() + Duration::from_micros(micros);
            sleep.reset(deadline);
            while poll_fn(|cx| Poll::Ready(sleep.poll(cx))).await.is_pending() {
                // Like `epoll_wait`. Left to itself, the paused clock would stop at a tick.
                tokio::time::advance(TICK).await;
            }
            assert!((deadline..=deadline + TICK).contains(&now()), "{:?}", now() - deadline);
        }
    }
}
