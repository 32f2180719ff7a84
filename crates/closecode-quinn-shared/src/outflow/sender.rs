//! Writes to quinn's stream, so that little is copied in vain and a stop is not missed.

use std::{
    mem,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::FutureExt;
use quinn::{SendStream, WriteError};

use super::{
    copies::{self, Copies},
    copy_size::CopySize,
};
use crate::delivery::{Delivery, Hold};

#[derive(Debug)]
pub(super) struct Sender {
    pub(super) stream: SendStream,
    copy_size: CopySize,
    has_stop_watch: bool,
}

impl Sender {
    pub(super) fn new(stream: SendStream) -> Self {
        Self { stream, copy_size: CopySize::START, has_stop_watch: false }
    }

    /// Whether the last write used up the credit.
    pub(super) fn was_full(&self) -> bool {
        self.copy_size.was_full()
    }

    /// Writes a copy of the first bytes of `buf`, which keeps `hold`.
    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        delivery: &Delivery,
        buf: &[u8],
        hold: &Arc<Hold<Copies>>,
    ) -> Poll<Result<usize, WriteError>> {
        if self.was_full() {
            ready!(self.poll_credit(cx, delivery))?;
        }
        let offered = buf.len().min(self.copy_size.limit(delivery.account.may_go_unused()));
        let outcome = copies::write(delivery, hold, &buf[..offered], |copy| {
            self.poll_chunks(cx, delivery, copy)
        });
        self.copy_size
            .record(offered, if let Poll::Ready(Ok(taken)) = outcome { taken } else { 0 });
        outcome
    }

    /// Asks for room without a copy. On an idle stream this can cost one empty frame.
    pub(super) fn poll_credit(
        &mut self,
        cx: &mut Context<'_>,
        delivery: &Delivery,
    ) -> Poll<Result<(), WriteError>> {
        self.poll_chunks(cx, delivery, &mut []).map_ok(drop)
    }

    /// Writes as much of `chunks` as fits.
    pub(super) fn poll_chunks(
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

    pub(super) fn end_stop_watch(&mut self, delivery: &Delivery) {
        if mem::take(&mut self.has_stop_watch) {
            delivery.stop_watches.end();
        }
    }
}
