//! One connection's state, its muxer and its streams. Nothing here imports the behaviour or a transport.
//!
//! ```text
//! PoolConnection (a ConnectionId) ── MuxedConnection (an adapter's) ── Muxer, Substream
//! ```

mod abortable;
pub(crate) mod circuit;
mod muxed_connection;
mod muxer;
mod pool_connection;
mod reset;
mod substream;
mod transport_kind;
mod unread;
mod webtransport;
pub(crate) mod wiring;

use closecode::{CloseCode, CloseInfo, CodeRegistry, Message, ResetInfo};
use libp2p_swarm::ConnectionDenied;
use tokio::sync::watch;

#[cfg(feature = "yamux")]
pub(crate) use self::abortable::Abortable;
pub(crate) use self::{
    abortable::AbortHandle, muxed_connection::MuxedConnection, pool_connection::PoolConnection,
    transport_kind::is_relayed, webtransport::webtransport_record,
};
pub use self::{
    muxer::Muxer,
    reset::{ResetExt, ResetReaderExt},
    substream::Substream,
    transport_kind::TransportKind,
};

/// What the connections of one swarm have from its behaviour.
pub(crate) struct Shared {
    pub(crate) is_strict: bool,
    pub(crate) rejects_unread: bool,
    pub(crate) codes: Option<CodeRegistry>,
    pub(crate) observer: Box<dyn Observer>,
    /// Each close in progress holds a receiver, and aborts once a shutdown has run out of time.
    pub(crate) closing: watch::Sender<bool>,
    pub(crate) max_closing: usize,
}

impl Shared {
    pub(crate) fn name_close(&self, info: CloseInfo) -> CloseInfo {
        match &self.codes {
            Some(codes) => codes.name_close(info),
            None => info,
        }
    }
}

/// The behaviour's part in what happens outside its own callbacks.
pub(crate) trait Observer: Send + Sync {
    /// A stream was reset with a code, by either end.
    fn on_reset(&self, transport: TransportKind, info: &ResetInfo, protocol: Option<&str>);

    /// This node has proposed or confirmed a protocol for a stream.
    fn on_protocol(&self, protocol: &str);

    /// The record, and so the code, for a connection that is denied with `cause`. `configured` takes
    /// the place of the usual one for such a cause.
    fn on_denial(&self, cause: &ConnectionDenied, configured: Option<CloseInfo>) -> CloseInfo;
}

/// What to tell the peer.
#[derive(Clone, Debug)]
pub(crate) struct CloseReason {
    pub(crate) code: CloseCode,
    pub(crate) message: Message,
    /// Whether written data is given up.
    pub(crate) is_abort: bool,
}

impl CloseReason {
    pub(crate) fn new(code: CloseCode, message: &str) -> Self {
        Self { code, message: message.into(), is_abort: false }
    }
}

impl From<CloseCode> for CloseReason {
    fn from(code: CloseCode) -> Self {
        Self::new(code, "")
    }
}

impl From<&CloseInfo> for CloseReason {
    fn from(info: &CloseInfo) -> Self {
        Self::new(info.code(), info.message().map_or("", Message::as_str))
    }
}
