//! One SRT connection of a source or sink.

use std::sync::{
    Arc, Mutex, OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use closecode::{CloseInfo, Connection as _};
use closecode_srt::Connection;
use srt_socket::{KeyState, LinkInfo, Mode, RejectCode, Stats};
use tokio::sync::watch;

use super::links;
use crate::{DropCause, Event, Side, lock, monitor::Counters};

/// A side's connections. The accept hook and the monitor look at them from other tasks.
pub(crate) type Peers = watch::Sender<Vec<Arc<Peer>>>;

/// How many of them have not ended.
pub(super) fn open_count(peers: &Peers) -> usize {
    peers.borrow().iter().filter(|peer| peer.srt().close_record().is_none()).count()
}

#[derive(Debug)]
pub(crate) struct Peer {
    side: Side,
    connection: Connection,
    /// Its links as they were last reported.
    known_links: Mutex<Vec<LinkInfo>>,
    messages_read: AtomicU64,
    /// A source's counters when the pipe stopped reading it.
    stats_at_stop: OnceLock<Stats>,
}

impl Peer {
    pub(super) fn new(side: Side, connection: srt_socket::Connection) -> Self {
        let (known_links, messages_read, stats_at_stop) = Default::default();
        Self {
            side,
            connection: Connection::new(connection),
            known_links,
            messages_read,
            stats_at_stop,
        }
    }

    pub(crate) fn srt(&self) -> &srt_socket::Connection {
        self.connection.srt()
    }

    pub(super) async fn closed(&self) -> CloseInfo {
        self.connection.closed().await
    }

    pub(crate) fn count_message_read(&self) {
        self.messages_read.fetch_add(1, Relaxed);
    }

    /// To call before closing a source. The engine counts what is still on its way as dropped, but
    /// that lies past the pipe's end, and more latency would not have saved it.
    pub(super) fn stop_counting(&self) {
        self.stats_at_stop.get_or_init(|| self.srt().stats());
    }

    /// Its counters, as far as they are the pipe's.
    pub(crate) fn stats(&self) -> Stats {
        self.stats_at_stop.get().copied().unwrap_or_else(|| self.srt().stats())
    }

    /// What has become of its links since the last call.
    pub(super) fn link_changes(&self) -> Vec<Event> {
        let (mut known, links) = (lock(&self.known_links), self.srt().links());
        let events = links::changes(self.side, &known, &links);
        *known = links;
        events
    }

    /// Adds what it has dropped, and what is left in it, now that it has ended.
    pub(super) fn add_to(&self, counters: &mut Counters) {
        let stats = self.stats();
        counters.add_connection(self.side, &stats);
        let (cause, left) = match self.side {
            _ if self.srt().mode() != Mode::Live => return,
            // It was read to its end, and the engine has counted the rest.
            Side::Source if self.stats_at_stop.get().is_none() => return,
            Side::Source => {
                let read = self.messages_read.load(Relaxed);
                (DropCause::Unread, stats.packets_received.saturating_sub(read))
            }
            Side::Sink => (DropCause::Unacknowledged, stats.send_buffer_packets),
        };
        counters.drops[cause] += left;
    }
}

/// With `enforcedencryption=0`, a handshake succeeds although nothing can be carried. This is the code
/// that would have refused it, if that holds for the direction which the pipe needs.
pub(super) fn key_mismatch(side: Side, connection: &srt_socket::Connection) -> Option<RejectCode> {
    let stats = connection.stats();
    match if side == Side::Source { stats.receive_key_state } else { stats.send_key_state } {
        KeyState::NoSecret => Some(RejectCode::UNSECURE),
        KeyState::BadSecret => Some(RejectCode::BADSECRET),
        KeyState::BadCipher => Some(RejectCode::CRYPTO),
        _ => None,
    }
}
