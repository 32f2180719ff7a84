//! The task behind an endpoint. It alone touches the UDP socket and the connections' timers.

mod lingering;
mod send_queue;
mod timers;

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use lingering::Lingering;
use send_queue::SendQueue;
use srt_proto::{CloseNotice, CloseReason};
use timers::Timers;

use crate::{
    admission::Admission,
    multiplexer::{Multiplexer, Routed},
    now,
    socket::{Guard, Lifecycle, Socket, Turn},
    udp::Udp,
};

/// One connection's turn ends after this many bytes, so that others are served and ACKs are read.
const BYTES_PER_TURN: usize = 256 * 1024;
/// The task yields to the runtime after this many turns.
const TURNS_PER_POLL: usize = 64;

#[derive(Debug)]
pub(crate) struct Driver {
    port: Arc<Multiplexer>,
    admission: Arc<Admission>,
    send_queue: SendQueue,
    timers: Timers,
    lingering: Lingering,
    /// Sockets that may have something to send, each at most once.
    ready: VecDeque<Arc<Socket>>,
    /// Empty between batches, and kept for its capacity.
    routed: Vec<Routed>,
}

impl Driver {
    pub(crate) fn new(
        port: Arc<Multiplexer>,
        admission: Arc<Admission>,
        udp: Udp,
        max_lingering: usize,
    ) -> Self {
        Self {
            port,
            admission,
            send_queue: SendQueue::new(udp),
            timers: Timers::new(),
            lingering: Lingering::new(max_lingering),
            ready: VecDeque::new(),
            routed: Vec::new(),
        }
    }

    /// Ready if more is waiting in the UDP socket.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.send_queue.udp.poll_receive(cx, |route, datagrams| {
            let now = now();
            self.port.route(now, route, datagrams.clone(), &mut self.routed);
            // Ciphers, FEC and key derivation run from here on, with the port unlocked.
            for routed in self.routed.drain(..) {
                match routed {
                    Routed::Listener(incoming) => self.admission.on_incoming(now, incoming),
                    Routed::Socket(socket, positions) => {
                        let mut state = socket.lock();
                        for datagram in datagrams.clone().take(positions.end).skip(positions.start)
                        {
                            state.engine.handle_datagram(now, datagram);
                        }
                        state.wake_group();
                        if state.enqueue() {
                            self.ready.push_back(socket.clone());
                        }
                    }
                }
            }
        })
    }

    fn fire_timers(&mut self) {
        let now = now();
        while let Some(socket) = self.timers.pop_due(now) {
            let mut state = socket.lock();
            state.timer = None;
            state.engine.handle_timeout(now);
            state.wake_group();
            if state.enqueue() {
                self.ready.push_back(socket.clone());
            }
        }
    }

    fn answer_callers(&mut self) {
        while !self.send_queue.is_blocked() {
            let Some(transmit) =
                self.port.router().engine.poll_transmit(&mut self.send_queue.buffer)
            else {
                return;
            };
            self.send_queue.queue(transmit);
            self.send_queue.flush();
        }
    }

    /// Sends what one connection has. It goes back in the queue if it may have more.
    fn take_turn(&mut self, socket: Arc<Socket>) {
        let mut budget = BYTES_PER_TURN;
        let (mut state, mut now) = (socket.lock(), now());
        self.send_queue.begin_turn();
        while budget > 0 && !self.send_queue.is_blocked() {
            let max_segments = self.send_queue.udp.max_segments();
            let Some(transmit) =
                state.engine.poll_transmit(now, max_segments, &mut self.send_queue.buffer)
            else {
                return self.end_turn(&socket, state);
            };
            budget = budget.saturating_sub(self.send_queue.buffer.len());
            // Not held back for a batch: a handshake has to learn of a send error, and a close that
            // its SHUTDOWN is with the kernel.
            let is_urgent =
                state.engine.handshake_result().is_none() || state.engine.close_record().is_some();
            if !self.send_queue.queue(transmit) && !is_urgent {
                continue;
            }

            // The application's tasks go on during the system call.
            state.turn = Turn::Sending;
            state.unlock_and_wake();
            let mut outcome = None;
            self.send_queue.flush_with(|batch, result| {
                if batch == transmit {
                    outcome = Some(result);
                }
            });
            (state, now) = (socket.lock(), crate::now());
            if let (Some(result), None) = (outcome, state.engine.handshake_result()) {
                state.send_error = result.err();
            }
        }
        self.timers.arm(&socket, &mut state);
        state.unlock_and_wake();
        self.ready.push_back(socket);
    }

    /// Leaves a connection that has nothing to send until its timer, a datagram or its handle calls.
    fn end_turn(&mut self, socket: &Arc<Socket>, mut state: Guard<'_>) {
        state.turn = Turn::Idle;
        self.timers.arm(socket, &mut state);
        let mut evicted = None;
        match state.lifecycle {
            Lifecycle::Owned | Lifecycle::Detached => {}
            Lifecycle::Evicted => self.remove(socket, &mut state),
            _ if state.engine.is_drained() => self.remove(socket, &mut state),
            Lifecycle::Released => evicted = self.lingering.insert(socket, &mut state),
            Lifecycle::Lingering(_) => {}
        }
        // A group waits for its links to settle.
        if state.is_settled() {
            state.wake_group();
        }
        state.unlock_and_wake();
        if let Some(oldest) = evicted {
            let mut state = oldest.lock();
            tracing::debug!("too many dropped connections linger, so this one is cut short");
            state.lifecycle = Lifecycle::Evicted;
            drop(state);
            self.port.discard(&oldest, CloseNotice::engine(CloseReason::RESOURCE));
        }
    }

    fn remove(&mut self, socket: &Socket, state: &mut Guard<'_>) {
        self.timers.disarm(socket, state);
        self.lingering.remove(state);
        state.lifecycle = Lifecycle::Detached;
        self.port.remove(&state.engine);
        if self.port.is_empty() {
            self.send_queue.release_spare_memory();
        }
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        let is_released = this.port.take_scheduled(cx.waker(), &mut this.ready);
        // Datagrams come before timers, so that a late task does not take its peers for silent.
        let mut has_more = this.poll_receive(cx).is_ready();
        this.fire_timers();

        if this.send_queue.poll_unblock(cx).is_ready() {
            this.answer_callers();
            for _ in 0..this.ready.len().min(TURNS_PER_POLL) {
                if let Some(socket) = this.ready.pop_front() {
                    this.take_turn(socket);
                }
            }
            this.send_queue.flush();
            has_more |= this.send_queue.is_blocked() || !this.ready.is_empty();
        }

        if is_released && this.port.is_empty() {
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
        for socket in self.admission.shut_down(srt_proto::Connection::abandon) {
            let mut state = socket.lock();
            let SendQueue { udp, buffer, .. } = &mut self.send_queue;
            while let Some(transmit) = state.engine.poll_transmit(now(), 1, buffer) {
                udp.try_send(transmit.route, &mut &buffer[..], transmit.segment_size).ok();
            }
            state.detach();
            state.unlock_and_wake();
        }
    }
}
