//! The task behind a worker. It alone touches its UDP socket and its connections' timers.

mod send_queue;
mod timers;

use std::{
    collections::VecDeque,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use send_queue::SendQueue;
use timers::Timers;

use crate::{
    admission::Admission,
    multiplexer::{Multiplexer, Routed},
    now,
    socket::{Guard, Lifecycle, Socket, Turn},
    udp::{self, Udp},
};

/// One connection's turn ends after this many bytes, so that others are served and ACKs are read.
const BYTES_PER_TURN: usize = 256 * 1024;
/// The task yields to the runtime after this many turns, or after a full turn's bytes.
const TURNS_PER_POLL: usize = 64;
/// It reads at least as many datagrams as it sends meanwhile, so that it keeps up with the answers.
const DATAGRAMS_PER_POLL: usize = 256;
/// From this many connections, fewer trips through the kernel are worth a little of each one's latency.
const COALESCING_CONNECTIONS: usize = 32;
/// How often the sockets that wait for a turn are attended to, for each thousand of them.
const WAITING_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Driver {
    port: Arc<Multiplexer>,
    admission: Arc<Admission>,
    send_queue: SendQueue,
    timers: Timers,
    /// Sockets that may have something to send, each at most once.
    ready: VecDeque<Arc<Socket>>,
    /// When to [attend to](Self::attend_to_waiting) them, while some have to wait.
    attend_at: Option<Instant>,
    /// Empty between batches, and kept for its capacity.
    routed: Vec<Routed>,
}

impl Driver {
    pub(crate) fn new(port: Arc<Multiplexer>, admission: Arc<Admission>, udp: Udp) -> Self {
        Self {
            port,
            admission,
            send_queue: SendQueue::new(udp),
            timers: Timers::new(),
            ready: VecDeque::new(),
            attend_at: None,
            routed: Vec::new(),
        }
    }

    /// Ready if more is waiting in the UDP socket.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut count = 0;
        for _ in 0..DATAGRAMS_PER_POLL / udp::BATCH_SIZE {
            ready!(self.poll_batch(cx, &mut count));
            if count >= DATAGRAMS_PER_POLL {
                break;
            }
        }
        Poll::Ready(())
    }

    fn poll_batch(&mut self, cx: &mut Context<'_>, count: &mut usize) -> Poll<()> {
        self.send_queue.udp.poll_receive(cx, |route, now, waited, datagrams| {
            *count += datagrams.len();
            self.port.route(now, route, datagrams.clone(), &mut self.routed);
            // Ciphers, FEC and key derivation run from here on, with the port unlocked.
            for routed in self.routed.drain(..) {
                match routed {
                    Routed::Listener(incoming) => self.admission.on_incoming(now, incoming),
                    Routed::Socket(socket, positions) => {
                        let mut state = socket.lock();
                        state.engine.set_receive_delay(waited);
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

    /// A socket's timer is set and its tasks are woken in its turn, which a full UDP socket or many
    /// senders can put off. Its timer cannot be set before: a send that is overdue would spin it.
    fn attend_to_waiting(&mut self) {
        let now = now();
        if self.attend_at.take_if(|at| *at <= now).is_none() {
            return;
        }
        for socket in &self.ready {
            let mut state = socket.lock();
            state.engine.handle_timeout(now);
            state.wake_group();
            state.unlock_and_wake();
        }
        // The system says that there is room only at half the buffer, which takes long on a slow link.
        self.send_queue.flush();
    }

    fn take_turns(&mut self) {
        // Windows has segmentation offload too, but its timer would hold a batch for 15 ms.
        let coalesces = cfg!(target_os = "linux")
            && self.send_queue.udp.max_segments() > 1
            && self.port.len() >= COALESCING_CONNECTIONS;
        let mut sent = 0;
        for _ in 0..self.ready.len().min(TURNS_PER_POLL) {
            // Those that get no turn keep their places, ahead of the one that filled the socket.
            if sent >= BYTES_PER_TURN || self.send_queue.is_blocked() {
                break;
            }
            sent += self.ready.pop_front().map_or(0, |socket| self.take_turn(socket, coalesces));
        }
        if !self.send_queue.is_blocked() {
            self.send_queue.flush();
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

    /// Sends what one connection has, and returns how many bytes that was. It goes back in the queue if
    /// it may have more.
    fn take_turn(&mut self, socket: Arc<Socket>, coalesces: bool) -> usize {
        let mut sent = 0;
        let (mut state, mut now) = (socket.lock(), now());
        let max_segments = self.send_queue.udp.max_segments();
        state.engine.set_coalescing(coalesces);
        self.send_queue.begin_turn();
        while sent < BYTES_PER_TURN && !self.send_queue.is_blocked() {
            let Some(transmit) =
                state.engine.poll_transmit(now, max_segments, &mut self.send_queue.buffer)
            else {
                self.end_turn(now, &socket, state);
                return sent;
            };
            sent += self.send_queue.buffer.len();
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
                state.send_error = result.inspect_err(|_| socket.wake_waiting()).err();
            }
        }
        self.timers.arm(now, &socket, &mut state);
        state.unlock_and_wake();
        self.ready.push_back(socket);
        sent
    }

    /// Leaves a connection that has nothing to send until its timer, a datagram or its handle calls.
    fn end_turn(&mut self, now: Instant, socket: &Arc<Socket>, mut state: Guard<'_>) {
        state.turn = Turn::Idle;
        self.timers.arm(now, socket, &mut state);
        let mut evicted = None;
        if state.is_ending() && state.lifecycle != Lifecycle::Detached {
            self.port.mark_ending(socket, &mut state);
        }
        match state.lifecycle {
            Lifecycle::Owned | Lifecycle::Detached => {}
            Lifecycle::Evicted => {
                // Its handle may still be read, and no timer will tell the play times.
                state.detach();
                self.remove(socket, &mut state);
            }
            _ if state.engine.is_drained() => self.remove(socket, &mut state),
            Lifecycle::Released => evicted = self.port.linger(socket, &mut state),
            Lifecycle::Lingering => {}
        }
        // A group waits for its links to settle.
        if state.is_settled() {
            state.wake_group();
        }
        state.unlock_and_wake();
        if let Some((port, oldest)) = evicted {
            port.evict(&oldest);
        }
    }

    fn remove(&mut self, socket: &Socket, state: &mut Guard<'_>) {
        self.timers.disarm(socket, state);
        state.lifecycle = Lifecycle::Detached;
        self.port.remove(socket, state);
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
        let has_more = this.poll_receive(cx).is_ready();
        this.fire_timers();
        this.attend_to_waiting();

        let may_send = this.send_queue.poll_unblock(cx).is_ready();
        if may_send {
            this.answer_callers();
            this.take_turns();
        }
        if is_released && this.port.is_empty() {
            return Poll::Ready(());
        }

        let is_waiting = this.send_queue.is_blocked() || !this.ready.is_empty();
        this.attend_at = is_waiting.then(|| {
            let thousands = 1 + this.ready.len() as u32 / 1000;
            this.attend_at.unwrap_or_else(|| now() + thousands * WAITING_INTERVAL)
        });
        let is_due = this.timers.poll_due(cx, this.attend_at).is_ready();
        if may_send && is_waiting {
            // Unlike a plain wake, this has the runtime look for received datagrams first.
            let _ = pin!(tokio::task::yield_now()).poll(cx);
        } else if has_more || is_due {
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
            self.port.vacate(&state);
            state.unlock_and_wake();
        }
    }
}
