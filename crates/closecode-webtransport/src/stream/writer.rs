//! The writing half of a stream.

use std::{
    io, mem,
    pin::pin,
    slice,
    sync::{Arc, atomic::Ordering},
    task::{Context, Poll, Waker, ready},
};

use bytes::Bytes;
use closecode::{Origin, ResetCode, ResetInfo};
use futures::FutureExt;
use quinn::{SendStream, StoppedError, VarInt, WriteError};

use super::end_watch::EndWatch;
use crate::{
    outstanding::{Outstanding, tracked},
    session::Session,
};

// Whatever part of a copy quinn takes keeps all of it alive. So a copy is small after one that did
// not fit, and a peer that grants credit byte by byte pins little memory.
const MIN_COPY: usize = 256;
const MAX_COPY: usize = 64 * 1024;

pub(super) struct Writer {
    watch: EndWatch,
    /// Present until it is finished or reset.
    send: Option<SendStream>,
    reset: Option<ResetInfo>,
    /// What quinn has not taken yet of the stream's header.
    header: Bytes,
    data: Outstanding,
    copy_limit: usize,
    has_stop_watch: bool,
}

impl Writer {
    pub(super) fn new(session: Arc<Session>, send: SendStream) -> Self {
        Self {
            watch: EndWatch::new(session),
            send: Some(send),
            reset: None,
            header: Bytes::new(),
            data: Outstanding::default(),
            copy_limit: MAX_COPY,
            has_stop_watch: false,
        }
    }

    pub(super) fn start_with(&mut self, header: Bytes) {
        self.header = header;
        // The next write meets the same obstacle, if there is one.
        let _ = self.poll_header(&mut Context::from_waker(Waker::noop()));
    }

    pub(super) fn is_finished(&self) -> bool {
        self.send.is_none() && self.reset.is_none()
    }

    pub(super) fn reset_info(&self) -> Option<&ResetInfo> {
        self.reset.as_ref()
    }

    /// What the peer has not acknowledged of this stream.
    pub(super) fn data(&self) -> Outstanding {
        self.data.clone()
    }

    pub(super) fn take(&mut self) -> Option<SendStream> {
        self.header = Bytes::new();
        self.send.take()
    }

    pub(super) fn fail_with(&mut self, info: ResetInfo) {
        self.reset = Some(info);
    }

    pub(super) fn check(&self) -> io::Result<()> {
        match (&self.reset, self.watch.session.cause.get()) {
            (Some(info), _) => Err(info.clone().into()),
            (None, Some(info)) => Err(info.clone().into()),
            (None, None) => Ok(()),
        }
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        // Taken before the check, so that a close either fails this write or waits for it.
        let holds = (self.watch.session.data.hold(), self.data.hold());
        self.check()?;
        ready!(self.poll_header(cx))?;

        let offered = buf.len().min(self.copy_limit);
        let outcome = self.poll_chunk(cx, &mut tracked(&buf[..offered], holds));
        self.copy_limit = match outcome {
            Poll::Ready(Ok(len)) if len == offered => (4 * len).clamp(self.copy_limit, MAX_COPY),
            _ => MIN_COPY,
        };
        outcome
    }

    pub(super) fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = ready!(self.poll_fin(cx));
        // A peer that has read all it wants stops the stream without a code. That is routine.
        let is_routine =
            |info: &ResetInfo| info.by() == Origin::Remote && info.code() == ResetCode::NONE;
        Poll::Ready(if self.reset.as_ref().is_some_and(is_routine) { Ok(()) } else { outcome })
    }

    fn poll_fin(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_finished() {
            return Poll::Ready(Ok(()));
        }
        let hold = self.watch.session.endings.hold();
        self.check()?;
        ready!(self.poll_header(cx))?;

        let send = self.send.as_mut().ok_or_else(finished)?;
        let mut receipt = send.stopped().boxed();
        match (&mut receipt).now_or_never() {
            Some(Ok(Some(code))) => return self.poll_stopped(cx, code).map(Err),
            Some(Err(_)) => return self.watch.poll(cx).map(|info| Err(info.into())),
            Some(Ok(None)) | None => send.finish()?,
        }
        self.send = None;
        self.end_stop_watch();

        let session = self.watch.session.clone();
        self.watch.session.runtime.spawn(async move {
            if let Err(StoppedError::ConnectionLost(_)) = receipt.await {
                session.lost_a_fin.store(true, Ordering::SeqCst);
            }
            drop(hold);
        });
        Poll::Ready(Ok(()))
    }

    fn poll_header(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.header.is_empty() {
            let len = ready!(self.poll_chunk(cx, &mut self.header.clone()))?;
            // An emptied `Bytes` would still keep its hold.
            self.header = self.header.slice(len..);
            if self.header.is_empty() {
                self.header = Bytes::new();
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>, chunk: &mut Bytes) -> Poll<io::Result<usize>> {
        let send = self.send.as_mut().ok_or_else(finished)?;
        if chunk.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let outcome = pin!(send.write_chunks(slice::from_mut(chunk))).poll(cx);
        let stopped_with = match outcome {
            Poll::Ready(Ok(taken)) => return Poll::Ready(Ok(taken.bytes)),
            Poll::Ready(Err(WriteError::Stopped(code))) => Some(code),
            Poll::Ready(Err(WriteError::ConnectionLost(_))) => None,
            Poll::Ready(Err(error)) => return Poll::Ready(Err(error.into())),
            // When the whole connection is out of credit, quinn's write overlooks a STOP_SENDING.
            // Without a watch, the writer learns of it when there is credit again.
            Poll::Pending => {
                let watches = &self.watch.session.stop_watches;
                self.has_stop_watch = self.has_stop_watch || watches.begin();
                self.has_stop_watch.then(|| send.stopped().now_or_never()?.ok()?).flatten()
            }
        };
        match stopped_with {
            Some(code) => self.poll_stopped(cx, code).map(Err),
            None => self.watch.poll(cx).map(|info| Err(info.into())),
        }
    }

    fn poll_stopped(&mut self, cx: &mut Context<'_>, code: VarInt) -> Poll<io::Error> {
        self.end_stop_watch();
        let info = match ready!(self.watch.poll_reset(cx, code)) {
            Ok(reset) => reset,
            Err(close) => return Poll::Ready(close.into()),
        };
        // RFC 9000 asks for this answer in section 3.5.
        if let Some(mut send) = self.take() {
            let _ = send.reset(code);
        }
        Poll::Ready(self.reset.insert(info).clone().into())
    }

    fn end_stop_watch(&mut self) {
        if mem::take(&mut self.has_stop_watch) {
            self.watch.session.stop_watches.end();
        }
    }
}

fn finished() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the stream is finished")
}
