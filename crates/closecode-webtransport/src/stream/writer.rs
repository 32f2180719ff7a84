//! The writing half of a stream.

use std::{
    io,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker, ready},
};

use bytes::Bytes;
use closecode::ResetInfo;
use closecode_quinn_shared::{
    delivery::Hold,
    send_half::{Copies, SendHalf, finished},
    stream::is_routine,
};
use quinn::{SendStream, VarInt, WriteError};

use super::{end_watch::EndWatch, unfinished::reset_as_gone};
use crate::{codes, session::Session};

pub(super) struct Writer {
    watch: EndWatch,
    /// Present until it is finished or reset.
    send: Option<SendHalf>,
    reset: Option<ResetInfo>,
    /// What quinn has not taken yet of the stream's header.
    header: Bytes,
    /// The hold of its data, which outlasts `send`.
    unacknowledged: Weak<Hold<Copies>>,
    /// Data or a header.
    has_written: bool,
}

impl Writer {
    pub(super) fn new(session: Arc<Session>, send: SendStream) -> Self {
        Self {
            send: Some(SendHalf::new(session.delivery.clone(), send)),
            watch: EndWatch::new(session),
            reset: None,
            header: Bytes::new(),
            unacknowledged: Weak::new(),
            has_written: false,
        }
    }

    pub(super) fn start_with(&mut self, header: Bytes) {
        (self.header, self.has_written) = (header, true);
        // The next write meets the same obstacle, if there is one.
        let _ = self.poll_header(&mut Context::from_waker(Waker::noop()));
    }

    pub(super) fn has_ended(&self) -> bool {
        self.send.is_none()
    }

    fn is_finished(&self) -> bool {
        self.send.is_none() && self.reset.is_none()
    }

    pub(super) fn reset_info(&self) -> Option<&ResetInfo> {
        self.reset.as_ref()
    }

    pub(super) fn unacknowledged(&self) -> Option<Arc<Hold<Copies>>> {
        self.unacknowledged.upgrade()
    }

    pub(super) fn has_written(&self) -> bool {
        self.has_written
    }

    pub(super) fn send_session_gone(&mut self) {
        // quinn forgets a stop along with the stream, and one that came before the end stands.
        if let Some(send) = self.send.as_mut().filter(|send| send.stop_code().is_none()) {
            reset_as_gone(send, self.has_written);
        }
    }

    pub(super) fn take(&mut self) -> Option<SendHalf> {
        self.header = Bytes::new();
        self.send.take()
    }

    /// A reset that it has met stands.
    pub(super) fn fail_with(&mut self, info: ResetInfo) {
        self.reset.get_or_insert(info);
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        let is_harmless = match (&self.reset, &self.send, self.watch.session.state.cause()) {
            (Some(info), ..) => is_routine(info),
            (None, Some(send), Some(_)) => {
                send.stop_code().is_some_and(|code| is_routine(&codes::read_reset(code.into())))
            }
            _ => true,
        };
        if is_harmless { Ok(()) } else { self.check() }
    }

    fn check(&self) -> io::Result<()> {
        match (&self.reset, self.watch.session.state.cause()) {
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
        let hold = self.send.as_mut().and_then(SendHalf::hold);
        self.check()?;
        ready!(self.poll_header(cx))?;

        let (send, hold) = self.send.as_mut().zip(hold).ok_or_else(finished)?;
        (self.unacknowledged, self.has_written) = (Arc::downgrade(&hold), true);
        let outcome = send.poll_write(cx, buf, hold);
        self.poll_outcome(cx, outcome)
    }

    pub(super) fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut outcome = ready!(self.poll_fin(cx));
        // A stop that came before the end of the session stands.
        if outcome.is_err()
            && let Some(code) = self.send.as_ref().and_then(SendHalf::stop_code)
        {
            outcome = Err(ready!(self.poll_stopped(cx, code)));
        }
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
        let stop = self.send.as_mut().ok_or_else(finished)?.finish();
        if let Some(ledger) = &mut *ledger
            && let Some(send) = self.send.take_if(|_| stop == Ok(None))
        {
            ledger.add_finished(send.into_finished());
        }
        drop(ledger);
        match stop {
            Ok(None) => Poll::Ready(Ok(())),
            Ok(Some(code)) => self.poll_stopped(cx, code).map(Err),
            Err(_) => self.watch.poll(cx).map(|info| Err(info.into())),
        }
    }

    fn poll_header(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.header.is_empty() {
            let send = self.send.as_mut().ok_or_else(finished)?;
            let outcome = send.poll_header(cx, self.header.clone());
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
    fn poll_outcome<T>(
        &mut self,
        cx: &mut Context<'_>,
        outcome: Poll<Result<T, WriteError>>,
    ) -> Poll<io::Result<T>> {
        match outcome {
            Poll::Ready(Err(WriteError::Stopped(code))) => self.poll_stopped(cx, code).map(Err),
            Poll::Ready(Err(WriteError::ConnectionLost(_))) | Poll::Pending => {
                self.watch.poll(cx).map(|info| Err(info.into()))
            }
            Poll::Ready(outcome) => Poll::Ready(Ok(outcome?)),
        }
    }

    fn poll_stopped(&mut self, cx: &mut Context<'_>, code: VarInt) -> Poll<io::Error> {
        if let Some(send) = &mut self.send {
            send.end_stop_watch();
        }
        let info = match ready!(self.watch.poll_reset(cx, code)) {
            Ok(reset) => reset,
            Err(close) => return Poll::Ready(close.into()),
        };
        // RFC 9000 asks for this answer in section 3.5.
        if let Some(mut send) = self.take() {
            send.reset(code);
        }
        Poll::Ready(self.reset.insert(info).clone().into())
    }
}
