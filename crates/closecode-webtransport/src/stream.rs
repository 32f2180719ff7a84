//! The adapter for a two-way stream.

mod end_watch;
mod reader;
mod unfinished;
mod writer;

use std::{
    io, mem,
    sync::{Arc, Weak},
    task::{Context, Poll},
};

use closecode::{Origin, ResetCode, ResetInfo};
use closecode_quinn_shared::{
    delivery::Hold,
    stream::{self, Stream},
};
use quinn::{RecvStream, SendStream};
use web_transport_proto::Frame;

use self::{reader::Reader, unfinished::Unfinished, writer::Writer};
use crate::{codes, incoming::IncomingStream, session::Session};

pub(crate) fn accepted(
    session: Arc<Session>,
    accepted: IncomingStream,
) -> Box<dyn closecode::Stream> {
    let mut halves = Halves::new(session, accepted.send, accepted.recv);
    if let Some(code) = accepted.reset {
        halves.reader.peer_reset(code);
    }
    Box::new(Stream::new(halves))
}

/// The header leaves at once if there is credit for it, and otherwise before the first write.
pub(crate) fn opened(
    session: Arc<Session>,
    send: SendStream,
    recv: RecvStream,
) -> Box<dyn closecode::Stream> {
    let mut header = Vec::new();
    Frame::WEBTRANSPORT.encode(&mut header);
    session.id.encode(&mut header);

    let (mut halves, hold) = (Halves::new(session, send, recv), Arc::<Hold>::default());
    halves.header = Arc::downgrade(&hold);
    halves.writer.start_with(hold.attach(header));
    Box::new(Stream::new(halves))
}

struct Halves {
    session: Arc<Session>,
    reader: Reader,
    writer: Writer,
    /// Alive until the peer has acknowledged the header of a stream that this end opened.
    header: Weak<Hold>,
}

impl Halves {
    fn new(session: Arc<Session>, send: SendStream, recv: RecvStream) -> Self {
        let reader = Reader::new(session.clone(), recv);
        let writer = Writer::new(session.clone(), send);
        Self { session, reader, writer, header: Weak::new() }
    }

    fn unfinished(&mut self, value: u32) -> Unfinished {
        Unfinished {
            session: self.session.clone(),
            send: self.writer.take(),
            recv: self.reader.take(),
            code: codes::to_http3(value),
        }
    }

    fn take_header(&mut self) -> Option<Arc<Hold>> {
        mem::take(&mut self.header).upgrade()
    }
}

impl stream::Halves for Halves {
    fn value_of(code: ResetCode) -> u32 {
        code.value().into()
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        self.reader.poll_read(cx, buf)
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.writer.poll_write(cx, buf)
    }

    fn flush(&self) -> io::Result<()> {
        self.writer.flush()
    }

    fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_finish(cx)
    }

    fn reset(&mut self, value: u32) {
        // Taken before the check, so that a close either prevents this reset or waits for it.
        if let Some(hold) = self.session.delivery.hold()
            && self.session.state.cause().is_none()
        {
            let info = codes::reset_info(Origin::Local, value);
            let unfinished = self.unfinished(value);
            self.reader.fail_with(info.clone());
            self.writer.fail_with(info);
            unfinished.reset_after(self.take_header(), hold);
        }
    }

    fn has_ended(&self) -> bool {
        self.reader.has_ended() && self.writer.has_ended()
    }

    fn reset_info(&self) -> Option<&ResetInfo> {
        self.reader.reset_info().or(self.writer.reset_info())
    }
}

impl Drop for Halves {
    fn drop(&mut self) {
        let unfinished = self.unfinished(ResetCode::NONE.value().into());
        unfinished.abandon(self.take_header(), self.writer.unacknowledged());
    }
}
