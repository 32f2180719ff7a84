//! An `SRTSOCKET`: a caller, a listener, an accepted connection, a group or one of its members.

use std::{
    collections::VecDeque,
    ffi::{CStr, c_int},
    fmt,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use srt_socket::{CloseRecord, GroupKind, KeyState, LinkId, Listener, RejectCode, UserData};
use tokio::task::AbortHandle;

use crate::{
    abi::{
        SRT_ERRNO::{self, *},
        SRT_SOCKOPT::*,
        SRT_SOCKSTATUS::{self, *},
        *,
    },
    epoll::DEFAULT_EVENTS,
    error::{Error, Result},
    library::{Pending, library},
    lock,
    options::Options,
    port::{Binding, Ports},
    session::Session,
    signal::{Signal, flag},
    stats::Readings,
    worker,
};

#[derive(Debug)]
pub(crate) struct Socket {
    pub(crate) id: SRTSOCKET,
    /// Present if it is a group.
    pub(crate) group_kind: Option<GroupKind>,
    pub(crate) signal: Arc<Signal>,
    /// The program reads it or waits to, so it is not shown as broken while data is left.
    has_reader: AtomicBool,
    /// Held while members are added.
    pub(crate) dialing: Mutex<()>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) phase: Phase,
    pub(crate) options: Options,
    pub(crate) binding: Option<Binding>,
    pub(crate) peer: Option<Peer>,
    pub(crate) reject_reason: Option<RejectCode>,
    pub(crate) callbacks: Callbacks,
    /// Lasts while its listen or user-data callback runs. One task calls each, so one runs at a time.
    pub(crate) running_callback: Weak<()>,
    /// Those that end with the socket.
    pub(crate) tasks: Vec<AbortHandle>,
    pub(crate) members: Vec<Arc<Socket>>,
    /// The one that accepted it.
    pub(crate) listener: Weak<Socket>,
    /// It is still in that listener's backlog, so the program does not know it yet.
    pub(crate) awaits_accept: bool,
    pub(crate) readings: Readings,
}

#[derive(Debug, Default)]
pub(crate) enum Phase {
    #[default]
    Idle,
    Listening(Backlog),
    /// The listen callback decides on it, or it is about to join its group.
    Admitting,
    Connecting,
    Failed(Failure),
    /// A group that this end calls is here from its first handshake on.
    Connected(Arc<Session>),
    Member(Member),
    Closed(Option<CloseRecord>),
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) error: Error,
    /// That of the key that the peer offered.
    pub(crate) key_state: KeyState,
    /// The call has returned the error, so the socket counts as opened again, and not as broken.
    pub(crate) was_blocking: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer {
    /// In the family of the socket's port.
    pub(crate) address: SocketAddr,
    /// Where a caller reached this end.
    pub(crate) local_ip: Option<IpAddr>,
    /// If it is a link of a group.
    pub(crate) group_kind: Option<GroupKind>,
}

#[derive(Debug)]
pub(crate) struct Backlog {
    /// Dropping it stops the listening.
    pub(crate) listener: Listener,
    pub(crate) limit: usize,
    pub(crate) sockets: VecDeque<Arc<Socket>>,
    pub(crate) has_had_caller: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) group: Weak<Socket>,
    /// The group gets a new one if it is connected again after it has ended.
    pub(crate) session: Arc<Session>,
    pub(crate) link: LinkId,
    pub(crate) token: c_int,
    pub(crate) has_connected: bool,
    /// The connect callback has returned. A blocking connect fails only then, as the program may exit.
    pub(crate) is_end_reported: bool,
    pub(crate) end: Option<(Error, Option<CloseRecord>)>,
}

/// Takes the caller's socket, address and stream id, and returns whether to let it in.
pub(crate) type ListenCallback = Arc<dyn Fn(SRTSOCKET, SocketAddr, &CStr) -> bool + Send + Sync>;
/// Takes the socket that has failed, its peer's address and its token.
pub(crate) type ConnectCallback =
    Arc<dyn Fn(SRTSOCKET, SRT_ERRNO, SocketAddr, c_int) + Send + Sync>;
