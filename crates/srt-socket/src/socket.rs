//! An SRT socket: the state that one connection's handle and the driver share.

use std::{
    fmt::Debug,
    io,
    ops::{Deref, DerefMut},
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard, Weak},
    task::Waker,
    time::Instant,
};

use srt_proto::{ConnectError, Event, SocketId};
use tokio::sync::Notify;
use tracing::{Span, span::Entered};

use crate::{error::Error, lock, now};

/// Each socket has a lock of its own, so tasks on different connections never wait for each other.
#[derive(Debug)]
pub(crate) struct Socket {
    pub(crate) id: SocketId,
    /// A panic leaves a span whole, and the handles must stay `UnwindSafe`.
    span: AssertUnwindSafe<Span>,
    state: Mutex<State>,
    /// Wakes every task in [`lock_when`](Self::lock_when).
    changed: Notify,
}

/// A group, as the ports of its links see it.
pub(crate) trait LinkOwner: Send + Sync {
    /// The port is about to end `link`. If the group is closing, this gives the link its reason first.
    fn pass_reason_to(&self, link: &Socket);
}

/// Learns of a connection's events without a task. It is called under the locks of other sockets, so
/// it must not call back.
pub trait Observer: Debug + Send + Sync {
    /// There were events, and these say whether `Readable` and `Writable` were among them.
    fn on_events(&self, is_readable: bool, is_writable: bool);
}

/// Who still needs a socket. It only moves down this list, and may skip steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifecycle {
    /// A handle, the accept queue or a group holds it.
    Owned,
    /// Its owner has let go, which the driver has yet to see.
    Released,
    /// Its close goes on in the background.
    Lingering,
    /// Too many linger or the port is full, so it goes as soon as it has sent what is due.
    Evicted,
    /// Nothing drives it any more: it has drained, or the driver has stopped.
    Detached,
}

/// Where a socket stands in the driver's round of sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    Idle,
    /// It is in the run queue, and must not be put there again.
    Queued,
    /// As `Queued`, and its last datagram may not be with the kernel yet. For a group: one of its
    /// links may still have something to send.
    Sending,
}

/// Either kind is read, written and closed as the connection that it dereferences to.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "the data path is spared a pointer")]
pub(crate) enum Engine {
    Connection(srt_proto::Connection),
    Group(Box<srt_proto::Group>),
}

impl Engine {
    /// Only for the socket that a `bonding::Group` has made.
    pub(crate) fn group(&mut self) -> &mut srt_proto::Group {
        let Self::Group(group) = self else { unreachable!("a group's socket holds a group") };
        group
    }
}

impl Deref for Engine {
    type Target = srt_proto::Connection;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Connection(connection) => connection,
            Self::Group(group) => group.connection(),
        }
    }
}

impl DerefMut for Engine {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Connection(connection) => connection,
            Self::Group(group) => group.connection_mut(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) engine: Engine,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) turn: Turn,
    /// The deadline of its entry in the driver's timers.
    pub(crate) timer: Option<Instant>,
    /// The tasks in `poll_read`, and in `poll_write` or `poll_shutdown`.
    pub(crate) reader: Option<Waker>,
    pub(crate) writer: Option<Waker>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    /// Why the system would not send our latest handshake packet.
    pub(crate) send_error: Option<io::Error>,
    /// Wakes the task of the group that this is, or is a link of.
    pub(crate) group_task: Option<Arc<Notify>>,
    /// The group that this is a link of.
    pub(crate) owner: Option<Weak<dyn LinkOwner>>,
    /// That group has begun to close, which the link itself is told last.
    pub(crate) is_owner_closing: bool,
    /// Its place in the order in which the port's connections began to end.
    pub(crate) ending: Option<u64>,
    /// A task waits for all data to be acknowledged. Without one, an ACK wakes nobody.
    pub(crate) awaits_acknowledgement: bool,
}

