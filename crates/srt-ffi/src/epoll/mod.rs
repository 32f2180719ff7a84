//! `srt_epoll`. A wait looks only at the sockets that have changed or were ready last time.

mod report;

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{c_int, c_short},
    io,
    os::fd::{AsRawFd, OwnedFd},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Wake, Waker},
    time::Instant,
};

use event_listener::{Event, EventListener};
use report::Report;
pub(crate) use report::{Array, Arrays, Events};
use rustc_hash::FxHashMap;
use rustix::event::{EventfdFlags, eventfd};

use crate::{
    abi::{SRT_EPOLL_FLAGS::*, SRT_ERRNO::*, *},
    error::Result,
    lock,
    signal::{flag, wait_for},
    socket::Socket,
    system,
};

pub(crate) const DEFAULT_EVENTS: c_int = SRT_EPOLL_IN | SRT_EPOLL_OUT | SRT_EPOLL_ERR;

#[derive(Debug, Default)]
pub(crate) struct Epoll {
    state: Mutex<State>,
    changed: Event,
}

#[derive(Debug, Default)]
struct State {
    subscriptions: FxHashMap<SRTSOCKET, Subscription>,
    /// The subscriptions that may be ready.
    candidates: BTreeSet<SRTSOCKET>,
    /// A wait begins here, after the last socket that it reported, so that a short array starves none.
    cursor: SRTSOCKET,
    /// Counts the changes, so that none is missed while a socket is looked at.
    version: u64,
    system_sockets: BTreeMap<SYSSOCKET, c_int>,
    flags: c_int,
    is_released: bool,
}

#[derive(Debug)]
struct Subscription {
    socket: Arc<Socket>,
    watched: c_int,
    is_edge_triggered: bool,
    /// The events that have been reported since they were last raised.
    reported: c_int,
    /// That of its latest change.
    version: u64,
}

impl Subscription {
    fn unreported(&mut self, holding: c_int) -> c_int {
        self.reported &= holding | SRT_EPOLL_UPDATE;
        // As in libsrt, a break is an edge of all three events, and gives them to whoever watches one.
        let is_new_break = holding & !self.reported & SRT_EPOLL_ERR != 0;
        let sees_break = holding & SRT_EPOLL_ERR != 0 && self.watched & DEFAULT_EVENTS != 0;
        let watched = self.watched | flag(sees_break, DEFAULT_EVENTS);
        let edges = if self.is_edge_triggered && !is_new_break { !0 } else { SRT_EPOLL_ETONLY };
        (holding | SRT_EPOLL_UPDATE) & watched & !(self.reported & edges)
    }
}

