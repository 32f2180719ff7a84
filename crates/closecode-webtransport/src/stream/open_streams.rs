//! Lets a session's task reach the streams that the application holds, to send WT_SESSION_GONE.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    task::{Context, Poll},
};

use closecode::{FirstCause, ResetCode, ResetInfo};
use closecode_quinn_shared::stream;
use quinn::StreamId;

use super::Halves;

#[derive(Default)]
pub(crate) struct OpenStreams {
    streams: Mutex<HashMap<StreamId, Weak<Mutex<Halves>>>>,
    gone: FirstCause<()>,
}

impl OpenStreams {
    /// Call it once the peer has the session's reason, which the streams must not overtake.
    pub(crate) fn send_session_gone(&self) {
        self.gone.record(());
        // Collected first, since dropping the last handle of a stream takes this lock.
        let streams: Vec<_> = lock(&self.streams).values().filter_map(Weak::upgrade).collect();
        for halves in streams {
            lock(&halves).send_session_gone();
        }
    }

    /// Waits for [`send_session_gone`](Self::send_session_gone).
    pub(super) async fn gone(&self) {
        self.gone.wait().await;
    }

    pub(super) fn remove(&self, id: StreamId) {
        lock(&self.streams).remove(&id);
    }
}

/// The application's handle on a stream that is listed in its session's [`OpenStreams`].
pub(super) struct OpenStream {
    halves: Arc<Mutex<Halves>>,
    /// A copy, which can be lent without the lock.
    reset: Option<ResetInfo>,
}

impl OpenStream {
    pub(super) fn new(halves: Halves) -> Self {
        let (session, id) = (halves.session.clone(), halves.id);
        let halves = Arc::new(Mutex::new(halves));
        lock(&session.streams.streams).insert(id, Arc::downgrade(&halves));
        let mut this = Self { halves, reset: None };
        if session.streams.gone.get().is_some() {
            this.call(Halves::send_session_gone);
        }
        this
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut Halves) -> T) -> T {
        let mut halves = lock(&self.halves);
        let outcome = call(&mut halves);
        if self.reset.is_none() {
            self.reset = halves.reader.reset_info().or(halves.writer.reset_info()).cloned();
        }
        outcome
    }
}

impl stream::Halves for OpenStream {
    fn value_of(code: ResetCode) -> u32 {
        code.value().into()
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        self.call(|halves| halves.reader.poll_read(cx, buf))
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.call(|halves| halves.writer.poll_write(cx, buf))
    }

    fn flush(&self) -> io::Result<()> {
        lock(&self.halves).writer.flush()
    }

    fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.call(|halves| halves.writer.poll_finish(cx))
    }

    fn reset(&mut self, value: u32) {
        self.call(|halves| halves.reset(value));
    }

    fn has_ended(&self) -> bool {
        let halves = lock(&self.halves);
        halves.reader.has_ended() && halves.writer.has_ended()
    }

    fn reset_info(&self) -> Option<&ResetInfo> {
        self.reset.as_ref()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
