//! An SRT source or sink, through all of its connections.

mod backoff;
mod links;
mod listeners;

use std::{
    future::pending,
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use closecode::{CloseCode, CloseInfo, Connection as _, Error, Origin};
use closecode_srt::{Connection, connect_error};
use futures::future::join_all;
use srt_socket::{CloseNotice, LinkInfo, Mode, Role, Url};
use tokio::{
    join, select,
    sync::watch,
    time::{sleep, timeout},
};

use self::{backoff::Backoff, listeners::Listeners};
use crate::{ConnectionInfo, Ending, Event, Side, ending::cannot, lock, pipe::Shared};

/// How long after its play time the end of a live stream may hold up a stop.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// The connection in use. The accept hook and the monitor look at it from other tasks.
pub(crate) type Current = watch::Sender<Option<Arc<Connection>>>;

pub(crate) struct SrtSide<'a> {
    shared: &'a Shared<'a>,
    side: Side,
    url: &'a Url,
    /// A listener's stay open between connections.
    listeners: Option<Listeners>,
    current: &'a Current,
    /// Its links as they were last reported.
    known_links: Mutex<Vec<LinkInfo>>,
    connected_at: Mutex<Option<Instant>>,
    backoff: Mutex<Backoff>,
}

impl<'a> SrtSide<'a> {
    /// Binds and announces a listener. The other roles have nothing to do yet.
    pub(crate) async fn open(
        shared: &'a Shared<'a>,
        side: Side,
        url: &'a Url,
    ) -> Result<Self, Ending> {
        let (current, mut listeners) = (shared.state.current(side), None);
        if url.role() == Role::Listener {
            let failed = |error| Ending::CannotOpen {
                side,
                error: cannot(format!("listen on {url}"), error),
            };
            listeners = Some(Listeners::bind(url, current).await.map_err(failed)?);
        }
        let bound = listeners.iter().flat_map(Listeners::local_addrs);
        let announce =
            |local_addr| shared.emit(Event::Listening { side, local_addr, is_srt: true });
        join_all(bound.map(announce).collect::<Vec<_>>()).await;
        let (known_links, connected_at, backoff) = Default::default();
        Ok(Self { shared, side, url, listeners, current, known_links, connected_at, backoff })
    }

    pub(crate) fn connection(&self) -> Option<Arc<Connection>> {
        self.current.borrow().clone()
    }

    /// Reports link changes and refuses other callers, for ever.
    pub(crate) async fn watch(&self) {
        let refusals = async {
            if let Some(listeners) = &self.listeners {
                listeners.report_rejections(self.shared, self.side).await;
            }
        };
        let connections = async {
            let mut changes = self.current.subscribe();
            changes.mark_changed();
            while changes.changed().await.is_ok() {
                let Some(connection) = self.connection() else { continue };
                let others = async {
                    if let Some(listeners) = &self.listeners {
                        listeners.refuse_others(connection.srt(), self.shared, self.side).await;
                    }
                };
                join!(others, self.follow_links(connection.srt()));
            }
        };
        join!(refusals, connections);
    }

    async fn follow_links(&self, connection: &srt_socket::Connection) {
        let mut seen = Vec::new();
        loop {
            seen = select! {
                biased;
                _ = connection.closed() => return,
                links = connection.links_changed(&seen) => links,
            };
            self.report_links().await;
        }
    }

    /// Queues the changes at once, as [`Shared::emit`] does.
    fn report_links(&self) -> impl Future + use<> {
        let mut known = lock(&self.known_links);
        let links = self.connection().map_or_else(Vec::new, |it| it.srt().links());
        let events = links::changes(self.side, &known, &links);
        *known = links;
        join_all(events.into_iter().map(|event| self.shared.emit(event)))
    }

    /// The next connection, after the pause that the end of the previous one calls for.
    pub(crate) async fn connect(&self, previous: Option<Error>) -> Result<Arc<Connection>, Ending> {
        if let Some(cause) = previous {
            self.pause_after(cause).await?;
        }
        let connection = loop {
            let cause = match &self.listeners {
                Some(listeners) => break self.accept(listeners).await?,
                None => match self.call().await {
                    Ok(connection) => break connection,
                    Err(cause) => cause,
                },
            };
            match cause {
                Error::Io(error) if is_misconfiguration(&error, self.shared.reconnect) => {
                    return Err(Ending::CannotOpen { side: self.side, error });
                }
                cause => self.pause_after(cause).await?,
            }
        };
        let info = Box::new(ConnectionInfo::new(self.side, &connection));
        let connection = Arc::new(Connection::new(connection));
        self.current.send_replace(Some(connection.clone()));
        *lock(&self.connected_at) = Some(Instant::now());
        self.shared.emit(Event::Connected { connection: info }).await;
        Ok(connection)
    }

