//! An SRT source or target, through all of its connections.

use std::{
    cell::{Cell, RefCell},
    fmt,
    future::pending,
    io,
    net::Ipv4Addr,
    sync::Arc,
    time::{Duration, Instant},
};

use closecode::{CloseInfo, Connection as _, Error, Origin};
use closecode_srt::{Connection, connect_error};
use srt_socket::{CloseNotice, LinkInfo, Mode, Role, Url};
use tokio::{
    join, select,
    sync::{Mutex, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Pipe,
    ending::Ending,
    links,
    ports::Ports,
    retry::Retry,
    side::Side,
    status::{self, Remark},
};
use crate::{
    address::HostPort,
    event::{self, Event},
    srt_reasons,
    transport::srt,
};

/// How long after its play time the end of a live stream may hold up Ctrl-C.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// The connection in use. The accept hook looks at it from another task.
pub(super) type Current = watch::Sender<Option<Arc<Connection>>>;

pub(super) struct Leg<'a> {
    pipe: &'a Pipe<'a>,
    pub(super) side: Side,
    url: &'a Url,
    /// A listener's stay open between connections.
    ports: Option<Ports>,
    current: Current,
    /// Its links as they were last printed. The lock keeps the lines in order.
    known_links: Mutex<Vec<LinkInfo>>,
    connected_at: Cell<Option<Instant>>,
    retry: RefCell<Retry>,
}

impl<'a> Leg<'a> {
    /// Binds and announces a listener. The other roles have nothing to do yet.
    pub(super) async fn open(pipe: &'a Pipe<'a>, side: Side, url: &'a Url) -> Result<Self, Ending> {
        let (current, mut ports) = (Current::default(), None);
        if url.role() == Role::Listener {
            let cannot = |error| Ending::Misconfigured(format!("cannot listen on {url}: {error}"));
            ports = Some(Ports::open(url, &current, pipe.output).await.map_err(cannot)?);
        }
        let (known_links, connected_at, retry) = Default::default();
        Ok(Self { pipe, side, url, ports, current, known_links, connected_at, retry })
    }

    pub(super) fn connection(&self) -> Option<Arc<Connection>> {
        self.current.borrow().clone()
    }

