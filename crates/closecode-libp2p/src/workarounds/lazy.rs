//! A dialer's byte stream, whose muxer the listener may not have confirmed yet (`V1Lazy`).
//!
//! Until it has read the confirmation, multistream-select flushes before every read. So one write
//! that meets the peer's hang-up would hide the code that came before it for good. Waiting for the
//! confirmation costs a round trip. Instead, each write looks for it first.
//!
//! Pinned by `lazy::*` in `tests/plugin`.

use std::{
    io::{self, IoSlice},
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures::{AsyncRead, AsyncWrite};
use tokio::time::{Sleep, sleep};

/// How long writes wait for the confirmation at first. A nearby peer answers within it, just when the
/// first streams are opened. A distant one answers long after they have been.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// One turn of tokio's reactor, without which a read does not see what has just arrived.
const PAUSE: Duration = Duration::from_millis(1);

pub(crate) struct Lazy<T> {
    io: Pin<Box<T>>,
    state: State,
    pause: Duration,
}

enum State {
    Unconfirmed,
    /// A write waits for the confirmation.
    Pausing(Pin<Box<Sleep>>),
    /// It has not come, and writes go ahead until the next flush.
    Writing,
    /// What a write's look has found, for the reader: a byte, the end or an error.
    ReadAhead(io::Result<Option<u8>>),
    Confirmed,
    /// multistream-select panics on any call after a failed read.
    Failed(io::ErrorKind),
}

impl<T: AsyncRead + AsyncWrite> Lazy<T> {
    pub(crate) fn new(io: T) -> Self {
        Self { io: Box::pin(io), state: State::Unconfirmed, pause: FIRST_PAUSE }
    }

    fn poll_writable(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Pin<&mut T>>> {
        if let State::Unconfirmed = self.state {
            self.state = State::Pausing(Box::pin(sleep(mem::replace(&mut self.pause, PAUSE))));
        }
        if let State::Pausing(pause) = &mut self.state {
            ready!(pause.as_mut().poll(cx));
            let mut byte = [0];
            self.state = match self.io.as_mut().poll_read(cx, &mut byte) {
                Poll::Pending => State::Writing,
                Poll::Ready(read) => {
                    cx.waker().wake_by_ref();
                    State::ReadAhead(read.map(|count| byte[..count].first().copied()))
                }
            };
        }
        Poll::Ready(self.usable())
    }

    fn usable(&mut self) -> io::Result<Pin<&mut T>> {
        match &self.state {
            State::ReadAhead(Err(error)) => Err(error.kind().into()),
            State::Failed(kind) => Err((*kind).into()),
            _ => Ok(self.io.as_mut()),
        }
    }

    /// What is written next may find that the peer has answered these bytes.
    fn note_flush(&mut self) {
        if let State::Writing = self.state {
            self.state = State::Unconfirmed;
        }
    }
}

impl<T: AsyncRead + AsyncWrite> AsyncRead for Lazy<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let read = match &mut this.state {
            State::Confirmed => return this.io.as_mut().poll_read(cx, buf),
            State::Failed(kind) => Err((*kind).into()),
            _ if buf.is_empty() => return Poll::Ready(Ok(0)),
            State::ReadAhead(read) => mem::replace(read, Ok(None)).map(|byte| {
                buf[0] = byte.unwrap_or_default();
                usize::from(byte.is_some())
            }),
            _ => {
                this.note_flush();
                ready!(this.io.as_mut().poll_read(cx, buf))
            }
        };
        if let State::Pausing(_) = this.state {
            // The write was waiting on the timer, which goes now.
            cx.waker().wake_by_ref();
        }
        this.state = read.as_ref().map_or_else(|e| State::Failed(e.kind()), |_| State::Confirmed);
        Poll::Ready(read)
    }
}

impl<T: AsyncRead + AsyncWrite> AsyncWrite for Lazy<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.get_mut().poll_writable(cx))?.poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.get_mut().poll_writable(cx))?.poll_write_vectored(cx, bufs)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        this.note_flush();
        this.usable()?.poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().usable()?.poll_close(cx)
    }
}
