//! The SRT sockets that share one UDP port (draft-sharabayko-srt, 4.1 "Stream Multiplexing"), and the
//! queue through which their handles reach the driver. Each of an endpoint's workers has its own.

mod closing;

use std::{
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    ops::{Deref, Range},
    sync::{Arc, Mutex, MutexGuard},
    task::Waker,
    time::Instant,
};

pub(crate) use closing::Closing;
use rustc_hash::FxHashMap;
use srt_proto::{
    CloseNotice, CloseReason, CloseRecord, ConnectError, DatagramEvent, Incoming, RejectCode,
    Route, SocketId,
};
use tokio::sync::Notify;

use crate::{
    error::Error,
    lock, now,
    socket::{Engine, Guard, Lifecycle, Socket, State},
};

#[derive(Debug)]
pub(crate) struct Multiplexer {
    pub(crate) local_addr: SocketAddr,
    /// Its position among the endpoint's workers.
    pub(crate) worker: usize,
    closing: Arc<Closing>,
    router: Mutex<Router>,
    run_queue: Mutex<RunQueue>,
    /// Gets a permit when the driver has finished and closed the UDP socket.
    pub(crate) unbound: Notify,
}

/// What the port's lock guards. Every connection needs it, so nothing slow runs under it.
#[derive(Debug)]
pub(crate) struct Router {
    pub(crate) engine: srt_proto::Endpoint,
    sockets: FxHashMap<SocketId, Arc<Socket>>,
    /// Those that are closing or closed, by [`State::ending`].
    ending: BTreeMap<u64, Arc<Socket>>,
    is_shut_down: bool,
}

/// Work for the driver from other tasks.
#[derive(Debug, Default)]
struct RunQueue {
    /// Holds each socket at most once.
    sockets: Vec<Arc<Socket>>,
    driver: Option<Waker>,
    /// The [`Handle`] is gone.
    is_released: bool,
}

/// Where received datagrams go.
#[derive(Debug)]
pub(crate) enum Routed {
    /// Those at these positions in their batch.
    Socket(Arc<Socket>, Range<usize>),
    Listener(Incoming),
}

/// Keeps the driver running. Once it is dropped, the driver stops with its last socket.
#[derive(Debug)]
pub(crate) struct Handle(pub(crate) Arc<Multiplexer>);

impl Deref for Handle {
    type Target = Arc<Multiplexer>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.notify_driver(|queue| queue.is_released = true);
    }
}

impl Multiplexer {
    pub(crate) fn new(
        engine: srt_proto::Endpoint,
        local_addr: SocketAddr,
        worker: usize,
        closing: Arc<Closing>,
    ) -> Arc<Self> {
        let router = Router {
            engine,
            sockets: FxHashMap::default(),
            ending: BTreeMap::new(),
            is_shut_down: false,
        };
        let (run_queue, unbound) = Default::default();
        Arc::new(Self {
            local_addr,
            worker,
            closing,
            router: Mutex::new(router),
            run_queue,
            unbound,
        })
    }

