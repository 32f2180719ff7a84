//! An SRT source or target, through all of its connections.

use std::{
    cell::{Cell, RefCell},
    fmt,
    future::pending,
    io,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use closecode::{CloseCode, CloseInfo, Connection as _, Error, Origin};
use closecode_srt::{Connection, connect_error};
use serde::Serialize;
use srt_socket::{CloseNotice, Listener, Mode, RejectCode, Role, Url};
use tokio::{
    select,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Pipe,
    ending::Ending,
    retry::Retry,
    status::{self, Remark},
};
use crate::{
    address::HostPort,
    event::Event,
    srt_reasons,
    transport::{Transport, srt},
};

/// How long after its play time the end of a live stream may hold up Ctrl-C.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Side {
    Source,
    Target,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Source { "source" } else { "target" })
    }
}

/// The connection in use. The accept hook looks at it from another task.
#[derive(Clone, Default)]
struct Current(Arc<Mutex<Option<Arc<Connection>>>>);

impl Current {
    fn get(&self) -> Option<Arc<Connection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, connection: Option<Arc<Connection>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = connection;
    }
}

pub(super) struct Leg<'a> {
    pipe: &'a Pipe<'a>,
    pub(super) side: Side,
    url: &'a Url,
    /// It stays between connections, so that the port does.
    listener: Option<Listener>,
    current: Current,
    connected_at: Cell<Option<Instant>>,
    retry: RefCell<Retry>,
}

impl<'a> Leg<'a> {
    /// Binds and announces a listener. The other roles have nothing to do yet.
    pub(super) async fn open(pipe: &'a Pipe<'a>, side: Side, url: &'a Url) -> Result<Self, Ending> {
        let current = Current::default();
        let mut listener = None;
        if url.role() == Role::Listener {
            let cannot = |error| Ending::Misconfigured(format!("cannot listen on {url}: {error}"));
            let bound = listen(url, current.clone()).await.map_err(cannot)?;
            let (addr, transport) = (format!("srt://{}", bound.local_addr()), Transport::Srt);
            pipe.output
                .event(&Event::Listening { addr, transport, certificate_sha256: None })
                .await;
            listener = Some(bound);
        }
        let (connected_at, retry) = Default::default();
        Ok(Self { pipe, side, url, listener, current, connected_at, retry })
    }

    pub(super) fn connection(&self) -> Option<Arc<Connection>> {
        self.current.get()
    }

    pub(super) async fn print_refusals(&self) {
        while let Some(listener) = &self.listener {
            let (subject, info) = srt::next_refusal(listener).await;
            self.pipe.output.event(&Event::Refused(subject, &info)).await;
        }
    }

    /// The next connection, after the pause that the end of the previous one calls for.
    pub(super) async fn connect(&self, previous: Option<Error>) -> Result<Arc<Connection>, Ending> {
        if let Some(cause) = previous {
            self.pause_after(cause).await?;
        }
        let connection = loop {
            let cause = match &self.listener {
                Some(listener) => break self.accept(listener).await?,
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
        self.current.set(Some(connection.clone()));
        self.connected_at.set(Some(Instant::now()));
        self.pipe
            .output
            .event(&Event::Connected { subject, stream_id: stream_id.as_deref() })
            .await;
        Ok(connection)
    }

    async fn accept(&self, listener: &Listener) -> Result<srt_socket::Connection, Ending> {
        let limit = self.url.listen_timeout().unwrap_or(Duration::MAX);
        let cause = match timeout(limit, listener.accept()).await {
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
        let remotes = HostPort::of_srt(self.url).resolve().await;
        let remotes = remotes.map_err(|error| unreachable(io::ErrorKind::NotFound, &error))?;
        let mut first_failure = None;
        for remote in remotes {
            match self.url.connect_to(remote).await.map_err(connect_error) {
                Ok(connection) => return Ok(connection),
                Err(Error::Refused(info)) => {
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
        let pause = match (self.pipe.reconnect, &self.listener) {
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
        self.current.set(None);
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
        if info.by() == Origin::Remote
            && ![CloseCode::CLOSE, CloseCode::NONE].contains(&info.code())
        {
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

/// Takes one caller at a time. Another would think that it was connected, and send into the void.
async fn listen(url: &Url, current: Current) -> io::Result<Listener> {
    let config = url.config().clone();
    Ok(url.bind().await?.listen_with(move |_| {
        let is_busy = current.get().is_some_and(|connection| connection.close_info().is_none());
        std::future::ready(if is_busy { Err(RejectCode::OVERLOAD) } else { Ok(config.clone()) })
    })?)
}

fn is_misconfiguration(error: &io::Error, will_retry: bool) -> bool {
    match error.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => true,
        // The last connection may still hold the local port, or an interface may be down for now.
        io::ErrorKind::AddrInUse | io::ErrorKind::AddrNotAvailable => !will_retry,
        _ => false,
    }
}
