//! The adapter for a two-way stream.

mod copy_size;
mod reader;
mod writer;

use std::{
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use closecode::{Error, Origin, ResetCode, ResetInfo, WideCode};
use futures::io::{AsyncRead, AsyncWrite};
use quinn::{RecvStream, SendStream, VarInt};

use self::{reader::Reader, writer::Writer};
use crate::{lifecycle::Lifecycle, reason};

/// Each half ends on its own, as in QUIC: a peer may stop reading and go on writing.
pub(crate) struct Stream {
    reader: Reader,
    writer: Writer,
}

impl Stream {
    pub(crate) fn new(connection: Arc<Lifecycle>, send: SendStream, recv: RecvStream) -> Self {
        Self {
            reader: Reader::new(connection.clone(), recv),
            writer: Writer::new(connection, send),
        }
    }

    fn reset_with(&mut self, raw: u32) {
        let connection = self.writer.connection();
        // Keeps a close that begins now from overtaking the reset.
        let _hold = connection.delivery.hold();
        let ended = connection.cause().is_some()
            || self.first_reset().is_some()
            || (self.reader.is_finished() && self.writer.is_finished());
        if !ended {
            let code = VarInt::from_u32(raw);
            let info = reason::reset_info(Origin::Local, code);
            // In this order, a close that waits for RESET_STREAM also waits for STOP_SENDING.
            self.reader.reset(code, info.clone());
            self.writer.reset(code, info);
        }
    }

    fn first_reset(&self) -> Option<&ResetInfo> {
        let resets = [self.reader.reset_info(), self.writer.reset_info()];
        resets.into_iter().flatten().min_by_key(|info| info.time())
    }
}

impl closecode::Stream for Stream {
    fn reset(&mut self, code: ResetCode) -> Result<(), Error> {
        code.check_sendable()?;
        self.reset_with(code.to_wire());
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
        Poll::Ready(self.writer.flush())
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.writer.finish())
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("reset", &self.first_reset()).finish_non_exhaustive()
    }
}
