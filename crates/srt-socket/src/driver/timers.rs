use std::{
    collections::BTreeMap,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use srt_proto::SocketId;
use tokio::time::Sleep;

use crate::link::{Link, LinkState};

/// One deadline per connection, behind a single timer of the runtime.
#[derive(Debug)]
pub(super) struct Timers {
    deadlines: BTreeMap<(Instant, SocketId), Arc<Link>>,
    sleep: Pin<Box<Sleep>>,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self {
            deadlines: BTreeMap::new(),
            sleep: Box::pin(tokio::time::sleep_until(tokio::time::Instant::now())),
        }
    }

    /// Most packets only push the deadline back. The old one is then left to fire early, which is
    /// cheaper than moving it each time.
    pub(super) fn arm(&mut self, link: &Arc<Link>, state: &mut LinkState) {
        match state.engine.poll_timeout() {
            Some(deadline) if state.armed_for.is_none_or(|armed| deadline < armed) => {
                self.disarm(link, state);
                self.deadlines.insert((deadline, link.id), link.clone());
                state.armed_for = Some(deadline);
            }
            Some(_) => {}
            None => self.disarm(link, state),
        }
    }

    pub(super) fn disarm(&mut self, link: &Link, state: &mut LinkState) {
        if let Some(armed) = state.armed_for.take() {
            self.deadlines.remove(&(armed, link.id));
        }
    }

    /// The caller clears the link's `armed_for`.
    pub(super) fn pop_due(&mut self, now: Instant) -> Option<Arc<Link>> {
        self.deadlines
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
            .map(|entry| entry.remove())
    }

    pub(super) fn poll_due(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some((&(deadline, _), _)) = self.deadlines.first_key_value() else {
            return Poll::Pending;
        };
        if self.sleep.deadline() != deadline.into() {
            self.sleep.as_mut().reset(deadline.into());
        }
        self.sleep.as_mut().poll(cx)
    }
}
