//! Stands between yamux and its byte stream, to read and write the codes that yamux hides.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use futures_io::{AsyncRead, AsyncWrite};

use crate::{
    inbound::{Inbound, InputEnd},
    outbound::Outbound,
    shared::{Shared, lock},
};

pub(crate) trait ByteStream: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> ByteStream for T {}

pub(crate) type Io = Pin<Box<dyn ByteStream>>;

/// The byte stream and the state of both directions.
///
/// Only the driver's task touches it. It is behind a lock because yamux owns its socket and never
/// lends it out.
pub(crate) struct Wire {
    pub(crate) io: Io,
    pub(crate) inbound: Inbound,
    pub(crate) outbound: Outbound,
    /// Whether yamux still gets input.
    pub(crate) is_forwarding: bool,
    /// What stopped the input, until the driver takes it.
    pub(crate) input_end: Option<InputEnd>,
}

impl Wire {
    pub(crate) fn new(io: Io) -> Self {
        let (inbound, outbound) = (Inbound::new(), Outbound::default());
        Self { io, inbound, outbound, is_forwarding: true, input_end: None }
    }

    pub(crate) fn refill_budgets(&mut self) {
        self.inbound.buffer.budget.refill();
        self.outbound.budget.refill();
    }
}

/// What yamux takes for its socket. It never ends and never fails on the peer's account: the
/// driver decides when yamux stops.
pub(crate) struct Shim {
    pub(crate) wire: Arc<Mutex<Wire>>,
    pub(crate) shared: Arc<Shared>,
}

impl AsyncRead for Shim {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let wire = &mut *lock(&self.wire);
        if wire.is_forwarding {
            match ready!(wire.inbound.poll_forward(cx, &mut wire.io, &self.shared.table, buf)) {
                Ok(count) => return Poll::Ready(Ok(count)),
                Err(end) => (wire.is_forwarding, wire.input_end) = (false, Some(end)),
            }
        }
        Poll::Pending
    }
}

impl AsyncWrite for Shim {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let wire = &mut *lock(&self.wire);
        wire.outbound.poll_take(cx, &mut wire.io, &self.shared, buf).map_ok(|()| buf.len())
    }

    /// yamux asks after every frame. The driver flushes once, when yamux has nothing more.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
