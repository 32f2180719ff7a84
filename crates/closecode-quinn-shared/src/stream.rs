//! Makes one stream of a QUIC stream's two halves.

use std::{
    fmt, io,
    pin::Pin,
    task::{Context, Poll},
};

use closecode::{Error, Origin, ResetCode, ResetInfo, WideCode};
use futures_io::{AsyncRead, AsyncWrite};

/// Whether a writing half that met this reset may still be flushed and closed. A peer that has read
/// all it wants stops the stream without a code, and that is routine.
pub fn is_routine(reset: &ResetInfo) -> bool {
    reset.by() == Origin::Remote && reset.code() == ResetCode::NONE
}

/// A reading and a writing half. Each ends on its own: a peer may stop reading and go on writing.
pub trait Halves: Send + Unpin {
    /// The number that [`reset`](Self::reset) takes for `code`.
    fn value_of(code: ResetCode) -> u32;

    /// As in [`AsyncRead`].
    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>>;

    /// As in [`AsyncWrite`].
    fn poll_write(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>>;

    /// quinn sends without being asked, so this never waits. It reports an ending that is already
    /// known, unless that [is routine](is_routine).
    fn flush(&self) -> io::Result<()>;

    /// Finishes the writing half.
    fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Resets each half that has not met a reset, unless the connection has ended.
    fn reset(&mut self, value: u32);

    /// Whether each half is finished or has met a reset.
    fn has_ended(&self) -> bool;

    /// The reset of either half.
    fn reset_info(&self) -> Option<&ResetInfo>;
}

/// A [`closecode::Stream`] whose record is the first reset that either half met.
pub struct Stream<H> {
    halves: H,
    first_reset: Option<ResetInfo>,
}

impl<H: Halves> Stream<H> {
    /// Joins the halves.
    pub fn new(halves: H) -> Self {
        Self { first_reset: halves.reset_info().cloned(), halves }
    }

    /// Every call that can meet a reset goes through here, so no two are ever new at once.
    fn call<T>(&mut self, call: impl FnOnce(&mut H) -> T) -> T {
        let outcome = call(&mut self.halves);
        if self.first_reset.is_none() {
            self.first_reset = self.halves.reset_info().cloned();
        }
        outcome
    }

    fn reset_with(&mut self, value: u32) {
        if !self.halves.has_ended() {
            self.call(|halves| halves.reset(value));
        }
    }
}

impl<H: Halves> closecode::Stream for Stream<H> {
    fn reset(&mut self, code: ResetCode) -> Result<(), Error> {
        code.check_sendable()?;
        self.reset_with(H::value_of(code));
        Ok(())
    }

    fn reset_wide(&mut self, code: WideCode) -> Result<(), Error> {
        self.reset_with(code.value());
        Ok(())
    }

    fn reset_info(&self) -> Option<ResetInfo> {
        self.first_reset.clone()
    }
}

impl<H: Halves> AsyncRead for Stream<H> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.call(|halves| halves.poll_read(cx, buf))
    }
}

impl<H: Halves> AsyncWrite for Stream<H> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.call(|halves| halves.poll_write(cx, buf))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.halves.flush())
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.call(|halves| halves.poll_finish(cx))
    }
}

impl<H> fmt::Debug for Stream<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("reset", &self.first_reset).finish_non_exhaustive()
    }
}
