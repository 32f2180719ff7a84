//! What the application is told about a caller.

use std::{fmt, net::SocketAddr};

use srt_proto::{ConnectError, Incoming, RejectCode};

use super::registry::{Key, Registry};
use crate::stream_id::{StreamId, StreamIdError};

/// A caller that asks to be let in; see [`Endpoint::listen_with`](crate::Endpoint::listen_with).
#[derive(Clone)]
pub struct Request {
    remote_addr: SocketAddr,
    stream_id: Option<String>,
    stream_id_bytes: Option<Vec<u8>>,
    group: Option<Key>,
    groups: Registry,
}

impl Request {
    pub(super) fn new(incoming: &Incoming, groups: Registry) -> Self {
        Self {
            remote_addr: incoming.remote_addr(),
            stream_id: incoming.stream_id().map(str::to_owned),
            stream_id_bytes: incoming.stream_id_bytes().map(<[u8]>::to_vec),
            group: Key::of(incoming),
            groups,
        }
    }

    /// The caller's address. The caller has shown that it receives there.
    pub fn remote_addr(&self) -> SocketAddr {
        self.remote_addr
    }

    /// The caller's stream id, decoded lossily. Escape it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.stream_id.as_deref()
    }

    /// The caller's stream id as it was sent, which need not be UTF-8. Compare this to admit a caller.
    pub fn stream_id_bytes(&self) -> Option<&[u8]> {
        self.stream_id_bytes.as_deref()
    }

    /// The caller's stream id, read as `#!::` keys and values.
    ///
    /// # Errors
    ///
    /// If there is none, or it has another form.
    pub fn parsed_stream_id(&self) -> Result<StreamId, StreamIdError> {
        self.stream_id().unwrap_or_default().parse()
    }

    /// Whether the caller claims to be one more link of a group that has been let in by now. Such a link
    /// joins that group under the group's passphrase, and does not come out of [`Listener::accept`](crate::Listener::accept).
    ///
    /// Anyone on the path can claim this, and the group may end before the decision, which makes the
    /// caller a new one. So the settings that you return must be fit for a new caller.
    pub fn is_further_link(&self) -> bool {
        self.group.as_ref().and_then(|key| self.groups.lock().find(key)).is_some()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("remote_addr", &self.remote_addr)
            .field("stream_id", &self.stream_id)
            .finish_non_exhaustive()
    }
}

/// A caller that was turned down; see [`Listener::rejected`](crate::Listener::rejected).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// The caller's address.
    pub remote_addr: SocketAddr,
    /// The caller's stream id, decoded lossily. Escape it before printing.
    pub stream_id: Option<String>,
    /// What the caller was told.
    pub code: RejectCode,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.remote_addr, ConnectError::Incompatible(self.code))
    }
}
