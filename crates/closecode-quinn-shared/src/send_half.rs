//! Hands a stream's data to quinn, so that a close can wait for it and a stop is not missed.

mod copies;
mod copy_size;
mod stop_watches;
mod throttle;

use std::{
    io, mem,
    pin::pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker, ready},
};

use bytes::Bytes;
use futures_util::FutureExt;
use quinn::{SendStream, StoppedError, VarInt, WriteError};

pub use self::copies::Copies;
pub(crate) use self::stop_watches::StopWatches;
use self::{copy_size::CopySize, throttle::Throttle};
use crate::delivery::{Delivery, Hold};

/// An unfinished writing half. Finish or reset it: dropped, quinn would finish it.
#[derive(Debug)]
pub struct SendHalf {
    delivery: Arc<Delivery>,
    sender: Sender,
    copy_size: CopySize,
    throttle: Throttle,
    unacknowledged: Weak<Hold<Copies>>,
    has_data: bool,
}

impl SendHalf {
    /// Takes over `stream`, which belongs to the connection of `delivery`.
    pub fn new(delivery: Arc<Delivery>, stream: SendStream) -> Self {
        Self {
            delivery,
            sender: Sender { stream, has_stop_watch: false },
            copy_size: CopySize::START,
            throttle: Throttle::default(),
            unacknowledged: Weak::new(),
            has_data: false,
        }
    }

    /// The hold for the next write, unless a close has begun to wait.
    pub fn hold(&mut self) -> Option<Arc<Hold<Copies>>> {
        self.unacknowledged().or_else(|| {
            let copies = Copies::new(self.delivery.account.clone());
            let hold = Hold::within(self.delivery.hold()?, copies);
            self.unacknowledged = Arc::downgrade(&hold);
            Some(hold)
        })
    }

    /// The hold of what the peer has yet to acknowledge, if there is any.
    pub fn unacknowledged(&self) -> Option<Arc<Hold<Copies>>> {
        self.unacknowledged.upgrade()
    }

    /// Writes a copy of the first bytes of `buf`, which keeps `hold`.
    pub fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
        hold: Arc<Hold<Copies>>,
    ) -> Poll<Result<usize, WriteError>> {
        let Self { delivery, sender, copy_size, throttle, has_data, .. } = self;
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        if !mem::replace(has_data, true) {
            delivery.account.begin_stream();
        }
        if copy_size.was_full() {
            // Asks for room without a copy. On an idle stream this can cost one empty frame.
            ready!(sender.poll_chunks(cx, delivery, &mut []))?;
            ready!(throttle.poll(cx, delivery, &hold.state));
        }
        let offered = buf.len().min(copy_size.limit(delivery.account.may_go_unused()));
        let outcome = copies::write(delivery, &hold, &buf[..offered], |copy| {
            sender.poll_chunks(cx, delivery, copy)
        });
        copy_size.record(offered, if let Poll::Ready(Ok(taken)) = outcome { taken } else { 0 });
        outcome
    }

    /// Writes as much of `header` as fits. No data may have been written yet.
    pub fn poll_header(
        &mut self,
        cx: &mut Context<'_>,
        header: Bytes,
    ) -> Poll<Result<usize, WriteError>> {
        self.sender.poll_chunks(cx, &self.delivery, &mut [header])
    }

    /// Sends the FIN, unless the peer has stopped the stream. Returns the peer's code then, which
    /// quinn's `finish` does not tell.
    ///
    /// # Errors
    ///
    /// If the connection has ended.
    pub fn finish(&mut self) -> Result<Option<VarInt>, StoppedError> {
        let stream = &mut self.sender.stream;
        // This fails only on a stream that is gone.
        let _ = stream.finish();
        // An empty write settles the usual case without the allocations of `stopped`.
        let mut cx = Context::from_waker(Waker::noop());
        let probe = pin!(stream.write_chunks(&mut [])).poll(&mut cx);
        match probe {
            Poll::Ready(Err(WriteError::ClosedStream)) => Ok(None),
            _ => stream.stopped().now_or_never().unwrap_or(Ok(None)),
        }
    }

    /// The stream, once [`finish`](Self::finish) has sent its FIN.
    pub fn into_finished(mut self) -> SendStream {
        self.end_stop_watch();
        if self.has_data {
            self.delivery.account.finish_stream();
        }
        self.sender.stream
    }

    /// The code of the peer's STOP_SENDING. Asking costs memory until the connection is gone, so it
    /// is for one that has ended.
    pub fn stop_code(&self) -> Option<VarInt> {
        self.sender.stream.stopped().now_or_never()?.ok()?
    }

    /// Returns whether a RESET_STREAM will be sent.
    pub fn reset(&mut self, code: VarInt) -> bool {
        // quinn would still release the data, and a close would take that for its delivery.
        if self.delivery.quinn.close_reason().is_some() {
            return false;
        }
        if let Some(hold) = self.unacknowledged() {
            hold.state.expect_no_ack();
        }
        self.sender.stream.reset(code).is_ok()
    }

    /// Call this once the stream is stopped.
    pub fn end_stop_watch(&mut self) {
        if mem::take(&mut self.sender.has_stop_watch) {
            self.delivery.stop_watches.end();
        }
    }
}

#[derive(Debug)]
struct Sender {
    stream: SendStream,
    has_stop_watch: bool,
}

impl Sender {
    /// Writes as much of `chunks` as fits.
    fn poll_chunks(
        &mut self,
        cx: &mut Context<'_>,
        delivery: &Delivery,
        chunks: &mut [Bytes],
    ) -> Poll<Result<usize, WriteError>> {
        if let Poll::Ready(outcome) = pin!(self.stream.write_chunks(chunks)).poll(cx) {
            return Poll::Ready(outcome.map(|taken| taken.bytes));
        }
        // When the whole connection is out of credit, quinn's write overlooks a STOP_SENDING.
        // Without a watch, the writer learns of it when there is credit again.
        self.has_stop_watch = self.has_stop_watch || delivery.stop_watches.begin();
        match self.has_stop_watch.then(|| self.stream.stopped().now_or_never()) {
            Some(Some(Ok(Some(code)))) => Poll::Ready(Err(WriteError::Stopped(code))),
            _ => Poll::Pending,
        }
    }
}

/// The error of a write after the FIN.
pub fn finished() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the stream is finished")
}
