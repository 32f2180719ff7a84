//! Gathers the connections' datagrams into GSO batches.

use std::{
    collections::VecDeque,
    io,
    task::{Context, Poll, ready},
};

use srt_proto::Transmit;

use crate::udp::Udp;

const MAX_BATCHES: usize = 8;

/// A GSO batch: the datagrams of one system call.
#[derive(Debug)]
struct Batch {
    transmit: Transmit,
    datagrams: Vec<u8>,
}

/// The socket, and what waits for it. Datagrams of one size to one address go out together, also if
/// they are of different connections, as when one relay feeds another.
#[derive(Debug)]
pub(super) struct SendQueue {
    pub(super) udp: Udp,
    /// The engine writes here, unless the queue is blocked.
    pub(super) buffer: Vec<u8>,
    batches: VecDeque<Batch>,
    spare_buffers: Vec<Vec<u8>>,
    /// The present connection joins no batch before this one, which keeps its datagrams in order.
    first_open: usize,
    is_blocked: bool,
}

impl SendQueue {
    pub(super) fn new(udp: Udp) -> Self {
        let (buffer, batches, spare_buffers) = Default::default();
        Self { udp, buffer, batches, spare_buffers, first_open: 0, is_blocked: false }
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    pub(super) fn release_spare_memory(&mut self) {
        (self.buffer, self.spare_buffers) = Default::default();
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
        if let Some(offset) = self.batches.iter().skip(self.first_open).position(fits) {
            self.first_open += offset;
            self.batches[self.first_open].datagrams.extend_from_slice(&self.buffer);
        } else {
            let spare = self.spare_buffers.pop().unwrap_or_default();
            self.first_open = self.batches.len();
            self.batches.push_back(Batch {
                transmit,
                datagrams: std::mem::replace(&mut self.buffer, spare),
            });
        }
        is_large || self.batches.len() >= MAX_BATCHES
    }

    pub(super) fn flush(&mut self) {
        self.flush_with(|_, _| {});
    }

    /// Sends until the socket is full. After an error a batch is lost, as it might have been on the way.
    pub(super) fn flush_with(&mut self, mut on_error: impl FnMut(Transmit, io::Error)) {
        self.first_open = 0;
        while let Some(&Batch { transmit, ref datagrams }) = self.batches.front()
            && !self.is_blocked
        {
            match self.udp.try_send(transmit.route, datagrams, transmit.segment_size) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.is_blocked = true,
                result => {
                    self.finish_batch(&result);
                    result.unwrap_or_else(|error| on_error(transmit, error));
                }
            }
        }
    }

    fn finish_batch(&mut self, result: &io::Result<()>) {
        let Some(Batch { transmit, datagrams }) = self.batches.pop_front() else { return };
        self.spare_buffers.push(datagrams);
        if let Err(error) = result {
            tracing::debug!(%error, to = %transmit.route.remote_addr, "send failed");
        }
    }

    pub(super) fn poll_unblock(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let Some(Batch { transmit, datagrams }) = self.batches.front() {
            let result =
                ready!(self.udp.poll_send(cx, transmit.route, datagrams, transmit.segment_size));
            self.finish_batch(&result);
        }
        self.is_blocked = false;
        Poll::Ready(())
    }
}
