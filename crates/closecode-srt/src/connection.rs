//! The adapter for a connection.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use closecode::{Capabilities, CloseCode, CloseInfo, Error, Stream, async_trait};
use srt_socket::CloseRecord;

use crate::{Io, codes};

/// An SRT connection that ends with shared codes.
///
/// It has no streams; its bytes go through [`io`](Self::io). A reason is authenticated if the
/// connection is [sealed](srt_socket::Config::with_sealing). The deadline of a graceful close is
/// [`Config::with_linger`](srt_socket::Config::with_linger).
///
/// `CLOSE` and `NONE` tell the reader that the transfer is complete. They reach the peer as SRT's
/// `INTERNAL` (code 1) instead if written data was left unacknowledged, or if the connection was
/// written to and then dropped without a close.
#[derive(Debug)]
pub struct Connection(Arc<Shared>);

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) srt: srt_socket::Connection,
    /// The engine's record decides; this keeps its conversion to wall-clock time from drifting.
    info: OnceLock<CloseInfo>,
}

impl Shared {
    pub(crate) fn close_info(&self) -> Option<CloseInfo> {
        self.srt.close_record().map(|record| self.translate(&record))
    }

    fn translate(&self, record: &CloseRecord) -> CloseInfo {
        let convert =
            || codes::close_info(record).with_time(SystemTime::now() - record.time.elapsed());
        self.info.get_or_init(convert).clone()
    }
}

impl Connection {
    /// Wraps a connection that was called or accepted with `srt-socket`.
    pub fn new(srt: srt_socket::Connection) -> Self {
        Self(Arc::new(Shared { srt, info: OnceLock::new() }))
    }

    /// Calls a listener from a port of its own. Cancel-safe: cancelling gives up the attempt.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] with the listener's code, or [`Error::Io`] if nobody answers.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub async fn connect(remote: SocketAddr, config: srt_socket::Config) -> Result<Self, Error> {
        srt_socket::Connection::connect(remote, config)
            .await
            .map(Self::new)
            .map_err(codes::connect_error)
    }

    /// The connection's byte stream. One task at a time may read, and one may write. Both are
    /// cancel-safe. The connection counts as dropped only when these are gone too.
    pub fn io(&self) -> Io {
        Io::new(self.0.clone())
    }

    /// The peer's address.
    pub fn remote_addr(&self) -> SocketAddr {
        self.srt().remote_addr()
    }

    /// The SRT connection, for its messages, stream id, counters and close record.
    pub fn srt(&self) -> &srt_socket::Connection {
        &self.0.srt
    }
}

#[async_trait]
impl closecode::Connection for Connection {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::NONE;
        capabilities.close_codes = true;
        capabilities.messages = self.srt().is_control_payload_allowed();
        capabilities
    }

    async fn open_stream(&self) -> Result<Box<dyn Stream>, Error> {
        Err(Error::Unsupported("streams"))
    }

    async fn accept_stream(&self) -> Result<Box<dyn Stream>, Error> {
        Err(Error::Unsupported("streams"))
    }

    async fn close(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        self.srt().close(codes::notice(code, message)?).await.map_err(codes::connect_error)
    }

    fn abort(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        self.srt().abort(codes::notice(code, message)?);
        Ok(())
    }

    async fn closed(&self) -> CloseInfo {
        self.0.translate(&self.srt().closed().await)
    }

    fn close_info(&self) -> Option<CloseInfo> {
        self.0.close_info()
    }
}
