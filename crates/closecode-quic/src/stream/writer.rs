//! The writing half of a stream.

use std::{
    io, mem,
    pin::pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker, ready},
};

use closecode::{Origin, ResetInfo};
use futures::{FutureExt, future::select};
use quinn::{SendStream, StoppedError, VarInt, WriteError};
use tokio::time;

use super::copy_size::CopySize;
use crate::{delivery::Hold, lifecycle::Lifecycle, reason};

/// The wire value of `ResetCode::NONE`.
const NO_CODE: VarInt = VarInt::from_u32(0);

pub(super) struct Writer {
    connection: Arc<Lifecycle>,
    state: State,
    unacknowledged: Weak<Hold>,
    copy_size: CopySize,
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
        let unacknowledged = Weak::new();
        Self {
            connection,
            state,
            unacknowledged,
            copy_size: CopySize::START,
            has_stop_watch: false,
        }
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
        let hold = self.hold();
        self.check()?;
        let (State::Open(stream), Some(hold)) = (&mut self.state, hold) else {
            let error = io::Error::new(io::ErrorKind::BrokenPipe, "the stream is finished");
            return Poll::Ready(Err(error));
        };
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }

        let outcome = poll_copy(stream, cx, buf, hold, &mut self.copy_size);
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
        if let Some(code) = self.send_fin()? {
            self.stopped(code);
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

    fn hold(&mut self) -> Option<Arc<Hold>> {
        self.unacknowledged.upgrade().or_else(|| {
            let hold = Hold::within(self.connection.delivery.hold()?);
            self.unacknowledged = Arc::downgrade(&hold);
            Some(hold)
        })
    }

    /// Finishes an open stream, unless the peer has stopped it. Returns the peer's code then.
    fn send_fin(&mut self) -> io::Result<Option<VarInt>> {
        let State::Open(stream) = &mut self.state else { return Ok(None) };
        // Locked before the check, so that a close either fails this call or waits for the FIN.
        let mut ledger = self.connection.delivery.ledger();
        let ended = self.connection.recorded();
        if ended.is_none() {
            // This fails only on a stream that is gone.
            let _ = stream.finish();
        }
        match (known_stop(stream), ended) {
            (Ok(Some(code)), _) => return Ok(Some(code)),
            (_, Some(info)) => return Err(info.clone().into()),
            (Err(StoppedError::ConnectionLost(error)), _) => {
                return Err(self.connection.observe(&error).clone().into());
            }
            (Err(error), _) => return Err(error.into()),
            (Ok(None), _) => {}
        }
        if let (State::Open(stream), Some(ledger)) =
            (mem::replace(&mut self.state, State::Finished), &mut *ledger)
        {
            ledger.add_finished(stream);
        }
        Ok(None)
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

fn poll_copy(
    stream: &mut SendStream,
    cx: &mut Context<'_>,
    buf: &[u8],
    hold: Arc<Hold>,
    size: &mut CopySize,
) -> Poll<Result<usize, WriteError>> {
    if size.was_full() {
        ready!(pin!(stream.write_chunks(&mut [])).poll(cx))?;
    }
    let offered = buf.len().min(size.limit());
    let mut copy = [hold.copy(&buf[..offered])];
    let outcome = pin!(stream.write_chunks(&mut copy)).poll(cx).map_ok(|taken| taken.bytes);
    size.record(offered, if let Poll::Ready(Ok(taken)) = outcome { taken } else { 0 });
    outcome
}

/// The code of a STOP_SENDING that came before the FIN, which quinn's `finish` does not tell.
fn known_stop(stream: &mut SendStream) -> Result<Option<VarInt>, StoppedError> {
    // An empty write settles the usual case without the allocations of `stopped`.
    let probe = pin!(stream.write_chunks(&mut [])).poll(&mut Context::from_waker(Waker::noop()));
    match probe {
        Poll::Ready(Err(WriteError::ClosedStream)) => Ok(None),
        _ => stream.stopped().now_or_never().unwrap_or(Ok(None)),
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let State::Open(stream) = mem::replace(&mut self.state, State::Finished) else { return };
        let abandoned = Abandoned { connection: self.connection.clone(), stream };
        let unacknowledged = self.unacknowledged.upgrade();
        if self.connection.is_closing() || unacknowledged.is_some() {
            self.connection.runtime.spawn(abandoned.linger(unacknowledged.unwrap_or_default()));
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
    async fn linger(self, unacknowledged: Arc<Hold>) {
        let connection = &self.connection;
        let (delivered, ended) = (pin!(unacknowledged.released()), pin!(connection.ended()));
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
