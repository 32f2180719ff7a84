//! The adapter for a two-way stream.

mod end_watch;
mod open_streams;
mod reader;
mod unfinished;
mod writer;

use std::{
    mem,
    sync::{Arc, Weak},
};

use closecode::{Origin, ResetCode};
use closecode_quinn_shared::{delivery::Hold, stream::Stream};
use quinn::{RecvStream, SendStream, StreamId};
use web_transport_proto::Frame;

pub(crate) use self::open_streams::OpenStreams;
use self::{open_streams::OpenStream, reader::Reader, unfinished::Unfinished, writer::Writer};
use crate::{codes, incoming::IncomingStream, session::Session};

pub(crate) fn accepted(
    session: Arc<Session>,
    accepted: IncomingStream,
) -> Box<dyn closecode::Stream> {
    let mut halves = Halves::new(session, accepted.send, accepted.recv);
    if let Some(code) = accepted.reset {
        halves.reader.peer_reset(code);
    }
    Box::new(Stream::new(OpenStream::new(halves)))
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
    Box::new(Stream::new(OpenStream::new(halves)))
}

struct Halves {
    session: Arc<Session>,
    id: StreamId,
    reader: Reader,
    writer: Writer,
    /// Alive until the peer has acknowledged the header of a stream that this end opened.
    header: Weak<Hold>,
}

impl Halves {
    fn new(session: Arc<Session>, send: SendStream, recv: RecvStream) -> Self {
        let id = send.id();
        let reader = Reader::new(session.clone(), recv);
        let writer = Writer::new(session.clone(), send);
        Self { session, id, reader, writer, header: Weak::new() }
    }

    fn unfinished(&mut self, value: u32) -> Unfinished {
        Unfinished {
            session: self.session.clone(),
            has_written: self.writer.has_written(),
            send: self.writer.take(),
            recv: self.reader.take(),
            code: codes::to_http3(value),
        }
    }

    fn take_header(&mut self) -> Option<Arc<Hold>> {
        mem::take(&mut self.header).upgrade()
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

    fn send_session_gone(&mut self) {
        self.reader.send_session_gone();
        self.writer.send_session_gone();
    }
}

impl Drop for Halves {
    fn drop(&mut self) {
        self.session.streams.remove(self.id);
        let unfinished = self.unfinished(ResetCode::NONE.value().into());
        unfinished.abandon(self.take_header(), self.writer.unacknowledged());
    }
}
