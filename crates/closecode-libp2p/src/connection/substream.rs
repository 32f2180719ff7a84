//! The muxer's stream.

use std::{
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use closecode::{CloseInfo, Error, Origin, ResetCode, ResetInfo, Stream};
use futures::{AsyncRead, AsyncWrite};
use libp2p_core::Endpoint;

use super::{MuxedConnection, unread::Unread};
use crate::workarounds::{
    deferred_drop::{self, Owner},
    negotiation::Negotiation,
    probe::{self, Request},
    protocol_name::ProtocolName,
};

/// A stream of a [`Muxer`](crate::Muxer). Protocols get it inside a `libp2p::Stream`.
pub struct Substream {
    /// Missing for a stream that could not be opened, which only ever fails.
    stream: Option<Box<dyn Stream>>,
    /// Why not, unless it was over our own limit.
    closed: Option<Box<CloseInfo>>,
    muxed: Arc<MuxedConnection>,
    role: Endpoint,
    negotiation: Negotiation,
    /// The listener has confirmed a protocol, and multistream-select has yet to flush that.
    is_confirming: bool,
    /// Missing unless the node has a use for it.
    protocol: Option<Box<ProtocolName>>,
    /// Whether anything has tried to read, write or close since the protocol was known.
    is_used: bool,
    /// A reset through one half of a split stream has to wake the other.
    wakers: [Option<Waker>; 2],
    is_reset_reported: bool,
}

#[derive(Clone, Copy)]
enum Half {
    Reading,
    Writing,
}

impl Substream {
    pub(crate) fn new(
        stream: Box<dyn Stream>,
        muxed: Arc<MuxedConnection>,
        role: Endpoint,
    ) -> Self {
        Self::with(Some(stream), muxed, role)
    }

    pub(crate) fn over_the_limit(muxed: Arc<MuxedConnection>) -> Self {
        muxed.report_reset(no_room(), None);
        Self::with(None, muxed, Endpoint::Dialer)
    }

    pub(crate) fn on_closed_connection(muxed: Arc<MuxedConnection>, info: CloseInfo) -> Self {
        let closed = Some(Box::new(muxed.interpret(info)));
        let mut substream = Self::with(None, muxed, Endpoint::Dialer);
        substream.closed = closed;
        substream
    }

    fn with(stream: Option<Box<dyn Stream>>, muxed: Arc<MuxedConnection>, role: Endpoint) -> Self {
        Self {
            stream,
            closed: None,
            protocol: muxed.needs_protocols().then(Box::default),
            muxed,
            role,
            negotiation: Negotiation::START,
            is_confirming: false,
            is_used: false,
            wakers: [None, None],
            is_reset_reported: false,
        }
    }

    fn protocol(&self) -> Option<&str> {
        self.protocol.as_ref()?.get()
    }

    fn mark_used(&mut self) {
        self.is_used = self.protocol().is_some();
    }

    fn awaits_confirmation(&self) -> bool {
        self.role.is_dialer() && self.negotiation != Negotiation::Over
    }

    /// Pending if this call is a request to reset, and so must do no I/O.
    fn poll_probe(&mut self, buffer: &[u8]) -> Poll<()> {
        let Some(request) = probe::receive(buffer, self.awaits_confirmation()) else {
            return Poll::Ready(());
        };
        self.carry_out(request);
        Poll::Pending
    }

    #[cold]
    fn carry_out(&mut self, request: Request) {
        probe::answer(match (&mut self.stream, request) {
            (Some(stream), Request::Reset(code)) => stream.reset(code),
            (Some(stream), Request::ResetWide(code)) => stream.reset_wide(code),
            (None, _) => Ok(()),
        });
        self.report_reset();
        self.wakers.iter_mut().filter_map(Option::take).for_each(Waker::wake);
    }

    fn poll_half<T>(
        &mut self,
        half: Half,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut Box<dyn Stream>>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let Some(stream) = &mut self.stream else {
            let closed = self.closed.as_deref().cloned();
            return Poll::Ready(Err(closed.map_or_else(|| no_room().into(), Into::into)));
        };
        let outcome = poll(Pin::new(stream), cx);
        match (&outcome, &mut self.wakers[half as usize]) {
            (Poll::Ready(Ok(_)), _) => {}
            (Poll::Ready(Err(_)), _) => self.report_reset(),
            (Poll::Pending, Some(waker)) => waker.clone_from(cx.waker()),
            (Poll::Pending, waker) => *waker = Some(cx.waker().clone()),
        }
        outcome.map_err(|error| self.interpret(error))
    }

    /// The error for the protocol, from the adapter's.
    fn interpret(&self, error: io::Error) -> io::Error {
        if let Some(info) = CloseInfo::find(&error) {
            return self.muxed.interpret(info.clone()).into();
        }
        let reset = ResetInfo::find(&error).cloned();
        match reset.map(|reset| self.muxed.name_reset(reset, self.protocol())) {
            Some(reset) if reset.definition().is_some() => {
                io::Error::new(error.kind(), Error::Reset(reset))
            }
            _ => error,
        }
    }

    fn report_reset(&mut self) {
        let reset = self.stream.as_ref().and_then(|stream| stream.reset_info());
        // A reset without a code is how streams are dropped every day.
        if let Some(reset) = reset.filter(|reset| reset.code() != ResetCode::NONE)
            && !std::mem::replace(&mut self.is_reset_reported, true)
        {
            self.muxed.report_reset(reset, self.protocol());
        }
    }

    /// What ends the stream once it is dropped.
    fn owner(&self) -> Arc<dyn Owner> {
        let muxed = self.muxed.clone();
        match self.protocol() {
            Some(protocol)
                if self.role.is_listener() && !self.is_used && muxed.rejects_unread() =>
            {
                Arc::new(Unread { muxed, protocol: protocol.into() })
            }
            _ => muxed,
        }
    }
}

fn no_room() -> ResetInfo {
    ResetInfo::local(ResetCode::RESOURCE_ALLOCATION_FAILED)
}

impl AsyncRead for Substream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_probe(buf));
        self.mark_used();
        let count = ready!(self.poll_half(Half::Reading, cx, |io, cx| io.poll_read(cx, buf)))?;
        if self.role.is_dialer() {
            self.negotiation.observe(&buf[..count]);
            if let (Negotiation::Refused, Some(protocol)) = (self.negotiation, &mut self.protocol) {
                protocol.on_refused();
            }
        }
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Substream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_probe(buf));
        self.mark_used();
        let count = ready!(self.poll_half(Half::Writing, cx, |io, cx| io.poll_write(cx, buf)))?;
        if self.role.is_listener() {
            let is_answer =
                !matches!(self.negotiation, Negotiation::Header { .. } | Negotiation::Over);
            self.negotiation.observe(&buf[..count]);
            self.is_confirming = is_answer && self.negotiation == Negotiation::Over;
        }
        let Self { protocol, muxed, .. } = &mut *self;
        if let Some(name) = protocol.as_mut().and_then(|name| name.observe(&buf[..count])) {
            muxed.report_protocol(name);
        }
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_probe(&[]));
        let flushed = ready!(self.poll_half(Half::Writing, cx, |io, cx| io.poll_flush(cx)));
        // Another thread may have sent the confirmation, and received the peer's data and its reset or
        // close. An error here would drop the stream before the protocol has read them.
        if std::mem::take(&mut self.is_confirming) {
            return Poll::Ready(Ok(()));
        }
        Poll::Ready(flushed.map_err(|error| {
            let is_own_reset = ResetInfo::find(&error).is_some_and(|r| r.by() == Origin::Local);
            // With `V1Lazy`, multistream-select flushes before it reads the confirmation. After any
            // other kind of error it gives up, and what the peer had sent is lost.
            if self.awaits_confirmation() && !is_own_reset {
                io::Error::new(io::ErrorKind::WriteZero, error)
            } else {
                error
            }
        }))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.mark_used();
        self.poll_half(Half::Writing, cx, |io, cx| io.poll_close(cx))
    }
}

