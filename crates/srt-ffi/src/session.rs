//! A socket's connection, and the tasks that watch over it.

use std::{
    ffi::c_int,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use srt_socket::{CloseNotice, Connection, Mode, Stats, internal};
use tokio::{
    task::AbortHandle,
    time::{sleep, timeout},
};

use crate::{
    abi::{SRT_ERRNO::*, *},
    closing,
    epoll::DEFAULT_EVENTS,
    error::Result,
    lock,
    log::{self, Area, Level},
    port::Port,
    reasons,
    signal::flag,
    socket::{Phase, Socket, State},
    worker::offload,
};

/// How often losses are logged, and how long a socket stays broken before it is collected.
pub(crate) const TICK: Duration = Duration::from_secs(1);
/// For how many ticks unread data that nobody reads keeps a broken socket.
const UNREAD_TICKS: u32 = 60;

#[derive(Debug)]
pub(crate) struct Session {
    id: SRTSOCKET,
    pub(crate) connection: Connection,
    pub(crate) mode: Mode,
    pub(crate) began: Instant,
    /// That of the connection, or of a group's first link.
    pub(crate) port: Arc<Port>,
    is_end_claimed: AtomicBool,
    is_end_logged: AtomicBool,
    has_cut_message: AtomicBool,
    user_data_task: OnceLock<AbortHandle>,
    /// The losses that have been logged.
    logged: Mutex<[u64; 4]>,
}

impl Session {
    /// Makes `connection` that of `socket`, whose `state` this is. The caller then raises its signal.
    pub(crate) fn establish(
        socket: &Arc<Socket>,
        state: &mut State,
        connection: Connection,
        port: Arc<Port>,
        began: Instant,
    ) -> Arc<Self> {
        internal::observe(&connection, socket.signal.clone());
        // These were checked when they were set.
        state.options.apply_to(&connection).ok();
        let session = Arc::new(Self {
            id: socket.id,
            mode: connection.mode(),
            connection,
            began,
            port,
            is_end_claimed: AtomicBool::new(false),
            is_end_logged: AtomicBool::new(false),
            has_cut_message: AtomicBool::new(false),
            user_data_task: OnceLock::new(),
            logged: Mutex::default(),
        });
        state.phase = Phase::Connected(session.clone());
        state.readings = Default::default();
        state.add_task(session.port.worker.spawn(supervise(socket.clone(), session.clone())));
        deliver_user_data(socket, state);
        session
    }

    pub(crate) fn has_connected(&self) -> bool {
        internal::inspect(&self.connection, |engine| engine.handshake_result() == Some(Ok(())))
    }

    pub(crate) fn has_ended(&self) -> bool {
        internal::inspect(&self.connection, has_ended)
    }

    /// Notes that a message did not fit the program's buffer, and returns whether none had before.
    pub(crate) fn is_first_cut(&self) -> bool {
        !self.has_cut_message.swap(true, Relaxed)
    }

    pub(crate) fn require_open(&self) -> Result<()> {
        let record = self.connection.close_record();
        record.map_or(Ok(()), |record| Err(SRT_ECONNLOST.because(reasons::ending(&record))))
    }

    /// Programs give up at `SRT_EPOLL_ERR` without reading, so a reader gets it only after the last data.
    pub(crate) fn events(&self, has_reader: bool) -> c_int {
        let events = internal::inspect(&self.connection, |engine| {
            if has_ended(engine) && !(has_reader && engine.stats().receive_buffer_bytes > 0) {
                return DEFAULT_EVENTS;
            }
            flag(engine.is_readable(), SRT_EPOLL_IN) | flag(engine.is_writable(), SRT_EPOLL_OUT)
        });
        if events & SRT_EPOLL_ERR != 0 {
            self.log_end();
        }
        events
    }

    /// Logs why the connection has ended, once. Whoever tells the program of the end calls this first,
    /// since the program may then exit.
    pub(crate) fn log_end(&self) {
        let record = self.connection.close_record().filter(|_| !self.is_end_logged.load(Relaxed));
        let Some(record) = record else { return };
        self.log_losses();
        let (level, peer) = (reasons::level_of(&record), self.connection.remote_addr());
        if log::is_enabled(level, Area::Connection) {
            // A thread that comes second waits here until the line is out.
            log::exclusively(|| {
                if !self.is_end_claimed.swap(true, Relaxed) {
                    let text = format!("{peer}: {}", reasons::ending(&record));
                    log::write(level, Area::Connection, self.id, text);
                }
            });
        }
        self.skip_end_log();
    }

    pub(crate) fn skip_end_log(&self) {
        self.is_end_logged.store(true, Relaxed);
    }

    fn losses(&self) -> [u64; 4] {
        let Stats {
            packets_dropped,
            packets_expired,
            packets_undecryptable,
            user_data_dropped,
            ..
        } = self.connection.stats();
        // A program without the callback does not want any.
        let user_data = if self.user_data_task.get().is_some() { user_data_dropped } else { 0 };
        [packets_dropped, packets_expired, packets_undecryptable, user_data]
    }

    /// Logs what has been lost since the last time.
    pub(crate) fn log_losses(&self) {
        let mut logged = lock(&self.logged);
        let (now, stats) = (self.losses(), self.connection.stats());
        let before = std::mem::replace(&mut *logged, now);
        drop(logged);
        let not_received = match stats.receive_buffer_full {
            0 => "never arrived in time; a longer latency leaves more time to retransmit",
            _ => {
                "were not delivered; raise SRTO_RCVBUF and SRTO_FC, which were too small for the latency"
            }
        };
        let not_sent = match stats.peer_window_full {
            0 => {
                "were given up as too late to send; the path is too slow, or the latency too short"
            }
            _ => {
                "were given up as too late to send; the peer reads too slowly, or its buffer is too small"
            }
        };
        let texts = [
            (Area::Receiving, not_received),
            (Area::Sending, not_sent),
            (Area::Receiving, "could not be decrypted; compare the passphrases"),
            (Area::Receiving, "of user data were dropped; the callback is too slow"),
        ];
        for ((now, before), (area, text)) in now.into_iter().zip(before).zip(texts) {
            if now > before {
                log::write(
                    Level::Warning,
                    area,
                    self.id,
                    format!("{} packets {text}", now - before),
                );
            }
        }
    }
}

fn has_ended(engine: &srt_proto::Connection) -> bool {
    engine.close_record().is_some() || matches!(engine.handshake_result(), Some(Err(_)))
}

/// Logs the connection's losses and its end, and then collects the socket, as libsrt does unasked.
async fn supervise(socket: Arc<Socket>, session: Arc<Session>) {
    while timeout(TICK, session.connection.closed()).await.is_err() {
        if session.has_ended() && !session.has_connected() {
            return;
        } else if *lock(&session.logged) != session.losses() {
            let session = session.clone();
            offload(move || session.log_losses()).await;
        }
    }
    let (owner, ended) = (socket.clone(), session.clone());
    offload(move || {
        ended.log_end();
        if owner.group_kind.is_none() {
            owner.report_failure(&owner, SRT_ECONNLOST, -1);
        }
    })
    .await;
    // The program may connect its own group again.
    if socket.group_kind.is_some() && socket.lock().peer.is_none() {
        return;
    }

    let unread = || session.connection.stats().receive_buffer_bytes;
    let mut idle_ticks = 0;
    while let before @ 1.. = unread()
        && idle_ticks < UNREAD_TICKS
    {
        sleep(TICK).await;
        let is_due = internal::inspect(&session.connection, srt_proto::Connection::is_readable);
        idle_ticks = if is_due && unread() == before { idle_ticks + 1 } else { 0 };
    }
    // Reading the last data is no event of the engine's.
    socket.signal.raise(0);
    sleep(TICK).await;
    // The program's own close has to find the socket, in order to wait for the callback.
    while session.user_data_task.get().is_some_and(|task| !task.is_finished()) {
        sleep(TICK).await;
    }
    let left = unread();
    offload(move || {
        if left > 0 {
            let text =
                format!("{left} bytes were still unread a minute after the end, and are dropped");
            log::write(Level::Warning, Area::Receiving, socket.id, text);
        }
        closing::begin(&socket, CloseNotice::plain());
    })
    .await;
}

/// Starts the task that calls the user-data callback, if there is one. While that is slow, user data
/// waits in the engine's bounded queue.
pub(crate) fn deliver_user_data(socket: &Arc<Socket>, state: &mut State) {
    let (Phase::Connected(session), Some(_)) = (&state.phase, &state.callbacks.user_data) else {
        return;
    };
    if state.awaits_accept || session.user_data_task.get().is_some() {
        return;
    }
    let (socket, source) = (socket.clone(), session.clone());
    let task = session.port.worker.spawn(async move {
        while let Some(data) = source.connection.recv_user_data().await {
            let socket = socket.clone();
            offload(move || socket.call_back(|it| &it.user_data, |call| call(socket.id, &data)))
                .await;
        }
    });
    session.user_data_task.set(task.clone()).ok();
    state.add_task(task);
}
