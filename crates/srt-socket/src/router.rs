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
    link::{Link, LinkState},
    listener::{Admission, Rejection},
    lock, now,
};

const REJECTIONS_KEPT: usize = 64;

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) local_addr: SocketAddr,
    backlog_limit: usize,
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
    pub(crate) backlog: VecDeque<Arc<Link>>,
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
    pub(crate) fn register(&mut self, engine: srt_proto::Connection) -> Arc<Link> {
        let link = Link::new(engine);
        self.links.insert(link.id, link.clone());
        link
    }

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
            router: Mutex::new(router),
            inbox: Mutex::default(),
            listener_news: Notify::new(),
        }
    }

    pub(crate) fn router(&self) -> MutexGuard<'_, Router> {
        lock(&self.router)
    }

    /// Unlocks a link whose engine may have something to send, and has the driver look at it.
    pub(crate) fn schedule(&self, link: &Arc<Link>, mut state: MutexGuard<'_, LinkState>) {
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
        &self,
        router: &mut Router,
        now: Instant,
        incoming: Incoming,
        verdict: Result<Config, RejectCode>,
    ) {
        let (remote_addr, stream_id) =
            (incoming.remote_addr(), incoming.stream_id().map(str::to_owned));
        let has_room = router.backlog.len() < self.backlog_limit;
        let accepted = match verdict
            .and_then(|config| if has_room { Ok(config) } else { Err(RejectCode::BACKLOG) })
        {
            Ok(config) => router.engine.accept(now, incoming, config),
            Err(code) => {
                router.engine.reject(incoming, code);
                Err(code)
            }
        };
        match accepted {
            Ok(engine) => {
                let link = router.register(engine);
                self.schedule(&link, link.lock());
                router.backlog.push_back(link);
            }
            Err(code) => {
                tracing::debug!(%remote_addr, %code, "rejected a caller");
                if router.rejections.len() == REJECTIONS_KEPT {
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