impl Drop for Substream {
    fn drop(&mut self) {
        if let (Some(stream), Negotiation::Refused) = (&mut self.stream, self.negotiation) {
            self.muxed.refuse(stream, self.role);
        }
        self.report_reset();
        if let Some(stream) = self.stream.take() {
            deferred_drop::defer(stream, self.owner());
        }
    }
}

impl fmt::Debug for Substream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Substream").field(&self.stream).finish()
    }
}

#[cfg(test)]
mod tests {
    use closecode::{CloseCode, Connection as _};
    use closecode_yamux::{Config, Connection, Role};
    use futures::{AsyncReadExt, AsyncWriteExt};
    use tokio_util::compat::TokioAsyncReadCompatExt;

    use super::*;
    use crate::connection::TransportKind;

    #[tokio::test(start_paused = true)]
    async fn a_reset_before_the_confirmation_is_flushed_reaches_the_protocol() {
        let (near, far) = tokio::io::duplex(4096);
        let listener = Connection::new(near.compat(), Role::Server, Config::default());
        let dialer = Connection::new(far.compat(), Role::Client, Config::default());
        let mut theirs = dialer.open_stream().await.unwrap();
        theirs.write_all(b"hello").await.unwrap();
        let accepted = listener.accept_stream().await.unwrap();
        let muxed = MuxedConnection::new(Box::new(listener), TransportKind::Srt, None, None);
        let mut ours = Substream::new(accepted, muxed, Endpoint::Listener);

        ours.write_all(b"\x13/multistream/1.0.0\n").await.unwrap();
        ours.flush().await.unwrap();
        ours.write_all(b"\x03/a\n").await.unwrap();
        theirs.read_exact(&mut [0; 24]).await.unwrap();
        theirs.reset(ResetCode::GATED).unwrap();
        dialer.close(CloseCode::CLOSE, "").await.unwrap();
        ours.flush().await.unwrap();

        let mut data = Vec::new();
        let errors =
            [ours.read_to_end(&mut data).await.unwrap_err(), ours.flush().await.unwrap_err()];
        assert_eq!(data, b"hello");
        for error in errors {
            assert_eq!(ResetInfo::find(&error).unwrap().code(), ResetCode::GATED);
        }
    }
}
