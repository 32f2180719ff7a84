//! The queue between the source and the sink.
//!
//! A live source never waits for it: left unread, it would lose data where nobody counts. Any other
//! source does, and so does SRT without too-late drop, whose sender then waits in turn.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::Mutex,
    time::{Duration, Instant},
};

use srt_socket::SendOptions;
use tokio::{sync::Notify, task::yield_now};

use crate::{
    DropCause, address::Address, builder::Settings, lock, monitor::State,
    transport_stream::USUAL_PAYLOAD,
};

/// More would leave the processor's cache before they are written.
const MAX_BLOCKS: usize = 2;
/// Enough for a burst to go out in one write.
const MAX_MESSAGES: usize = 64;
/// What live data may cost while it waits, unless the source has a `fifo_size`.
const DEFAULT_LIVE_LIMIT: usize = 64 << 20;
/// A chunk's place in the queue, and the allocator's share.
const CHUNK_OVERHEAD: usize = 128;
/// How much of a live stream a player may be behind. It leaves time for one to start.
pub(crate) const MAX_LAG: Duration = Duration::from_secs(2);
/// After so many chunks in a row, the source lets the sink have the task.
const MAX_BURST: usize = 32;
/// The places that an empty queue keeps.
const IDLE_CAPACITY: usize = 256;

/// Data on its way from the source to the sink.
pub(crate) struct Chunk {
    pub(crate) data: Vec<u8>,
    /// Whether it is a datagram or message, whose bounds are to be kept.
    pub(crate) is_message: bool,
    /// Its play time at a live SRT source.
    pub(crate) time: Option<Instant>,
}

impl Chunk {
    pub(crate) fn packets(&self) -> u64 {
        if self.is_message { 1 } else { self.data.len().div_ceil(USUAL_PAYLOAD) as u64 }
    }

    /// These pass its timing on.
    pub(crate) fn send_options(&self) -> SendOptions {
        self.time.into_iter().fold(SendOptions::default(), SendOptions::with_source_time)
    }

    fn cost(&self) -> usize {
        self.data.capacity() + CHUNK_OVERHEAD
    }
}

/// What happens when the sink falls behind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overflow {
    /// The source waits while so many chunks do.
    Wait(usize),
    /// The oldest are dropped. The user's `fifo_size` stands in for both [`DEFAULT_LIVE_LIMIT`] and
    /// [`MAX_LAG`].
    Drop { fifo_size: Option<usize> },
}

pub(crate) struct Queue<'a> {
    state: &'a State,
    overflow: Overflow,
    inner: Mutex<Inner>,
    pushed: Notify,
    popped: Notify,
}

#[derive(Default)]
struct Inner {
    chunks: VecDeque<(Instant, Chunk)>,
    cost: usize,
    pushes_since_pop: usize,
    is_closed: bool,
}

impl Inner {
    fn pop(&mut self) -> Option<Chunk> {
        let (_, chunk) = self.chunks.pop_front()?;
        self.cost -= chunk.cost();
        if self.chunks.is_empty() {
            self.chunks.shrink_to(IDLE_CAPACITY);
        }
        Some(chunk)
    }

    /// From the oldest chunk to the newest: data that nothing has overtaken is not stale.
    fn lag(&self) -> Duration {
        let ends = self.chunks.front().zip(self.chunks.back());
        ends.map_or(Duration::ZERO, |((oldest, _), (newest, _))| *newest - *oldest)
    }
}

impl<'a> Queue<'a> {
    pub(crate) fn new(state: &'a State, source: &Address, settings: &Settings) -> Self {
        let overflow = match source {
            Address::Udp(udp) => Overflow::Drop { fifo_size: udp.fifo_size() },
            _ if settings.is_live => Overflow::Drop { fifo_size: None },
            _ if !source.is_live() => Overflow::Wait(MAX_BLOCKS),
            _ if source.keeps_late_packets() => Overflow::Wait(MAX_MESSAGES),
            _ => Overflow::Drop { fifo_size: None },
        };
        Self::with_overflow(state, overflow)
    }

    fn with_overflow(state: &'a State, overflow: Overflow) -> Self {
        let (inner, pushed, popped) = Default::default();
        Self { state, overflow, inner, pushed, popped }
    }

    /// Whether a slow sink holds up the source, and so loses nothing.
    pub(crate) fn source_waits(&self) -> bool {
        matches!(self.overflow, Overflow::Wait(_))
    }

    /// Waits until a [`push`](Self::push) would not. Cancel-safe.
    pub(crate) async fn has_room(&self) {
        while matches!(self.overflow, Overflow::Wait(most) if lock(&self.inner).chunks.len() >= most)
        {
            self.popped.notified().await;
        }
    }

