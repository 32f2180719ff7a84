//! Admission: what a listener does with a caller's conclusion request (draft-sharabayko-srt, 4.3.1
//! "Caller-Listener Handshake"), and the accept queue that the caller then waits in.

mod caller;
mod listening;
mod registry;
mod request;

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};

pub use caller::{Caller, Membership};
use listening::AcceptQueue;
pub(crate) use listening::{Accepted, Listening};
use registry::Key;
pub(crate) use registry::Registry;
pub use request::{Rejection, Request};
use srt_proto::{Config, Connection, Incoming, RejectCode};
use tokio::sync::mpsc;

use crate::{bonding::Group, lock, multiplexer::Multiplexer, socket::Socket};

/// Far longer than a caller waits by default.
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(10);
/// During a link's key derivation its group may end, or begin with a link on another port. The
/// handshake response names the group, so it is then made again.
const ACCEPT_ATTEMPTS: usize = 3;
/// As many rejections are kept as the backlog holds, within these bounds.
const FEWEST_REJECTIONS: usize = 64;
const MOST_REJECTIONS: usize = 4096;

/// The settings to accept a caller with, or the code to reject it with.
type Decision = Result<Config, RejectCode>;
type Callback =
    Arc<dyn Fn(Request) -> Pin<Box<dyn Future<Output = Decision> + Send>> + Send + Sync>;

/// How a listener decides on callers.
pub(crate) enum Policy {
    AcceptAll(Box<Config>),
    /// The application decides, as with libsrt's listen callback.
    Callback(Callback),
    /// The application takes each caller from this queue, and answers it.
    Queue(mpsc::Sender<Caller>),
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AcceptAll(config) => f.debug_tuple("AcceptAll").field(config).finish(),
            Self::Callback(_) => f.write_str("Callback"),
            Self::Queue(_) => f.write_str("Queue"),
        }
    }
}

/// Admits the callers that reach one worker.
#[derive(Debug)]
pub(crate) struct Admission {
    port: Arc<Multiplexer>,
    shared: Arc<Listening>,
}

impl Admission {
    pub(crate) fn new(port: Arc<Multiplexer>, shared: Arc<Listening>) -> Arc<Self> {
        Arc::new(Self { port, shared })
    }

    /// Ends this worker's connections. The others keep theirs, but admit nobody: the listener would
    /// be deaf to some callers, and not know it.
    pub(crate) fn shut_down(&self, end: fn(&mut Connection, Instant)) -> Vec<Arc<Socket>> {
        self.shared.shut_down([&self.port], end)
    }

    /// Decides on a caller at once, or starts the task that does.
    pub(crate) fn on_incoming(self: &Arc<Self>, now: Instant, incoming: Incoming) {
        let policy = lock(&self.shared.queue).policy.clone();
        let decision = match policy.as_deref() {
            None => Err(RejectCode::DOWN),
            // The application would reject it for its missing stream id, which would hide the cause.
            Some(_) if incoming.is_obsolete() => Err(RejectCode::VERSION),
            Some(Policy::AcceptAll(config)) => Ok(Config::clone(config)),
            Some(Policy::Callback(callback)) => {
                let decision =
                    ask(callback.clone(), Request::new(&incoming, self.shared.groups.clone()));
                let this = self.clone();
                tokio::spawn(async move {
                    let decision = decision.await;
                    this.conclude(crate::now(), incoming, &policy, decision).ok();
                });
                return;
            }
            Some(Policy::Queue(callers)) => {
                return drop(callers.try_send(Caller::new(self.clone(), incoming, policy.clone())));
            }
        };
        self.conclude(now, incoming, &policy, decision).ok();
    }

    /// Answers the caller, and queues its connection or its rejection. `policy` made the decision.
    fn conclude(
        &self,
        now: Instant,
        incoming: Incoming,
        policy: &Option<Arc<Policy>>,
        decision: Decision,
    ) -> Result<Option<Membership>, RejectCode> {
        let remote_addr = incoming.remote_addr();
        let stream_id = incoming.stream_id().map(str::to_owned);
        let _span = tracing::debug_span!(parent: None, "srt_caller", peer = %remote_addr).entered();

        let accepted = match decision {
            Ok(config) => self.accept(now, incoming, policy, &config),
            Err(code) => {
                let code =
                    self.check(&lock(&self.shared.queue), policy, false).err().unwrap_or(code);
                Err(self.port.reject(incoming, code))
            }
        };
        if let Err(code) = accepted {
            tracing::debug!(%code, "rejected a caller");
            let rejections = &mut lock(&self.shared.queue).rejections;
            if rejections.len()
                == self.shared.backlog_limit.clamp(FEWEST_REJECTIONS, MOST_REJECTIONS)
            {
                rejections.pop_front();
            }
            rejections.push_back(Rejection { remote_addr, stream_id, code });
            self.port.wake_driver();
        }
        self.shared.changed.notify_waiters();
        accepted
    }

