//! A libp2p stream behind the shared trait.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use closecode::{Error, ResetCode, ResetInfo, WideCode};
use closecode_libp2p::ResetExt;
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, FutureExt};

#[derive(Debug)]
pub(super) enum Stream {
    Open(libp2p::Stream),
    Reset(ResetInfo),
}

impl Stream {
    /// libp2p shows a reset only in an error, so it is kept from there.
    fn poll<T>(
        &mut self,
        poll: impl FnOnce(Pin<&mut libp2p::Stream>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let outcome = match self {
            Self::Open(stream) => poll(Pin::new(stream)),
            Self::Reset(info) => return Poll::Ready(Err(info.clone().into())),
        };
        if let Poll::Ready(Err(error)) = &outcome
            && let Some(info) = ResetInfo::find(error)
        {
            *self = Self::Reset(info.clone());
        }
        outcome
    }

    fn end(
        &mut self,
        reset: impl FnOnce(&mut libp2p::Stream) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Self::Open(stream) = self {
            reset(stream)?;
            // This fails with whichever reset came first.
            let _ = self.read(&mut [0]).now_or_never();
        }
        Ok(())
    }
}

impl closecode::Stream for Stream {
    fn reset(&mut self, code: ResetCode) -> Result<(), Error> {
        self.end(|stream| stream.reset(code))
    }

    fn reset_wide(&mut self, code: WideCode) -> Result<(), Error> {
        self.end(|stream| stream.reset_wide(code))
    }

    fn reset_info(&self) -> Option<ResetInfo> {
        match self {
            Self::Open(_) => None,
            Self::Reset(info) => Some(info.clone()),
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll(|stream| stream.poll_read(cx, buf))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll(|stream| stream.poll_write(cx, buf))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll(|stream| stream.poll_flush(cx))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll(|stream| stream.poll_close(cx))
    }
}
