//! The writing half of a stream.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use bytes::Bytes;
use closecode::{Origin, ResetCode, ResetInfo};
use closecode_quinn_shared::{
    delivery::Hold,
    outflow::{Outflow, finished, known_stop},
};
use quinn::{SendStream, VarInt, WriteError};

use super::end_watch::EndWatch;
use crate::session::Session;

pub(super) struct Writer {
    watch: EndWatch,
    /// Present until it is finished or reset.
    send: Option<SendStream>,
    reset: Option<ResetInfo>,
    /// What quinn has not taken yet of the stream's header.
    header: Bytes,
    outflow: Outflow,
}

impl Writer {
    pub(super) fn new(session: Arc<Session>, send: SendStream) -> Self {
        Self {
            watch: EndWatch::new(session),
            send: Some(send),
            reset: None,
            header: Bytes::new(),
            outflow: Outflow::default(),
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

    pub(super) fn unacknowledged(&self) -> Option<Arc<Hold>> {
        self.outflow.unacknowledged()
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
        let hold = self.outflow.hold(&self.watch.session.delivery);
        self.check()?;
        ready!(self.poll_header(cx))?;

        let (send, hold) = self.send.as_mut().zip(hold).ok_or_else(finished)?;
        let outcome =
            self.outflow.poll_write(cx, send, &self.watch.session.stop_watches, buf, hold);
        self.poll_outcome(cx, outcome)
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
        self.check()?;
        ready!(self.poll_header(cx))?;

        // Locked before the check, so that a close either fails this call or waits for the FIN.
        let mut ledger = self.watch.session.delivery.ledger();
        self.check()?;
        let send = self.send.as_mut().ok_or_else(finished)?;
        // This fails only on a stream that is gone.
        let _ = send.finish();
        let stop = known_stop(send);
        if let Some(ledger) = &mut *ledger
            && let Some(send) = self.send.take_if(|_| stop == Ok(None))
        {
            ledger.add_finished(send);
        }
        drop(ledger);
        match stop {
            Ok(None) => {
                self.outflow.end_stop_watch(&self.watch.session.stop_watches);
                Poll::Ready(Ok(()))
            }
            Ok(Some(code)) => self.poll_stopped(cx, code).map(Err),
            Err(_) => self.watch.poll(cx).map(|info| Err(info.into())),
        }
    }

    fn poll_header(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.header.is_empty() {
            let send = self.send.as_mut().ok_or_else(finished)?;
            let watches = &self.watch.session.stop_watches;
            let outcome = self.outflow.poll_chunks(cx, send, watches, &mut [self.header.clone()]);
            let len = ready!(self.poll_outcome(cx, outcome))?;
            // An emptied `Bytes` would still keep its hold.
            self.header = self.header.slice(len..);
            if self.header.is_empty() {
                self.header = Bytes::new();
            }
        }
        Poll::Ready(Ok(()))
    }

    /// What quinn's answer to a write means in a session.
    fn poll_outcome(
        &mut self,
        cx: &mut Context<'_>,
        outcome: Poll<Result<usize, WriteError>>,
    ) -> Poll<io::Result<usize>> {
        match outcome {
            Poll::Ready(Err(WriteError::Stopped(code))) => self.poll_stopped(cx, code).map(Err),
            Poll::Ready(Err(WriteError::ConnectionLost(_))) | Poll::Pending => {
                self.watch.poll(cx).map(|info| Err(info.into()))
            }
            Poll::Ready(outcome) => Poll::Ready(Ok(outcome?)),
        }
    }

    fn poll_stopped(&mut self, cx: &mut Context<'_>, code: VarInt) -> Poll<io::Error> {
        self.outflow.end_stop_watch(&self.watch.session.stop_watches);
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
}