/// The tasks that can go on.
#[derive(Default)]
struct Wakeups {
    reader: Option<Waker>,
    writer: Option<Waker>,
    /// Those in [`Socket::lock_when`].
    others: bool,
    observer: Option<Arc<dyn Observer>>,
    is_readable: bool,
    is_writable: bool,
}

impl Wakeups {
    fn wake(self, socket: &Socket) {
        [self.reader, self.writer].into_iter().flatten().for_each(Waker::wake);
        if self.others {
            socket.changed.notify_waiters();
        }
        if let Some(observer) = self.observer {
            observer.on_events(self.is_readable, self.is_writable);
        }
    }
}

impl State {
    fn drain_events(&mut self) -> Wakeups {
        let mut wakeups = Wakeups::default();
        while let Some(event) = self.engine.poll_event() {
            match event {
                Event::Readable => {
                    (wakeups.reader, wakeups.is_readable) = (self.reader.take(), true)
                }
                Event::Writable => {
                    (wakeups.writer, wakeups.is_writable) = (self.writer.take(), true)
                }
                Event::Acknowledged if !self.awaits_acknowledgement => continue,
                Event::Acknowledged => self.awaits_acknowledgement = false,
                _ => {}
            }
            wakeups.others = true;
        }
        if wakeups.others {
            wakeups.observer = self.observer.clone();
        }
        wakeups
    }

    /// The error to give for a failed handshake. A timeout names the send that failed.
    pub(crate) fn explain(&mut self, error: ConnectError) -> Error {
        let Some(cause) = self.send_error.take().filter(|_| error == ConnectError::TimedOut) else {
            return error.into();
        };
        let kind = match cause.kind() {
            // These would say that it can never work, but a blackhole route gives `EINVAL` too.
            io::ErrorKind::InvalidInput
            | io::ErrorKind::Unsupported
            | io::ErrorKind::WouldBlock => io::ErrorKind::TimedOut,
            kind => kind,
        };
        io::Error::new(
            kind,
            format!("no answer within the connect timeout, and the last send failed: {cause}"),
        )
        .into()
    }

    /// Whether it is closing or closed, so that a new connection has the better claim to its place.
    pub(crate) fn is_ending(&self) -> bool {
        self.lifecycle != Lifecycle::Owned
            || self.is_owner_closing
            || self.engine.close_record().is_some()
    }

    /// Whether the close needs no more of the program's time.
    pub(crate) fn is_settled(&self) -> bool {
        self.lifecycle == Lifecycle::Detached
            || (self.engine.is_settled() && self.turn != Turn::Sending)
    }

    /// Whether the engine wants its timer sooner than the driver has set it.
    pub(crate) fn needs_earlier_timer(&self) -> bool {
        let deadline = self.engine.poll_timeout();
        deadline.is_some_and(|deadline| self.timer.is_none_or(|timer| deadline < timer))
    }

    /// Whether what was just written needs a turn, and does not leave with a batch whose timer is set.
    pub(crate) fn needs_turn_to_send(&self) -> bool {
        self.engine.held_until().zip(self.timer).is_none_or(|(held, timer)| held < timer)
    }

    pub(crate) fn wake_group(&self) {
        if let Some(task) = &self.group_task {
            task.notify_one();
        }
    }

    /// For when its owner will not use it again.
    pub(crate) fn release(&mut self) {
        if self.lifecycle == Lifecycle::Owned {
            self.lifecycle = Lifecycle::Released;
        }
    }

    /// For when the task that drives it stops early. What it has received stays readable.
    pub(crate) fn detach(&mut self) {
        self.engine.abandon(now());
        self.lifecycle = Lifecycle::Detached;
        self.wake_group();
    }

    /// Returns true if the caller has to put the socket in the run queue.
    pub(crate) fn enqueue(&mut self) -> bool {
        let is_new = self.turn == Turn::Idle && self.lifecycle != Lifecycle::Detached;
        if is_new {
            self.turn = Turn::Queued;
        }
        is_new
    }
}

