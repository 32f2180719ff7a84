//! `srt_setsockflag` and `srt_getsockflag`: what a socket's phase allows, and what its connection knows.

use srt_socket::{Cipher, Mode, internal};

use crate::{
    abi::{SRT_ERRNO::*, SRT_SOCKOPT::*, SRT_VERSION_VALUE},
    error::Result,
    group,
    options::{Row, Until, Value},
    socket::{Phase, Socket},
};

pub(crate) fn set(socket: &Socket, row: &Row, value: Value) -> Result<()> {
    let mut state = socket.lock();
    let passed = match &state.phase {
        Phase::Closed(_) => return Err(SRT_EINVSOCK.into()),
        Phase::Member(_) => {
            return Err(SRT_EINVOP.because("a member has the options of its group"));
        }
        Phase::Idle | Phase::Failed(..) if state.binding.is_some() => Until::Bound,
        Phase::Idle | Phase::Failed(..) | Phase::Admitting => Until::Never,
        Phase::Listening(_) | Phase::Connecting | Phase::Connected(_) => Until::Connected,
    };
    match row.until {
        Until::Never => {
            return Err(SRT_EINVOP.because(format!("{:?} can only be read", row.id)));
        }
        Until::Bound if passed >= row.until && socket.group_kind.is_none() => {
            return Err(SRT_EBOUNDSOCK.into());
        }
        until if passed >= until => return Err(SRT_ECONNSOCK.into()),
        _ if row.id == SRTO_RENDEZVOUS && socket.group_kind.is_some() && value.number() != 0 => {
            return Err(SRT_EINVPARAM.because("a group cannot make a rendezvous"));
        }
        _ => {}
    }
    let mut options = state.options.clone();
    options.set(row, value)?;
    if let Phase::Connected(session) = &state.phase
        && row.engine.is_some()
    {
        if socket.group_kind.is_none() && row.id != SRTO_LINGER {
            session.require_open()?;
        }
        options.apply_to(&session.connection)?;
    }
    state.options = options;
    Ok(())
}

pub(crate) fn get(socket: &Socket, row: &Row) -> Result<Value> {
    let number = |number: i64| Ok(Value::Number(number));
    match row.id {
        SRTO_STATE => return number(socket.status() as i64),
        SRTO_EVENT => return number(socket.events().into()),
        SRTO_VERSION => return number(SRT_VERSION_VALUE.into()),
        _ => {}
    }
    let state = socket.lock();
    let session = state.any_session().filter(|session| session.has_connected());
    let stats = || session.map(|session| session.connection.stats()).unwrap_or_default();
    match (row.id, session.map(|session| &session.connection)) {
        (SRTO_GROUPTYPE, _) => {
            let kind = socket.group_kind.or(state.peer.and_then(|peer| peer.group_kind));
            number(group::type_of(kind) as i64)
        }
        (SRTO_SNDDATA, _) => number(stats().send_buffer_packets as i64),
        (SRTO_RCVDATA, _) => number(stats().receive_buffer_packets as i64),
        (SRTO_SNDKMSTATE, _) => number(stats().send_key_state as i64),
        (SRTO_KMSTATE, _) if state.options.is_on(SRTO_SENDER) => {
            number(stats().send_key_state as i64)
        }
        (SRTO_KMSTATE | SRTO_RCVKMSTATE, _) => match &state.phase {
            Phase::Failed(failure) => number(failure.key_state as i64),
            _ => number(stats().receive_key_state as i64),
        },
        (SRTO_ISN, Some(it)) => {
            number(internal::inspect(it, |it| it.initial_sequence()).map_or(-1, i64::from))
        }
        (SRTO_PEERVERSION, Some(it)) => {
            let [major, minor, patch] = it.peer_version();
            number(u32::from_be_bytes([0, major, minor, patch]).into())
        }
        (SRTO_PAYLOADSIZE, Some(it)) if it.mode() == Mode::Live => {
            number(it.max_message_len() as i64)
        }
        (SRTO_PACKETFILTER, Some(it)) => Ok(Value::text(it.packet_filter().unwrap_or_default())),
        (SRTO_CRYPTOMODE, Some(_)) if stats().cipher.is_some() => {
            number(if stats().cipher == Some(Cipher::Gcm) { 2 } else { 1 })
        }
        (SRTO_LATENCY | SRTO_RCVLATENCY | SRTO_PEERLATENCY, Some(it))
            if it.mode() != Mode::Live =>
        {
            number(0)
        }
        // The handshake settles these.
        (
            SRTO_LATENCY | SRTO_RCVLATENCY | SRTO_PEERLATENCY | SRTO_MSS | SRTO_PBKEYLEN,
            Some(it),
        ) => {
            let value = row.engine.and_then(|option| it.option(option));
            Ok(value.map_or(Value::Number(0), Value::from_engine))
        }
        (id, _) => state.options.get(id),
    }
}
