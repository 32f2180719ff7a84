//! `srt_listen` and `srt_accept`, and the task that answers callers.

use std::{
    ffi::CString,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use srt_socket::{
    CloseNotice, CloseReason, Config, KeyLength, RejectCode,
    internal::{self, Caller, Membership},
};
use tokio::sync::mpsc;

use crate::{
    abi::{SRT_ERRNO::*, SRT_SOCKOPT::*, *},
    clock, closing,
    epoll::{Epoll, Events},
    error::Result,
    group,
    library::library,
    lock,
    log::{self, Area, Level},
    reasons,
    session::{self, Session},
    signal::wait_for,
    socket::{Backlog, Callbacks, Peer, Phase, Socket, State},
    worker::offload,
};

const MAX_UNLOGGED_REFUSALS: usize = 16;
const REFUSAL_LOG_GAP: Duration = Duration::from_millis(100);

pub(crate) fn listen(socket: &Arc<Socket>, limit: usize) -> Result<()> {
    socket.require_single()?;
    let mut state = socket.lock();
    let port = match (&state.phase, &state.binding) {
        (Phase::Listening(_), _) => return Ok(()),
        (Phase::Closed(_), _) => return Err(SRT_ESCLOSED.into()),
        (Phase::Idle, None) => return Err(SRT_EUNBOUNDSOCK.into()),
        _ if state.options.is_on(SRTO_RENDEZVOUS) => return Err(SRT_ERDVNOSERV.into()),
        (Phase::Idle | Phase::Failed(..), Some(binding)) => Arc::clone(binding),
        _ => return Err(SRT_ECONNSOCK.into()),
    };
    state.options.config()?;
    let length = KeyLength::from_bytes(state.options.number(SRTO_PBKEYLEN) as usize);
    let (listener, callers) =
        internal::listen(&port.endpoint, length).map_err(|error| SRT_EDUPLISTEN.because(error))?;
    let backlog = Backlog { listener, limit, sockets: Default::default(), has_had_caller: false };
    (state.phase, state.peer) = (Phase::Listening(backlog), None);
    // It is not aborted, so that it can answer a caller that it has begun with.
    port.worker.spawn(answer_callers(socket.clone(), callers));
    Ok(())
}

async fn answer_callers(listener: Arc<Socket>, mut callers: mpsc::Receiver<Caller>) {
    let (refusals, unlogged) = (mpsc::channel(MAX_UNLOGGED_REFUSALS), Arc::<AtomicU64>::default());
    tokio::spawn(log_refusals(listener.id, refusals.1, unlogged.clone()));
    while let Some(caller) = callers.recv().await {
        let remote = caller.incoming().remote_addr();
        if let Err(reason) = answer(&listener, caller).await
            && log::is_enabled(Level::Warning, Area::Connection)
            && refusals.0.try_send((remote, reason)).is_err()
        {
            unlogged.fetch_add(1, Relaxed);
        }
    }
}

/// Anyone can be refused, so this is paced, and a slow log holds up no caller.
async fn log_refusals(
    id: SRTSOCKET,
    mut refusals: mpsc::Receiver<(SocketAddr, RejectCode)>,
    unlogged: Arc<AtomicU64>,
) {
    while let Some((remote, reason)) = refusals.recv().await {
        let mut text = format!("{remote}: this end refused with {}", reasons::reject_code(reason));
        if let more @ 1.. = unlogged.swap(0, Relaxed) {
            text += &format!(". {more} more callers were refused");
        }
        offload(move || log::write(Level::Warning, Area::Connection, id, text)).await;
        tokio::time::sleep(REFUSAL_LOG_GAP).await;
    }
}

async fn answer(listener: &Arc<Socket>, caller: Caller) -> Result<(), RejectCode> {
    let (socket, peer) = match socket_for(listener, &caller) {
        Ok(made) => made,
        Err(reason) => return caller.answer(Err(reason)).map(drop),
    };
    let is_wanted = if listener.lock().callbacks.listen.is_some() {
        // The text ends at the first NUL. The option has all of it.
        let id =
            caller.incoming().stream_id_bytes().unwrap_or_default().split(|&it| it == 0).next();
        let id = CString::new(id.unwrap_or_default()).unwrap_or_default();
        let (listener, new) = (listener.clone(), socket.id);
        let ask = move || listener.call_back(|it| &it.listen, |call| call(new, peer.address, &id));
        offload(ask).await.is_some_and(|answer| answer != Some(false))
    } else {
        true
    };

    let decision = decide(&socket.lock(), is_wanted, peer.group_kind.is_some());
    let (outcome, is_kept) = {
        // A group's next link may come in on another worker, and has to find the group's socket.
        let _joining = peer.group_kind.map(|_| lock(&library().joining));
        let (began, outcome) = (Instant::now(), caller.answer(decision));
        (outcome, outcome.is_ok_and(|membership| enqueue(listener, &socket, membership, began)))
    };
    if !is_kept {
        offload(move || closing::begin(&socket, CloseNotice::engine(CloseReason::DEADLSN))).await;
    }
    outcome.map(drop)
}

/// The settings that the callback has left in a caller's socket, or its reject reason.
fn decide(state: &State, is_wanted: bool, is_link: bool) -> Result<Config, RejectCode> {
    if !is_wanted || !matches!(state.phase, Phase::Admitting) {
        return Err(state.reject_reason.unwrap_or(RejectCode::FALLBACK));
    }
    // The engine would let a further link in, under its group's settings.
    if is_link && !state.options.is_on(SRTO_GROUPCONNECT) {
        return Err(RejectCode::GROUP);
    }
    let config = state.options.config().map_err(|_| RejectCode::CONFIG)?;
    config.with_groups(is_link).map_err(|_| RejectCode::GROUP)
}

/// The socket that the callback is given, which has the listener's options.
fn socket_for(listener: &Arc<Socket>, caller: &Caller) -> Result<(Arc<Socket>, Peer), RejectCode> {
    let (incoming, is_further_link) = (caller.incoming(), caller.is_further_link());
    let state = listener.lock();
    let (Phase::Listening(backlog), Some(binding)) = (&state.phase, &state.binding) else {
        return Err(RejectCode::DOWN);
    };
    if backlog.sockets.len() >= backlog.limit && !is_further_link {
        return Err(RejectCode::BACKLOG);
    }
    let peer = Peer {
        address: binding.in_own_family(incoming.remote_addr()),
        local_ip: incoming.local_ip(),
        group_kind: incoming.group_kind(),
    };
    let inherited = State {
        phase: Phase::Admitting,
        options: state
            .options
            .clone()
            .with_stream_id(incoming.stream_id_bytes().unwrap_or_default()),
        binding: Some(binding.clone()),
        peer: Some(peer),
        callbacks: Callbacks { user_data: state.callbacks.user_data.clone(), ..Default::default() },
        listener: Arc::downgrade(listener),
        awaits_accept: true,
        ..State::default()
    };
    Ok((Socket::new(None, inherited), peer))
}

/// Gives an accepted caller to its socket, and that to the backlog or its group. Returns false if one
/// of them has been closed meanwhile.
fn enqueue(
    listener: &Socket,
    socket: &Arc<Socket>,
    membership: Option<Membership>,
    began: Instant,
) -> bool {
    let mut state = listener.lock();
    let Phase::Listening(backlog) = &mut state.phase else { return false };
    let connection = backlog.listener.try_accept().ok().flatten();
    drop(state);

    let accepted = match (connection, membership) {
        (Some(connection), None) => {
            let mut state = socket.lock();
            let (Phase::Admitting, Some(binding)) = (&state.phase, &state.binding) else {
                return false;
            };
            let port = Arc::clone(binding);
            Session::establish(socket, &mut state, connection, port, began);
            drop(state);
            socket.signal.raise(SRT_EPOLL_OUT);
            socket.clone()
        }
        (Some(connection), Some(membership)) => {
            let Some(group) = group::accept(socket, connection, membership.link, began) else {
                return false;
            };
            group
        }
        (None, Some(membership)) => {
            let has_joined = group::join(socket, membership);
            listener.signal.raise(SRT_EPOLL_UPDATE);
            return has_joined;
        }
        (None, None) => return false,
    };
    let mut state = listener.lock();
    if let Phase::Listening(backlog) = &mut state.phase {
        backlog.sockets.push_back(accepted);
        backlog.has_had_caller = true;
        drop(state);
        listener.signal.raise(SRT_EPOLL_IN);
    } else {
        tokio::task::spawn_blocking(move || {
            closing::begin(&accepted, CloseNotice::engine(CloseReason::DEADLSN))
        });
    }
    true
}

/// `fits` says whether the program has room for the caller's address. If not, the caller stays.
pub(crate) fn accept(
    listener: &Socket,
    fits: impl Fn(SocketAddr) -> Result<()>,
) -> Result<(SRTSOCKET, SocketAddr)> {
    listener.require_single()?;
    let take = || {
        let mut state = listener.lock();
        let blocks = state.options.is_on(SRTO_RCVSYN);
        let bound = state.binding.as_ref().map(|port| port.endpoint.local_addr());
        match (&mut state.phase, bound) {
            (Phase::Listening(backlog), Some(bound)) => match fits(bound) {
                Ok(()) if backlog.sockets.is_empty() => {
                    (!blocks).then(|| Err(SRT_EASYNCRCV.into()))
                }
                Ok(()) => backlog.sockets.pop_front().map(Ok),
                Err(error) => Some(Err(error)),
            },
            (Phase::Closed(_), _) => Some(Err(SRT_ESCLOSED.into())),
            _ => Some(Err(SRT_ENOLISTEN.into())),
        }
    };
    let socket =
        wait_for(&listener.signal.changed, None, take).unwrap_or(Err(SRT_ESCLOSED.into()))?;
    hand_out(&socket)
}

fn hand_out(socket: &Arc<Socket>) -> Result<(SRTSOCKET, SocketAddr)> {
    let mut state = socket.lock();
    state.awaits_accept = false;
    session::deliver_user_data(socket, &mut state);
    Ok((socket.id, state.peer.ok_or(SRT_ENOCONN)?.address))
}

/// Accepts from whichever of the listeners has a caller first.
pub(crate) fn accept_any(listeners: &[Arc<Socket>], timeout: i64) -> Result<SRTSOCKET> {
    let (epoll, deadline) = (Arc::<Epoll>::default(), clock::deadline(timeout));
    for listener in listeners {
        if !matches!(listener.lock().phase, Phase::Listening(_)) {
            return Err(SRT_ENOLISTEN.into());
        }
        epoll.update(listener, SRT_EPOLL_IN)?;
    }
    loop {
        if !epoll.wait(&mut Events::new(&mut []), deadline).map_err(|_| SRT_ESCLOSED)? {
            return Err(SRT_ETIMEOUT.into());
        }
        // Another thread may have been first.
        let first = listeners.iter().find_map(|listener| match &mut listener.lock().phase {
            Phase::Listening(backlog) => backlog.sockets.pop_front(),
            _ => None,
        });
        if let Some(socket) = first {
            return Ok(hand_out(&socket)?.0);
        }
    }
}
