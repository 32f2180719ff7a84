//! A pipe's counters and connections, as seen from outside it.

use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use srt_socket::{Connection, LinkInfo, Stats};

use crate::{DropCause, Drops, Side, lock, srt::Peers};

/// Reads a pipe's counters from any task, during its run and after it.
#[derive(Clone, Debug)]
pub struct Monitor(pub(crate) Arc<State>);

#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) is_open: AtomicBool,
    pub(crate) total_bytes: OnceLock<u64>,
    /// Without the connections that are still in `source` and `sink`, which are locked first.
    counters: Mutex<Counters>,
    source: Peers,
    sink: Peers,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counters {
    pub(crate) bytes: u64,
    pub(crate) packets_read: u64,
    pub(crate) packets_written: u64,
    /// Read, and neither written nor dropped yet.
    pub(crate) packets_queued: u64,
    pub(crate) drops: Drops,
    /// The connections that the source has had.
    pub(crate) source_connections: u64,
    pub(crate) is_receive_buffer_too_small: bool,
    pub(crate) is_peer_window_too_small: bool,
}

impl Counters {
    pub(crate) fn add_connection(&mut self, side: Side, stats: &Stats) {
        let cause = if side == Side::Source { DropCause::Lost } else { DropCause::Expired };
        self.drops[cause] += packets_dropped(side, stats);
        self.is_receive_buffer_too_small |= side == Side::Source && stats.receive_buffer_full > 0;
        self.is_peer_window_too_small |= side == Side::Sink && stats.peer_window_full > 0;
    }
}

impl State {
    pub(crate) fn peers(&self, side: Side) -> &Peers {
        match side {
            Side::Source => &self.source,
            Side::Sink => &self.sink,
        }
    }

    pub(crate) fn counters(&self) -> MutexGuard<'_, Counters> {
        lock(&self.counters)
    }

    /// The counters, with those of the present connections.
    pub(crate) fn totals(&self) -> Counters {
        let sides = [Side::Source, Side::Sink].map(|side| (side, self.peers(side).borrow()));
        let mut totals = *self.counters();
        for (side, peers) in &sides {
            peers.iter().for_each(|peer| totals.add_connection(*side, &peer.stats()));
        }
        totals
    }

    pub(crate) fn count_read(&self, packets: u64) {
        let mut counters = self.counters();
        counters.packets_read += packets;
        counters.packets_queued += packets;
    }

    pub(crate) fn count_bytes(&self, bytes: usize) {
        self.counters().bytes += bytes as u64;
    }

    pub(crate) fn count_written(&self, packets: u64) {
        let mut counters = self.counters();
        counters.packets_written += packets;
        counters.packets_queued -= packets;
    }

    /// For packets that were read.
    pub(crate) fn count_dropped(&self, cause: DropCause, packets: u64) {
        let mut counters = self.counters();
        counters.drops[cause] += packets;
        counters.packets_queued -= packets;
    }

    pub(crate) fn progress(&self) -> Progress {
        let Counters { bytes, packets_read, packets_written, drops, .. } = self.totals();
        let total_bytes = self.total_bytes.get().copied();
        Progress { bytes, total_bytes, packets_read, packets_written, drops }
    }
}

impl Monitor {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// How far the pipe has come, or `None` until its source and sink are open.
    pub fn progress(&self) -> Option<Progress> {
        self.0.is_open.load(Relaxed).then(|| self.0.progress())
    }

    /// The SRT connections that a side has at this moment.
    pub fn connections(&self, side: Side) -> Vec<ConnectionInfo> {
        let peers = self.0.peers(side).borrow().clone();
        peers.iter().map(|peer| ConnectionInfo::new(side, peer.srt())).collect()
    }
}

/// A pipe's totals since its start, over all of its connections.
///
/// A packet is a datagram or message of the source, or up to 1316 bytes of a byte stream.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// What the sink has taken, which includes what is still in an SRT send buffer.
    pub bytes: u64,
    /// The size of the source, if it is a regular file.
    pub total_bytes: Option<u64>,
    /// The packets taken from the source.
    pub packets_read: u64,
    /// Those of them that the sink has taken. With several callers, each counts once.
    pub packets_written: u64,
    /// The packets that were dropped.
    pub drops: Drops,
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
    /// The packets that SRT has given up at this end.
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
            packets_dropped: packets_dropped(side, &stats),
            links: connection.links(),
        }
    }
}

fn packets_dropped(side: Side, stats: &Stats) -> u64 {
    match side {
        Side::Source => stats.packets_dropped.max(stats.packets_undecryptable),
        Side::Sink => stats.packets_expired,
    }
}
