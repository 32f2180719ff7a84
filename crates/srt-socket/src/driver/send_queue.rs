//! Gathers the connections' datagrams into GSO batches, and those into few system calls.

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

const MAX_BATCHES: usize = 32;
/// How many of the latest are searched for one to add to.
const OPEN_BATCHES: usize = 8;
/// A socket that has taken nothing for this long loses datagrams, so that closes can still finish.
const MAX_BLOCKED: Duration = Duration::from_secs(1);

/// A GSO batch: datagrams of one size, to one address.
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
        loop {
            let batches = self.batches.iter().map(|it| (it.transmit, &it.datagrams[it.sent..]));
            if let count @ 1.. = udp.try_send_many(batches) {
                self.full_since = None;
                for batch in self.batches.drain(..count) {
                    on_result(batch.transmit, Ok(()));
                    self.spare_buffers.push(batch.datagrams);
                }
                continue;
            }
            let Some(Batch { transmit, datagrams, sent }) = self.batches.front_mut() else {
                return true;
            };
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
        self.first_open = self.first_open.max(batches.len().saturating_sub(OPEN_BATCHES));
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{SocketAddr, UdpSocket};

    use super::*;

    /// Only the engine can make one.
    fn transmit_to(remote: SocketAddr) -> Transmit {
        let mut endpoint = srt_proto::Endpoint::new(Default::default(), [0; 32]);
        let mut caller = endpoint.connect(now(), remote, Default::default()).unwrap();
        caller.poll_transmit(now(), 1, &mut Vec::new()).unwrap()
    }

    /// The system refuses the loopback's broadcast address. Every third peer gets a GSO batch.
    #[tokio::test]
    async fn a_peer_that_cannot_be_sent_to_costs_the_others_nothing() {
        let socket = udp::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let mut queue = SendQueue::new(Udp::new(socket, true).unwrap());
        let peers = [(); 2 * MAX_BATCHES].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let refused = ([127, 255, 255, 255], peers[0].local_addr().unwrap().port()).into();
        let copies = |at| 1 + at % 3 / 2;
        let mut failures = Vec::new();
        for (at, peer) in peers.iter().enumerate() {
            let to = [peer.local_addr().unwrap()].into_iter().chain((at == 3).then_some(refused));
            for transmit in to.map(transmit_to) {
                queue.begin_turn();
                queue.buffer = vec![at as u8; copies(at) * transmit.segment_size];
                queue.queue(transmit);
            }
        }
        queue.flush_with(|it, result| failures.extend(result.err().map(|_| it.route.remote_addr)));

        assert_eq!(failures, [refused]);
        for (at, peer) in peers.iter().enumerate() {
            let mut datagram = [0; 1500];
            peer.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            for _ in 0..copies(at) {
                let len = peer.recv(&mut datagram).unwrap();
                assert_eq!(datagram[..len], [at as u8; 64]);
            }
            peer.set_nonblocking(true).unwrap();
            assert!(peer.recv(&mut datagram).is_err(), "peer {at} got a copy too many");
        }
    }
}
