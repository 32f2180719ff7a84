//! A handle to a connection that one task owns and polls, as yamux and libp2p require.

use anyhow::{Context, Result};
use futures::{AsyncRead, AsyncWrite};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt};

use crate::workloads::multiplexed::Connection;

/// More than the workloads ever have waiting.
pub(super) const QUEUE_LEN: usize = 256;

pub(super) struct Driven<S> {
    requests: mpsc::Sender<oneshot::Sender<S>>,
    inbound: Mutex<mpsc::Receiver<S>>,
}

/// The owning task's end.
pub(super) struct Controls<S> {
    /// Each asks for a new stream. They end when the connection should close.
    pub(super) requests: mpsc::Receiver<oneshot::Sender<S>>,
    inbound: mpsc::Sender<S>,
}

impl<S> Driven<S> {
    pub(super) fn new() -> (Self, Controls<S>) {
        let (request_sender, requests) = mpsc::channel(QUEUE_LEN);
        let (inbound, inbound_receiver) = mpsc::channel(QUEUE_LEN);
        let handle = Self { requests: request_sender, inbound: Mutex::new(inbound_receiver) };
        (handle, Controls { requests, inbound })
    }
}

impl<S> Controls<S> {
    /// A stream that nobody takes is dropped, and fails at the end that opened it.
    pub(super) fn deliver(&self, stream: S) {
        let _ = self.inbound.try_send(stream);
    }
}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Connection for Driven<S> {
    type Stream = Compat<S>;

    async fn open(&self) -> Result<Self::Stream> {
        let (request, stream) = oneshot::channel();
        self.requests.send(request).await.ok().context("the connection has ended")?;
        Ok(stream.await.context("cannot open a stream")?.compat())
    }

    async fn accept(&self) -> Option<Self::Stream> {
        Some(self.inbound.lock().await.recv().await?.compat())
    }
}
