//! A pipe's counters and connections, as seen from outside it.

use std::{
    net::SocketAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use srt_socket::{Connection, LinkInfo, Stats};

use crate::{Side, srt::Current};

/// Reads a pipe's counters from any task, during its run and after it.
#[derive(Clone, Debug)]
pub struct Monitor(pub(crate) Arc<State>);

#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) is_open: AtomicBool,
    pub(crate) bytes: AtomicU64,
    pub(crate) total_bytes: OnceLock<u64>,
    /// Over the connections that have ended.
    pub(crate) packets_dropped: AtomicU64,
    source: Current,
    sink: Current,
}

impl State {
    pub(crate) fn current(&self, side: Side) -> &Current {
        match side {
            Side::Source => &self.source,
            Side::Sink => &self.sink,
        }
    }
}

impl Monitor {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// How far the pipe has come, or `None` until its source and sink are open.
    pub fn progress(&self) -> Option<Progress> {
        self.0.is_open.load(Relaxed).then(|| Progress {
            bytes: self.0.bytes.load(Relaxed),
            total_bytes: self.0.total_bytes.get().copied(),
        })
    }

    /// The SRT connections that a side has at this moment.
    pub fn connections(&self, side: Side) -> Vec<ConnectionInfo> {
        let current = self.0.current(side).borrow().clone();
        current.iter().map(|connection| ConnectionInfo::new(side, connection.srt())).collect()
    }
}

/// How far a pipe has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What the sink has taken, which includes what is still in an SRT send buffer.
    pub bytes: u64,
    /// The size of the source, if it is a regular file.
    pub total_bytes: Option<u64>,
}

/// One of a pipe's SRT connections at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConnectionInfo {
    /// The end that has it.
    pub side: Side,
    /// The peer's address.
    pub remote_addr: SocketAddr,
    /// What the caller asked for.
    pub stream_id: Option<String>,
    /// The packet filter that both ends agreed on.
    pub packet_filter: Option<String>,
    /// See [`Connection::is_sealed`].
    pub is_sealed: bool,
    /// Its counters. A group's count each message once.
    pub stats: Stats,
    /// The packets that this end knows will never be played.
    pub packets_dropped: u64,
    /// Its links, if it is a group.
    pub links: Vec<LinkInfo>,
}

impl ConnectionInfo {
    pub(crate) fn new(side: Side, connection: &Connection) -> Self {
        let stats = connection.stats();
        Self {
            side,
            remote_addr: connection.remote_addr(),
            stream_id: connection.stream_id(),
            packet_filter: connection.packet_filter(),
            is_sealed: connection.is_sealed(),
            stats,
            packets_dropped: match side {
                Side::Source => stats.packets_dropped.max(stats.packets_undecryptable),
                Side::Sink => stats.packets_expired,
            },
            links: connection.links(),
        }
    }
}
