//! One of a swarm's connections behind the shared trait, so that a session can run on it.

use std::sync::Arc;

use closecode::{
    Capabilities, CloseCode, CloseInfo, Error, FirstCause, ResetCode, ResetInfo, async_trait,
};
use closecode_libp2p::Handle;
use libp2p::swarm::{ConnectionId, StreamUpgradeError};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::{
    handler::{Channels, Opened},
    stream::Stream,
};

/// Set once the swarm has let go of the connection, which is after its code was sent.
pub(super) type Ending = Arc<FirstCause<CloseInfo>>;

#[derive(Debug)]
pub(super) struct Connection {
    id: ConnectionId,
    handle: Handle,
    ending: Ending,
    open: mpsc::Sender<Opened>,
    accepted: Mutex<mpsc::Receiver<libp2p::Stream>>,
}

impl Connection {
    pub(super) fn new(id: ConnectionId, handle: Handle, ending: Ending, streams: Channels) -> Self {
        Self { id, handle, ending, open: streams.open, accepted: Mutex::new(streams.accepted) }
    }

    async fn gone(&self) -> Error {
        Error::Closed(self.ending.wait().await.clone())
    }
}

#[async_trait]
impl closecode::Connection for Connection {
    fn capabilities(&self) -> Capabilities {
        Capabilities::ALL
    }

    /// A stream whose protocol the peer turns down comes out as one that it has reset.
    async fn open_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        let (opened, outcome) = oneshot::channel();
        // If the handler is gone, this drops `opened`.
        drop(self.open.send(opened).await);
        let Ok(outcome) = outcome.await else { return Err(self.gone().await) };
        Ok(Box::new(match outcome {
            Ok(stream) => Stream::Open(stream),
            Err(StreamUpgradeError::NegotiationFailed) => Stream::Reset(
                ResetInfo::remote(ResetCode::PROTOCOL_NEGOTIATION_FAILED).with_authenticated(true),
            ),
            Err(StreamUpgradeError::Timeout) => {
                Stream::Reset(ResetInfo::local(ResetCode::NONE).with_authenticated(true))
            }
            Err(StreamUpgradeError::Io(error)) => match ResetInfo::find(&error) {
                Some(info) => Stream::Reset(info.clone()),
                None => return Err(error.into()),
            },
        }))
    }

    async fn accept_stream(&self) -> Result<Box<dyn closecode::Stream>, Error> {
        match self.accepted.lock().await.recv().await {
            Some(stream) => Ok(Box::new(Stream::Open(stream))),
            None => Err(self.gone().await),
        }
    }

    async fn close(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        self.handle.close_connection(self.id, code, message)?;
        self.ending.wait().await;
        Ok(())
    }

    fn abort(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        self.handle.abort_connection(self.id, code, message).map(drop)
    }

    async fn closed(&self) -> CloseInfo {
        self.ending.wait().await.clone()
    }

    fn close_info(&self) -> Option<CloseInfo> {
        self.ending.get().cloned()
    }
}

impl Drop for Connection {
    /// A session ends its connection. So this one never got a session, because none start any more.
    fn drop(&mut self) {
        let _ = self.handle.close_connection(self.id, CloseCode::SHUTDOWN, "");
    }
}
