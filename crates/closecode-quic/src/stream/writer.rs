//! The writing half of a stream.

use std::{
    io, mem,
    pin::pin,
    sync::Arc,
    task::{Context, Poll},
};

use closecode::{Origin, ResetInfo};
use futures::{FutureExt, future::select};
use quinn::{SendStream, StoppedError, VarInt, WriteError};
use tokio::time;

use crate::{
    delivery::{Outstanding, tracked_copy},
    lifecycle::Lifecycle,
    reason,
};

/// The wire value of `ResetCode::NONE`.
const NO_CODE: VarInt = VarInt::from_u32(0);

// Data is copied before quinn says how much of it fits, and the part that fits keeps the whole copy
// alive. So the size follows what quinn has been taking: a blocked writer wastes little time, and a
// peer that grants credit byte by byte pins little memory.
const MIN_COPY: usize = 256;
const MAX_COPY: usize = 64 * 1024;
const COPY_GROWTH: usize = 4;

pub(super) struct Writer {
    connection: Arc<Lifecycle>,
    state: State,
    unacknowledged: Arc<Outstanding>,
    copy_limit: usize,
    has_stop_watch: bool,
}

enum State {
    Open(SendStream),
    Finished,
    Reset(ResetInfo),
}

impl Writer {
    pub(super) fn new(connection: Arc<Lifecycle>, stream: SendStream) -> Self {
        let state = State::Open(stream);
        let unacknowledged = Arc::default();
        Self { connection, state, unacknowledged, copy_limit: MAX_COPY, has_stop_watch: false }
    }

    pub(super) fn connection(&self) -> &Lifecycle {
        &self.connection
    }

    pub(super) fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished)
    }

    pub(super) fn reset_info(&self) -> Option<&ResetInfo> {
        match &self.state {
            State::Reset(info) => Some(info),
            _ => None,
        }
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        // Taken before the check, so that a close either fails this write or waits for it.
        let hold = self.connection.unacknowledged.hold();
        self.check()?;
        let State::Open(stream) = &mut self.state else {
            let error = io::Error::new(io::ErrorKind::BrokenPipe, "the stream is finished");
            return Poll::Ready(Err(error));
        };
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }

        let offered = buf.len().min(self.copy_limit);
        let mut copy = [tracked_copy(&buf[..offered], [hold, self.unacknowledged.hold()])];
        let outcome = pin!(stream.write_chunks(&mut copy)).poll(cx).map_ok(|taken| taken.bytes);
        self.copy_limit = match outcome {
            Poll::Ready(Ok(len)) if len == offered => {
                (len * COPY_GROWTH).clamp(self.copy_limit, MAX_COPY)
            }
            _ => MIN_COPY,
        };

        let error = match outcome {
            Poll::Ready(Ok(len)) => return Poll::Ready(Ok(len)),
            Poll::Ready(Err(error)) => error,
            // When the whole connection is out of credit, quinn's write overlooks a STOP_SENDING.
            // Without a watch, the writer learns of it when there is credit again.
            Poll::Pending => {
                self.has_stop_watch = self.has_stop_watch || self.connection.begin_stop_watch();
                match self.has_stop_watch.then(|| stream.stopped().now_or_never()) {
                    Some(Some(Ok(Some(code)))) => WriteError::Stopped(code),
                    _ => return Poll::Pending,
                }
            }
        };
        Poll::Ready(Err(match error {
            WriteError::Stopped(code) => self.stopped(code).into(),
            WriteError::ConnectionLost(error) => self.connection.observe(&error).clone().into(),
            error => error.into(),
        }))
    }

    /// quinn sends without being asked, so this only reports an ending that is already known.
    pub(super) fn flush(&self) -> io::Result<()> {
        if self.is_finished() { Ok(()) } else { self.check() }
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        let _hold = self.connection.unacknowledged.hold();
        if let State::Open(stream) = &mut self.state {
            let ended = self.connection.recorded();
            if ended.is_none() {
                // This fails only on a stream that is gone, and the receipt says why.
                let _ = stream.finish();
            }
            let mut receipt = stream.stopped().boxed();
            match ((&mut receipt).now_or_never(), ended) {
                (Some(Ok(Some(code))), _) => drop(self.stopped(code)),
                (_, Some(info)) => return Err(info.clone().into()),
                (Some(Err(StoppedError::ConnectionLost(error))), _) => {
                    return Err(self.connection.observe(&error).clone().into());
                }
                (Some(Err(error)), _) => return Err(error.into()),
                (Some(Ok(None)), _) => self.state = State::Finished,
                (None, _) => {
                    self.connection.fins.push(receipt);
                    self.state = State::Finished;
                }
            }
        }
        if self.is_finished() {
            self.end_stop_watch();
        }
        match self.reset_info() {
            // A peer that has read all it wants stops the stream without a code. That is routine.
            Some(info) if info.by() == Origin::Remote && info.raw() == Some(0) => Ok(()),
            Some(info) => Err(info.clone().into()),
            None => Ok(()),
        }
    }

    /// After a FIN this sends nothing, since RESET_STREAM would discard what the peer has not read.
    pub(super) fn reset(&mut self, code: VarInt, info: ResetInfo) {
        if let State::Open(stream) = &mut self.state {
            self.connection.reset(stream, code);
        }
        self.state = State::Reset(info);
    }

    fn check(&self) -> io::Result<()> {
        match (self.reset_info(), self.connection.recorded()) {
            (Some(info), _) => Err(info.clone().into()),
            (None, Some(info)) => Err(info.clone().into()),
            (None, None) => Ok(()),
        }
    }

    /// Answers STOP_SENDING with RESET_STREAM, as RFC 9000 asks in section 3.5.
    fn stopped(&mut self, code: VarInt) -> ResetInfo {
        let info = reason::reset_info(Origin::Remote, code);
        self.reset(code, info.clone());
        self.end_stop_watch();
        info
    }

    fn end_stop_watch(&mut self) {
        if mem::take(&mut self.has_stop_watch) {
            self.connection.end_stop_watch();
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let State::Open(stream) = mem::replace(&mut self.state, State::Finished) else { return };
        let abandoned = Abandoned { connection: self.connection.clone(), stream };
        if self.connection.is_closing() || !self.unacknowledged.is_empty() {
            self.connection.runtime.spawn(abandoned.linger(self.unacknowledged.clone()));
        }
    }
}

/// An unfinished stream that was dropped. quinn would finish it, and the peer would take what it
/// got for the whole, so dropping this resets it.
struct Abandoned {
    connection: Arc<Lifecycle>,
    stream: SendStream,
}

impl Abandoned {
    /// Puts off the reset, which discards data, until the data is out. If the connection is closing
    /// by then, its code takes the place of the reset.
    async fn linger(self, unacknowledged: Arc<Outstanding>) {
        let connection = &self.connection;
        let (delivered, ended) = (pin!(unacknowledged.emptied()), pin!(connection.ended()));
        let _ = time::timeout(connection.deadline(), select(delivered, ended)).await;
        if connection.recorded().is_some() {
            connection.quinn.closed().await;
        }
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        if self.connection.quinn.close_reason().is_none() {
            self.connection.reset(&mut self.stream, NO_CODE);
        }
    }
}
