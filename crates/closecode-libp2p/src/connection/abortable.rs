//! Takes a byte stream away from a yamux connection, which would wait for the peer to hang up.

// A connection of any transport may have an abort handle, and only yamux gives it one.
#![cfg_attr(not(feature = "yamux"), allow(dead_code))]

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
};

use futures::{AsyncRead, AsyncWrite, task::AtomicWaker};

#[derive(Default)]
pub(crate) struct AbortHandle {
    is_aborted: AtomicBool,
    /// One task does all of a connection's I/O.
    waker: AtomicWaker,
}

impl AbortHandle {
    /// From now on reads fail, and so do writes that would have to wait.
    pub(crate) fn abort(&self) {
        self.is_aborted.store(true, Ordering::Release);
        self.waker.wake();
    }

    fn check(&self) -> io::Result<()> {
        if self.is_aborted.load(Ordering::Acquire) {
            return Err(io::Error::other("too many connections are closing"));
        }
        Ok(())
    }

    fn unless_aborted<T>(
        &self,
        cx: &Context<'_>,
        poll: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if poll.is_pending() {
            self.waker.register(cx.waker());
            self.check()?;
        }
        poll
    }
}

pub(crate) struct Abortable<T> {
    pub(crate) io: Pin<Box<T>>,
    pub(crate) abort_handle: Arc<AbortHandle>,
}

impl<T: AsyncRead> AsyncRead for Abortable<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let Self { io, abort_handle } = self.get_mut();
        abort_handle.check()?;
        let poll = io.as_mut().poll_read(cx, buf);
        abort_handle.unless_aborted(cx, poll)
    }
}

impl<T: AsyncWrite> Abortable<T> {
    fn poll_writer<R>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        let poll = poll(self.io.as_mut(), cx);
        self.abort_handle.unless_aborted(cx, poll)
    }
}

impl<T: AsyncWrite> AsyncWrite for Abortable<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_writer(cx, |io, cx| io.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_writer(cx, |io, cx| io.poll_write_vectored(cx, bufs))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_writer(cx, T::poll_flush)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_writer(cx, T::poll_close)
    }
}