    /// Sees to links and to other callers, for ever.
    pub(super) async fn attend(&self) {
        let refusals = async {
            if let Some(ports) = &self.ports {
                ports.print_refusals(self.pipe.output).await;
            }
        };
        let connections = async {
            let mut changes = self.current.subscribe();
            changes.mark_changed();
            while changes.changed().await.is_ok() {
                let Some(connection) = self.connection() else { continue };
                let others = async {
                    if let Some(ports) = &self.ports {
                        ports.turn_others_away(connection.srt(), self.pipe.output).await;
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
            self.print_links().await;
        }
    }

    async fn print_links(&self) {
        let mut known = self.known_links.lock().await;
        let links = self.connection().map_or_else(Vec::new, |it| it.srt().links());
        let events = links::changes(self.side, &known, &links);
        *known = links;
        for event in events {
            self.pipe.output.event(&event).await;
        }
    }

    /// The next connection, after the pause that the end of the previous one calls for.
    pub(super) async fn connect(&self, previous: Option<Error>) -> Result<Arc<Connection>, Ending> {
        if let Some(cause) = previous {
            self.pause_after(cause).await?;
        }
        let connection = loop {
            let cause = match &self.ports {
                Some(ports) => break self.accept(ports).await?,
                None => match self.call().await {
                    Ok(connection) => break connection,
                    Err(cause) => cause,
                },
            };
            if let Error::Io(error) = &cause
                && is_misconfiguration(error, self.pipe.reconnect)
            {
                return Err(Ending::Misconfigured(error.to_string()));
            }
            self.pause_after(cause).await?;
        };
        let (subject, stream_id) = (srt::subject(connection.remote_addr()), connection.stream_id());
        let connection = Arc::new(Connection::new(connection));
        self.current.send_replace(Some(connection.clone()));
        self.connected_at.set(Some(Instant::now()));
        self.pipe
            .output
            .event(&Event::Connected { subject, stream_id: stream_id.as_deref() })
            .await;
        Ok(connection)
    }

    async fn accept(&self, ports: &Ports) -> Result<srt_socket::Connection, Ending> {
        let limit = self.url.listen_timeout().unwrap_or(Duration::MAX);
        let cause = match timeout(limit, ports.accept()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => error.into(),
            Err(_) => io::Error::other(format!("nobody called {} within {limit:?}", self.url)),
        };
        Err(Ending::Srt(self.side, Error::Io(cause)))
    }

    /// Tries the host's addresses in turn, until one of them answers.
    async fn call(&self) -> Result<srt_socket::Connection, Error> {
        let unreachable = |kind, cause: &dyn fmt::Display| {
            Error::Io(io::Error::new(kind, format!("cannot connect to {}: {cause}", self.url)))
        };
        // A group may do without its first link.
        let remotes = match HostPort::of_srt(self.url).resolve().await {
            Ok(remotes) => remotes.into_iter().map(Some).collect(),
            Err(_) if self.url.is_group() => vec![None],
            Err(error) => return Err(unreachable(io::ErrorKind::NotFound, &error)),
        };
        let mut first_failure = None;
        for remote in remotes {
            let outcome = match remote {
                Some(remote) => self.url.connect_to(remote).await,
                None => self.url.open().await,
            };
            match outcome.map_err(connect_error) {
                Ok(connection) => return Ok(connection),
                Err(Error::Refused(info)) => {
                    let remote = remote.unwrap_or((Ipv4Addr::UNSPECIFIED, self.url.port()).into());
                    self.pipe.output.event(&Event::Refused(srt::subject(remote), &info)).await;
                    return Err(Error::Refused(info));
                }
                Err(error) => drop(first_failure.get_or_insert(io::Error::from(error))),
            }
        }
        let error = first_failure.unwrap_or_else(|| io::ErrorKind::NotFound.into());
        Err(unreachable(error.kind(), &error))
    }

    async fn pause_after(&self, cause: Error) -> Result<(), Ending> {
        let lasted = self.connected_at.take().map_or(Duration::ZERO, |since| since.elapsed());
        let pause = match (self.pipe.reconnect, &self.ports) {
            (false, _) => None,
            // Advice is about calling that peer again, and says nothing of the next caller.
            (true, Some(_)) => return Ok(()),
            (true, None) => self.retry.borrow_mut().pause(&cause, lasted),
        };
        let Some(pause) = pause else { return Err(Ending::Srt(self.side, cause)) };
        let (side, reason) = (self.side, srt_reasons::in_words(&cause));
        let pause_ms = pause.as_millis();
        self.pipe.output.event(&Remark::Reconnecting { side, pause_ms, reason }).await;
        sleep(pause).await;
        Ok(())
    }

    /// Waits for the end of `connection`, prints it with the last statistics, and lets go of it.
    pub(super) async fn see_off(&self, connection: &Connection) -> CloseInfo {
        let info = connection.closed().await;
        // The reason stands; this waits until the peer has heard it, or our answer to its own.
        let _ = connection.srt().close(CloseNotice::plain()).await;
        self.print_links().await;
        self.current.send_replace(None);
        self.known_links.lock().await.clear();
        self.pipe.dropped.update(|sum| sum + status::drops(self.side, &connection.srt().stats()));
        self.pipe.recorder.write(self.side, connection.srt()).await;
        let subject = srt::subject(connection.srt().remote_addr());
        self.pipe.output.event(&Event::Closed(subject, &info)).await;
        info
    }

    /// Ends the connection, if there is one. Fails if the peer did not get all that was sent, or
    /// was first to close and gave a reason.
    pub(super) async fn close(
        &self,
        notice: CloseNotice,
        shutdown: &CancellationToken,
    ) -> Result<(), Ending> {
        let Some(connection) = self.connection() else { return Ok(()) };
        let srt = connection.srt();
        let hurry = async {
            shutdown.cancelled().await;
            if srt.mode() == Mode::Live {
                sleep(srt.stats().send_latency.unwrap_or_default() + SHUTDOWN_GRACE).await;
            }
            srt.abort(notice.clone());
            pending().await
        };
        let delivery = select! {
            delivery = srt.close(notice.clone()) => delivery,
            never = hurry => never,
        };
        let info = self.see_off(&connection).await;
        // Acknowledged is not stored: a peer may have every byte, and then find its disk full.
        if info.by() == Origin::Remote && !event::is_plain(info.code()) {
            return Err(Ending::Srt(self.side, Error::Closed(info)));
        }
        match (delivery, srt.stats().packets_expired) {
            (Err(error), _) => Err(Ending::Failed(error.to_string())),
            (Ok(()), 0) => Ok(()),
            (Ok(()), late) => Err(Ending::Failed(format!(
                "live mode dropped {late} packets as too late; set --rate, or transtype=file"
            ))),
        }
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
