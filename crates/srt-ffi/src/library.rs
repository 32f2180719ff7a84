//! What the whole process shares: the ids, the ports, and the count of `srt_startup` calls.

use std::{
    collections::VecDeque,
    ffi::c_int,
    hash::{BuildHasher, RandomState},
    sync::{
        Arc, Mutex, Once, OnceLock, Weak,
        atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::*},
    },
    time::{Duration, Instant},
};

use event_listener::Event;
use rustc_hash::FxHashMap;
use srt_socket::{CloseNotice, CloseReason, CloseRecord};

use crate::{
    abi::{SRT_ERRNO::*, SRT_SOCKSTATUS, SRTGROUP_MASK, SRTSOCKET},
    closing::{self, Closings},
    epoll::Epoll,
    error::Result,
    lock,
    port::Ports,
    signal::wait_for,
    socket::Socket,
    system,
    worker::Workers,
};

/// How many closed sockets keep their reasons.
const HISTORY: usize = 1024;
/// How long a closed socket is `SRTS_CLOSED`.
const CLOSED_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Library {
    starts: Mutex<usize>,
    pub(crate) ports: Mutex<Ports>,
    sockets: Mutex<FxHashMap<SRTSOCKET, Arc<Socket>>>,
    epolls: Mutex<FxHashMap<c_int, Arc<Epoll>>>,
    last_socket: AtomicI32,
    last_epoll: AtomicI32,
    pub(crate) last_token: AtomicI32,
    /// Oldest first.
    history: Mutex<VecDeque<Closed>>,
    pub(crate) closings: Closings,
    /// Held while a link of a caller's group is accepted.
    pub(crate) joining: Mutex<()>,
    /// Held while a line is logged.
    pub(crate) log: Mutex<()>,
    pub(crate) is_exiting: AtomicBool,
    /// Signals that a [`Pending`] is gone.
    finished: Event,
    /// That of a forked child.
    next: OnceLock<Box<Self>>,
}

#[derive(Debug)]
struct Closed {
    id: SRTSOCKET,
    time: Instant,
    record: Option<CloseRecord>,
}

/// How many forks this process is from the one that first used the library.
static FORKS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn library() -> &'static Library {
    static FIRST: OnceLock<Box<Library>> = OnceLock::new();
    let first = FIRST.get_or_init(Library::new);
    (0..FORKS.load(Relaxed)).fold(first, |parent, _| parent.next.get_or_init(Library::new))
}

/// The child has none of the threads, and any lock may be held. So it starts afresh, and leaves the
/// connections to the parent.
extern "C" fn in_forked_child() {
    FORKS.fetch_add(1, Relaxed);
}

/// Peers hear of a normal exit. The threads go on, since a later exit handler may still call.
extern "C" fn at_exit() {
    let _ = std::panic::catch_unwind(|| {
        let library = library();
        library.is_exiting.store(true, Relaxed);
        library.close(library.open_sockets());
    });
}

