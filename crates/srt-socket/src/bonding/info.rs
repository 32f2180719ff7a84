//! What the application sees of a link.

use std::{fmt, net::SocketAddr};

use srt_proto::{CloseRecord, ConnectError, LinkState, LinkStatus, Stats};

/// Names a link within its group. They are counted from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

impl LinkId {
    pub(super) fn of(id: srt_proto::LinkId) -> Self {
        Self(id.value())
    }

    /// The number.
    pub const fn value(self) -> u64 {
        self.0
    }
}

impl fmt::Display for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// How one link of a group stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LinkInfo {
    /// A caller's link keeps it when it is called again. A listener sees a new link then.
    pub id: LinkId,
    /// The peer's address. Its IP is unspecified while a URL's name has not been resolved.
    pub remote_addr: SocketAddr,
    /// The weight that the caller gave it.
    pub weight: u16,
    /// What it is doing.
    pub state: LinkState,
    /// Its counters since it last connected.
    pub stats: Stats,
    /// Why it last ended, also if it has come back since.
    pub close_record: Option<CloseRecord>,
    /// Why the latest call failed, until one succeeds.
    pub connect_error: Option<ConnectError>,
}

impl LinkInfo {
    pub(super) fn new(status: &LinkStatus, stats: Stats) -> Self {
        let LinkStatus { id, remote_addr, weight, state, close_record, connect_error, .. } =
            status.clone();
        Self { id: LinkId::of(id), remote_addr, weight, state, stats, close_record, connect_error }
    }
}
