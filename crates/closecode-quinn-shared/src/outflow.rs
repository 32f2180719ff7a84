//! Hands a stream's data to quinn, so that a close can wait for it and a stop is not missed.

mod copy_size;
mod stop_watches;

use std::{
    io, mem,
    pin::pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use futures_util::FutureExt;
use quinn::{SendStream, StoppedError, VarInt, WriteError};

use self::copy_size::CopySize;
pub use self::stop_watches::StopWatches;
use crate::delivery::{Delivery, Hold};

/// What is kept between the writes of one stream.
#[derive(Debug)]
pub struct Outflow {
    unacknowledged: Weak<Hold>,
    copy_size: CopySize,
    has_stop_watch: bool,
}

impl Default for Outflow {
    fn default() -> Self {
        Self { unacknowledged: Weak::new(), copy_size: CopySize::START, has_stop_watch: false }
    }
}

impl Outflow {
    /// The hold for the next write, unless a close has begun to wait.
    pub fn hold(&mut self, delivery: &Delivery) -> Option<Arc<Hold>> {
        self.unacknowledged().or_else(|| {
            let hold = Hold::within(delivery.hold()?);
            self.unacknowledged = Arc::downgrade(&hold);
            Some(hold)
        })
    }

    /// The hold of what the peer has yet to acknowledge, if there is any.
    pub fn unacknowledged(&self) -> Option<Arc<Hold>> {
        self.unacknowledged.upgrade()
    }

    /// Writes a copy of the first bytes of `buf`, which keeps `hold`.
    pub fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        stream: &mut SendStream,
        watches: &StopWatches,
        buf: &[u8],
        hold: Arc<Hold>,
    ) -> Poll<Result<usize, WriteError>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        // Asks for room without a copy. On an idle stream this can cost one empty frame.
        if self.copy_size.was_full() && self.poll_chunks(cx, stream, watches, &mut [])?.is_pending()
        {
            return Poll::Pending;
        }
        let offered = buf.len().min(self.copy_size.limit());
        let outcome = self.poll_chunks(cx, stream, watches, &mut [hold.copy(&buf[..offered])]);
        self.copy_size
            .record(offered, if let Poll::Ready(Ok(taken)) = outcome { taken } else { 0 });
        outcome
    }

    /// Writes as much of `chunks` as fits.
    pub fn poll_chunks(
        &mut self,
        cx: &mut Context<'_>,
        stream: &mut SendStream,
        watches: &StopWatches,
        chunks: &mut [Bytes],
    ) -> Poll<Result<usize, WriteError>> {
        if let Poll::Ready(outcome) = pin!(stream.write_chunks(chunks)).poll(cx) {
            return Poll::Ready(outcome.map(|taken| taken.bytes));
        }
        // When the whole connection is out of credit, quinn's write overlooks a STOP_SENDING.
        // Without a watch, the writer learns of it when there is credit again.
        self.has_stop_watch = self.has_stop_watch || watches.begin();
        match self.has_stop_watch.then(|| stream.stopped().now_or_never()) {
            Some(Some(Ok(Some(code)))) => Poll::Ready(Err(WriteError::Stopped(code))),
            _ => Poll::Pending,
        }
    }

    /// Call this once the stream is finished or stopped.
    pub fn end_stop_watch(&mut self, watches: &StopWatches) {
        if mem::take(&mut self.has_stop_watch) {
            watches.end();
        }
    }
}

/// The code of a STOP_SENDING that came before the FIN, which quinn's `finish` does not tell.
///
/// # Errors
///
/// If the connection has ended.
pub fn known_stop(stream: &mut SendStream) -> Result<Option<VarInt>, StoppedError> {
    // An empty write settles the usual case without the allocations of `stopped`.
    let probe = pin!(stream.write_chunks(&mut [])).poll(&mut Context::from_waker(Waker::noop()));
    match probe {
        Poll::Ready(Err(WriteError::ClosedStream)) => Ok(None),
        _ => stream.stopped().now_or_never().unwrap_or(Ok(None)),
    }
}

/// The error of a write after the FIN.
pub fn finished() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the stream is finished")
}