pub(crate) type UserDataCallback = Arc<dyn Fn(SRTSOCKET, &UserData) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Callbacks {
    pub(crate) listen: Option<ListenCallback>,
    pub(crate) connect: Option<ConnectCallback>,
    pub(crate) user_data: Option<UserDataCallback>,
}

impl fmt::Debug for Callbacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callbacks").finish_non_exhaustive()
    }
}

impl State {
    /// The connection that it is, or is a member of.
    pub(crate) fn any_session(&self) -> Option<&Arc<Session>> {
        match &self.phase {
            Phase::Connected(session) | Phase::Member(Member { session, .. }) => Some(session),
            _ => None,
        }
    }

    /// The connection to read and write.
    pub(crate) fn session(&self) -> Result<Arc<Session>> {
        match &self.phase {
            Phase::Connected(session) => Ok(session.clone()),
            Phase::Member(_) => {
                Err(SRT_EINVOP.because("a member carries only what its group does"))
            }
            Phase::Failed(it) => Err(Error { code: SRT_ENOCONN, ..it.error.clone() }),
            Phase::Closed(_) => Err(SRT_ECONNLOST.because("this end closed the socket")),
            _ => Err(SRT_ENOCONN.into()),
        }
    }

    pub(crate) fn add_task(&mut self, task: AbortHandle) {
        self.tasks.retain(|task| !task.is_finished());
        self.tasks.push(task);
    }
}

