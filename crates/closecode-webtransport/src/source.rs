//! A stream that the parsers read, so that they also run without a connection.

use std::{
    future::poll_fn,
    task::{Context, Poll},
};

use quinn::{ReadError, ReadExactError, RecvStream};

pub(crate) trait Source {
    /// Gives 0 at the end of the stream.
    fn poll_some(&mut self, cx: &mut Context<'_>, buf: &mut [u8])
    -> Poll<Result<usize, ReadError>>;
}

impl Source for RecvStream {
    fn poll_some(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<Result<usize, ReadError>> {
        self.poll_read(cx, buf)
    }
}

pub(crate) async fn read_exact(
    from: &mut impl Source,
    buf: &mut [u8],
) -> Result<(), ReadExactError> {
    let mut filled = 0;
    while filled < buf.len() {
        match poll_fn(|cx| from.poll_some(cx, &mut buf[filled..])).await? {
            0 => return Err(ReadExactError::FinishedEarly(filled)),
            len => filled += len,
        }
    }
    Ok(())
}
