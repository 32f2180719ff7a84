use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    sync::{Arc, MutexGuard},
    task::{Context, Poll},
};

use srt_proto::{
    CloseNotice, CloseReason, CloseRecord, Config, Mode, SocketId, Stats, TransferError,
};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{
    Endpoint, Error,
    error::transfer_failure,
    group::Bond,
    link::{Link, LinkState},
    now,
};

/// An SRT connection, which carries data in both directions in one of three [modes](Mode).
///
/// `Connection` and `&Connection` both read and write, so one task can do each. Reads and writes are
/// cancel-safe. Data leaves without being flushed. Outside stream mode each write is one message, cut
/// to the largest size, and reads join the messages up; [`send`](Self::send) and [`recv`](Self::recv)
/// keep their boundaries.
///
/// # Ending
///
/// A reader gets everything that arrived in order, in live mode each message at its time. It then gets
/// end-of-file if the peer closed plainly with nothing missing, and otherwise an error that holds a
/// [`TransferError`].
///
/// SRT has no half-close: `AsyncWrite`'s shutdown is a plain [`close`](Self::close) of both directions.
///
/// A connection that is dropped without a close still delivers what was written, in the background.
/// But nobody has said that this was all, so the peer reads `INTERNAL` instead of end-of-file. If
/// nothing was ever written, the close is [unstated](CloseNotice::unstated).
#[derive(Debug)]
pub struct Connection {
    endpoint: Endpoint,
    pub(crate) link: Arc<Link>,
    pub(crate) bond: Option<Arc<Bond>>,
}

impl Connection {
    pub(crate) fn new(endpoint: Endpoint, link: Arc<Link>, bond: Option<Arc<Bond>>) -> Self {
        Self { endpoint, link, bond }
    }

    /// Calls a listener from a port of its own. Cancelling gives up the attempt and frees the port.
    ///
    /// # Errors
    ///
    /// Those of [`Endpoint::connect`], and [`Error::Io`] if no port can be bound.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub async fn connect(remote: SocketAddr, config: Config) -> Result<Self, Error> {
        Endpoint::for_calling(remote)?.connect(remote, config).await
    }

    /// This end's socket id; see [`Endpoint::close_record`], which does not know a group's.
    pub fn id(&self) -> SocketId {
        self.link.id
    }

    /// The address that its [endpoint](Self::endpoint) is bound to, which may be a wildcard.
    pub fn local_addr(&self) -> SocketAddr {
        self.endpoint.local_addr()
    }

    /// The peer's address; for a group, that of its first link.
    pub fn remote_addr(&self) -> SocketAddr {
        self.link.lock().engine.remote_addr()
    }

    /// The stream id that the caller sent. A peer's is decoded lossily; escape it before printing.
    pub fn stream_id(&self) -> Option<String> {
        self.link.lock().engine.stream_id().map(str::to_owned)
    }

    /// What the connection carries.
    pub fn mode(&self) -> Mode {
        self.link.lock().engine.mode()
    }

    /// The peer's SRT version, as major, minor and patch.
    pub fn peer_version(&self) -> [u8; 3] {
        self.link.lock().engine.peer_version().unwrap_or_default()
    }

    /// The FEC settings that the ends have agreed on, with every field given.
    pub fn packet_filter(&self) -> Option<String> {
        self.link.lock().engine.packet_filter()
    }

    /// Whether the ends have agreed on [sealed control](Config::with_sealing).
    pub fn is_sealed(&self) -> bool {
        self.link.lock().engine.is_sealed()
    }

    /// Whether close messages and user data may be sent. With a passphrase, that takes a seal or
    /// [`Config::with_cleartext_control`].
    pub fn is_control_payload_allowed(&self) -> bool {
        self.link.lock().engine.is_control_payload_allowed()
    }

    /// The endpoint that it runs on; for a group, that of its first link.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The counters so far. A group counts each message once; repairs show in its [links](Self::links).
    pub fn stats(&self) -> Stats {
        self.link.lock().engine.stats()
    }

    /// Waits until no written data is unacknowledged, and leaves the connection open. A live message
    /// that was given up as too late counts as acknowledged. A peer that stays but does not read can
    /// keep this waiting for ever. Cancel-safe.
    ///
    /// # Errors
    ///
    /// [`Error::Undelivered`] if the connection ends first.
    pub async fn acknowledged(&self) -> Result<(), Error> {
        let outcome = |state: &mut LinkState| {
            if state.engine.unacknowledged_bytes() == 0 {
                return Some(Ok(()));
            }
            state.awaits_acknowledgement = true;
            delivery(state).err().map(Err)
        };
        self.link.wait_for(outcome).await
    }

    /// Delivers what was written, within [`Config::with_linger`], and then tells the peer why it is over. In
    /// live mode that includes waiting until the peer has played it. When this returns, the program may exit.
    ///
    /// The reason is recorded when this is first polled, and cancelling does not stop the close. If
    /// the connection has already ended, the first reason stands and this only waits for it to be sent.
    ///
    /// # Errors
    ///
    /// [`Error::Undelivered`]. The peer then reads `INTERNAL` in place of a plain or unstated close.
    pub async fn close(&self, notice: CloseNotice) -> Result<(), Error> {
        self.update(|state| state.engine.close(now(), notice));
        self.link.settled().await;
        delivery(&self.link.lock())
    }

    /// Tells the peer at once, without waiting for written data. It also cuts short a
    /// [`close`](Self::close), whose reason stands.
    ///
    /// The sending happens in the background: before the program exits, await `close`.
    pub fn abort(&self, notice: CloseNotice) {
        self.update(|state| state.engine.abort(now(), notice));
    }

    /// Waits until the connection has ended, and returns why. Data may still be left to read.
    /// Cancel-safe.
    pub async fn closed(&self) -> CloseRecord {
        self.link.wait_for(|state| state.engine.close_record().cloned()).await
    }

    /// Why the connection ended, or `None` while it is open.
    pub fn close_record(&self) -> Option<CloseRecord> {
        self.link.lock().engine.close_record().cloned()
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut LinkState) -> T) -> T {
        let mut state = self.link.lock();
        let outcome = change(&mut state);
        self.schedule(state);
        outcome
    }

    pub(crate) fn schedule(&self, state: MutexGuard<'_, LinkState>) {
        self.endpoint.shared().schedule(&self.link, state);
    }
}

