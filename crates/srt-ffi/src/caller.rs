//! `srt_connect`, as a caller or in a rendezvous.

use std::{net::SocketAddr, sync::Arc, time::Instant};

use srt_socket::{ConnectError, KeyState, RejectCode};

use crate::{
    abi::{SRT_EPOLL_OUT, SRT_ERRNO::*, SRT_SOCKOPT::*, SRTSOCKET},
    epoll::DEFAULT_EVENTS,
    error::{Error, Result},
    log::{self, Area, Level},
    port, reasons,
    session::Session,
    signal::wait_for,
    socket::{Failure, Peer, Phase, Socket},
    worker::offload,
};

pub(crate) fn connect(
    socket: &Arc<Socket>,
    remote: SocketAddr,
    initial_sequence: Option<u32>,
) -> Result<()> {
    let state = socket.lock();
    let (is_rendezvous, is_bound) = (state.options.is_on(SRTO_RENDEZVOUS), state.binding.is_some());
    let needs_port = matches!(state.phase, Phase::Idle) && !is_bound;
    drop(state);
    if needs_port && is_rendezvous {
        return Err(SRT_ERDVUNBOUND.into());
    } else if needs_port {
        socket.bind_to(port::any_for(remote))?;
    }

    let mut state = socket.lock();
    let port = match (&state.phase, &state.binding) {
        (Phase::Idle | Phase::Failed(..), Some(binding)) => Arc::clone(binding),
        (Phase::Closed(_), _) => return Err(SRT_ESCLOSED.into()),
        _ => return Err(SRT_ECONNSOCK.into()),
    };
    if port.endpoint.local_addr().is_ipv4() != remote.is_ipv4() {
        return Err(SRT_EINVPARAM.because("the socket is bound in another address family"));
    }
    let mut config = state.options.config()?;
    if let Some(sequence) = initial_sequence {
        config = config.with_initial_sequence(sequence);
    }
    let (blocks, began, this) = (state.options.is_on(SRTO_RCVSYN), Instant::now(), socket.clone());
    state.peer = Some(Peer { address: remote, local_ip: None, group_kind: None });
    (state.phase, state.reject_reason) = (Phase::Connecting, None);
    state.add_task(port.worker.clone().spawn(async move {
        let outcome = match is_rendezvous {
            true => port.endpoint.rendezvous(remote, config).await,
            false => port.endpoint.connect(remote, config).await,
        };
        match outcome {
            Ok(connection) => {
                let mut state = this.lock();
                if let Phase::Connecting = state.phase {
                    Session::establish(&this, &mut state, connection, port, began);
                }
                drop(state);
                this.signal.raise(SRT_EPOLL_OUT);
            }
            Err(error) => drop(offload(move || fail(&this, remote, error, blocks)).await),
        }
    }));
    drop(state);
    if blocks { await_handshake(socket) } else { Ok(()) }
}

fn await_handshake(socket: &Socket) -> Result<()> {
    let outcome = || match &socket.lock().phase {
        Phase::Connecting => None,
        Phase::Failed(failure) => Some(Err(failure.error.clone())),
        Phase::Closed(_) => Some(Err(SRT_ESCLOSED.into())),
        _ => Some(Ok(())),
    };
    wait_for(&socket.signal.changed, None, outcome).unwrap_or(Ok(()))
}

fn fail(socket: &Socket, remote: SocketAddr, error: srt_socket::Error, blocks: bool) {
    let key_state = match error {
        srt_socket::Error::Connect(ConnectError::Incompatible(RejectCode::BADSECRET)) => {
            KeyState::BadSecret
        }
        _ => KeyState::Unsecured,
    };
    let (error, reason) = explain(socket.id, remote, error);
    let mut state = socket.lock();
    if !matches!(state.phase, Phase::Connecting) {
        return;
    }
    let code = error.code;
    state.phase = Phase::Failed(Failure { error, key_state, was_blocking: blocks });
    state.reject_reason = Some(reason);
    drop(state);
    socket.signal.raise(DEFAULT_EVENTS);
    if !blocks {
        socket.report_failure(socket, code, -1);
    }
}

/// Logs a failed handshake, and returns its error and its reject reason.
pub(crate) fn explain(
    id: SRTSOCKET,
    remote: SocketAddr,
    error: srt_socket::Error,
) -> (Error, RejectCode) {
    use srt_socket::Error::{Connect, Io};
    let (error, reason) = match error {
        Connect(ConnectError::TimedOut) => (SRT_ENOSERVER.into(), RejectCode::TIMEOUT),
        Connect(it @ (ConnectError::Rejected(reason) | ConnectError::Incompatible(reason))) => {
            (SRT_ECONNREJ.because(reasons::connect_error(it)), reason)
        }
        Connect(ConnectError::Closed) => (SRT_ESCLOSED.into(), RejectCode::CLOSE),
        Io(it) if it.kind() == std::io::ErrorKind::InvalidInput => {
            (SRT_EINVPARAM.because(it), RejectCode::CONFIG)
        }
        Io(it) => (SRT_ENOSERVER.because(it), RejectCode::TIMEOUT),
        other => (SRT_ECONNSETUP.because(other), RejectCode::RESOURCE),
    };
    if let Some(cause) = &error.cause {
        log::write(Level::Error, Area::Connection, id, format!("{remote}: {cause}"));
    }
    (error, reason)
}
