//! A connection in stream mode, as a byte stream.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead as _, AsyncWrite as _, ReadBuf};

use crate::{connect_error, connection::Shared};

/// The bytes of a [`Connection`](crate::Connection), as `futures` I/O.
///
/// A read gives end-of-file only after a complete transfer. Every other ending is an error in which
/// [`CloseInfo::find`](closecode::CloseInfo::find) finds the reason. SRT has no half-close, so
/// `poll_close` closes the whole connection with `CLOSE`.
#[derive(Debug)]
pub struct Io(Arc<Shared>);

impl Io {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(shared)
    }

    /// Swaps SRT's record for the shared one, and keeps the kind, which tells of missing data.
    fn with_reason(&self, error: io::Error) -> io::Error {
        match self.0.close_info() {
            Some(info) if error.kind() == io::ErrorKind::UnexpectedEof => {
                io::Error::new(error.kind(), CutOff(info))
            }
            Some(info) => info.into(),
            None => error,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the transfer was cut off with data missing")]
struct CutOff(#[source] closecode::CloseInfo);

impl futures_io::AsyncRead for Io {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buf = ReadBuf::new(buf);
        let result = ready!(Pin::new(&mut &self.0.srt).poll_read(cx, &mut buf));
        Poll::Ready(result.map(|()| buf.filled().len()).map_err(|error| self.with_reason(error)))
    }
}

impl futures_io::AsyncWrite for Io {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &self.0.srt).poll_write(cx, data).map_err(|error| self.with_reason(error))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &self.0.srt).poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &self.0.srt).poll_shutdown(cx).map_err(|error| {
            error.downcast().map_or_else(|other| other, |it| connect_error(it).into())
        })
    }
}