    pub(crate) async fn push(&self, chunk: Chunk) {
        self.has_room().await;
        if self.push_now(Instant::now(), chunk).is_multiple_of(MAX_BURST) {
            yield_now().await;
        }
    }

    /// Returns how many pushes there have been since the last pop.
    fn push_now(&self, now: Instant, chunk: Chunk) -> usize {
        self.state.count_read(chunk.packets());
        let mut inner = lock(&self.inner);
        // The newest always has a place, so a limit below one burst still lets a free sink keep up.
        while let Overflow::Drop { fifo_size } = self.overflow
            && inner.cost > fifo_size.unwrap_or(DEFAULT_LIVE_LIMIT)
            && inner.chunks.len() >= MAX_BURST
            && let Some(oldest) = inner.pop()
        {
            self.state.count_dropped(DropCause::OutputBlocked, oldest.packets());
        }
        inner.cost += chunk.cost();
        inner.chunks.push_back((now, chunk));
        inner.pushes_since_pop += 1;
        self.pushed.notify_one();
        inner.pushes_since_pop
    }

    /// Says that the source has stopped.
    pub(crate) fn close(&self) {
        lock(&self.inner).is_closed = true;
        self.pushed.notify_one();
    }

    pub(crate) fn try_pop(&self) -> Option<Chunk> {
        let mut inner = lock(&self.inner);
        inner.pushes_since_pop = 0;
        let chunk = inner.pop()?;
        if self.source_waits() {
            self.popped.notify_one();
        }
        Some(chunk)
    }

    /// Waits for a chunk without taking it. False once the source has stopped and none is left.
    /// Cancel-safe.
    pub(crate) async fn has_more(&self) -> bool {
        loop {
            match &*lock(&self.inner) {
                inner if !inner.chunks.is_empty() => return true,
                inner if inner.is_closed => return false,
                _ => {}
            }
            self.pushed.notified().await;
        }
    }

    /// `None` once the source has stopped and nothing is left. Cancel-safe.
    pub(crate) async fn pop(&self) -> Option<Chunk> {
        self.has_more().await;
        self.try_pop()
    }

    pub(crate) fn drop_all(&self, cause: DropCause) {
        while let Some(chunk) = self.try_pop() {
            self.state.count_dropped(cause, chunk.packets());
        }
    }

    /// Counts what the sink has taken from here, and will not write after all.
    pub(crate) fn drop_taken(&self, cause: DropCause) {
        let waiting: u64 = lock(&self.inner).chunks.iter().map(|(_, chunk)| chunk.packets()).sum();
        let taken = self.state.counters().packets_queued - waiting;
        self.state.count_dropped(cause, taken);
    }

    /// To run while a player holds up a write. Once it is [`MAX_LAG`] behind, everything is dropped,
    /// so that it resumes at the present.
    pub(crate) async fn drop_when_stale(&self) -> Infallible {
        let mut is_stale = false;
        loop {
            is_stale |= self.overflow == (Overflow::Drop { fifo_size: None })
                && lock(&self.inner).lag() > MAX_LAG;
            if is_stale {
                self.drop_all(DropCause::OutputBlocked);
            }
            self.pushed.notified().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    fn message(len: usize) -> Chunk {
        Chunk { data: vec![0; len], is_message: true, time: None }
    }

    fn blocked(state: &State) -> u64 {
        state.totals().drops[DropCause::OutputBlocked]
    }

    #[test]
    fn tiny_packets_are_limited_by_what_they_cost() {
        let state = State::default();
        let (queue, now) = (
            Queue::with_overflow(&state, Overflow::Drop { fifo_size: Some(129_000) }),
            Instant::now(),
        );
        for _ in 0..5000 {
            queue.push_now(now, message(1));
        }
        assert_eq!((lock(&queue.inner).chunks.len(), blocked(&state)), (1001, 3999));
    }

    #[test]
    fn a_held_up_write_loses_nothing_until_the_lag_is_over_and_then_everything() {
        let state = State::default();
        let (queue, start) =
            (Queue::with_overflow(&state, Overflow::Drop { fifo_size: None }), Instant::now());
        let mut held_up = pin!(queue.drop_when_stale());
        for (millis, dropped) in [(0, 0), (2000, 0), (2001, 3), (2002, 4)] {
            queue.push_now(start + Duration::from_millis(millis), message(1316));
            assert!(held_up.as_mut().now_or_never().is_none());
            assert_eq!(blocked(&state), dropped);
        }
    }
}
