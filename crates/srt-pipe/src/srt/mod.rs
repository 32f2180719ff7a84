//! An SRT source or sink, through all of its connections.

mod backoff;
mod current_url;
mod links;
mod listeners;
mod peer;

use std::{
    convert::Infallible,
    future::pending,
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use closecode::{CloseCode, CloseInfo, Error, Origin};
use closecode_srt::connect_error;
use futures::future::{OptionFuture, join_all};
use srt_socket::{CloseNotice, Connection, Mode, Role, SocketOption, Url};
use tokio::{
    join, select,
    time::{sleep, timeout},
};

use self::{backoff::Backoff, current_url::CurrentUrl, listeners::Listeners};
pub(crate) use self::{
    backoff::Reconnect,
    listeners::Admission,
    peer::{Peer, Peers},
};
use crate::{
    CONFIGURATION_ERROR, ConnectionInfo, Ending, Event, Side, Warning, ending::cannot, lock,
    shared::Shared,
};

/// How long after its play time the end of a live stream may hold up a stop.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct SrtSide<'a> {
    shared: &'a Shared<'a>,
    side: Side,
    url: &'a Url,
    current_url: CurrentUrl,
    /// A listener's stay open between connections.
    listeners: Option<Listeners>,
    max_callers: usize,
    peers: &'a Peers,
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
        let (peers, admission) = (shared.state.peers(side), shared.settings.admission(side));
        let (current_url, mut listeners) = (CurrentUrl::new(url), None);
        if url.role() == Role::Listener {
            let failed = |error| Ending::CannotOpen {
                side,
                error: cannot(format!("listen on {url}"), error),
            };
            let bound =
                Listeners::bind(url, &current_url, admission, peers).await.map_err(failed)?;
            for local_addr in bound.local_addrs() {
                shared.emit(Event::Listening { side, local_addr, scheme: "srt" }).await;
            }
            if url.config().option(SocketOption::StreamId) != SocketOption::StreamId.default_value()
            {
                shared.warn(Warning::StreamIdIgnored(side));
            }
            listeners = Some(bound);
        }
        let ((connected_at, backoff), max_callers) = (Default::default(), admission.max_callers);
        Ok(Self {
            shared,
            side,
            url,
            current_url,
            listeners,
            max_callers,
            peers,
            connected_at,
            backoff,
        })
    }

    pub(crate) fn is_connected(&self) -> bool {
        !self.peers.borrow().is_empty()
    }

    pub(crate) fn takes_several_callers(&self) -> bool {
        self.max_callers > 1
    }

    /// Reports the callers that are refused, and a passphrase file that has gone bad.
    pub(crate) async fn watch(&self) {
        let refusals =
            self.listeners.as_ref().map(|it| it.report_rejections(self.shared, self.side));
        let passphrase = async {
            let error = self.current_url.first_error().await;
            self.shared.warn(Warning::PassphraseKept(error));
        };
        join!(OptionFuture::from(refusals), passphrase);
    }

    /// To run beside the use of `peer`: reports its links' changes, and keeps its place from others.
    pub(crate) async fn attend(&self, peer: &Peer) -> Infallible {
        let listeners = self.listeners.as_ref().filter(|_| !self.takes_several_callers());
        let others = listeners.map(|it| it.refuse_others(peer.srt(), self.shared, self.side));
        join!(OptionFuture::from(others), self.follow_links(peer));
        pending().await
    }

    async fn follow_links(&self, peer: &Peer) {
        let mut seen = Vec::new();
        loop {
            seen = select! {
                biased;
                _ = peer.closed() => return,
                links = peer.srt().links_changed(&seen) => links,
            };
            let changes = peer.link_changes().into_iter();
            join_all(changes.map(|event| self.shared.emit_and_wait(event))).await;
        }
    }

    /// The next connection, after the pause that the end of the previous one calls for.
    pub(crate) async fn connect(&self, mut previous: Option<Error>) -> Result<Arc<Peer>, Ending> {
        let connection = loop {
            if let Some(cause) = previous {
                self.pause_after(cause).await?;
            }
            let attempt = match &self.listeners {
                Some(listeners) => Ok(self.accept(listeners).await?),
                None => self.call().await,
            };
            previous = Some(match attempt {
                Ok(connection) => match self.check_keys(&connection).await {
                    Ok(()) => break connection,
                    Err(refusal) => refusal,
                },
                Err(Error::Io(error)) if is_misconfiguration(&error, self.will_reconnect()) => {
                    return Err(Ending::CannotOpen { side: self.side, error });
                }
                Err(cause) => cause,
            });
        };
        let info = Box::new(ConnectionInfo::new(self.side, &connection));
        let peer = Arc::new(Peer::new(self.side, connection));
        self.peers.send_modify(|peers| peers.push(peer.clone()));
        *lock(&self.connected_at) = Some(Instant::now());
        self.shared.emit(Event::Connected { connection: info }).await;
        Ok(peer)
    }

    fn will_reconnect(&self) -> bool {
        self.shared.settings.reconnect.is_some() || self.takes_several_callers()
    }

    async fn accept(&self, listeners: &Listeners) -> Result<Connection, Ending> {
        let limit = self.url.listen_timeout().unwrap_or(Duration::MAX);
        let cause = loop {
            let has_callers = self.is_connected();
            match timeout(limit, listeners.accept()).await {
                Ok(Ok(caller)) if peer::open_count(self.peers) >= self.max_callers => {
                    listeners::refuse_late(caller, self.shared, self.side).await;
                }
                Ok(Ok(caller)) => return Ok(caller),
                Ok(Err(error)) => break error.into(),
                Err(_) if has_callers => {}
                Err(_) => {
                    break io::Error::other(format!("nobody called {} within {limit:?}", self.url));
                }
            }
        };
        Err(Ending::Srt { side: self.side, error: Error::Io(cause) })
    }

    async fn call(&self) -> Result<Connection, Error> {
        let failure = match self.current_url.get().await.dial().await {
            Ok(connection) => return Ok(connection),
            Err(failure) => failure,
        };
        let remote_addr = failure.attempts().last().map(|(remote, _)| remote);
        let error = match connect_error(failure.into()) {
            Error::Refused(info) => {
                let info = self.shared.settings.codes.name_close(info);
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

    /// Refuses a connection whose data the receiver could not decrypt.
    async fn check_keys(&self, connection: &Connection) -> Result<(), Error> {
        let Some(code) = peer::key_mismatch(self.side, connection) else { return Ok(()) };
        let notice = CloseNotice::user(CONFIGURATION_ERROR);
        let notice = notice.with_message("the receiver cannot decrypt the stream");
        connection.abort(notice.clone());
        // The exit may follow, which would keep the peer from hearing it.
        if !self.will_reconnect() || self.listeners.is_none() {
            let _ = connection.close(notice).await;
        }
        let (side, info) = (self.side, listeners::own_refusal(code));
        let remote_addr = connection.remote_addr();
        self.shared.emit(Event::Refused { side, remote_addr, info: info.clone() }).await;
        Err(Error::Refused(info))
    }

    async fn pause_after(&self, cause: Error) -> Result<(), Ending> {
        // Advice is about calling that peer again, and says nothing of the next caller.
        if self.listeners.is_some() && self.will_reconnect() {
            return Ok(());
        }
        let lasted =
            lock(&self.connected_at).take().map_or(Duration::ZERO, |since| since.elapsed());
        let reconnect = self.shared.settings.reconnect;
        let pause = reconnect.and_then(|it| lock(&self.backoff).pause(it, &cause, lasted));
        let Some(pause) = pause else { return Err(Ending::Srt { side: self.side, error: cause }) };
        self.shared.emit(Event::Reconnecting { side: self.side, pause, cause }).await;
        sleep(pause).await;
        Ok(())
    }

    /// Waits for the end of `peer`, reports it, and lets go of it.
    pub(crate) async fn finish(&self, peer: &Arc<Peer>) -> CloseInfo {
        let info = self.shared.settings.codes.name_close(peer.closed().await);
        // The reason stands; this waits until the peer has heard it, or our answer to its own.
        let _ = peer.srt().close(CloseNotice::plain()).await;
        // No wait from here until `Closed` is queued: after a stop, `close` would find nothing to report.
        self.peers.send_modify(|peers| {
            peers.retain(|other| !Arc::ptr_eq(other, peer));
            peer.add_to(&mut self.shared.state.counters());
        });
        let connection = Box::new(ConnectionInfo::new(self.side, peer.srt()));
        let closed = Event::Closed { connection, info: info.clone() };
        let events = peer.link_changes().into_iter().chain([closed]);
        join_all(events.map(|event| self.shared.emit(event))).await;
        info
    }

    /// Ends the connections. Fails if the only one's peer did not get all that was sent, or was first to
    /// close and gave a reason.
    pub(crate) async fn close(&self, ending: &Ending) -> Result<(), Ending> {
        let (peers, notice) = (self.peers.borrow().clone(), ending.notice());
        if self.side == Side::Source && ending.is_write_failure() {
            // libsrt's file sender reads this, and no reason in a close.
            let files = peers.iter().filter(|peer| peer.srt().mode() != Mode::Live);
            files.for_each(|peer| peer.srt().send_peer_error());
        }
        let outcomes = join_all(peers.iter().map(|peer| self.close_peer(peer, &notice))).await;
        if self.takes_several_callers() { Ok(()) } else { outcomes.into_iter().collect() }
    }

    async fn close_peer(&self, peer: &Arc<Peer>, notice: &CloseNotice) -> Result<(), Ending> {
        let srt = peer.srt();
        if self.side == Side::Source {
            peer.stop_counting();
        }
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
        let info = self.finish(peer).await;
        // Acknowledged is not stored: a peer may have every byte, and then find its disk full.
        if info.by() == Origin::Remote
            && ![CloseCode::CLOSE, CloseCode::NONE].contains(&info.code())
        {
            return Err(Ending::Srt { side: self.side, error: Error::Closed(info) });
        }
        match (delivery, srt.stats().packets_expired) {
            (Err(error), _) => Err(Ending::of_sending(error.into())),
            (Ok(()), 0) => Ok(()),
            (Ok(()), packets) => Err(Ending::TooLate { packets }),
        }
    }
}

/// A monitor that outlives a dropped run must not keep its connections open.
impl Drop for SrtSide<'_> {
    fn drop(&mut self) {
        self.peers.send_replace(Vec::new());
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