impl Library {
    fn new() -> Box<Self> {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| system::register(at_exit, in_forked_child));
        // As in libsrt, the ids of two processes are unlikely to meet in a log.
        let last_socket = AtomicI32::new(RandomState::new().hash_one(0) as i32);
        Box::new(Self { last_socket, ..Self::default() })
    }

    /// Returns whether it had been started before.
    pub(crate) fn start(&self) -> bool {
        let mut starts = lock(&self.starts);
        *starts += 1;
        *starts > 1
    }

    /// For a program that makes a socket without `srt_startup`.
    pub(crate) fn start_once(&self) {
        let mut starts = lock(&self.starts);
        *starts = 1.max(*starts);
    }

    /// The last call closes all sockets, and stops the threads.
    pub(crate) fn clean_up(&self) {
        let mut starts = lock(&self.starts);
        *starts = starts.saturating_sub(1);
        if *starts > 0 {
            return;
        }
        let sockets = self.open_sockets();
        let workers: Workers = std::mem::take(&mut lock(&self.ports).workers);
        // Another thread, or a callback, may start the library again meanwhile.
        drop(starts);
        self.close(sockets);
        if !self.is_exiting.load(Relaxed) {
            workers.stop();
            lock(&self.ports).forget_ended();
        }
    }

    fn close(&self, mut sockets: Vec<Arc<Socket>>) {
        // Groups go first, so that they can still deliver over their members.
        sockets.sort_by_key(|socket| socket.group_kind.is_none());
        for socket in &sockets {
            closing::begin(socket, CloseNotice::engine(CloseReason::CLEANUP));
        }
        self.closings.finish();
    }

    pub(crate) fn open_sockets(&self) -> Vec<Arc<Socket>> {
        lock(&self.sockets).values().cloned().collect()
    }

    pub(crate) fn insert_socket(
        &self,
        is_group: bool,
        make: impl FnOnce(SRTSOCKET) -> Socket,
    ) -> Arc<Socket> {
        let mut sockets = lock(&self.sockets);
        let id = loop {
            let number = self.last_socket.fetch_sub(1, Relaxed) & (SRTGROUP_MASK - 1);
            let id = if is_group { number | SRTGROUP_MASK } else { number };
            if number != 0 && !sockets.contains_key(&id) {
                break id;
            }
        };
        sockets.entry(id).or_insert(Arc::new(make(id))).clone()
    }

    pub(crate) fn socket(&self, id: SRTSOCKET) -> Result<Arc<Socket>> {
        let socket = lock(&self.sockets).get(&id).cloned();
        socket.ok_or_else(|| match self.close_record(id) {
            Ok(Some(record)) => SRT_EINVSOCK.because(crate::reasons::ending(&record)),
            _ => SRT_EINVSOCK.into(),
        })
    }

    pub(crate) fn remove_socket(&self, id: SRTSOCKET, record: Option<CloseRecord>) {
        let mut history = lock(&self.history);
        if history.len() == HISTORY {
            // A flood of refused callers must not push the reasons out.
            let oldest = history.iter().position(|closed| closed.record.is_none());
            history.remove(oldest.filter(|&at| at < HISTORY / 2).unwrap_or(0));
        }
        history.push_back(Closed { id, time: Instant::now(), record });
        drop(history);
        let _socket = lock(&self.sockets).remove(&id);
    }

    /// For an id that is not that of an open socket.
    pub(crate) fn state_of_closed(&self, id: SRTSOCKET) -> SRT_SOCKSTATUS {
        match lock(&self.history).iter().rfind(|closed| closed.id == id) {
            Some(closed) if closed.time.elapsed() < CLOSED_PERIOD => SRT_SOCKSTATUS::SRTS_CLOSED,
            _ => SRT_SOCKSTATUS::SRTS_NONEXIST,
        }
    }

    /// Of an open socket, or of one in the history. `None` if no connection of its has ended.
    pub(crate) fn close_record(&self, id: SRTSOCKET) -> Result<Option<CloseRecord>> {
        let socket = lock(&self.sockets).get(&id).cloned();
        if let Some(socket) = socket {
            return Ok(socket.close_record());
        }
        let history = lock(&self.history);
        Ok(history.iter().rfind(|closed| closed.id == id).ok_or(SRT_EINVSOCK)?.record.clone())
    }

    pub(crate) fn create_epoll(&self) -> c_int {
        let mut epolls = lock(&self.epolls);
        loop {
            let id = self.last_epoll.fetch_add(1, Relaxed) & c_int::MAX;
            if id != 0 && !epolls.contains_key(&id) {
                epolls.insert(id, Arc::default());
                return id;
            }
        }
    }

    pub(crate) fn epoll(&self, id: c_int) -> Result<Arc<Epoll>> {
        Ok(lock(&self.epolls).get(&id).cloned().ok_or(SRT_EINVPOLLID)?)
    }

    pub(crate) fn release_epoll(&self, id: c_int) -> Result<()> {
        let epoll = lock(&self.epolls).remove(&id);
        epoll.ok_or(SRT_EINVPOLLID)?.release();
        Ok(())
    }
}

/// Stands for something under way, whose end a thread can wait for. It also ends if the task that
/// holds it is dropped.
#[derive(Debug)]
pub(crate) struct Pending(Option<Arc<()>>);

impl Pending {
    pub(crate) fn new() -> (Self, Weak<()>) {
        let token = Arc::new(());
        let watch = Arc::downgrade(&token);
        (Self(Some(token)), watch)
    }

    /// Lasts until `task` has finished or been dropped.
    pub(crate) fn until(self, task: impl Future<Output = ()>) -> impl Future<Output = ()> {
        // A tuple is dropped in order, polled or not.
        let both = (Box::pin(task), self);
        async move {
            let mut both = both;
            both.0.as_mut().await;
        }
    }

    /// Returns whether it has ended.
    pub(crate) fn wait(watch: &Weak<()>, deadline: Option<Instant>) -> bool {
        wait_for(&library().finished, deadline, || (watch.strong_count() == 0).then_some(()))
            .is_some()
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.0 = None;
        library().finished.notify(usize::MAX);
    }
}
