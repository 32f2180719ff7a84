//! Joins short writes, much as Nagle's algorithm does.
//!
//! quinn keeps each write as a buffer of its own, which for one byte costs some 200. So once a stream
//! has many short ones unacknowledged, further writes collect here. A task passes them on, since
//! nobody has to flush a QUIC stream.

use std::{
    future::poll_fn,
    mem,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use futures_util::{future::select, task::AtomicWaker};
use quinn::WriteError;
use tokio::{task::AbortHandle, time::timeout};

use super::{
    copies::{Copies, SHORT},
    sender::Sender,
};
use crate::delivery::{Delivery, Hold};

/// With this many short copies, the writes of one turn of the scheduler are joined.
pub(super) const COALESCE_FROM: usize = 32;
/// With this many, a short write also waits for a flush, an acknowledgement or more data.
const MAX_UNFLUSHED: usize = 64;
/// With this many, a flush does not help.
const MAX_SHORT_COPIES: usize = 96;
const CAPACITY: usize = 4096;

#[derive(Debug)]
pub(super) struct Coalescer {
    shared: Arc<Shared>,
    task: AbortHandle,
}

#[derive(Debug)]
struct Shared {
    delivery: Arc<Delivery>,
    state: Mutex<State>,
    writer: AtomicWaker,
}

#[derive(Debug)]
struct State {
    /// Present until the writer takes it back.
    sender: Option<Sender>,
    buffer: Vec<u8>,
    /// Present until the task is done.
    hold: Option<Arc<Hold<Copies>>>,
    is_flushed: bool,
    is_last: bool,
    error: Option<WriteError>,
}

impl Coalescer {
    /// Returns how much of `buf` it took.
    pub(super) fn start(
        delivery: Arc<Delivery>,
        sender: Sender,
        buf: &[u8],
        hold: Arc<Hold<Copies>>,
    ) -> (Self, usize) {
        let len = buf.len().min(CAPACITY);
        let (sender, buffer, hold) = (Some(sender), buf[..len].to_vec(), Some(hold));
        let state = Mutex::new(State {
            sender,
            buffer,
            hold,
            is_flushed: false,
            is_last: false,
            error: None,
        });
        let shared = Arc::new(Shared { delivery, state, writer: AtomicWaker::new() });
        let task = shared.delivery.runtime.spawn(Task(shared.clone()).run()).abort_handle();
        (Self { shared, task }, len)
    }

    /// Takes the first bytes of `buf`. Gives `None` once the task is done.
    pub(super) fn poll_push(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Option<usize>> {
        let state = &mut *self.shared.lock();
        let Some(hold) = &state.hold else { return Poll::Ready(None) };
        let len = buf.len().min(CAPACITY - state.buffer.len());
        if len == 0 {
            self.shared.writer.register(cx.waker());
            return Poll::Pending;
        }
        state.buffer.extend_from_slice(&buf[..len]);
        if state.buffer.len() > SHORT {
            hold.state.wake();
        }
        Poll::Ready(Some(len))
    }

    pub(super) fn flush(&self) {
        let state = &mut *self.shared.lock();
        if let (false, Some(hold)) = (mem::replace(&mut state.is_flushed, true), &state.hold) {
            hold.state.wake();
        }
    }

    /// Waits until the task is done, which no longer waits for more data.
    pub(super) fn poll_done(&self, cx: &mut Context<'_>) -> Poll<()> {
        let state = &mut *self.shared.lock();
        let Some(hold) = &state.hold else { return Poll::Ready(()) };
        state.is_last = true;
        hold.state.wake();
        self.shared.writer.register(cx.waker());
        Poll::Pending
    }

    pub(super) fn with_sender<T>(&self, call: impl FnOnce(&mut Sender) -> T) -> T {
        call(self.shared.lock().sender.as_mut().expect("only `end` takes the sender"))
    }

    /// Discards what is left. Returns the error that the task met, if any.
    pub(super) fn end(self) -> (Sender, Option<WriteError>) {
        let mut state = self.shared.lock();
        (state.buffer, state.hold) = (Vec::new(), None);
        (state.sender.take().expect("only `end` takes the sender"), state.error.take())
    }
}

impl Drop for Coalescer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether passing the buffer on is worth a copy.
    fn poll_due(&self, waker: &Waker) -> Poll<()> {
        let state = self.lock();
        let (Some(sender), Some(hold)) = (&state.sender, &state.hold) else {
            return Poll::Ready(());
        };
        hold.state.register(waker);
        let is_ripe = (state.buffer.len() > SHORT || state.is_last) && !sender.was_full();
        let limit = if state.is_flushed { MAX_SHORT_COPIES } else { MAX_UNFLUSHED };
        if is_ripe || hold.state.short() < limit { Poll::Ready(()) } else { Poll::Pending }
    }

    /// How long to wait for a release, in case quinn ever puts them off. It doubles with each further
    /// copy, so that a peer gains little by withholding its acknowledgements.
    fn release_timeout(&self) -> Duration {
        let short = self.lock().hold.as_ref().map_or(0, |hold| hold.state.short());
        Duration::from_secs(1 << short.saturating_sub(MAX_SHORT_COPIES).min(20))
    }

    /// Makes one write. Returns whether that was the last.
    fn poll_write(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let state = &mut *self.lock();
        let (Some(sender), Some(hold)) = (&mut state.sender, &state.hold) else {
            return Poll::Ready(true);
        };
        match ready!(sender.poll_write(cx, &self.delivery, &state.buffer, hold)) {
            Ok(len) if len < state.buffer.len() => drop(state.buffer.drain(..len)),
            outcome => self.settle(state, outcome.err()),
        }
        self.writer.wake();
        Poll::Ready(state.hold.is_none())
    }

    fn settle(&self, state: &mut State, error: Option<WriteError>) {
        // Before the hold goes, since a close takes that for delivery.
        if !matches!(error, None | Some(WriteError::Stopped(_))) {
            self.delivery.account.note_loss();
        }
        (state.buffer, state.hold, state.error) = (Vec::new(), None, error);
    }
}

struct Task(Arc<Shared>);

impl Task {
    async fn run(self) {
        let shared = &*self.0;
        loop {
            let due = pin!(poll_fn(|cx| shared.poll_due(cx.waker())));
            let closed = pin!(shared.delivery.quinn.closed());
            let _ = timeout(shared.release_timeout(), select(due, closed)).await;
            if poll_fn(|cx| shared.poll_write(cx)).await {
                return;
            }
        }
    }
}

impl Drop for Task {
    /// If the stream or the runtime goes first, the data is lost, and a writer must not wait for it.
    fn drop(&mut self) {
        let state = &mut *self.0.lock();
        if state.hold.is_some() {
            self.0.settle(state, Some(WriteError::ClosedStream));
            self.0.writer.wake();
        }
    }
}
