//! `srt_close`, and the closes that go on in the background.

use std::{
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use srt_socket::{CloseNotice, CloseReason, Mode, internal};

use crate::{
    abi::{SRT_SOCKOPT::*, SRTSOCKET},
    library::{Pending, library},
    lock,
    log::{self, Area, Level},
    port::Port,
    session::Session,
    socket::{Callbacks, Phase, Socket},
    worker::offload,
};

/// At cleanup, the close of a live stream gets its latency, up to this, for the peer to play the tail.
const LONGEST_TAIL: Duration = Duration::from_secs(10);
/// It gets this too, for retransmissions and its SHUTDOWN.
const GRACE: Duration = Duration::from_secs(1);
/// One that is then cut short gets this, for the first copies of its SHUTDOWN.
const ABORT_WAIT: Duration = Duration::from_millis(300);

/// The connections that the program has closed, and that it should not exit on yet.
#[derive(Debug, Default)]
pub(crate) struct Closings(Mutex<Vec<Closing>>);

#[derive(Clone, Debug)]
struct Closing {
    session: Weak<Session>,
    is_unsettled: Weak<()>,
    /// How long it may take from the cleanup on.
    allowed: Duration,
}

impl Closings {
    fn insert(&self, closing: Closing) {
        let mut closings = lock(&self.0);
        closings.retain(|closing| closing.is_unsettled.strong_count() > 0);
        closings.push(closing);
    }

    /// Waits a bounded time for all of them.
    pub(crate) fn finish(&self) {
        let (began, mut closings) = (Instant::now(), lock(&self.0).clone());
        closings.sort_by_key(|closing| closing.allowed);
        for Closing { session, is_unsettled, allowed } in &closings {
            if !Pending::wait(is_unsettled, Some(began + *allowed))
                && let Some(session) = session.upgrade()
            {
                session.connection.abort(CloseNotice::plain());
            }
        }
        let deadline = Instant::now() + ABORT_WAIT;
        for closing in &closings {
            Pending::wait(&closing.is_unsettled, Some(deadline));
        }
    }
}

/// Closes a socket, and waits out its linger if it blocks.
pub(crate) fn close(socket: &Arc<Socket>, notice: CloseNotice) {
    let state = socket.lock();
    let blocks = state.options.is_on(SRTO_SNDSYN) && state.options.is_on(SRTO_LINGER);
    drop(state);
    let is_undelivered = begin(socket, notice);
    socket.change_callbacks(|_| {});
    // The close may have to log.
    if blocks && !log::is_in_handler() {
        Pending::wait(&is_undelivered, None);
    }
}

/// Closes a socket without waiting, though it may log. What it returns lasts until the written data is
/// acknowledged or given up.
pub(crate) fn begin(socket: &Arc<Socket>, notice: CloseNotice) -> Weak<()> {
    // The close gives up on gaps that there was still time to repair, and those are no loss.
    let session = socket.lock().session();
    if let Ok(session) = session {
        session.log_losses();
    }
    let mut state = socket.lock();
    let mut has_ended = false;
    // A file that the program has closed gets its linger, also at cleanup.
    let is_cleanup = notice == CloseNotice::engine(CloseReason::CLEANUP);
    let linger_time = if is_cleanup { 0 } else { state.options.number(SRTO_LINGER) };
    let linger_time = Duration::from_secs(linger_time.try_into().unwrap_or(0));
    let record = match &state.phase {
        Phase::Closed(_) => return Weak::new(),
        Phase::Connected(session) => internal::update(&session.connection, |engine, now| {
            has_ended = engine.close_record().is_some();
            // The program knows of its own close.
            if !has_ended {
                session.skip_end_log();
            }
            engine.close(now, notice.clone());
            engine.close_record().cloned()
        }),
        Phase::Member(member) => member.end.as_ref().and_then(|end| end.1.clone()),
        _ => None,
    };
    let phase = std::mem::replace(&mut state.phase, Phase::Closed(record.clone()));
    let (binding, members) = (state.binding.take(), std::mem::take(&mut state.members));
    let listener = std::mem::take(&mut state.listener).upgrade();
    state.callbacks = Callbacks::default();
    state.tasks.drain(..).for_each(|task| task.abort());
    drop(state);

    let mut is_undelivered = Weak::new();
    match phase {
        Phase::Listening(backlog) => {
            drop(backlog.listener);
            for socket in &backlog.sockets {
                begin(socket, CloseNotice::engine(CloseReason::DEADLSN));
            }
        }
        Phase::Connected(session) => {
            let ports = members.iter().filter_map(|it| it.lock().binding.as_deref().cloned());
            is_undelivered = linger(socket.id, &session, ports.collect(), has_ended, linger_time);
            session.log_end();
        }
        // The links of a group that is closing deliver its tail, and then give its reason.
        Phase::Member(member) => {
            if let Some(group) = member.group.upgrade() {
                group.lock().members.retain(|other| other.id != socket.id);
                group.signal.raise(0);
            }
            if member.session.connection.close_record().is_none() {
                member.session.connection.close_link(member.link, notice);
            }
        }
        _ => {}
    }
    for member in &members {
        begin(member, CloseNotice::plain());
    }
    if let Some(listener) = listener
        && let Phase::Listening(backlog) = &mut listener.lock().phase
    {
        backlog.sockets.retain(|waiting| waiting.id != socket.id);
    }
    drop(binding);
    library().remove_socket(socket.id, record);
    socket.signal.close();
    is_undelivered
}

/// Keeps a closed connection and its ports until the close has settled.
fn linger(
    id: SRTSOCKET,
    session: &Arc<Session>,
    ports: Vec<Arc<Port>>,
    has_ended: bool,
    linger_time: Duration,
) -> Weak<()> {
    let ((delivering, is_undelivered), (settling, is_unsettled)) = (Pending::new(), Pending::new());
    let tail = match session.mode {
        Mode::Live => session.connection.stats().send_latency.unwrap_or_default().min(LONGEST_TAIL),
        _ => linger_time,
    };
    library().closings.insert(Closing {
        session: Arc::downgrade(session),
        is_unsettled,
        allowed: tail + GRACE,
    });

    // A viewer that leaves a live stream always leaves some of it unacknowledged.
    let is_news = !has_ended || session.mode != Mode::Live;
    let report = move |error: srt_socket::Error| async move {
        if is_news {
            offload(move || log::write(Level::Warning, Area::Sending, id, error)).await;
        }
    };
    let (worker, session) = (session.port.worker.clone(), session.clone());
    worker.spawn(settling.until(async move {
        let (connection, _ports) = (&session.connection, ports);
        let acknowledged = connection.acknowledged().await;
        let is_acknowledged = acknowledged.is_ok();
        if let Err(error) = acknowledged {
            report(error).await;
        }
        drop(delivering);
        if let Err(error) = connection.close(CloseNotice::plain()).await
            && is_acknowledged
        {
            report(error).await;
        }
    }));
    is_undelivered
}
