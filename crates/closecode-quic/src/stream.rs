//! The adapter for a two-way stream.

mod reader;
mod writer;

use std::{
    io,
    sync::Arc,
    task::{Context, Poll},
};

use closecode::{Origin, ResetCode, ResetInfo};
use closecode_quinn_shared::stream::{self, Stream};
use quinn::{RecvStream, SendStream, VarInt};

use self::{reader::Reader, writer::Writer};
use crate::{lifecycle::Lifecycle, reason};

pub(crate) fn new(
    connection: Arc<Lifecycle>,
    send: SendStream,
    recv: RecvStream,
) -> Box<dyn closecode::Stream> {
    let reader = Reader::new(connection.clone(), recv);
    Box::new(Stream::new(Halves { reader, writer: Writer::new(connection, send) }))
}

struct Halves {
    reader: Reader,
    writer: Writer,
}

impl stream::Halves for Halves {
    fn value_of(code: ResetCode) -> u32 {
        code.to_wire()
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

    fn poll_finish(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.writer.finish())
    }

    fn reset(&mut self, value: u32) {
        let connection = self.writer.connection();
        // Keeps a close that begins now from overtaking the reset.
        let _hold = connection.delivery.hold();
        if connection.cause().is_none() {
            let code = VarInt::from_u32(value);
            let info = reason::reset_info(Origin::Local, code);
            // In this order, a close that waits for RESET_STREAM also waits for STOP_SENDING.
            self.reader.reset(code, info.clone());
            self.writer.reset(code, info);
        }
    }

    fn has_ended(&self) -> bool {
        self.reader.has_ended() && self.writer.has_ended()
    }

    fn reset_info(&self) -> Option<&ResetInfo> {
        self.reader.reset_info().or(self.writer.reset_info())
    }
}
