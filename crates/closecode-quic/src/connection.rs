//! The adapter for a connection.

use std::{fmt, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use closecode::{Capabilities, CloseCode, CloseInfo, Error, async_trait};
use closecode_quinn_shared::udp::canonical;
use futures_util::{
    FutureExt,
    future::{Either, select},
};
use quinn::{ConnectionError, RecvStream, SendStream};

use crate::{lifecycle::Lifecycle, stream, tap::Tap};

/// A QUIC connection that says why it ends. Use it through [`closecode::Connection`], whose
/// methods state their cancel safety.
///
/// Dropping it is a graceful close with `NONE`, in the background, even if streams are still held.
///
/// `close` takes at most the [close deadline](Self::set_close_timeout) and half a second. A client
/// whose handshake the server has not confirmed yet first waits up to a second for that, in `abort`
/// too, because the code would be lost otherwise.
pub struct Connection(Arc<Lifecycle>);

impl Connection {
    /// Wraps an established connection.
    ///
    /// Wrap it as soon as it exists: quinn can lose the peer's code if nobody is there to read it.
    /// Unless its [`quinn::TransportConfig`] went through
    /// [`wrap_congestion_controller`](crate::wrap_congestion_controller), a close in the middle of
    /// an upload may not be sent. And only a connection from an [`Endpoint`](crate::Endpoint)
    /// retransmits a close that is lost.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime. The runtime needs its timer enabled.
    pub fn new(connection: quinn::Connection) -> Self {
        Self(Lifecycle::spawn(connection, None))
    }

    pub(crate) fn tapped(connection: quinn::Connection, tap: Arc<Tap>) -> Self {
        Self(Lifecycle::spawn(connection, Some(tap)))
    }

    /// Sets how long a graceful close waits for the peer to acknowledge what was written. The
    /// default is 5 s. A close that has begun keeps its deadline.
    pub fn set_close_timeout(&self, deadline: Duration) {
        self.0.set_deadline(deadline);
    }

    /// The peer's current address. An IPv4 peer of a dual-stack socket has an IPv4 address.
    pub fn remote_addr(&self) -> SocketAddr {
        canonical(self.0.quinn.remote_address())
    }

    /// The quinn connection, for one-way streams, datagrams, statistics and the peer's certificate.
    ///
    /// A graceful close does not wait for streams that were opened on it directly, and a close on
    /// it is recorded here without its code.
    pub fn quinn(&self) -> &quinn::Connection {
        &self.0.quinn
    }

    async fn stream(
        &self,
        halves: impl Future<Output = Result<(SendStream, RecvStream), ConnectionError>>,
    ) -> Result<Box<dyn closecode::Stream>, Error> {
        // During a graceful close, quinn does not know yet that the connection has ended.
        let outcome = match select(pin!(halves), pin!(self.0.state.ended())).await {
            Either::Left((outcome, _)) => outcome,
            // A last stream and the close can both arrive between the two polls.
            Either::Right((info, halves)) => {
                halves.now_or_never().ok_or_else(|| Error::Closed(info.clone()))?
            }
        };
        let (send, recv) =
            outcome.map_err(|error| Error::Closed(self.0.observe(&error).clone()))?;
        Ok(stream::new(self.0.clone(), send, recv))
    }
}

#[async_trait]
impl closecode::Connection for Connection {
    fn capabilities(&self) -> Capabilities {
        Capabilities::ALL
    }

    async fn open_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        match self.0.state.cause() {
            Some(info) => Err(Error::Closed(info.clone())),
            None => self.stream(self.0.quinn.open_bi()).await,
        }
    }

    async fn accept_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        self.stream(self.0.quinn.accept_bi()).await
    }

    async fn close(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        code.check_sendable()?;
        self.0.close(code, message);
        self.0.state.finished().await
    }

    fn abort(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        code.check_sendable()?;
        self.0.abort(code, message);
        Ok(())
    }

    async fn closed(&self) -> CloseInfo {
        self.0.state.ended().await.clone()
    }

    fn close_info(&self) -> Option<CloseInfo> {
        self.0.cause().cloned()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.close(CloseCode::NONE, "");
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("remote_addr", &self.remote_addr())
            .field("close_info", &self.0.cause())
            .finish_non_exhaustive()
    }
}
