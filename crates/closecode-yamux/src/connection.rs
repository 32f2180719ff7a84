//! The adapter for a connection.

use std::{fmt, future::poll_fn, sync::Arc};

use closecode::{Capabilities, CloseCode, CloseInfo, Error, async_trait};
use futures_io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;

use crate::{
    Config, Role,
    driver::{Carrier, Driver},
    shared::{CloseMode, Ending, Outcome, Shared, lock},
    shim::Io,
    stream::Stream,
};

/// A yamux connection that says why it ends. Its methods are those of [`closecode::Connection`].
///
/// A task on the tokio runtime does the I/O, so the connection makes progress whether or not
/// anything here is polled. All async methods are cancel-safe, and a close that is cancelled
/// carries on in the background.
pub struct Connection {
    shared: Arc<Shared>,
    // The muxer and the table each wake one task, so concurrent callers take turns.
    open_turn: Mutex<()>,
    accept_turn: Mutex<()>,
}

impl Connection {
    /// Runs yamux on `io`.
    ///
    /// To end, it sends the code, calls `poll_close`, and reads on until the peer hangs up or the
    /// [close timeout](Config::with_close_timeout) passes. So `poll_close` should close only the writing
    /// half, as it does for TCP, TLS and Noise.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime. The runtime must also have its timers enabled.
    pub fn new(
        io: impl AsyncRead + AsyncWrite + Send + 'static,
        role: Role,
        config: Config,
    ) -> Self {
        Self::start(Box::pin(io), None, role, config)
    }

    /// Runs yamux on `io`, whose bytes travel on `carrier`: a connection with close codes of its
    /// own, such as SRT. There may be a layer such as Noise in between.
    ///
    /// `poll_close` is never called on `io`. To end, this sends its code in yamux's frames, and
    /// then closes the carrier with the same code. The carrier gets the message too, unless this is
    /// a [secure channel](Config::with_secure_channel). It is aborted if it takes longer than the
    /// [close timeout](Config::with_close_timeout), or than 500 ms for an abort, and then has 1 s to
    /// send its code.
    ///
    /// If the carrier ends and no reason came in yamux's frames, the carrier's record becomes this
    /// connection's.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime. The runtime must also have its timers enabled.
    pub fn over(
        io: impl AsyncRead + AsyncWrite + Send + 'static,
        carrier: Arc<dyn closecode::Connection>,
        role: Role,
        config: Config,
    ) -> Self {
        Self::start(Box::pin(io), Some(carrier), role, config)
    }

    /// Waits until a close has written its data and its reason to the byte stream, or has given up.
    /// Unlike `close`, it neither starts one nor waits for the peer to hang up. Cancel-safe.
    pub fn flushed(&self) -> impl Future<Output = ()> + Send + use<> {
        let shared = self.shared.clone();
        async move { *shared.flushed.wait().await }
    }

    /// Makes a close or abort let go of the byte stream at once, for a server that has too many
    /// connections waiting for their peers to hang up. It starts no close itself.
    ///
    /// Unsent data is given up, and the code is written only if that takes no waiting. On TCP, a peer
    /// that is still sending may lose the code. [Over a carrier](Self::over), this acts as an abort.
    pub fn stop_lingering(&self) {
        self.shared.aborted.record(());
        self.shared.linger_stopped.record(());
    }

    fn start(io: Io, carrier: Option<Carrier>, role: Role, config: Config) -> Self {
        let shared = Arc::new(Shared::new(role, config));
        Driver::spawn(io, carrier, role, shared.clone());
        Self { shared, open_turn: Mutex::new(()), accept_turn: Mutex::new(()) }
    }

    /// Returns whether the connection was still open.
    fn end(&self, code: CloseCode, message: &str, mode: CloseMode) -> bool {
        let was_open = self.shared.ending.get().is_none();
        let reason = self.shared.local_reason(code, message);
        self.shared.ending.record(Ending { reason, mode }).mode == mode && was_open
    }
}

#[async_trait]
impl closecode::Connection for Connection {
    fn capabilities(&self) -> Capabilities {
        Capabilities::ALL
    }

    /// Opens a stream, which the peer sees at its first write, close or reset. Cancel-safe.
    ///
    /// Fails at [`Config::with_max_streams`]. Waits while 256 open streams have had no answer from the
    /// peer, and while as many dropped streams as the limit allows still have data to send.
    async fn open_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        let _turn = self.open_turn.lock().await;
        let stream = poll_fn(|cx| lock(&self.shared.muxer).poll_open(cx, &self.shared)).await?;
        Ok(Box::new(Stream::new(stream, self.shared.clone())))
    }

    async fn accept_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        let _turn = self.accept_turn.lock().await;
        match poll_fn(|cx| lock(&self.shared.table).poll_accept(cx)).await {
            Some(stream) => Ok(Box::new(Stream::new(stream, self.shared.clone()))),
            None => Err(Error::Closed(self.closed().await)),
        }
    }

    async fn close(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        code.check_sendable()?;
        let is_first = self.end(code, message, CloseMode::Graceful);
        match self.shared.outcome.wait().await {
            Outcome::Undelivered if is_first => Err(Error::undelivered(None)),
            _ => Ok(()),
        }
    }

    fn abort(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        code.check_sendable()?;
        self.end(code, message, CloseMode::Abort);
        self.shared.aborted.record(());
        Ok(())
    }

    async fn closed(&self) -> CloseInfo {
        self.shared.ending.wait().await.reason.clone()
    }

    fn close_info(&self) -> Option<CloseInfo> {
        self.shared.reason().cloned()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.end(CloseCode::NONE, "", CloseMode::Graceful);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("config", &self.shared.config)
            .field("close_info", &self.shared.reason())
            .finish_non_exhaustive()
    }
}
