//! Takes a byte stream away from a yamux connection, which would wait for the peer to hang up.

// A session of any transport has a place for a cutoff, and only yamux fills it.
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
pub(crate) struct Cutoff {
    is_cut: AtomicBool,
    /// One task does all of a connection's I/O.
    waker: AtomicWaker,
}

impl Cutoff {
    /// From now on reads fail, and so do writes that would have to wait.
    pub(crate) fn cut(&self) {
        self.is_cut.store(true, Ordering::Release);
        self.waker.wake();
    }

    fn check(&self) -> io::Result<()> {
        if self.is_cut.load(Ordering::Acquire) {
            return Err(io::Error::other("too many connections are closing"));
        }
        Ok(())
    }

    fn unless_cut<T>(&self, cx: &Context<'_>, poll: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if poll.is_pending() {
            self.waker.register(cx.waker());
            self.check()?;
        }
        poll
    }
}

pub(crate) struct Cuttable<T> {
    pub(crate) io: Pin<Box<T>>,
    pub(crate) cutoff: Arc<Cutoff>,
}

impl<T: AsyncRead> AsyncRead for Cuttable<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let Self { io, cutoff } = self.get_mut();
        cutoff.check()?;
        let poll = io.as_mut().poll_read(cx, buf);
        cutoff.unless_cut(cx, poll)
    }
}

impl<T: AsyncWrite> Cuttable<T> {
    fn poll_writer<R>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        let poll = poll(self.io.as_mut(), cx);
        self.cutoff.unless_cut(cx, poll)
    }
}

impl<T: AsyncWrite> AsyncWrite for Cuttable<T> {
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
