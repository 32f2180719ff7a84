use std::fmt::Debug;

use async_trait::async_trait;
use futures_io::{AsyncRead, AsyncWrite};

use crate::{CloseCode, CloseInfo, Error, ResetCode, ResetInfo, WideCode};

/// A connection that says why it ends, on any transport.
///
/// The first cause to end it becomes its [`CloseInfo`], which never changes. Dropping it is a
/// graceful close with `NONE` that finishes in the background, even if streams are still held. To
/// share it between tasks, put it in an `Arc`.
///
/// Any crate may implement this trait and [`Stream`]. A method that is added later has a default.
///
/// ```
/// use closecode::{CloseCode, Connection, Error};
/// use futures::AsyncWriteExt;
///
/// async fn shut_down(connection: &dyn Connection) -> Result<(), Error> {
///     let mut stream = connection.open_stream().await?;
///     stream.write_all(b"back in five minutes").await?;
///     stream.close().await?;
///     connection.close(CloseCode::SHUTDOWN, "upgrading").await
/// }
/// ```
#[async_trait]
pub trait Connection: Debug + Send + Sync {
    /// What this connection's transport can carry.
    fn capabilities(&self) -> Capabilities;

    /// Opens a stream. The peer may not see it before the first write. Cancel-safe.
    ///
    /// At the limit on streams, a transport either waits or fails with [`Error::TooManyStreams`].
    ///
    /// # Errors
    ///
    /// [`Error::Closed`] once the connection has ended, and [`Error::Unsupported`] on a transport
    /// without streams.
    async fn open_stream(&self) -> Result<Box<dyn Stream>, Error>;

    /// Waits for the peer's next stream. Cancel-safe.
    ///
    /// # Errors
    ///
    /// [`Error::Closed`] once the connection has ended and the streams that arrived before that
    /// have come out. [`Error::Unsupported`] on a transport without streams.
    async fn accept_stream(&self) -> Result<Box<dyn Stream>, Error>;

    /// Delivers what was written, within the adapter's deadline, and then sends the code.
    ///
    /// `message` is cut to 256 bytes; pass `""` for none. The reason is recorded, and further
    /// writes fail, as soon as this is first polled. When it returns, the program may exit without
    /// losing the code.
    ///
    /// Cancel-safe: once polled, the close goes on in the background, and another call waits for it.
    ///
    /// If the connection has already ended, the first reason stands and this only waits for it to
    /// be sent.
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableCloseCode`] leaves the connection open. [`Error::Undelivered`] means
    /// that it is closed, and that written data is known to have been left behind.
    async fn close(&self, code: CloseCode, message: &str) -> Result<(), Error>;

    /// Sends the code without waiting for written data. It also cuts short a graceful close, whose
    /// reason stands.
    ///
    /// The sending happens in the background: before the program exits, await
    /// [`close`](Self::close).
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableCloseCode`], which leaves the connection open.
    fn abort(&self, code: CloseCode, message: &str) -> Result<(), Error>;

    /// Waits until the connection has ended, and returns why. Cancel-safe.
    async fn closed(&self) -> CloseInfo;

    /// Why the connection ended, or `None` while it is open.
    fn close_info(&self) -> Option<CloseInfo>;
}

/// A two-way byte stream of a [`Connection`].
///
/// It has the I/O traits of `futures`. With the `tokio` feature, a `dyn Stream` has tokio's too.
///
/// `poll_close`, or tokio's `shutdown`, finishes the writing half, and the peer reads end-of-file.
/// Nothing else reads as end-of-file: after the data that came first, a reset is an error that holds
/// a [`ResetInfo`], and the end of the connection is one that holds its [`CloseInfo`].
/// [`ResetInfo::find`] and [`CloseInfo::find`] get them out.
///
/// Dropping a stream resets with `NONE` whichever halves are unfinished. On QUIC and WebTransport, a
/// peer that stops reading in that way fails writes, but no flush and no close.
///
/// Reading, writing, flushing and closing are cancel-safe: a call that is pending has moved no data.
/// Helpers that make several calls, such as `write_all` and `read_exact`, are not.
pub trait Stream: AsyncRead + AsyncWrite + Debug + Send + Unpin {
    /// Ends both directions with a code. From then on, reads and writes here fail.
    ///
    /// If the writing half was finished before, the peer still reads all of it and end-of-file, and
    /// meets the code when it writes. If the stream or its connection has already ended, the first
    /// reason stands and nothing happens.
    ///
    /// On QUIC and WebTransport, the peer can reset one half alone. That half and the record then
    /// keep the peer's reset, and the other half ends with `code`.
    ///
    /// # Errors
    ///
    /// [`Error::UnsendableResetCode`], which leaves the stream open.
    fn reset(&mut self, code: ResetCode) -> Result<(), Error>;

    /// Like [`reset`](Self::reset), with a 32-bit code.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the transport has no room for one, which leaves the stream open.
    fn reset_wide(&mut self, code: WideCode) -> Result<(), Error>;

    /// How the stream was reset. The peer's reset is here at the latest when a read or write has
    /// failed with it.
    fn reset_info(&self) -> Option<ResetInfo>;
}

impl<S: Stream + ?Sized> Stream for Box<S> {
    fn reset(&mut self, code: ResetCode) -> Result<(), Error> {
        S::reset(self, code)
    }

    fn reset_wide(&mut self, code: WideCode) -> Result<(), Error> {
        S::reset_wide(self, code)
    }

    fn reset_info(&self) -> Option<ResetInfo> {
        S::reset_info(self)
    }
}

/// What a transport can carry. One that cannot carry a code or message ends without it.
///
/// An adapter starts from [`ALL`](Self::ALL) or [`NONE`](Self::NONE) and sets the fields that differ.
/// A field that is added later is `false` in both, so no adapter claims what it has never heard of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Capabilities {
    /// A close code reaches the peer.
    pub close_codes: bool,
    /// So does its message.
    pub messages: bool,
    /// The connection has streams.
    pub streams: bool,
    /// A reset code reaches the peer.
    pub reset_codes: bool,
    /// So does a [`WideCode`].
    pub wide_codes: bool,
}

impl Capabilities {
    /// A transport with close codes, messages, streams, reset codes and wide codes.
    pub const ALL: Self = Self::uniform(true);
    /// A transport that carries nothing.
    pub const NONE: Self = Self::uniform(false);

    const fn uniform(has: bool) -> Self {
        Self { close_codes: has, messages: has, streams: has, reset_codes: has, wide_codes: has }
    }
}
