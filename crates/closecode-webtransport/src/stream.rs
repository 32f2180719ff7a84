//! The adapter for a two-way stream.

mod end_watch;
mod reader;
mod unfinished;
mod writer;

use std::{
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use closecode::{Error, Origin, ResetCode, ResetInfo, WideCode};
use futures::io::{AsyncRead, AsyncWrite};
use quinn::{RecvStream, SendStream};
use web_transport_proto::Frame;

use self::{reader::Reader, unfinished::Unfinished, writer::Writer};
use crate::{
    codes,
    incoming::Arrival,
    outstanding::{Outstanding, tracked},
    session::Session,
};

/// Each half ends on its own: a page may cancel its reading and go on writing.
pub(crate) struct Stream {
    session: Arc<Session>,
    reader: Reader,
    writer: Writer,
    /// The header of a stream that this end opened.
    header: Option<Outstanding>,
}

impl Stream {
    pub(crate) fn accepted(session: Arc<Session>, arrival: Arrival) -> Self {
        let mut stream = Self::new(session, arrival.send, arrival.recv);
        if let Some(code) = arrival.reset {
            stream.reader.peer_reset(code);
        }
        stream
    }

    /// The header leaves at once if there is credit for it, and otherwise before the first write.
    pub(crate) fn opened(session: Arc<Session>, send: SendStream, recv: RecvStream) -> Self {
        let mut header = Vec::new();
        Frame::WEBTRANSPORT.encode(&mut header);
        session.id.encode(&mut header);

        let mut stream = Self::new(session, send, recv);
        let hold = stream.header.insert(Outstanding::default()).hold();
        stream.writer.start_with(tracked(&header, hold));
        stream
    }

    fn new(session: Arc<Session>, send: SendStream, recv: RecvStream) -> Self {
        let reader = Reader::new(session.clone(), recv);
        let writer = Writer::new(session.clone(), send);
        Self { session, reader, writer, header: None }
    }

    fn reset_with(&mut self, value: u32) {
        // Taken before the check, so that a close either prevents this reset or waits for it.
        let hold = self.session.endings.hold();
        let has_ended = self.session.cause.get().is_some()
            || self.first_reset().is_some()
            || (self.reader.is_finished() && self.writer.is_finished());
        if !has_ended {
            let info = codes::reset_info(Origin::Local, value);
            let halves = self.unfinished(value);
            self.reader.fail_with(info.clone());
            self.writer.fail_with(info);
            halves.reset_after(self.header.take(), hold);
        }
    }

    fn unfinished(&mut self, value: u32) -> Unfinished {
        Unfinished {
            session: self.session.clone(),
            send: self.writer.take(),
            recv: self.reader.take(),
            code: codes::to_http3(value),
        }
    }

    fn first_reset(&self) -> Option<&ResetInfo> {
        let resets = self.reader.reset_info().into_iter().chain(self.writer.reset_info());
        resets.min_by_key(|info| info.time())
    }
}

impl closecode::Stream for Stream {
    fn reset(&mut self, code: ResetCode) -> Result<(), Error> {
        code.check_sendable()?;
        self.reset_with(code.value().into());
        Ok(())
    }

    fn reset_wide(&mut self, code: WideCode) -> Result<(), Error> {
        self.reset_with(code.value());
        Ok(())
    }

    fn reset_info(&self) -> Option<ResetInfo> {
        self.first_reset().cloned()
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.reader.poll_read(cx, buf)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writer.poll_write(cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        // quinn sends without being asked, so there is only an ending to report.
        Poll::Ready(if self.writer.is_finished() { Ok(()) } else { self.writer.check() })
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_finish(cx)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let halves = self.unfinished(ResetCode::NONE.value().into());
        halves.abandon(self.header.take(), self.writer.data());
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("reset", &self.first_reset()).finish_non_exhaustive()
    }
}
