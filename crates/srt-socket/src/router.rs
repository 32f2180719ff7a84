//! What an endpoint's handles and its driver share.
//!
//! Locks are taken in this order: router, link, inbox.

use std::{
    collections::VecDeque,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    task::Waker,
    time::Instant,
};

use rustc_hash::FxHashMap;
use srt_proto::{CloseNotice, CloseReason, Config, Incoming, RejectCode, SocketId};
use tokio::sync::Notify;

use crate::{
    group::{Bond, Registry},
    link::{Link, LinkState},
    listener::{Admission, Rejection},
    lock, now,
};

/// As many rejections are kept as the backlog holds, within these bounds.
const FEWEST_REJECTIONS: usize = 64;
const MOST_REJECTIONS: usize = 4096;

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) local_addr: SocketAddr,
    backlog_limit: usize,
    pub(crate) groups: Registry,
    router: Mutex<Router>,
    inbox: Mutex<Inbox>,
    /// Signals a new connection or rejection, or the endpoint's shutdown.
    pub(crate) listener_news: Notify,
}

#[derive(Debug)]
pub(crate) struct Router {
    pub(crate) engine: srt_proto::Endpoint,
    pub(crate) links: FxHashMap<SocketId, Arc<Link>>,
    /// Present while there is a listener.
    pub(crate) admission: Option<Arc<Admission>>,
    /// Connections that the application has not accepted yet.
    pub(crate) backlog: VecDeque<(Arc<Link>, Option<Arc<Bond>>)>,
    /// The latest callers that were turned down, oldest first.
    pub(crate) rejections: VecDeque<Rejection>,
    pub(crate) is_shut_down: bool,
}

/// Work for the driver from other tasks.
#[derive(Debug, Default)]
struct Inbox {
    /// Holds each link at most once.
    links: Vec<Arc<Link>>,
    driver: Option<Waker>,
    /// No handle is left.
    abandoned: bool,
}

impl Router {
    pub(crate) fn set_admission(&mut self, admission: Option<Arc<Admission>>) {
        self.engine.set_listening(admission.is_some());
        match admission.as_deref() {
            Some(Admission::Everyone(config)) => self.engine.advertise(config),
            _ => self.engine.advertise(&Config::live()),
        }
        self.admission = admission;
    }
}

impl Shared {
    pub(crate) fn new(
        engine: srt_proto::Endpoint,
        local_addr: SocketAddr,
        backlog_limit: usize,
        groups: Registry,
    ) -> Self {
        let router = Router {
            engine,
            links: FxHashMap::default(),
            admission: None,
            backlog: VecDeque::new(),
            rejections: VecDeque::new(),
            is_shut_down: false,
        };
        Self {
            local_addr,
            backlog_limit,
            groups,
            router: Mutex::new(router),
            inbox: Mutex::default(),
            listener_news: Notify::new(),
        }
    }

    pub(crate) fn router(&self) -> MutexGuard<'_, Router> {
        lock(&self.router)
    }

    /// Gives a new connection to the driver.
    pub(crate) fn register(&self, router: &mut Router, engine: srt_proto::Connection) -> Arc<Link> {
        let link = Link::new(engine);
        router.links.insert(link.id, link.clone());
        self.schedule(&link, link.lock());
        link
    }

    /// Aborts a connection that nobody will use again.
    pub(crate) fn discard(&self, link: &Arc<Link>, notice: CloseNotice) {
        let mut state = link.lock();
        state.engine.abort(now(), notice);
        state.abandoned = true;
        state.tell_group();
        self.schedule(link, state);
    }

    /// Unlocks a link whose engine may have something to send, and has the driver look at it.
    pub(crate) fn schedule(&self, link: &Arc<Link>, mut state: MutexGuard<'_, LinkState>) {
        if state.engine.group_kind().is_some() {
            state.tell_group();
            return link.wake_tasks(state);
        }
        let is_new = !state.orphaned && state.enqueue();
        link.wake_tasks(state);
        if is_new {
            self.notify_driver(|inbox| inbox.links.push(link.clone()));
        }
    }

    pub(crate) fn wake_driver(&self) {
        self.notify_driver(|_| {});
    }

    pub(crate) fn abandon(&self) {
        self.notify_driver(|inbox| inbox.abandoned = true);
    }

    fn notify_driver(&self, change: impl FnOnce(&mut Inbox)) {
        let mut inbox = lock(&self.inbox);
        change(&mut inbox);
        let driver = inbox.driver.take();
        drop(inbox);
        if let Some(driver) = driver {
            driver.wake();
        }
    }

    /// Moves the scheduled links to `work`, and returns whether every handle is gone.
    pub(crate) fn take_inbox(&self, driver: &Waker, work: &mut VecDeque<Arc<Link>>) -> bool {
        let mut inbox = lock(&self.inbox);
        work.extend(inbox.links.drain(..));
        if !inbox.driver.as_ref().is_some_and(|known| known.will_wake(driver)) {
            inbox.driver = Some(driver.clone());
        }
        inbox.abandoned
    }

    /// Finishes a caller's handshake and queues the connection, or turns the caller down.
    pub(crate) fn admit(
        self: &Arc<Self>,
        router: &mut Router,
        now: Instant,
        incoming: Incoming,
        verdict: Result<Config, RejectCode>,
    ) {
        let (remote_addr, stream_id) =
            (incoming.remote_addr(), incoming.stream_id().map(str::to_owned));
        let has_room = router.backlog.len() < self.backlog_limit;
        let room = if has_room { Ok(()) } else { Err(RejectCode::BACKLOG) };
        let accepted = match (verdict, incoming.group_id(), room) {
            (Ok(config), Some(id), _) => (self.groups)
                .admit((self, router), now, (id, incoming), config, room)
                .map(|new| new.map(|bond| (bond.group.clone(), Some(bond)))),
            (Ok(config), None, Ok(())) => (router.engine.accept(now, incoming, config))
                .map(|engine| Some((self.register(router, engine), None))),
            (Err(code), ..) | (.., Err(code)) => {
                router.engine.reject(incoming, code);
                Err(code)
            }
        };
        match accepted {
            Ok(new) => router.backlog.extend(new),
            Err(code) => {
                tracing::debug!(%remote_addr, %code, "rejected a caller");
                if router.rejections.len()
                    == self.backlog_limit.clamp(FEWEST_REJECTIONS, MOST_REJECTIONS)
                {
                    router.rejections.pop_front();
                }
                router.rejections.push_back(Rejection { remote_addr, stream_id, code });
                self.wake_driver();
            }
        }
        self.listener_news.notify_waiters();
    }

    /// Stops listening and aborts every connection. Returns them.
    pub(crate) fn shut_down(&self) -> Vec<Arc<Link>> {
        let mut router = self.router();
        router.is_shut_down = true;
        router.engine.set_listening(false);
        let links: Vec<_> = router.links.values().cloned().collect();
        drop(router);

        self.listener_news.notify_waiters();
        for link in &links {
            let mut state = link.lock();
            state.engine.abort(now(), CloseNotice::engine(CloseReason::CLEANUP));
            self.schedule(link, state);
        }
        links
    }
}
