//! The connections' deadlines, on one timer.

use std::{
    collections::BTreeMap,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use srt_proto::SocketId;

use crate::{
    sleep::Sleep,
    socket::{Socket, State},
};

const NEAR: Duration = Duration::from_millis(10);

/// One deadline per connection, behind a single timer of the runtime.
#[derive(Debug)]
pub(super) struct Timers {
    deadlines: BTreeMap<(Instant, SocketId), Arc<Socket>>,
    sleep: Sleep,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self { deadlines: BTreeMap::new(), sleep: Sleep::new() }
    }

    /// Most packets only push the deadline back. The old one is then left to fire early, which is
    /// cheaper than moving it each time, unless it is so near that few more would.
    pub(super) fn arm(&mut self, now: Instant, socket: &Arc<Socket>, state: &mut State) {
        let moves = |armed, deadline| deadline < armed || (deadline > armed && armed < now + NEAR);
        match state.engine.poll_timeout() {
            Some(deadline) if state.timer.is_none_or(|armed| moves(armed, deadline)) => {
                self.disarm(socket, state);
                self.deadlines.insert((deadline, socket.id), socket.clone());
                state.timer = Some(deadline);
            }
            Some(_) => {}
            None => self.disarm(socket, state),
        }
    }

    pub(super) fn disarm(&mut self, socket: &Socket, state: &mut State) {
        if let Some(armed) = state.timer.take() {
            self.deadlines.remove(&(armed, socket.id));
        }
    }

    /// The caller clears the socket's `timer`.
    pub(super) fn pop_due(&mut self, now: Instant) -> Option<Arc<Socket>> {
        self.deadlines
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
            .map(|entry| entry.remove())
    }

    /// Ready at the first deadline, or at `other` if that is sooner.
    pub(super) fn poll_due(&mut self, cx: &mut Context<'_>, other: Option<Instant>) -> Poll<()> {
        let first = self.deadlines.first_key_value().map(|(&(deadline, _), _)| deadline);
        let Some(deadline) = first.into_iter().chain(other).min() else {
            return Poll::Pending;
        };
        if self.sleep.deadline() != deadline {
            self.sleep.reset(deadline);
        }
        self.sleep.poll(cx)
    }
}
