//! Gathers the connections' datagrams into GSO batches.

use std::{
    collections::VecDeque,
    io,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use srt_proto::Transmit;

use crate::{
    now,
    udp::{self, Udp},
};

const MAX_BATCHES: usize = 8;
/// A socket that has taken nothing for this long loses datagrams, so that closes can still finish.
const MAX_BLOCKED: Duration = Duration::from_secs(1);

/// A GSO batch: the datagrams of one system call.
#[derive(Debug)]
struct Batch {
    transmit: Transmit,
    datagrams: Vec<u8>,
    /// How many bytes of them left singly before the socket was full.
    sent: usize,
}

/// The batches that wait for the socket.
#[derive(Debug, Default)]
struct Backlog {
    batches: VecDeque<Batch>,
    spare_buffers: Vec<Vec<u8>>,
    /// Since when the socket has been full and taken nothing.
    full_since: Option<Instant>,
}

impl Backlog {
    /// Sends until the socket is full, and returns whether that was all. After an error a batch is
    /// lost, as it might have been on the way.
    fn send(&mut self, udp: &Udp, mut on_result: impl FnMut(Transmit, io::Result<()>)) -> bool {
        while let Some(Batch { transmit, datagrams, sent }) = self.batches.front_mut() {
            let mut rest = &datagrams[*sent..];
            let result = udp.try_send(transmit.route, &mut rest, transmit.segment_size);
            let before = std::mem::replace(sent, datagrams.len() - rest.len());
            if result.is_ok() || *sent > before {
                self.full_since = None;
            }
            if let Err(error) = &result {
                if udp::is_full(error)
                    && now() < *self.full_since.get_or_insert_with(now) + MAX_BLOCKED
                {
                    return false;
                }
                tracing::debug!(%error, to = %transmit.route.remote_addr, "send failed");
            }
            on_result(*transmit, result);
            self.spare_buffers.extend(self.batches.pop_front().map(|batch| batch.datagrams));
        }
        true
    }
}

/// The socket, and what waits for it. Datagrams of one size to one address go out together, also if
/// they are of different connections, as when one relay feeds another.
#[derive(Debug)]
pub(super) struct SendQueue {
    pub(super) udp: Udp,
    /// The engine writes here, unless the queue is blocked.
    pub(super) buffer: Vec<u8>,
    backlog: Backlog,
    /// The present connection joins no batch before this one, which keeps its datagrams in order.
    first_open: usize,
    is_blocked: bool,
}

impl SendQueue {
    pub(super) fn new(udp: Udp) -> Self {
        let (buffer, backlog) = Default::default();
        Self { udp, buffer, backlog, first_open: 0, is_blocked: false }
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    pub(super) fn release_spare_memory(&mut self) {
        (self.buffer, self.backlog.spare_buffers) = Default::default();
    }

    /// What is queued from now on is of a connection that has nothing in the queue yet.
    pub(super) fn begin_turn(&mut self) {
        self.first_open = 0;
    }

    /// Takes the buffer's contents, and returns whether it is time to [`flush`](Self::flush).
    pub(super) fn queue(&mut self, transmit: Transmit) -> bool {
        let room = Transmit::MAX_LEN.min(self.udp.max_segments() * transmit.segment_size);
        let fits = |batch: &Batch| {
            batch.transmit == transmit
                && batch.datagrams.len().is_multiple_of(transmit.segment_size)
                && batch.datagrams.len() + self.buffer.len() <= room
        };
        // Over half of what one send can hold is not worth adding to.
        let is_large = 2 * self.buffer.len() > room;
        let Backlog { batches, spare_buffers, .. } = &mut self.backlog;
        if let Some(offset) = batches.iter().skip(self.first_open).position(fits) {
            self.first_open += offset;
            batches[self.first_open].datagrams.extend_from_slice(&self.buffer);
        } else {
            let spare = spare_buffers.pop().unwrap_or_default();
            self.first_open = batches.len();
            let datagrams = std::mem::replace(&mut self.buffer, spare);
            batches.push_back(Batch { transmit, datagrams, sent: 0 });
        }
        is_large || batches.len() >= MAX_BATCHES
    }

    pub(super) fn flush(&mut self) {
        self.flush_with(|_, _| {});
    }

    /// Sends until the socket is full, and tells `on_result` of each batch that is sent or lost.
    pub(super) fn flush_with(&mut self, on_result: impl FnMut(Transmit, io::Result<()>)) {
        self.first_open = 0;
        self.is_blocked = !self.backlog.send(&self.udp, on_result);
    }

    pub(super) fn poll_unblock(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !self.is_blocked {
            return Poll::Ready(());
        }
        let retry = || self.backlog.send(&self.udp, |_, _| {});
        self.udp.poll_retry(cx, retry).map(|()| self.is_blocked = false)
    }
}
