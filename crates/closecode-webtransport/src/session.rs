//! The state that a session shares with its streams and its task.

use std::{sync::Arc, time::Duration};

use closecode_quinn_shared::{close_state::CloseState, delivery::Delivery};
use tokio::runtime::Handle;

use crate::{http3::Http3, incoming::Incoming, stream::OpenStreams};

pub(crate) struct Session {
    pub(crate) http3: Http3,
    /// That of its CONNECT stream. Each of its streams starts with it.
    pub(crate) id: web_transport_proto::VarInt,
    /// Kept here, so that streams which nobody accepted are let go of only after the close.
    pub(crate) incoming: Incoming,
    pub(crate) streams: OpenStreams,
    /// For drops, which can happen on any thread.
    pub(crate) runtime: Handle,
    pub(crate) close_timeout: Duration,
    /// Written data, FINs, and resets that wait for their stream's header.
    pub(crate) delivery: Arc<Delivery>,
    /// Only the session's task records an ending that is not ours: a capsule may still be unread
    /// when a stream finds the QUIC connection closed.
    pub(crate) state: CloseState,
}

impl Session {
    /// Must be called on a tokio runtime.
    pub(crate) fn new(
        http3: Http3,
        id: quinn::StreamId,
        incoming: Incoming,
        close_timeout: Duration,
    ) -> Self {
        Self {
            delivery: Arc::new(Delivery::new(http3.quinn.clone())),
            state: CloseState::new("webtransport", &http3.quinn),
            http3,
            id: u64::from(id).try_into().expect("a stream id is a varint"),
            incoming,
            streams: OpenStreams::default(),
            runtime: Handle::current(),
            close_timeout,
        }
    }

    pub(crate) fn quinn(&self) -> &quinn::Connection {
        &self.http3.quinn
    }
}
