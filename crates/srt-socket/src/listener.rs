use std::{
    fmt,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};

use srt_proto::{CloseNotice, CloseReason, Config, ConnectError, Incoming, RejectCode, SocketId};

use crate::{
    Connection, Endpoint, Error,
    group::Registry,
    router::{Router, Shared},
};

/// Far longer than a caller waits by default.
const DECISION_TIMEOUT: Duration = Duration::from_secs(10);

type Decision = Pin<Box<dyn Future<Output = Result<Config, RejectCode>> + Send>>;
type Decider = Arc<dyn Fn(Request) -> Decision + Send + Sync>;

/// Hands out the connections that callers make to an [`Endpoint`].
///
/// Handshakes finish in the background. Dropping the listener closes the connections that it has not
/// handed out, with `DEADLSN`, and leaves the others alone.
#[derive(Debug)]
pub struct Listener {
    endpoint: Endpoint,
}

impl Listener {
    /// Listens on an endpoint of its own; see [`Endpoint::bind`].
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the address cannot be bound.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub fn bind(address: SocketAddr, config: Config) -> Result<Self, Error> {
        Endpoint::bind(address)?.listen(config)
    }

    pub(crate) fn new(endpoint: Endpoint, admission: Admission) -> Result<Self, Error> {
        match &mut *endpoint.shared().router() {
            Router { is_shut_down: true, .. } => return Err(Error::EndpointClosed),
            Router { admission: Some(_), .. } => return Err(Error::AlreadyListening),
            router => router.set_admission(Some(Arc::new(admission))),
        }
        Ok(Self { endpoint })
    }

    /// Waits for the next connection. One that has already ended still comes out, with its data and
    /// its reason. Cancel-safe.
    ///
    /// # Errors
    ///
    /// [`Error::EndpointClosed`], once the endpoint has shut down and no connection is left to hand out.
    pub async fn accept(&self) -> Result<Connection, Error> {
        let (link, bond) = self.wait_for(|router| router.backlog.pop_front()).await?;
        Ok(Connection::new(self.endpoint.clone(), link, bond))
    }

    /// Waits for the next caller that was turned down, for a wrong passphrase, another mode, a full
    /// backlog or by the application. As many are kept as the backlog holds, within 64 to 4,096. Cancel-safe.
    ///
    /// # Errors
    ///
    /// [`Error::EndpointClosed`], once the endpoint has shut down and none is left.
    pub async fn rejected(&self) -> Result<Rejection, Error> {
        self.wait_for(|router| router.rejections.pop_front()).await
    }

    async fn wait_for<T>(&self, take: impl Fn(&mut Router) -> Option<T>) -> Result<T, Error> {
        let outcome = |router: &mut Router| {
            take(router).map(Ok).or(router.is_shut_down.then_some(Err(Error::EndpointClosed)))
        };
        let shared = self.endpoint.shared();
        loop {
            let news = shared.listener_news.notified();
            if let Some(outcome) = outcome(&mut shared.router()) {
                return outcome;
            }
            news.await;
        }
    }

    /// The bound address.
    pub fn local_addr(&self) -> SocketAddr {
        self.endpoint.local_addr()
    }

    /// The endpoint that it listens on.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let shared = self.endpoint.shared();
        let mut router = shared.router();
        // The application's closure may own connections, so it is dropped outside the lock.
        let admission = router.admission.clone();
        router.set_admission(None);
        router.rejections.clear();
        let unaccepted = std::mem::take(&mut router.backlog);
        drop(router);
        drop(admission);

        for (link, _) in unaccepted {
            shared.discard(&link, CloseNotice::engine(CloseReason::DEADLSN));
        }
    }
}

/// A caller that asks to be let in; see [`Endpoint::listen_with`].
#[derive(Clone)]
pub struct Request {
    remote_addr: SocketAddr,
    stream_id: Option<String>,
    group_id: Option<SocketId>,
    groups: Registry,
}

impl Request {
    /// The caller's address. The caller has shown that it receives there.
    pub fn remote_addr(&self) -> SocketAddr {
        self.remote_addr
    }

    /// The caller's stream id, decoded lossily. Escape it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.stream_id.as_deref()
    }

    /// Whether the caller claims to be one more link of a group that has been let in by now. Such a link
    /// joins that group under the group's passphrase, and does not come out of [`Listener::accept`].
    ///
    /// Anyone on the path can claim this, and the group may end before the decision, which makes the
    /// caller a new one. So the settings that you return must be fit for a new caller.
    pub fn is_further_link(&self) -> bool {
        self.group_id.is_some_and(|id| self.groups.has(id, self.stream_id.clone()))
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("remote_addr", &self.remote_addr)
            .field("stream_id", &self.stream_id)
            .finish_non_exhaustive()
    }
}

/// A caller that was turned down; see [`Listener::rejected`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// The caller's address.
    pub remote_addr: SocketAddr,
    /// The caller's stream id, decoded lossily. Escape it before printing.
    pub stream_id: Option<String>,
    /// What the caller was told.
    pub code: RejectCode,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.remote_addr, ConnectError::Incompatible(self.code))
    }
}

/// How a listener decides on callers.
pub(crate) enum Admission {
    Everyone(Box<Config>),
    Ask(Decider),
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everyone(config) => f.debug_tuple("Everyone").field(config).finish(),
            Self::Ask(_) => f.write_str("Ask"),
        }
    }
}

/// Decides on a caller at once, or starts the task that does.
pub(crate) fn screen(shared: &Arc<Shared>, router: &mut Router, now: Instant, incoming: Incoming) {
    let Some(admission) = router.admission.clone() else {
        return shared.admit(router, now, incoming, Err(RejectCode::DOWN));
    };
    // The application would reject it for its missing stream id, which would hide the cause.
    if incoming.is_obsolete() {
        return shared.admit(router, now, incoming, Err(RejectCode::VERSION));
    }
    let decide = match &*admission {
        Admission::Everyone(config) => {
            return shared.admit(router, now, incoming, Ok(Config::clone(config)));
        }
        Admission::Ask(decide) => decide.clone(),
    };

    let shared = shared.clone();
    tokio::spawn(async move {
        let verdict = ask(decide, &incoming, shared.groups.clone()).await;
        let mut router = shared.router();
        let still_listening = !router.is_shut_down
            && router.admission.as_ref().is_some_and(|current| Arc::ptr_eq(current, &admission));
        let verdict = if still_listening { verdict } else { Err(RejectCode::DOWN) };
        shared.admit(&mut router, crate::now(), incoming, verdict);
    });
}

async fn ask(decide: Decider, incoming: &Incoming, groups: Registry) -> Result<Config, RejectCode> {
    let request = Request {
        remote_addr: incoming.remote_addr(),
        stream_id: incoming.stream_id().map(str::to_owned),
        group_id: incoming.group_id(),
        groups,
    };
    // A task of its own contains a panic in the application's code.
    let decision =
        tokio::spawn(tokio::time::timeout(DECISION_TIMEOUT, async move { decide(request).await }));
    decision.await.map_err(|_| RejectCode::ISE)?.map_err(|_| RejectCode::TIMEOUT)?
}
