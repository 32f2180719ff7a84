//! The task behind a group, which stands to it as an endpoint's driver does to a connection.

use std::{pin::pin, sync::Arc, task::Poll};

use super::{Group, registry::Registration};
use crate::{now, socket::Turn};

/// Runs when the runtime stops, too, so that no task is left waiting.
struct Guard(Arc<Group>);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.finish();
        let mut state = self.0.socket.lock();
        if state.turn == Turn::Sending || state.engine.poll_timeout().is_some() {
            state.detach();
        }
        state.unlock_and_wake();
    }
}

pub(super) fn spawn(group: Arc<Group>, registration: Option<Registration>) {
    let guard = Guard(group);
    tokio::spawn(async move {
        let (Guard(group), _registration) = (&guard, registration);
        let mut sleep = pin!(tokio::time::sleep_until(now().into()));
        while let Ok(deadline) = group.exchange(now()) {
            // Most turns only push the deadline back, and an early one does no harm.
            if let Some(deadline) = deadline.map(Into::into)
                && (sleep.is_elapsed() || deadline < sleep.deadline())
            {
                sleep.as_mut().reset(deadline);
            }
            let mut news = pin!(group.news.notified());
            std::future::poll_fn(|cx| match news.as_mut().poll(cx) {
                Poll::Pending if deadline.is_some() => sleep.as_mut().poll(cx),
                polled => polled,
            })
            .await;
            // With news always waiting, the task would never yield to the drivers that it wakes.
            tokio::task::coop::consume_budget().await;
            if group.socket.lock().engine.handshake_result().is_some() {
                group.redial(now());
            }
        }
    });
}
