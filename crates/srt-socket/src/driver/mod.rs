//! The task behind an endpoint. It alone touches the socket and the timers.

mod closing;
mod outbox;
mod timers;

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use closing::Closing;
use outbox::Outbox;
use srt_proto::{CloseNotice, CloseReason, DatagramEvent};
use timers::Timers;

use crate::{
    link::{Link, LinkState},
    listener, now,
    router::Shared,
    udp::Udp,
};

/// One connection's turn ends after this many bytes, so that others are served and ACKs are read.
const BYTES_PER_TURN: usize = 256 * 1024;
/// The task yields to the runtime after this many turns.
const TURNS_PER_POLL: usize = 64;

#[derive(Debug)]
pub(crate) struct Driver {
    shared: Arc<Shared>,
    outbox: Outbox,
    timers: Timers,
    closing: Closing,
    /// Links that may have something to send, each at most once.
    work: VecDeque<Arc<Link>>,
}

impl Driver {
    pub(crate) fn new(shared: Arc<Shared>, udp: Udp, max_closing: usize) -> Self {
        Self {
            shared,
            outbox: Outbox::new(udp),
            timers: Timers::new(),
            closing: Closing::new(max_closing),
            work: VecDeque::new(),
        }
    }

    /// Ready if more is waiting in the socket.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.outbox.udp.poll_receive(cx, |route, mut datagrams| {
            let (now, mut router) = (now(), self.shared.router());
            let mut next_event = |router: &mut crate::router::Router| {
                datagrams.find_map(|datagram| {
                    Some((router.engine.handle(now, route, datagram)?, datagram))
                })
            };
            let mut event = next_event(&mut router);
            while let Some((current, datagram)) = event.take() {
                let DatagramEvent::Connection(id) = current else {
                    if let DatagramEvent::Incoming(incoming) = current {
                        listener::screen(&self.shared, &mut router, now, incoming);
                    }
                    event = next_event(&mut router);
                    continue;
                };
                let link = router.links[&id].clone();
                let mut state = link.lock();
                state.engine.handle_datagram(now, datagram);
                // A run of datagrams is nearly always for one connection, so its lock is kept.
                loop {
                    match next_event(&mut router) {
                        Some((DatagramEvent::Connection(next), datagram)) if next == id => {
                            state.engine.handle_datagram(now, datagram);
                        }
                        other => break event = other,
                    }
                }
                state.tell_group();
                if state.enqueue() {
                    self.work.push_back(link.clone());
                }
            }
        })
    }

    fn fire_timers(&mut self) {
        let now = now();
        while let Some(link) = self.timers.pop_due(now) {
            let mut state = link.lock();
            state.armed_for = None;
            state.engine.handle_timeout(now);
            state.tell_group();
            if state.enqueue() {
                self.work.push_back(link.clone());
            }
        }
    }

    fn answer_callers(&mut self) {
        while !self.outbox.is_blocked() {
            let Some(transmit) = self.shared.router().engine.poll_transmit(&mut self.outbox.buffer)
            else {
                return;
            };
            self.outbox.queue(transmit);
            self.outbox.flush();
        }
    }

    /// Sends what one connection has. It goes back on the list if it may have more.
    fn take_turn(&mut self, link: Arc<Link>) {
        let mut budget = BYTES_PER_TURN;
        let (mut state, mut now) = (link.lock(), now());
        self.outbox.begin_turn();
        while budget > 0 && !self.outbox.is_blocked() {
            let max_segments = self.outbox.udp.max_segments();
            let Some(transmit) =
                state.engine.poll_transmit(now, max_segments, &mut self.outbox.buffer)
            else {
                return self.rest(&link, state);
            };
            budget = budget.saturating_sub(self.outbox.buffer.len());
            // A handshake needs to know of an error, and a close that it has left.
            let is_urgent =
                state.engine.handshake_result().is_none() || state.engine.close_record().is_some();
            if !self.outbox.queue(transmit) && !is_urgent {
                continue;
            }

            // The application's tasks go on during the system call.
            state.sending = true;
            link.wake_tasks(state);
            let mut failure = None;
            self.outbox.flush_with(|lot, error| {
                if lot == transmit {
                    failure = Some(error);
                }
            });
            (state, now) = (link.lock(), crate::now());
            if let (Some(error), None) = (failure, state.engine.handshake_result()) {
                state.unreachable = Some(error);
                state.engine.abort(now, CloseNotice::plain());
            }
        }
        self.timers.arm(&link, &mut state);
        link.wake_tasks(state);
        self.work.push_back(link);
    }

    /// Leaves a connection that has nothing to send until its timer, a datagram or its handle calls.
    fn rest(&mut self, link: &Arc<Link>, mut state: std::sync::MutexGuard<'_, LinkState>) {
        state.sending = false;
        state.dequeue();
        self.timers.arm(link, &mut state);
        let is_over = state.abandoned && (state.engine.is_drained() || state.is_evicted);
        let mut evicted = None;
        if is_over {
            self.timers.disarm(link, &mut state);
            self.closing.leave(&state);
            state.orphaned = true;
        } else if state.abandoned {
            evicted = self.closing.enter(link, &mut state);
        }
        // A group waits for its links to settle.
        if state.is_settled() {
            state.tell_group();
        }
        link.wake_tasks(state);
        if is_over {
            let mut router = self.shared.router();
            router.engine.remove(&link.lock().engine);
            router.links.remove(&link.id);
            if router.links.is_empty() {
                self.outbox.release_spare_memory();
            }
        }
        if let Some(oldest) = evicted {
            oldest.lock().is_evicted = true;
            self.shared.discard(&oldest, CloseNotice::engine(CloseReason::RESOURCE));
        }
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        let abandoned = this.shared.take_inbox(cx.waker(), &mut this.work);
        // Datagrams come before timers, so that a late task does not take its peers for silent.
        let mut has_more = this.poll_receive(cx).is_ready();
        this.fire_timers();

        if this.outbox.poll_unblock(cx).is_ready() {
            this.answer_callers();
            for _ in 0..this.work.len().min(TURNS_PER_POLL) {
                if let Some(link) = this.work.pop_front() {
                    this.take_turn(link);
                }
            }
            this.outbox.flush();
            has_more |= this.outbox.is_blocked() || !this.work.is_empty();
        }

        if abandoned && this.shared.router().links.is_empty() {
            return Poll::Ready(());
        }
        if has_more || this.timers.poll_due(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

/// Runs when the runtime stops, too. Peers get one SHUTDOWN, and no task is left waiting.
impl Drop for Driver {
    fn drop(&mut self) {
        for link in self.shared.shut_down() {
            let mut state = link.lock();
            let Outbox { udp, buffer, .. } = &mut self.outbox;
            while let Some(transmit) = state.engine.poll_transmit(now(), 1, buffer) {
                udp.try_send(transmit.route, buffer, transmit.segment_size).ok();
            }
            state.orphan();
            link.wake_tasks(state);
        }
    }
}