    async fn accept(&self, listeners: &Listeners) -> Result<srt_socket::Connection, Ending> {
        let limit = self.url.listen_timeout().unwrap_or(Duration::MAX);
        let cause = match timeout(limit, listeners.accept()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => error.into(),
            Err(_) => io::Error::other(format!("nobody called {} within {limit:?}", self.url)),
        };
        Err(Ending::Srt { side: self.side, error: Error::Io(cause) })
    }

    async fn call(&self) -> Result<srt_socket::Connection, Error> {
        let failure = match self.url.dial().await {
            Ok(connection) => return Ok(connection),
            Err(failure) => failure,
        };
        let remote_addr = failure.attempts().last().map(|(remote, _)| remote);
        let error = match connect_error(failure.into()) {
            Error::Refused(info) => {
                let unknown = (Ipv4Addr::UNSPECIFIED, self.url.port()).into();
                let (side, remote_addr) = (self.side, remote_addr.unwrap_or(unknown));
                self.shared.emit(Event::Refused { side, remote_addr, info: info.clone() }).await;
                return Err(Error::Refused(info));
            }
            // Whatever the resolver calls it, a name may resolve later.
            Error::Io(lookup) if remote_addr.is_none() && !self.url.is_group() => {
                io::Error::new(io::ErrorKind::NotFound, lookup)
            }
            other => other.into(),
        };
        Err(Error::Io(cannot(format!("connect to {}", self.url), error)))
    }

    async fn pause_after(&self, cause: Error) -> Result<(), Ending> {
        let lasted =
            lock(&self.connected_at).take().map_or(Duration::ZERO, |since| since.elapsed());
        let pause = match (self.shared.reconnect, &self.listeners) {
            (false, _) => None,
            // Advice is about calling that peer again, and says nothing of the next caller.
            (true, Some(_)) => return Ok(()),
            (true, None) => lock(&self.backoff).pause(&cause, lasted),
        };
        let Some(pause) = pause else { return Err(Ending::Srt { side: self.side, error: cause }) };
        self.shared.emit(Event::Reconnecting { side: self.side, pause, cause }).await;
        sleep(pause).await;
        Ok(())
    }

    /// Waits for the end of `connection`, reports it, and lets go of it.
    pub(crate) async fn finish(&self, connection: &Connection) -> CloseInfo {
        let info = connection.closed().await;
        // The reason stands; this waits until the peer has heard it, or our answer to its own.
        let _ = connection.srt().close(CloseNotice::plain()).await;
        // No wait from here until `Closed` is queued: after a stop, `close` would find nothing to report.
        drop(self.report_links());
        self.current.send_replace(None);
        lock(&self.known_links).clear();
        let connection = Box::new(ConnectionInfo::new(self.side, connection.srt()));
        self.shared.state.packets_dropped.fetch_add(connection.packets_dropped, Relaxed);
        self.shared.emit(Event::Closed { connection, info: info.clone() }).await;
        info
    }

    /// Ends the connection, if there is one. Fails if the peer did not get all that was sent, or
    /// was first to close and gave a reason.
    pub(crate) async fn close(&self, notice: CloseNotice) -> Result<(), Ending> {
        let Some(connection) = self.connection() else { return Ok(()) };
        let srt = connection.srt();
        let abort_on_stop = async {
            self.shared.stop.cancelled().await;
            if srt.mode() == Mode::Live {
                sleep(srt.stats().send_latency.unwrap_or_default() + SHUTDOWN_GRACE).await;
            }
            srt.abort(notice.clone());
            pending().await
        };
        let delivery = select! {
            delivery = srt.close(notice.clone()) => delivery,
            never = abort_on_stop => never,
        };
        let info = self.finish(&connection).await;
        // Acknowledged is not stored: a peer may have every byte, and then find its disk full.
        if info.by() == Origin::Remote
            && ![CloseCode::CLOSE, CloseCode::NONE].contains(&info.code())
        {
            return Err(Ending::Srt { side: self.side, error: Error::Closed(info) });
        }
        match (delivery, srt.stats().packets_expired) {
            (Err(error), _) => Err(Ending::Failed { side: self.side, error: error.into() }),
            (Ok(()), 0) => Ok(()),
            (Ok(()), packets) => Err(Ending::TooLate { packets }),
        }
    }
}

/// A monitor that outlives a dropped run must not keep its connection open.
impl Drop for SrtSide<'_> {
    fn drop(&mut self) {
        self.current.send_replace(None);
    }
}

fn is_misconfiguration(error: &io::Error, will_retry: bool) -> bool {
    match error.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => true,
        // The last connection may still hold the local port, or an interface may be down for now.
        io::ErrorKind::AddrInUse | io::ErrorKind::AddrNotAvailable => !will_retry,
        _ => false,
    }
}
