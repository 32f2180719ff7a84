//! What a connection's handle and the driver share.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard},
    task::Waker,
    time::{Duration, Instant},
};

use srt_proto::{CloseNotice, CloseReason, SocketId};
use tokio::sync::Notify;

use crate::{lock, now};

/// Each connection has a lock of its own, so tasks on different connections never wait for each
/// other.
#[derive(Debug)]
pub(crate) struct Link {
    pub(crate) id: SocketId,
    state: Mutex<LinkState>,
    /// Signals each change of [`Milestones`].
    changed: Notify,
}

#[derive(Debug)]
pub(crate) struct LinkState {
    pub(crate) engine: srt_proto::Connection,
    pub(crate) reader: Option<Waker>,
    pub(crate) writer: Option<Waker>,
    /// The driver already has it on a list of work to do.
    queued: bool,
    /// Its entry in the driver's timers.
    pub(crate) armed_for: Option<Instant>,
    /// Nobody will use it again, so it can go once it is drained.
    pub(crate) abandoned: bool,
    /// Its entry among the closing connections.
    pub(crate) closing_place: Option<u64>,
    /// It has lost that place, and goes as soon as it has sent what is due.
    pub(crate) is_evicted: bool,
    /// The driver has stopped, or is done with it.
    pub(crate) orphaned: bool,
    /// The last datagram that the engine made is not yet with the kernel.
    pub(crate) sending: bool,
    /// Why the system will not send to a listener that we are calling.
    pub(crate) unreachable: Option<io::Error>,
    /// Wakes the task of the group that this is, or is a link of.
    pub(crate) group_task: Option<Arc<Notify>>,
    /// A task waits for all data to be acknowledged. That is no milestone, because on a live stream
    /// it would wake every waiting task at every ACK.
    pub(crate) awaits_acknowledgement: bool,
    announced: Milestones,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Milestones {
    handshake_over: bool,
    ended: bool,
    settled: bool,
    /// For reading and writing, of data and of user data.
    ready: [bool; 4],
}

impl LinkState {
    fn milestones(&self) -> Milestones {
        let engine = &self.engine;
        Milestones {
            ready: [
                engine.is_readable(),
                engine.is_writable(),
                engine.is_user_data_readable(),
                engine.is_user_data_writable(),
            ],
            handshake_over: engine.handshake_result().is_some(),
            ended: engine.close_record().is_some(),
            settled: self.is_settled(),
        }
    }

    /// Takes the milestones as announced, and returns whether waiting tasks have to hear of them.
    fn announce(&mut self) -> bool {
        let is_acknowledged =
            self.awaits_acknowledgement && self.engine.unacknowledged_bytes() == 0;
        self.awaits_acknowledgement &= !is_acknowledged;
        let milestones = self.milestones();
        std::mem::replace(&mut self.announced, milestones) != milestones || is_acknowledged
    }

    /// Whether the close needs no more of the program's time.
    pub(crate) fn is_settled(&self) -> bool {
        self.orphaned || (self.engine.is_settled() && !self.sending)
    }

    /// Whether the engine wants its timer sooner than the driver has set it.
    pub(crate) fn needs_earlier_timer(&self) -> bool {
        self.engine
            .poll_timeout()
            .is_some_and(|deadline| self.armed_for.is_none_or(|armed| deadline < armed))
    }

    pub(crate) fn tell_group(&self) {
        if let Some(task) = &self.group_task {
            task.notify_one();
        }
    }

    /// For when nothing will drive it any more.
    pub(crate) fn orphan(&mut self) {
        self.engine.abort(now(), CloseNotice::engine(CloseReason::CLEANUP));
        // No timer will release live messages from now on.
        self.engine.handle_timeout(now() + Duration::from_secs(3600));
        self.orphaned = true;
        self.tell_group();
    }

    /// Returns true if the caller has to put the link on a list of the driver's.
    pub(crate) fn enqueue(&mut self) -> bool {
        !std::mem::replace(&mut self.queued, true)
    }

    pub(crate) fn dequeue(&mut self) {
        self.queued = false;
    }
}

impl Link {
    pub(crate) fn new(engine: srt_proto::Connection) -> Arc<Self> {
        let id = engine.id();
        let state = LinkState {
            engine,
            reader: None,
            writer: None,
            queued: false,
            armed_for: None,
            abandoned: false,
            closing_place: None,
            is_evicted: false,
            orphaned: false,
            sending: false,
            unreachable: None,
            group_task: None,
            awaits_acknowledgement: false,
            announced: Milestones::default(),
        };
        Arc::new(Self { id, state: Mutex::new(state), changed: Notify::new() })
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, LinkState> {
        lock(&self.state)
    }

    /// Unlocks, and then wakes every task that can now go on.
    pub(crate) fn wake_tasks(&self, mut state: MutexGuard<'_, LinkState>) {
        let changed = state.announce();
        let [is_readable, is_writable, ..] = state.announced.ready;
        let wakers = [state.reader.take_if(|_| is_readable), state.writer.take_if(|_| is_writable)];
        drop(state);

        wakers.into_iter().flatten().for_each(Waker::wake);
        if changed {
            self.changed.notify_waiters();
        }
    }

    /// Waits for a condition that depends on the milestones alone, and keeps the lock that it held under.
    pub(crate) async fn lock_when<T>(
        &self,
        mut condition: impl FnMut(&mut LinkState) -> Option<T>,
    ) -> (T, MutexGuard<'_, LinkState>) {
        loop {
            let changed = {
                let mut state = self.lock();
                if let Some(value) = condition(&mut state) {
                    return (value, state);
                }
                // The next change has to count from what the condition saw.
                if state.announce() {
                    self.changed.notify_waiters();
                }
                self.changed.notified()
            };
            changed.await;
        }
    }

    pub(crate) async fn wait_for<T>(
        &self,
        condition: impl FnMut(&mut LinkState) -> Option<T>,
    ) -> T {
        self.lock_when(condition).await.0
    }

    pub(crate) async fn settled(&self) {
        self.wait_for(|state| state.is_settled().then_some(())).await;
    }
}