    /// Takes the port's lock.
    pub(crate) fn router(&self) -> MutexGuard<'_, Router> {
        lock(&self.router)
    }

    /// Appends to `routed` where each datagram goes. The caller hands them over, outside the port's lock.
    pub(crate) fn route<'a>(
        &self,
        now: Instant,
        route: Route,
        datagrams: impl Iterator<Item = &'a [u8]>,
        routed: &mut Vec<Routed>,
    ) {
        let mut router = self.router();
        for (at, datagram) in datagrams.enumerate() {
            match (router.engine.handle(now, route, datagram), routed.last_mut()) {
                // A batch is nearly always for one socket, which is then locked once.
                (Some(DatagramEvent::Connection(id)), Some(Routed::Socket(socket, positions)))
                    if socket.id == id && positions.end == at =>
                {
                    positions.end += 1;
                }
                (Some(DatagramEvent::Connection(id)), _) => {
                    routed.push(Routed::Socket(router.sockets[&id].clone(), at..at + 1));
                }
                (Some(DatagramEvent::Incoming(caller)), _) => routed.push(Routed::Listener(caller)),
                _ => {}
            }
        }
    }

    /// Has the engine begin a handshake, and gives the new socket to the driver.
    pub(crate) fn connect(
        &self,
        begin: impl FnOnce(&mut srt_proto::Endpoint) -> Result<srt_proto::Connection, ConnectError>,
    ) -> Result<Arc<Socket>, Error> {
        let mut router = self.router();
        if router.is_shut_down {
            return Err(Error::EndpointClosed);
        }
        let engine = begin(&mut router.engine)?;
        Ok(self.insert(router, engine))
    }

    /// Gives a new connection to the driver. It takes the lock that the engine made the connection
    /// under, so that no datagram is routed to it before it can be found.
    pub(crate) fn insert(
        &self,
        mut router: MutexGuard<'_, Router>,
        engine: srt_proto::Connection,
    ) -> Arc<Socket> {
        let socket = Socket::new(Engine::Connection(engine));
        router.sockets.insert(socket.id, socket.clone());
        drop(router);
        self.schedule(&socket, socket.lock());
        socket
    }

    /// Rejects a caller, and returns `code`.
    pub(crate) fn reject(&self, incoming: Incoming, code: RejectCode) -> RejectCode {
        self.router().engine.reject(incoming, code);
        // What the engine has sent.
        if code == RejectCode::UNKNOWN { RejectCode::FALLBACK } else { code }
    }

    /// Stops routing to a connection.
    pub(crate) fn remove(&self, socket: &Socket, state: &State) {
        if let Some(key) = state.ending {
            self.closing.remove(key);
        }
        let mut router = self.router();
        if let Some(key) = state.ending {
            router.ending.remove(&key);
        }
        // After `make_room`, a new connection may have drawn its id.
        if router.sockets.get(&socket.id).is_some_and(|known| std::ptr::eq(&**known, socket)) {
            router.engine.remove(&state.engine);
            router.sockets.remove(&socket.id);
        }
    }

    /// Frees the place of a connection whose driver has stopped, for the other workers. Its close
    /// record can still be found.
    pub(crate) fn vacate(&self, state: &State) {
        if let Some(key) = state.ending {
            self.closing.remove(key);
        }
        self.router().engine.remove(&state.engine);
    }

    /// Offers a connection to [`make_room`](Self::make_room).
    pub(crate) fn mark_ending(&self, socket: &Arc<Socket>, state: &mut State) {
        state.ending.get_or_insert_with(|| {
            let key = self.closing.next_ending();
            self.router().ending.insert(key, socket.clone());
            key
        });
    }

    /// Lets a dropped connection's close go on. Returns the one to [`evict`](Self::evict) for it, if
    /// any, and its worker.
    pub(crate) fn linger(
        self: &Arc<Self>,
        socket: &Arc<Socket>,
        state: &mut State,
    ) -> Option<(Arc<Self>, Arc<Socket>)> {
        let key = state.ending?;
        state.lifecycle = Lifecycle::Lingering;
        let (port, oldest) = self.closing.insert(key, (Arc::downgrade(self), socket.clone()))?;
        Some((port.upgrade()?, oldest))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.router().engine.is_full()
    }

    /// If the port is full, frees the place of the connection that began to end first, on any of its
    /// `workers`. Peers decide how long a close takes, and must not keep callers out that way. Returns
    /// whether there is room. No more than the accept queue and the registry may be locked.
    pub(crate) fn make_room(&self, workers: &[Arc<Self>]) -> bool {
        while self.is_full() {
            let firsts = workers
                .iter()
                .filter_map(|port| Some((*port.router().ending.first_key_value()?.0, port)));
            let Some((key, port)) = firsts.min_by_key(|(key, _)| *key) else {
                return !self.is_full();
            };
            let Some(socket) = port.router().ending.remove(&key) else { continue };
            port.evict(&socket);
            let state = socket.lock();
            if state.lifecycle != Lifecycle::Detached {
                port.router().engine.remove(&state.engine);
            }
        }
        true
    }

    /// Cuts a close short. The connection sends its reason once, and goes.
    pub(crate) fn evict(&self, socket: &Arc<Socket>) {
        let mut state = socket.lock_to_end();
        if state.lifecycle != Lifecycle::Detached {
            tracing::debug!("the port needs room, so this close is cut short");
            state.lifecycle = Lifecycle::Evicted;
        }
        drop(state);
        self.discard(socket, CloseNotice::engine(CloseReason::RESOURCE));
    }

    pub(crate) fn is_shut_down(&self) -> bool {
        self.router().is_shut_down
    }

    pub(crate) fn len(&self) -> usize {
        self.router().sockets.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn close_record(&self, id: SocketId) -> Option<CloseRecord> {
        let router = self.router();
        let Some(socket) = router.sockets.get(&id).cloned() else {
            return router.engine.close_record(id).cloned();
        };
        drop(router);
        socket.lock().engine.close_record().cloned()
    }

    /// Aborts a connection that nobody will use again.
    pub(crate) fn discard(&self, socket: &Arc<Socket>, notice: CloseNotice) {
        let mut state = socket.lock();
        state.engine.abort(now(), notice);
        state.release();
        state.wake_group();
        self.schedule(socket, state);
    }

    /// Unlocks a socket that may have something to send, and has the task that drives it look.
    pub(crate) fn schedule(&self, socket: &Arc<Socket>, mut state: Guard<'_>) {
        if let Engine::Group(_) = state.engine {
            state.wake_group();
            return state.unlock_and_wake();
        }
        let is_new = state.enqueue();
        state.unlock_and_wake();
        if is_new {
            self.notify_driver(|queue| queue.sockets.push(socket.clone()));
        }
    }

    pub(crate) fn wake_driver(&self) {
        self.notify_driver(|_| {});
    }

    fn notify_driver(&self, change: impl FnOnce(&mut RunQueue)) {
        let mut queue = lock(&self.run_queue);
        change(&mut queue);
        let driver = queue.driver.take();
        drop(queue);
        if let Some(driver) = driver {
            driver.wake();
        }
    }

    /// Moves the scheduled sockets to `ready`, and returns whether the [`Handle`] is gone.
    pub(crate) fn take_scheduled(&self, driver: &Waker, ready: &mut VecDeque<Arc<Socket>>) -> bool {
        let mut queue = lock(&self.run_queue);
        ready.extend(queue.sockets.drain(..));
        if !queue.driver.as_ref().is_some_and(|known| known.will_wake(driver)) {
            queue.driver = Some(driver.clone());
        }
        queue.is_released
    }

    /// Takes every lock of this worker, and the one on closes that it shares.
    #[cfg(all(test, target_os = "linux"))]
    pub(crate) fn lock_all(&self) -> impl Sized {
        (lock(&self.closing.lingering), self.router(), lock(&self.run_queue))
    }

    /// Stops listening, refuses to connect from here on, and ends every connection. Returns them.
    pub(crate) fn shut_down(
        &self,
        end: fn(&mut srt_proto::Connection, Instant),
    ) -> Vec<Arc<Socket>> {
        let mut router = self.router();
        router.is_shut_down = true;
        router.engine.set_listening(false);
        let sockets: Vec<_> = router.sockets.values().cloned().collect();
        drop(router);

        for socket in &sockets {
            let mut state = socket.lock_to_end();
            end(&mut state.engine, now());
            self.schedule(socket, state);
        }
        sockets
    }
}