impl Socket {
    pub(crate) fn new(group_kind: Option<GroupKind>, state: State) -> Arc<Self> {
        library().insert_socket(group_kind.is_some(), |id| Self {
            id,
            group_kind,
            signal: Signal::new(id),
            has_reader: AtomicBool::new(false),
            dialing: Mutex::new(()),
            state: Mutex::new(state),
        })
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn expect_reads(&self) {
        self.has_reader.store(true, Relaxed);
    }

    /// Fails for a group, whose members have the ports.
    pub(crate) fn require_single(&self) -> Result<()> {
        self.group_kind.map_or(Ok(()), |_| Err(SRT_EINVSOCK.because("a group cannot do that")))
    }

    /// Gives it the port that `open` makes with its options.
    pub(crate) fn bind(
        &self,
        open: impl FnOnce(&mut Ports, &Options) -> Result<Binding>,
    ) -> Result<Binding> {
        self.require_single()?;
        let check = |state: &State| match (&state.phase, &state.binding) {
            (Phase::Idle, None) => Ok(()),
            (Phase::Closed(_), _) => Err(Error::from(SRT_ESCLOSED)),
            _ => Err(SRT_EINVOP.because("the socket is already bound")),
        };
        let state = self.lock();
        check(&state)?;
        let options = state.options.clone();
        drop(state);
        let binding = open(&mut lock(&library().ports), &options)?;
        let mut state = self.lock();
        check(&state)?;
        Ok(state.binding.insert(binding).clone())
    }

    pub(crate) fn bind_to(&self, address: SocketAddr) -> Result<()> {
        self.bind(|ports, options| {
            ports.bind(address, options.udp(), options.is_on(SRTO_REUSEADDR))
        })
        .map(drop)
    }

    /// The epoll events that hold now. Nothing may be locked.
    pub(crate) fn events(&self) -> c_int {
        let session = match &self.lock().phase {
            Phase::Connected(session) => session.clone(),
            // As in libsrt. OBS and older ffmpeg wait for a listener to turn writable.
            Phase::Listening(backlog) => {
                return flag(!backlog.sockets.is_empty(), SRT_EPOLL_IN)
                    | flag(backlog.has_had_caller, SRT_EPOLL_OUT);
            }
            Phase::Failed(failure) => return flag(!failure.was_blocking, DEFAULT_EVENTS),
            Phase::Member(Member { end: Some(_), .. }) => return DEFAULT_EVENTS,
            Phase::Member(member) => return flag(member.has_connected, SRT_EPOLL_OUT),
            _ => return 0,
        };
        session.events(self.has_reader.load(Relaxed))
    }

    /// Nothing may be locked.
    pub(crate) fn status(&self) -> SRT_SOCKSTATUS {
        let state = self.lock();
        let session = match &state.phase {
            Phase::Idle if self.group_kind.is_some() => return SRTS_BROKEN,
            Phase::Idle if state.binding.is_some() => return SRTS_OPENED,
            Phase::Idle => return SRTS_INIT,
            Phase::Failed(failure) if failure.was_blocking => return SRTS_OPENED,
            Phase::Listening(_) => return SRTS_LISTENING,
            Phase::Failed(..) | Phase::Member(Member { end: Some(_), .. }) => return SRTS_BROKEN,
            Phase::Member(Member { has_connected: true, .. }) => return SRTS_CONNECTED,
            Phase::Admitting | Phase::Connecting | Phase::Member(_) => return SRTS_CONNECTING,
            Phase::Closed(_) => return SRTS_CLOSED,
            Phase::Connected(session) => session.clone(),
        };
        drop(state);
        if session.events(self.has_reader.load(Relaxed)) & SRT_EPOLL_ERR != 0 {
            SRTS_BROKEN
        } else if session.has_connected() {
            SRTS_CONNECTED
        } else {
            SRTS_CONNECTING
        }
    }

    pub(crate) fn close_record(&self) -> Option<CloseRecord> {
        match &self.lock().phase {
            Phase::Connected(session) => session.connection.close_record(),
            Phase::Member(member) => member.end.as_ref()?.1.clone(),
            Phase::Closed(record) => record.clone(),
            _ => None,
        }
    }

    /// The bound address. Of a wildcard, a connected socket gives the address that its peer sees.
    pub(crate) fn local_address(&self) -> Result<SocketAddr> {
        let state = self.lock();
        let port = state.binding.as_ref().ok_or(SRT_ENOCONN)?;
        let bound = port.endpoint.local_addr();
        let route = |peer: Peer| {
            // Connecting a UDP socket sends nothing.
            let probe = std::net::UdpSocket::bind(crate::port::any_for(peer.address)).ok()?;
            probe.connect(peer.address).and_then(|()| probe.local_addr()).ok().map(|it| it.ip())
        };
        let peer = state.peer.filter(|_| bound.ip().is_unspecified());
        let ip = peer.and_then(|peer| peer.local_ip.or_else(|| route(peer)));
        Ok(ip.map_or(bound, |ip| port.in_own_family((ip, bound.port()).into())))
    }

    pub(crate) fn peer_address(&self) -> Result<SocketAddr> {
        let state = self.lock();
        let peer = state.peer.filter(|_| {
            matches!(state.phase, Phase::Admitting | Phase::Connected(_) | Phase::Member(_))
        });
        Ok(peer.ok_or(SRT_ENOCONN)?.address)
    }

    /// Runs the callback that `choose` picks, unless the socket is closed.
    pub(crate) fn call_back<F: ?Sized, T>(
        &self,
        choose: impl FnOnce(&Callbacks) -> &Option<Arc<F>>,
        call: impl FnOnce(&F) -> T,
    ) -> Option<T> {
        let mut state = self.lock();
        let callback = choose(&state.callbacks).clone()?;
        let (_running, watch) = Pending::new();
        state.running_callback = watch;
        drop(state);
        Some(call(&callback))
    }

    /// Changes the callbacks, and waits for one that is running, whose opaque pointer the program may
    /// free next. Callbacks do not wait for one another, which could deadlock.
    pub(crate) fn change_callbacks(&self, change: impl FnOnce(&mut Callbacks)) {
        let mut state = self.lock();
        change(&mut state.callbacks);
        let running = state.running_callback.clone();
        drop(state);
        if worker::may_wait() {
            Pending::wait(&running, None);
        }
    }

    /// Tells the connect callback that `failed`, which is this socket or a member of it, has failed.
    /// As in libsrt, a close does not wait for this.
    pub(crate) fn report_failure(&self, failed: &Self, code: SRT_ERRNO, token: c_int) {
        let peer = failed.lock().peer;
        let callback = self.lock().callbacks.connect.clone();
        if let Some((callback, peer)) = callback.zip(peer) {
            callback(failed.id, code, peer.address, token);
        }
    }
}