impl Epoll {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut lock(&self.state));
        self.changed.notify(usize::MAX);
        outcome
    }

    /// Adds a socket, or changes its events. Without any it is removed.
    pub(crate) fn update(self: &Arc<Self>, socket: &Arc<Socket>, events: c_int) -> Result<()> {
        let watched = events & SRT_EPOLL_EVENTTYPES;
        if events == 0 {
            self.remove(socket.id);
            return Ok(());
        } else if watched == 0 {
            return Err(SRT_EINVPARAM.because("the mask names no event"));
        } else if watched & SRT_EPOLL_IN != 0 {
            socket.expect_reads();
        }
        let subscription = Subscription {
            socket: socket.clone(),
            watched,
            is_edge_triggered: events.cast_unsigned() & SRT_EPOLL_ET != 0,
            reported: SRT_EPOLL_UPDATE,
            version: 0,
        };
        let insert = || drop(lock(&self.state).subscriptions.insert(socket.id, subscription));
        socket.signal.subscribe(self, insert).ok_or(SRT_EINVSOCK)?;
        self.raise(socket.id, 0);
        Ok(())
    }

    pub(crate) fn remove(&self, id: SRTSOCKET) {
        self.change(|state| (state.candidates.remove(&id), state.subscriptions.remove(&id)));
    }

    pub(crate) fn clear(&self) {
        self.change(|state| (state.candidates.clear(), std::mem::take(&mut state.subscriptions)));
    }

    pub(crate) fn release(&self) {
        lock(&self.state).is_released = true;
        self.clear();
    }

    /// Adds a system socket, or changes its events.
    pub(crate) fn update_system_socket(&self, descriptor: SYSSOCKET, events: c_int) -> Result<()> {
        let mut polled = [pollfd(descriptor, events)];
        system::poll(&mut polled, Some(Instant::now())).map_err(|it| SRT_ESYSOBJ.because_of(it))?;
        if descriptor < 0 || polled[0].revents & libc::POLLNVAL != 0 {
            return Err(SRT_EINVPARAM.because_of(io::Error::from_raw_os_error(libc::EBADF)));
        }
        self.change(|state| state.system_sockets.insert(descriptor, events));
        Ok(())
    }

    pub(crate) fn remove_system_socket(&self, descriptor: SYSSOCKET) {
        self.change(|state| state.system_sockets.remove(&descriptor));
    }

    /// 0 clears the flags, -1 leaves them, and any other value adds to them. Returns the old ones.
    pub(crate) fn set_flags(&self, flags: c_int) -> c_int {
        self.change(|state| {
            let new = match flags {
                0 => 0,
                -1 => state.flags,
                more => state.flags | more,
            };
            std::mem::replace(&mut state.flags, new)
        })
    }

    /// Returns whether it still watches the socket.
    pub(crate) fn raise(&self, id: SRTSOCKET, edges: c_int) -> bool {
        self.change(|state| {
            let Some(subscription) = state.subscriptions.get_mut(&id) else { return false };
            state.version += 1;
            subscription.version = state.version;
            subscription.reported &= !edges;
            state.candidates.insert(id);
            true
        })
    }

    /// Returns whether it has reported anything by the deadline.
    pub(crate) fn wait(&self, report: &mut impl Report, deadline: Option<Instant>) -> Result<bool> {
        let only_srt_sockets = || match self.check(report) {
            Ok(system_sockets) if !system_sockets.is_empty() => Some(Ok(false)),
            Ok(_) => self.report_sockets(report).then_some(Ok(true)),
            Err(error) => Some(Err(error)),
        };
        match wait_for(&self.changed, deadline, only_srt_sockets) {
            Some(Ok(false)) => self.wait_with_system_sockets(report, deadline),
            outcome => outcome.unwrap_or(Ok(false)),
        }
    }

    /// Fails if the wait cannot go on, and otherwise returns the system sockets to watch.
    fn check(&self, report: &impl Report) -> Result<Vec<libc::pollfd>> {
        let state = lock(&self.state);
        let has_flag = |flag: SRT_EPOLL_FLAGS| state.flags & flag as c_int != 0;
        let (has_sockets, has_system_sockets) =
            (!state.subscriptions.is_empty(), !state.system_sockets.is_empty());
        let (has_room, has_system_room) = report.has_room();
        let lacks_room =
            (has_sockets && !has_room) || (has_system_sockets && has_system_room != Some(true));
        if state.is_released {
            Err(SRT_EINVPOLLID.into())
        } else if !has_sockets && !has_system_sockets && !has_flag(SRT_EPOLL_ENABLE_EMPTY) {
            Err(SRT_EPOLLEMPTY.into())
        } else if has_system_sockets && has_system_room.is_none() {
            Err(SRT_EINVPARAM.because("system sockets need srt_epoll_wait"))
        } else if lacks_room && has_flag(SRT_EPOLL_ENABLE_OUTPUTCHECK) {
            Err(SRT_EINVPARAM.because("there is no array for the sockets"))
        } else {
            Ok(state.system_sockets.iter().map(|(&fd, &events)| pollfd(fd, events)).collect())
        }
    }

    fn report_sockets(&self, report: &mut impl Report) -> bool {
        let state = lock(&self.state);
        let ids =
            state.candidates.range(state.cursor..).chain(state.candidates.range(..state.cursor));
        let candidates: Vec<_> = ids.map(|id| state.subscriptions[id].socket.clone()).collect();
        let version = state.version;
        drop(state);

        let mut has_reported = false;
        for socket in candidates {
            let holding = socket.events();
            let state = &mut *lock(&self.state);
            let Some(subscription) = state.subscriptions.get_mut(&socket.id) else { continue };
            let events = subscription.unreported(holding);
            if events != 0 && report.socket(socket.id, events) {
                subscription.reported |= holding | events;
                (state.cursor, has_reported) = (socket.id.wrapping_add(1), true);
            } else if events == 0 && subscription.version <= version {
                state.candidates.remove(&socket.id);
            }
        }
        has_reported
    }

    fn wait_with_system_sockets(
        &self,
        report: &mut impl Report,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let failure = |error| SRT_ESYSOBJ.because_of(error);
        // A system socket that is ready but cannot be reported would end every wait at once.
        let mut unwanted = Vec::new();
        loop {
            let listener = self.changed.listen();
            let mut polled = self.check(report)?;
            polled.retain(|it| !unwanted.contains(&it.fd));
            let mut has_reported = self.report_sockets(report);
            if has_reported {
                system::poll(&mut polled, Some(Instant::now())).map_err(failure)?;
            } else {
                poll_until(listener, &mut polled, deadline).map_err(failure)?;
            }
            for libc::pollfd { fd, events, revents } in polled {
                let has = |event| events & event != 0 && revents & (event | BROKEN) != 0;
                let ready =
                    flag(has(libc::POLLIN), SRT_EPOLL_IN) | flag(has(libc::POLLOUT), SRT_EPOLL_OUT);
                if revents & libc::POLLNVAL != 0 {
                    self.remove_system_socket(fd);
                } else if report.system_socket(fd, ready) {
                    has_reported = true;
                } else if revents != 0 {
                    unwanted.push(fd);
                }
            }
            if has_reported || deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Ok(has_reported);
            }
        }
    }
}

const BROKEN: c_short = libc::POLLERR | libc::POLLHUP;

fn pollfd(fd: SYSSOCKET, events: c_int) -> libc::pollfd {
    let wanted = |event, polled| if events & event != 0 { polled } else { 0 };
    let events = wanted(SRT_EPOLL_IN, libc::POLLIN) | wanted(SRT_EPOLL_OUT, libc::POLLOUT);
    libc::pollfd { fd, events, revents: 0 }
}

struct EventFd(OwnedFd);

impl Wake for EventFd {
    fn wake(self: Arc<Self>) {
        rustix::io::write(&self.0, &1_u64.to_ne_bytes()).ok();
    }
}

/// Polls the descriptors, and stops early at a notification.
fn poll_until(
    mut listener: EventListener,
    descriptors: &mut Vec<libc::pollfd>,
    deadline: Option<Instant>,
) -> io::Result<()> {
    let notified = Arc::new(EventFd(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?));
    let waker = Waker::from(notified.clone());
    if Pin::new(&mut listener).poll(&mut Context::from_waker(&waker)).is_ready() {
        waker.wake();
    }
    descriptors.push(pollfd(notified.0.as_raw_fd(), SRT_EPOLL_IN));
    let outcome = system::poll(descriptors, deadline);
    descriptors.pop();
    outcome
}