fn delivery(state: &LinkState) -> Result<(), Error> {
    let bytes = state.engine.unacknowledged_bytes();
    if state.engine.is_cut_short() { Err(Error::Undelivered { bytes }) } else { Ok(()) }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.update(|state| {
            let engine = &mut state.engine;
            let stats = engine.stats();
            let notice =
                if (stats.send_buffer_bytes, stats.bytes_acknowledged, stats.packets_expired)
                    == (0, 0, 0)
                {
                    CloseNotice::unstated()
                } else {
                    CloseNotice::engine(CloseReason::INTERNAL)
                        .with_message("dropped without a close")
                };
            engine.close(now(), notice);
            state.abandoned = true;
        });
    }
}

impl AsyncRead for &Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.link.lock();
        match state.engine.read(buf.remaining(), |part| buf.put_slice(part)) {
            Ok(_) => {
                // The driver is needed only if the room that this made is news for the sender.
                if state.needs_earlier_timer() {
                    self.schedule(state);
                }
                Poll::Ready(Ok(()))
            }
            Err(TransferError::Blocked) => {
                state.reader = Some(cx.waker().clone());
                Poll::Pending
            }
            Err(error) => Poll::Ready(Err(transfer_failure(error))),
        }
    }
}

impl AsyncWrite for &Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.link.lock();
        match state.engine.write(now(), data) {
            Ok(written) => {
                self.schedule(state);
                Poll::Ready(Ok(written))
            }
            Err(TransferError::Blocked) => {
                state.writer = Some(cx.waker().clone());
                Poll::Pending
            }
            Err(error) => Poll::Ready(Err(transfer_failure(error))),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.close_record().is_none() {
            self.update(|state| state.engine.close(now(), CloseNotice::plain()));
        }
        let mut state = self.link.lock();
        if state.is_settled() {
            return Poll::Ready(Ok(delivery(&state)?));
        }
        state.writer = Some(cx.waker().clone());
        Poll::Pending
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self).poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self).poll_write(cx, data)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self).poll_shutdown(cx)
    }
}