    /// Whether the listener with `policy` is still there and, if that is needed, has room in its backlog.
    fn check(
        &self,
        queue: &AcceptQueue,
        policy: &Option<Arc<Policy>>,
        needs_room: bool,
    ) -> Result<(), RejectCode> {
        if queue.is_shut_down
            || queue.policy.as_ref().map(Arc::as_ptr) != policy.as_ref().map(Arc::as_ptr)
        {
            Err(RejectCode::DOWN)
        } else if needs_room && queue.backlog.len() >= self.shared.backlog_limit {
            Err(RejectCode::BACKLOG)
        } else {
            Ok(())
        }
    }

    /// Derives the keys with nothing locked, and then locks and checks that all is as it was. On an
    /// error the caller has been answered.
    fn accept(
        &self,
        now: Instant,
        mut incoming: Incoming,
        policy: &Option<Arc<Policy>>,
        config: &Config,
    ) -> Result<Option<Membership>, RejectCode> {
        let key = Key::of(&incoming);
        for _ in 0..ACCEPT_ATTEMPTS {
            let has_room = self.port.make_room(&self.shared.ports);
            // A further link of a known group takes no place in the backlog.
            let known = key.as_ref().and_then(|key| self.shared.groups.lock().find(key));
            let check = |queue: &AcceptQueue| self.check(queue, policy, known.is_none());
            // `finish_accept` checks for room too, but only after the key derivation is paid for.
            let room = if has_room { Ok(()) } else { Err(RejectCode::RESOURCE) };
            let checked = check(&lock(&self.shared.queue)).and(room);
            let group = checked.and_then(|()| match (&known, &key) {
                (None, Some(_)) => srt_proto::Group::accept(now, &incoming, config.clone())
                    .map(|engine| Some(Group::new(engine, false))),
                _ => Ok(known.clone()),
            });
            let (mut accepting, group) = match group {
                Ok(Some(group)) => (group.prepare_link(incoming), Some(group)),
                Ok(None) => (incoming.prepare(config.clone()), None),
                Err(code) => return Err(self.port.reject(incoming, code)),
            };
            accepting.negotiate();

            let mut queue = lock(&self.shared.queue);
            let registry = key.as_ref().map(|key| (self.shared.groups.lock(), key));
            let found = registry.as_ref().and_then(|(groups, key)| groups.find(key));
            let is_same_group = found.as_ref().map(Arc::as_ptr) == known.as_ref().map(Arc::as_ptr);
            if !is_same_group || check(&queue).is_err() {
                incoming = accepting.into_incoming();
                continue;
            }
            // Another caller may have taken the room that was made. None can while the queue is locked.
            self.port.make_room(&self.shared.ports);
            let Some((group, (groups, key))) = group.zip(registry) else {
                let mut router = self.port.router();
                let engine = router.engine.finish_accept(now, accepting)?;
                let socket = self.port.insert(router, engine);
                queue.backlog.push_back(Accepted { port: self.port.clone(), socket, group: None });
                return Ok(None);
            };
            let link = group.accept_link(&self.port, now, accepting)?;
            let membership = Membership { group: group.socket.id, link };
            if known.is_none() {
                groups.spawn(key.clone(), &group);
                let (port, socket) = (self.port.clone(), group.socket.clone());
                queue.backlog.push_back(Accepted { port, socket, group: Some(group) });
            }
            return Ok(Some(membership));
        }
        Err(self.port.reject(incoming, RejectCode::RESOURCE))
    }
}

async fn ask(callback: Callback, request: Request) -> Decision {
    // A task of its own contains a panic in the application's code.
    let decision =
        tokio::spawn(tokio::time::timeout(
            CALLBACK_TIMEOUT,
            async move { callback(request).await },
        ));
    decision.await.map_err(|_| RejectCode::ISE)?.map_err(|_| RejectCode::TIMEOUT)?
}
