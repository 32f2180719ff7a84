//! The task behind a group, which stands to it as an endpoint's driver does to a connection.

use std::{pin::pin, sync::Arc, task::Poll};

use super::{Bond, registry::Registration};
use crate::now;

/// Runs when the runtime stops, too, so that no task is left waiting.
struct Guard(Arc<Bond>);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.finish();
        let mut state = self.0.group.lock();
        if state.sending || state.engine.poll_timeout().is_some() {
            state.orphan();
        }
        self.0.group.wake_tasks(state);
    }
}

pub(super) fn spawn(bond: Arc<Bond>, registration: Option<Registration>) {
    let guard = Guard(bond);
    tokio::spawn(async move {
        let (Guard(bond), _registration) = (&guard, registration);
        let mut sleep = pin!(tokio::time::sleep_until(now().into()));
        while let Ok(deadline) = bond.exchange(now()) {
            // Most turns only push the deadline back, and an early one does no harm.
            if let Some(deadline) = deadline.map(Into::into)
                && (sleep.is_elapsed() || deadline < sleep.deadline())
            {
                sleep.as_mut().reset(deadline);
            }
            let mut news = pin!(bond.news.notified());
            std::future::poll_fn(|cx| match news.as_mut().poll(cx) {
                Poll::Pending if deadline.is_some() => sleep.as_mut().poll(cx),
                polled => polled,
            })
            .await;
            // With news always waiting, the task would never yield to the drivers that it wakes.
            tokio::task::coop::consume_budget().await;
            if bond.group.lock().engine.handshake_result().is_some() {
                bond.redial(now());
            }
        }
    });
}
