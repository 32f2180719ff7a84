//! Resetting a `libp2p::Stream` with a code.

use std::pin::Pin;

use closecode::{Error, ResetCode, WideCode};
use futures::{AsyncRead, AsyncWrite};

use crate::workarounds::probe::{self, Request};

/// Resets a `libp2p::Stream` with a code.
///
/// It also works on the stream as a request-response codec gets it, and on the half of a split
/// stream while the other half is not in the middle of a poll. It does not see through a buffer or
/// a framing layer: take the stream out first.
///
/// ```
/// use closecode_libp2p::{ResetCode, ResetExt};
///
/// const NO_SUCH_FILE: ResetCode = ResetCode::new(128);
///
/// fn turn_down(mut stream: libp2p::Stream) {
///     if let Err(error) = stream.reset(NO_SUCH_FILE) {
///         println!("the peer will not learn why: {error}");
///     }
/// }
/// ```
///
/// With `V1Lazy` negotiation, libp2p panics on any use of a stream whose first read has failed.
/// That includes these calls.
pub trait ResetExt: AsyncWrite + Unpin {
    /// Ends both directions with `code`. If the stream has already ended, nothing happens.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the stream's muxer is not this crate's, and
    /// [`Error::UnsendableResetCode`]. Both leave the stream open.
    fn reset(&mut self, code: ResetCode) -> Result<(), Error> {
        through_writer(self, Request::Reset(code))
    }

    /// Like [`reset`](Self::reset), with a 32-bit code.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the stream's muxer is not this crate's, which leaves it open.
    fn reset_wide(&mut self, code: WideCode) -> Result<(), Error> {
        through_writer(self, Request::ResetWide(code))
    }
}

impl<T: AsyncWrite + Unpin + ?Sized> ResetExt for T {}

/// [`ResetExt`] for code that can only read the stream, such as a codec's `read_request`.
pub trait ResetReaderExt: AsyncRead + Unpin {
    /// The same as [`ResetExt::reset`]: it ends both directions.
    ///
    /// # Errors
    ///
    /// As for [`ResetExt::reset`].
    fn reset_reader(&mut self, code: ResetCode) -> Result<(), Error> {
        through_reader(self, Request::Reset(code))
    }

    /// The same as [`ResetExt::reset_wide`].
    ///
    /// # Errors
    ///
    /// As for [`ResetExt::reset_wide`].
    fn reset_reader_wide(&mut self, code: WideCode) -> Result<(), Error> {
        through_reader(self, Request::ResetWide(code))
    }
}

impl<T: AsyncRead + Unpin + ?Sized> ResetReaderExt for T {}

fn through_writer(io: &mut (impl AsyncWrite + Unpin + ?Sized), ask: Request) -> Result<(), Error> {
    probe::send(ask, |cx, marker| drop(Pin::new(io).poll_write(cx, marker)))
}

fn through_reader(io: &mut (impl AsyncRead + Unpin + ?Sized), ask: Request) -> Result<(), Error> {
    probe::send(ask, |cx, marker| drop(Pin::new(io).poll_read(cx, marker)))
}
