//! Hands a stream's data to quinn, so that a close can wait for it and a stop is not missed.

mod coalescer;
mod copies;
mod copy_size;
mod sender;
mod stop_watches;

use std::{
    io,
    pin::pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker, ready},
};

use bytes::Bytes;
use futures_util::FutureExt;
use quinn::{SendStream, StoppedError, VarInt, WriteError};

pub use self::copies::Copies;
pub(crate) use self::stop_watches::StopWatches;
use self::{
    coalescer::{COALESCE_FROM, Coalescer},
    copies::SHORT,
    sender::Sender,
};
use crate::delivery::{Delivery, Hold};

/// An unfinished writing half. Finish or reset it: dropped, quinn would finish it.
#[derive(Debug)]
pub struct Outflow {
    delivery: Arc<Delivery>,
    /// One of these two is present.
    sender: Option<Sender>,
    coalescer: Option<Coalescer>,
    /// What the coalescer failed with. Its data is missing, so nothing may follow.
    error: Option<WriteError>,
    unacknowledged: Weak<Hold<Copies>>,
    has_data: bool,
}

impl Outflow {
    /// Takes over `stream`, which belongs to the connection of `delivery`.
    pub fn new(delivery: Arc<Delivery>, stream: SendStream) -> Self {
        Self {
            delivery,
            sender: Some(Sender::new(stream)),
            coalescer: None,
            error: None,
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
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        if let Some(coalescer) = &self.coalescer
            && let Some(len) = ready!(coalescer.poll_push(cx, buf))
        {
            return Poll::Ready(Ok(len));
        }
        if !self.has_data {
            self.has_data = true;
            self.delivery.account.begin_stream();
        }
        ready!(self.poll_drained(cx))?;
        let (sender, delivery) = self.direct();
        if hold.state.short() < COALESCE_FROM || (buf.len() > SHORT && !sender.was_full()) {
            return sender.poll_write(cx, delivery, buf, &hold);
        }
        // A stream without credit takes nothing, as at any other time.
        ready!(sender.poll_credit(cx, delivery))?;
        let sender = self.sender.take().expect("it has just been used");
        let (coalescer, len) = Coalescer::start(self.delivery.clone(), sender, buf, hold);
        self.coalescer = Some(coalescer);
        Poll::Ready(Ok(len))
    }

    /// Writes as much of `header` as fits. No data may have been written yet.
    pub fn poll_header(
        &mut self,
        cx: &mut Context<'_>,
        header: Bytes,
    ) -> Poll<Result<usize, WriteError>> {
        let (sender, delivery) = self.direct();
        sender.poll_chunks(cx, delivery, &mut [header])
    }

    /// Hurries along what is being coalesced. It leaves without this too.
    pub fn flush(&self) {
        if let Some(coalescer) = &self.coalescer {
            coalescer.flush();
        }
    }

    /// Waits until quinn has all that was written, as it must before [`finish`](Self::finish).
    pub fn poll_drained(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), WriteError>> {
        if let Some(coalescer) = &self.coalescer {
            ready!(coalescer.poll_done(cx));
            self.direct();
        }
        Poll::Ready(self.error.clone().map_or(Ok(()), Err))
    }

    /// Sends the FIN, unless the peer has stopped the stream. Returns the peer's code then, which
    /// quinn's `finish` does not tell.
    ///
    /// # Errors
    ///
    /// If the connection has ended.
    pub fn finish(&mut self) -> Result<Option<VarInt>, StoppedError> {
        let stream = &mut self.direct().0.stream;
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
        self.sender.expect("finishing ended the coalescer").stream
    }

    /// The code of the peer's STOP_SENDING. Asking costs memory until the connection is gone, so it
    /// is for one that has ended.
    pub fn stop_code(&self) -> Option<VarInt> {
        let ask = |sender: &Sender| sender.stream.stopped().now_or_never()?.ok()?;
        match &self.coalescer {
            Some(coalescer) => coalescer.with_sender(|sender| ask(sender)),
            None => ask(self.sender.as_ref()?),
        }
    }

    /// Returns whether a RESET_STREAM will be sent.
    pub fn reset(&mut self, code: VarInt) -> bool {
        // quinn would still release the data, and a close would take that for its delivery.
        if self.delivery.quinn.close_reason().is_some() {
            return false;
        }
        // Taken back first, so that no write of the coalescer's comes after the next step.
        self.direct();
        if let Some(hold) = self.unacknowledged() {
            hold.state.expect_no_ack();
        }
        self.direct().0.stream.reset(code).is_ok()
    }

    /// Call this once the stream is stopped.
    pub fn end_stop_watch(&mut self) {
        let (sender, delivery) = self.direct();
        sender.end_stop_watch(delivery);
    }

    /// Ends the coalescer, if there is one, and discards what it has not passed on.
    fn direct(&mut self) -> (&mut Sender, &Delivery) {
        if let Some(coalescer) = self.coalescer.take() {
            let (sender, error) = coalescer.end();
            (self.sender, self.error) = (Some(sender), error);
        }
        (self.sender.as_mut().expect("no coalescer has it"), &self.delivery)
    }
}

/// The error of a write after the FIN.
pub fn finished() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the stream is finished")
}
