//! The reading half of a stream.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use closecode::ResetInfo;
use quinn::{ReadError, RecvStream, VarInt};

use super::end_watch::EndWatch;
use crate::{http3, session::Session};

pub(super) struct Reader {
    watch: EndWatch,
    /// Present for as long as the peer may send.
    recv: Option<RecvStream>,
    /// Kept here, because quinn reports a reset once and end-of-file after that.
    end: Option<End>,
    /// The next byte, if it was taken to see whether there is one.
    peeked: Option<u8>,
}

enum End {
    Finished,
    /// A reset that is about to turn into one of the next two.
    PeerSent(VarInt),
    Reset(ResetInfo),
    /// With the session, whose reason may not be recorded yet.
    Closed,
}

impl Reader {
    pub(super) fn new(session: Arc<Session>, recv: RecvStream) -> Self {
        Self { watch: EndWatch::new(session), recv: Some(recv), end: None, peeked: None }
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.end, Some(End::Finished | End::Reset(_)))
    }

    pub(super) fn reset_info(&self) -> Option<&ResetInfo> {
        if let Some(End::Reset(info)) = &self.end { Some(info) } else { None }
    }

    pub(super) fn take(&mut self) -> Option<RecvStream> {
        self.recv.take()
    }

    /// A reset that it has met stands.
    pub(super) fn fail_with(&mut self, info: ResetInfo) {
        if self.reset_info().is_none() {
            self.end = Some(End::Reset(info));
        }
    }

    pub(super) fn peer_reset(&mut self, code: VarInt) {
        (self.recv, self.end) = (None, Some(End::PeerSent(code)));
    }

    /// Stops the half, unless that would discard what the application has yet to read.
    pub(super) fn send_session_gone(&mut self) {
        let (None, None, Some(recv)) = (&self.end, self.peeked, &mut self.recv) else { return };
        let mut byte = [0];
        // Whoever was waiting to read has been woken by the session's end.
        match recv.poll_read(&mut Context::from_waker(Waker::noop()), &mut byte) {
            Poll::Ready(Ok(0)) => (self.recv, self.end) = (None, Some(End::Finished)),
            Poll::Ready(Ok(_)) => self.peeked = Some(byte[0]),
            Poll::Ready(Err(ReadError::Reset(code))) => self.peer_reset(code),
            Poll::Ready(Err(_)) | Poll::Pending => {
                let _ = recv.stop(http3::WT_SESSION_GONE);
                (self.recv, self.end) = (None, Some(End::Closed));
            }
        }
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if let Some(byte) = self.peeked {
            let Some(first) = buf.first_mut() else { return Poll::Ready(Ok(0)) };
            (*first, self.peeked) = (byte, None);
            return Poll::Ready(Ok(1));
        }
        loop {
            let recv = match (&self.end, &mut self.recv) {
                (None, Some(recv)) => recv,
                (Some(End::Finished), _) => return Poll::Ready(Ok(0)),
                (&Some(End::PeerSent(code)), _) => {
                    let reset = ready!(self.watch.poll_reset(cx, code));
                    self.end = Some(reset.map_or(End::Closed, End::Reset));
                    continue;
                }
                (Some(End::Reset(info)), _) => return Poll::Ready(Err(info.clone().into())),
                _ => return self.watch.poll(cx).map(|info| Err(info.into())),
            };
            // Looked up first: data and a close can both arrive right after an empty read.
            let has_ended = self.watch.session.state.cause().is_some();
            match recv.poll_read(cx, buf) {
                Poll::Ready(Ok(0)) if !buf.is_empty() => {
                    (self.recv, self.end) = (None, Some(End::Finished));
                }
                Poll::Ready(Ok(len)) => return Poll::Ready(Ok(len)),
                Poll::Ready(Err(ReadError::Reset(code))) => self.peer_reset(code),
                Poll::Ready(Err(ReadError::ConnectionLost(_))) => self.end = Some(End::Closed),
                Poll::Ready(Err(error)) => return Poll::Ready(Err(error.into())),
                Poll::Pending if has_ended => self.end = Some(End::Closed),
                Poll::Pending => drop(ready!(self.watch.poll(cx))),
            }
        }
    }
}
