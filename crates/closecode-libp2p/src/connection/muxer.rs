//! libp2p's `StreamMuxer` on an adapter's connection.

use std::{
    fmt, io,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use async_compat::CompatExt;
use closecode::{CloseCode, CloseInfo, Connection, Error, Origin, Stream};
use futures::{
    FutureExt,
    future::{BoxFuture, select},
};
use libp2p_core::{
    Endpoint,
    muxing::{StreamMuxer, StreamMuxerEvent},
};
use tokio::time::sleep;

use super::{
    AbortHandle, MuxedConnection, PoolConnection, Substream, TransportKind, wiring::Mistake,
};
use crate::workarounds::tag;

/// How long the swarm waits for a code that needs this process to send it, in case it exits next.
const SEND_WAIT: Duration = Duration::from_millis(50);

type NextStream = BoxFuture<'static, Result<Box<dyn Stream>, Error>>;

/// What this crate's transports and yamux upgrade give to the swarm: a [`StreamMuxer`] that closes
/// with a code, and whose errors hold the peer's.
pub struct Muxer {
    muxed: Arc<MuxedConnection>,
    accepting: Option<NextStream>,
    opening: Option<NextStream>,
    watch: Watch,
    /// Ends when a close has handed its data and its code to the byte stream, if there is one.
    flushed: Option<BoxFuture<'static, ()>>,
    closing: Option<BoxFuture<'static, ()>>,
}

enum Watch {
    Open(BoxFuture<'static, CloseInfo>),
    Closed(CloseInfo),
}

impl Muxer {
    /// Call this inside the dial or upgrade future, where the task's tag says which connection it
    /// is. A muxer that the future then drops is closed too, with `DIAL_CANCELED` if it lost a race.
    ///
    /// Fails if the connection was closed during its handshake. A denial after this point would come
    /// too late for behaviours that have taken it for established (rust-libp2p#4773).
    pub(crate) fn new(
        connection: impl Connection + 'static,
        kind: TransportKind,
        abort_handle: Option<Arc<AbortHandle>>,
    ) -> io::Result<Self> {
        let pooled = tag::current::<PoolConnection>();
        let shared = pooled.as_ref().map(|pooled| pooled.shared.clone());
        let muxed = MuxedConnection::new(Box::new(connection), kind, shared, abort_handle);
        match pooled {
            Some(pooled) => pooled.attach(muxed.clone()),
            None => Mistake::MuxerAlone.report(),
        }
        if let Some(info) = muxed.was_ended().then(|| muxed.close_info()).flatten() {
            return Err(Error::Refused(info).into());
        }
        let watched = muxed.clone();
        let watch = Watch::Open(async move { watched.connection.closed().await }.boxed());
        Ok(Self { muxed, accepting: None, opening: None, watch, flushed: None, closing: None })
    }

    #[cfg(feature = "yamux")]
    pub(crate) fn with_flushed(mut self, flushed: BoxFuture<'static, ()>) -> Self {
        self.flushed = Some(flushed);
        self
    }

    /// Starts the close, and returns what the swarm waits for. The rest goes on in the background.
    ///
    /// Stock yamux waits until its frames are written, and stock QUIC for nothing.
    fn close(&mut self) -> BoxFuture<'static, ()> {
        let (muxed, flushed) = (self.muxed.clone(), self.flushed.take());
        // Without the behaviour, a ban cannot be told from an ordinary close.
        muxed.end(&if muxed.is_wired() { CloseCode::CLOSE } else { CloseCode::NONE }.into());
        let close = async move {
            let has_byte_stream = flushed.is_some();
            let sent = flushed.unwrap_or_else(|| muxed.flushed().boxed());
            let deadline = async {
                if has_byte_stream {
                    muxed.aborted.wait().await;
                }
                sleep(SEND_WAIT).await;
            };
            select(sent, pin!(deadline)).await;
        };
        close.compat().boxed()
    }

    fn substream(
        &self,
        stream: Result<Box<dyn Stream>, Error>,
        role: Endpoint,
    ) -> Poll<Result<Substream, Error>> {
        let muxed = self.muxed.clone();
        match stream {
            Ok(stream) => Poll::Ready(Ok(Substream::new(stream, muxed, role))),
            // An error here would end the connection and every other stream.
            Err(Error::TooManyStreams) => Poll::Ready(Ok(Substream::over_the_limit(muxed))),
            // The handler is about to be dropped. This way it can pass the peer's code on first.
            Err(Error::Closed(info))
                if role.is_dialer()
                    && info.by() == Origin::Remote
                    && info.code() != CloseCode::NONE =>
            {
                Poll::Ready(Ok(Substream::on_closed_connection(muxed, info)))
            }
            // `poll` has been woken, and reports it.
            Err(Error::Closed(_)) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        }
    }
}

impl StreamMuxer for Muxer {
    type Substream = Substream;
    type Error = Error;

    fn poll_inbound(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<Substream, Error>> {
        let this = self.get_mut();
        let accepting = this.accepting.get_or_insert_with(|| {
            let muxed = this.muxed.clone();
            async move { muxed.connection.accept_stream().await }.boxed()
        });
        let stream = ready!(accepting.poll_unpin(cx));
        this.accepting = None;
        this.substream(stream, Endpoint::Listener)
    }

    fn poll_outbound(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<Substream, Error>> {
        let this = self.get_mut();
        let opening = this.opening.get_or_insert_with(|| {
            let muxed = this.muxed.clone();
            async move { muxed.connection.open_stream().await }.boxed()
        });
        let stream = ready!(opening.poll_unpin(cx));
        this.opening = None;
        this.substream(stream, Endpoint::Dialer)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let this = self.get_mut();
        // The swarm is turning it down, and may not have told the behaviour why yet. The drop that
        // follows waits for that.
        if !this.muxed.is_established() {
            return Poll::Ready(Ok(()));
        }
        let mut closing = this.closing.take().unwrap_or_else(|| this.close());
        let poll = closing.poll_unpin(cx);
        this.closing = poll.is_pending().then_some(closing);
        poll.map(Ok)
    }

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<StreamMuxerEvent, Error>> {
        let this = self.get_mut();
        match &mut this.watch {
            Watch::Open(closed) => {
                this.watch = Watch::Closed(this.muxed.interpret(ready!(closed.poll_unpin(cx))));
                // The error drops the handlers. First they get a turn to read what came before it.
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            // Whoever ended it has also asked the swarm to close it, which is not an error.
            Watch::Closed(_) if this.muxed.was_ended() => Poll::Pending,
            Watch::Closed(info) => Poll::Ready(Err(Error::Closed(info.clone()))),
        }
    }
}

impl Drop for Muxer {
    fn drop(&mut self) {
        self.muxed.abandon();
    }
}

impl fmt::Debug for Muxer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Muxer").field(&self.muxed.connection).finish()
    }
}