impl Socket {
    pub(crate) fn new(engine: Engine) -> Arc<Self> {
        let id = engine.id();
        // Without a parent, since a connection outlives the task that happens to make it.
        let span = match &engine {
            Engine::Connection(it) => {
                tracing::debug_span!(parent: None, "srt", %id, peer = %it.remote_addr())
            }
            Engine::Group(it) => {
                tracing::debug_span!(parent: None, "srt_group", %id, kind = ?it.kind())
            }
        };
        let state = Mutex::new(State {
            engine,
            lifecycle: Lifecycle::Owned,
            turn: Turn::Idle,
            timer: None,
            reader: None,
            writer: None,
            observer: None,
            send_error: None,
            group_task: None,
            owner: None,
            is_owner_closing: false,
            ending: None,
            awaits_acknowledgement: false,
        });
        Arc::new(Self { id, span: AssertUnwindSafe(span), state, changed: Notify::new() })
    }

    /// Enters the connection's span too, so that whatever the engine logs is in it.
    pub(crate) fn lock(&self) -> Guard<'_> {
        Guard { socket: self, _span: Some(self.span.enter()), state: lock(&self.state) }
    }

    /// Locks it for its port to end it. A link has the reason of its closing group by then.
    pub(crate) fn lock_to_end(&self) -> Guard<'_> {
        let owner = self.lock().owner.as_ref().and_then(Weak::upgrade);
        if let Some(owner) = owner {
            owner.pass_reason_to(self);
        }
        self.lock()
    }

    /// For a group's task, which holds all its links at once and logs in the group's span.
    pub(crate) fn lock_outside_span(&self) -> Guard<'_> {
        Guard { socket: self, _span: None, state: lock(&self.state) }
    }

    /// Waits until `condition` gives a value, and keeps the lock that it did so under. Any number of
    /// tasks may wait at once.
    pub(crate) async fn lock_when<T>(
        &self,
        mut condition: impl FnMut(&mut State) -> Option<T>,
    ) -> (T, Guard<'_>) {
        loop {
            let changed = {
                let mut state = self.lock();
                if let Some(value) = condition(&mut state) {
                    return (value, state);
                }
                // Events mark changes, so the next has to count from what the condition saw.
                let wakeups = state.drain_events();
                let changed = self.changed.notified();
                drop(state);
                // If that wakes this task too, it finds no event the second time.
                wakeups.wake(self);
                changed
            };
            changed.await;
        }
    }

    pub(crate) async fn wait_for<T>(&self, condition: impl FnMut(&mut State) -> Option<T>) -> T {
        self.lock_when(condition).await.0
    }

    /// Has the waiting tasks look again, after a change that is no event of the engine's.
    pub(crate) fn wake_waiting(&self) {
        self.changed.notify_waiters();
    }

    pub(crate) async fn settled(&self) {
        self.wait_for(|state| state.is_settled().then_some(())).await;
    }
}

/// A locked socket.
pub(crate) struct Guard<'a> {
    socket: &'a Socket,
    state: MutexGuard<'a, State>,
    _span: Option<Entered<'a>>,
}

impl Guard<'_> {
    /// Unlocks, and then passes on the events so far. The next ones count from what was seen under the lock.
    pub(crate) fn unlock_and_report(mut self) {
        let (socket, wakeups) = (self.socket, self.drain_events());
        drop(self);
        wakeups.wake(socket);
    }

    /// Unlocks, and then wakes every task that can go on.
    pub(crate) fn unlock_and_wake(self) {
        let Self { socket, mut state, .. } = self;
        let mut wakeups = state.drain_events();
        // The engine's `Settled` comes too early: it cannot know when the kernel has its SHUTDOWN.
        if state.is_settled() {
            wakeups.writer = wakeups.writer.or(state.writer.take());
            wakeups.others = true;
        }
        drop(state);
        wakeups.wake(socket);
    }
}

impl Deref for Guard<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Guard<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
