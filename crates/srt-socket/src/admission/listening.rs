//! An endpoint's listener and accept queue, which all its workers share.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Instant,
};

use srt_proto::{CloseNotice, CloseReason, Config};
use tokio::sync::Notify;

use super::{Policy, Registry, Rejection};
use crate::{bonding::Group, error::Error, lock, multiplexer::Multiplexer, socket::Socket};

/// One endpoint's listening side.
#[derive(Debug)]
pub(crate) struct Listening {
    /// One for each worker.
    pub(super) ports: Vec<Arc<Multiplexer>>,
    pub(crate) groups: Registry,
    pub(super) backlog_limit: usize,
    pub(super) queue: Mutex<AcceptQueue>,
    /// Signals a new connection or rejection, or the endpoint's shutdown.
    pub(super) changed: Notify,
}

#[derive(Debug, Default)]
pub(crate) struct AcceptQueue {
    /// Present while there is a listener.
    pub(super) policy: Option<Arc<Policy>>,
    /// What callers are told while a callback chooses the settings.
    advertised: Config,
    /// Connections that the application has not accepted yet.
    pub(crate) backlog: VecDeque<Accepted>,
    /// The latest callers that were rejected, oldest first.
    pub(crate) rejections: VecDeque<Rejection>,
    pub(super) is_shut_down: bool,
}

#[derive(Debug)]
pub(crate) struct Accepted {
    pub(crate) port: Arc<Multiplexer>,
    pub(crate) socket: Arc<Socket>,
    pub(crate) group: Option<Arc<Group>>,
}

impl Listening {
    pub(crate) fn new(
        ports: Vec<Arc<Multiplexer>>,
        backlog_limit: usize,
        groups: Registry,
    ) -> Arc<Self> {
        let (queue, changed) = Default::default();
        Arc::new(Self { ports, groups, backlog_limit, queue, changed })
    }

    pub(crate) fn listen(&self, policy: Policy) -> Result<(), Error> {
        let mut queue = lock(&self.queue);
        if queue.is_shut_down {
            return Err(Error::EndpointClosed);
        } else if queue.policy.is_some() {
            return Err(Error::AlreadyListening);
        }
        let advertised = match &policy {
            Policy::AcceptAll(config) => config,
            Policy::Callback(_) | Policy::Queue(_) => &queue.advertised,
        };
        for port in &self.ports {
            let engine = &mut port.router().engine;
            engine.set_listening(true);
            engine.advertise(advertised);
        }
        queue.policy = Some(Arc::new(policy));
        Ok(())
    }

    pub(crate) fn advertise(&self, length: Option<srt_proto::KeyLength>) {
        lock(&self.queue).advertised =
            length.into_iter().fold(Config::live(), Config::with_key_length);
    }

    /// Closes the connections that the application has not accepted.
    pub(crate) fn stop_listening(&self) {
        let mut queue = lock(&self.queue);
        self.ports.iter().for_each(|port| port.router().engine.set_listening(false));
        queue.rejections.clear();
        // The application's callback may own connections, so it is dropped outside the lock.
        let (_policy, backlog) = (queue.policy.take(), std::mem::take(&mut queue.backlog));
        drop(queue);

        for Accepted { port, socket, .. } in backlog {
            port.discard(&socket, CloseNotice::engine(CloseReason::DEADLSN));
        }
    }

    /// Admits nobody from here on, and then [shuts down](Multiplexer::shut_down) these workers.
    pub(crate) fn shut_down<'a>(
        &self,
        ports: impl IntoIterator<Item = &'a Arc<Multiplexer>>,
        end: fn(&mut srt_proto::Connection, Instant),
    ) -> Vec<Arc<Socket>> {
        lock(&self.queue).is_shut_down = true;
        let sockets = ports.into_iter().flat_map(|port| port.shut_down(end)).collect();
        self.changed.notify_waiters();
        sockets
    }

    /// Fails once the endpoint has shut down and there is nothing left to take.
    pub(crate) fn try_take<T>(
        &self,
        take: impl FnOnce(&mut AcceptQueue) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let mut queue = lock(&self.queue);
        match take(&mut queue) {
            None if queue.is_shut_down => Err(Error::EndpointClosed),
            taken => Ok(taken),
        }
    }

    pub(crate) async fn wait_for<T>(
        &self,
        take: impl Fn(&mut AcceptQueue) -> Option<T>,
    ) -> Result<T, Error> {
        loop {
            let changed = self.changed.notified();
            if let Some(taken) = self.try_take(&take)? {
                return Ok(taken);
            }
            changed.await;
        }
    }

    /// Takes every lock that the workers share for listening.
    #[cfg(all(test, target_os = "linux"))]
    pub(crate) fn lock_all(&self) -> impl Sized {
        (lock(&self.queue), self.groups.lock())
    }
}
