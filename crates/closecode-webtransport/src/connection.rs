//! The adapter for a session.

use std::{fmt, net::SocketAddr, sync::Arc, time::Duration};

use closecode::{Capabilities, CloseCode, CloseInfo, Error, async_trait};
use closecode_quinn_shared::udp::canonical;
use quinn::{RecvStream, SendStream};
use tokio::select;
use tracing::Instrument;

use crate::{
    Request,
    closing::Driver,
    http3::Http3,
    incoming::{self, Incoming},
    session::Session,
    stream,
};

/// A WebTransport session that says why it ends. Use it through [`closecode::Connection`], whose
/// methods state their cancel safety.
///
/// Dropping it is a graceful close with `NONE`, in the background, even if streams are still held.
///
/// `close` returns when the peer has acknowledged the code. That takes at most the
/// [close timeout](crate::Config::with_close_timeout) and 3.5 s.
pub struct Connection {
    session: Arc<Session>,
    request: Request,
}

impl Connection {
    pub(crate) fn new(
        http3: Http3,
        (send, recv): (SendStream, RecvStream),
        request: Request,
        close_timeout: Duration,
    ) -> Self {
        let (incoming, queue) = Incoming::new();
        let session = Arc::new(Session::new(http3, send.id(), incoming, close_timeout));
        tokio::spawn(incoming::accept_streams(session.clone(), queue));
        tokio::spawn(Driver(session.clone()).run(send, recv).instrument(session.state.span()));
        Self { session, request }
    }

    /// The request that opened the session.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The peer's current address. An IPv4 peer of a dual-stack socket has an IPv4 address.
    pub fn remote_addr(&self) -> SocketAddr {
        canonical(self.quinn().remote_address())
    }

    /// The quinn connection, for its statistics, the peer's certificate and the like. Streams that
    /// are opened on it directly are no part of the session.
    pub fn quinn(&self) -> &quinn::Connection {
        self.session.quinn()
    }

    async fn closed_error(&self) -> Error {
        Error::Closed(self.session.state.ended().await.clone())
    }
}

#[async_trait]
impl closecode::Connection for Connection {
    fn capabilities(&self) -> Capabilities {
        Capabilities::ALL
    }

    async fn open_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        select! {
            biased;
            error = self.closed_error() => Err(error),
            Ok((send, recv)) = self.quinn().open_bi() => {
                Ok(stream::opened(self.session.clone(), send, recv))
            }
        }
    }

    async fn accept_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        match self.session.incoming.next(&self.session).await {
            Some(accepted) => Ok(stream::accepted(self.session.clone(), accepted)),
            None => Err(self.closed_error().await),
        }
    }

    async fn close(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        code.check_sendable()?;
        self.session.state.close(code, message);
        self.session.state.finished().await
    }

    fn abort(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        code.check_sendable()?;
        self.session.state.abort(code, message);
        Ok(())
    }

    async fn closed(&self) -> CloseInfo {
        self.session.state.ended().await.clone()
    }

    fn close_info(&self) -> Option<CloseInfo> {
        self.session.state.cause().cloned()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.session.state.close(CloseCode::NONE, "");
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("request", &self.request)
            .field("close_info", &self.session.state.cause())
            .finish_non_exhaustive()
    }
}
