//! Bounds the work of one poll.

use std::task::{Context, Poll};

const STEPS_PER_TURN: u32 = 64;

/// Caps the work of one wake-up, so that a fast peer cannot starve deadlines or other tasks.
#[derive(Default)]
pub(crate) struct Budget {
    spent: u32,
}

impl Budget {
    /// Takes one step, or schedules another turn if none is left.
    pub(crate) fn poll_spend(&mut self, cx: &Context<'_>) -> Poll<()> {
        if self.spent == STEPS_PER_TURN {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.spent += 1;
        Poll::Ready(())
    }

    pub(crate) fn refill(&mut self) {
        self.spent = 0;
    }
}
