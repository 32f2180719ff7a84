//! The adapter for a stream.

use std::{
    fmt, io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use closecode::{Error, Origin, ResetCode, ResetInfo, WideCode};
use futures_io::{AsyncRead, AsyncWrite};

use crate::{
    coalescer::Coalescer,
    shared::{Shared, lock},
    stream_state::{StreamEnd, StreamState},
    table::{NewStream, Release},
};

/// A stream of a [`Connection`](crate::Connection); see [`closecode::Stream`] for how it ends.
pub(crate) struct Stream {
    id: u32,
    /// Given up by our own reset.
    inner: Option<yamux::Stream>,
    state: Arc<Mutex<StreamState>>,
    connection: Arc<Shared>,
}

impl Stream {
    pub(crate) fn new(NewStream { inner, state }: NewStream, connection: Arc<Shared>) -> Self {
        Self { id: inner.id().val(), inner: Some(inner), state, connection }
    }

    fn reset_with(&mut self, code: u32) {
        let mut state = lock(&self.state);
        if state.has_ended() || self.connection.reason().is_some() {
            return;
        }
        let info = ResetInfo::from_wire(Origin::Local, code.into())
            .with_authenticated(self.connection.config.secure_channel);
        state.record_end(StreamEnd::Reset(info));
        drop(state);
        self.release(Release::Reset(code));
    }

    fn release(&mut self, release: Release) {
        if let Some(inner) = self.inner.take() {
            lock(&self.connection.table).release(self.id, release);
            // This wakes the driver, so it comes second.
            drop(inner);
        }
    }
}

/// Why the stream is of no more use, if so.
fn failure(state: &StreamState, connection: &Shared) -> Option<io::Error> {
    match state.reset_info() {
        Some(reset) => Some(reset.clone().into()),
        None => connection.reason().map(|reason| reason.clone().into()),
    }
}

/// Whether the peer said all it had to say and dropped the stream. That is routine, and no reason
/// to fail a flush or close.
fn peer_left_in_peace(state: &StreamState) -> bool {
    state.peer_finished()
        && state
            .reset_info()
            .is_some_and(|reset| reset.by() == Origin::Remote && reset.code() == ResetCode::NONE)
}

/// Reads what has arrived, from yamux or else from the coalescer.
fn read_available(
    inner: &mut yamux::Stream,
    coalescer: &mut Coalescer,
    cx: &mut Context<'_>,
    buf: &mut [u8],
) -> usize {
    loop {
        let mut read = Pin::new(&mut *inner).poll_read(cx, buf);
        if let Poll::Ready(Err(_)) = read {
            // yamux stopped while it was granting credit. Now it gives up what it holds.
            read = Pin::new(&mut *inner).poll_read(cx, buf);
        }
        let Poll::Ready(Ok(count @ 1..)) = read else { return coalescer.read(buf) };
        let skipped = coalescer.to_skip.min(count);
        if skipped == 0 {
            return count;
        }
        coalescer.to_skip -= skipped;
        if skipped < count {
            buf.copy_within(skipped..count, 0);
            return count - skipped;
        }
    }
}

// Each call into yamux is made under the state's lock, so that the state cannot change between
// yamux's answer and ours. yamux fails only when the connection is ending. Its error says nothing,
// so the caller is parked until the driver records the reason.

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let Self { inner, state, connection, .. } = self.get_mut();
        let mut state = lock(state);
        if let Some(inner) = inner {
            if buf.is_empty() {
                return Poll::Ready(Ok(0));
            }
            let count = read_available(inner, &mut state.coalescer, cx, buf);
            if count > 0 || state.peer_finished() {
                return Poll::Ready(Ok(count));
            }
        }
        match state.has_ended().then(|| failure(&state, connection)).flatten() {
            Some(error) => Poll::Ready(Err(error)),
            None => state.reader.park(cx),
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { inner, state, connection, .. } = self.get_mut();
        let mut state = lock(state);
        if let Some(error) = failure(&state, connection) {
            return Poll::Ready(Err(error));
        }
        if state.finished {
            let error = io::Error::new(io::ErrorKind::BrokenPipe, "the stream was finished");
            return Poll::Ready(Err(error));
        }
        match inner.as_mut().map(|inner| Pin::new(inner).poll_write(cx, buf)) {
            Some(Poll::Ready(Ok(written))) => {
                connection.queued.add(written);
                Poll::Ready(Ok(written))
            }
            _ => state.writer.park(cx),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let state = lock(&self.state);
        let is_done = self.inner.is_some() && (state.finished || peer_left_in_peace(&state));
        match failure(&state, &self.connection) {
            Some(error) if !is_done => Poll::Ready(Err(error)),
            _ => Poll::Ready(Ok(())),
        }
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { inner, state, connection, .. } = self.get_mut();
        let mut state = lock(state);
        if inner.is_some() && (state.finished || peer_left_in_peace(&state)) {
            return Poll::Ready(Ok(()));
        }
        if let Some(error) = failure(&state, connection) {
            return Poll::Ready(Err(error));
        }
        match inner.as_mut().map(|inner| Pin::new(inner).poll_close(cx)) {
            Some(Poll::Ready(Ok(()))) => {
                state.finished = true;
                connection.queued.add(1);
                Poll::Ready(Ok(()))
            }
            _ => state.writer.park(cx),
        }
    }
}

impl closecode::Stream for Stream {
    fn reset(&mut self, code: ResetCode) -> Result<(), Error> {
        code.check_sendable()?;
        self.reset_with(code.to_wire());
        Ok(())
    }

    fn reset_wide(&mut self, code: WideCode) -> Result<(), Error> {
        self.reset_with(code.value());
        Ok(())
    }

    fn reset_info(&self) -> Option<ResetInfo> {
        lock(&self.state).reset_info().cloned()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let state = lock(&self.state);
        // During a close, a reset would hide the connection's reason from the peer's reader.
        let is_over = state.has_ended()
            || self.connection.reason().is_some()
            || state.finished && state.peer_finished();
        drop(state);
        self.release(if is_over { Release::Finished } else { Release::Dropped });
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("id", &self.id).finish_non_exhaustive()
    }
}
