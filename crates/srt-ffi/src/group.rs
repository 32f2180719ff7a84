//! Groups and their member sockets.
//!
//! The engine would call a failed link again. A program written for libsrt does that itself, so here a
//! link that goes down is closed for good.

use std::{
    ffi::c_int,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use srt_socket::{
    CloseNotice, Connection, GroupKind, LinkConfig, LinkId, LinkInfo, LinkState, RejectCode,
    internal::{self, Membership},
};

use crate::{
    abi::{
        SRT_ERRNO::*, SRT_GROUP_TYPE::*, SRT_MemberStatus::*, SRT_SOCKOPT::*, SRT_SOCKSTATUS::*, *,
    },
    caller, closing,
    epoll::DEFAULT_EVENTS,
    error::{Error, Result},
    library::library,
    lock,
    log::{self, Area},
    options::Options,
    port::{self, Binding},
    reasons,
    session::{Session, TICK},
    signal::wait_for,
    socket::{Member, Peer, Phase, Socket, State},
    worker::offload,
};

const TYPES: [(SRT_GROUP_TYPE, GroupKind); 2] =
    [(SRT_GTYPE_BROADCAST, GroupKind::Broadcast), (SRT_GTYPE_BACKUP, GroupKind::Backup)];

pub(crate) fn type_of(kind: Option<GroupKind>) -> SRT_GROUP_TYPE {
    TYPES.iter().find(|it| Some(it.1) == kind).map_or(SRT_GTYPE_UNDEFINED, |it| it.0)
}

pub(crate) fn create(group_type: c_int) -> Result<SRTSOCKET> {
    let kind = TYPES.iter().find(|it| it.0 as c_int == group_type);
    let kind =
        kind.ok_or_else(|| SRT_EINVPARAM.because("a group is either broadcast or backup"))?.1;
    library().start_once();
    Ok(Socket::new(Some(kind), State::default()).id)
}

/// A member to connect.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) local: Option<SocketAddr>,
    pub(crate) remote: SocketAddr,
    pub(crate) weight: u16,
    /// Those of its UDP socket.
    pub(crate) options: Options,
    /// -1 has one chosen.
    pub(crate) token: c_int,
}

impl Target {
    pub(crate) fn new(local: Option<SocketAddr>, remote: SocketAddr) -> Self {
        Self { local, remote, weight: 0, options: Options::default(), token: -1 }
    }
}

/// Begins to connect a member to each target, and returns them.
pub(crate) fn add(group: &Arc<Socket>, targets: &mut [Target]) -> Result<Vec<Result<Arc<Socket>>>> {
    let kind = group.group_kind.ok_or_else(|| SRT_EINVSOCK.because("the socket is no group"))?;
    // Two threads must not both make the group's connection. No worker takes this.
    let _dialing = lock(&group.dialing);
    let state = group.lock();
    let options = state.options.clone();
    let mut session = state.any_session().filter(|session| !session.has_ended()).cloned();
    drop(state);
    let config = options.config()?;

    let ports: Vec<_> = targets.iter().map(|target| bind(target, &options)).collect();
    let link = |target: &Target, port: &Binding| {
        LinkConfig::new(target.remote)
            .with_weight(target.weight)
            .with_endpoint(port.endpoint.clone())
    };
    // A new group takes all its links at once, or it could fail with the first.
    let mut dialed = Vec::new().into_iter();
    if session.is_none()
        && let Some(first) = ports.iter().flatten().next()
    {
        let links = targets
            .iter()
            .zip(&ports)
            .filter_map(|(target, port)| Some(link(target, port.as_ref().ok()?)));
        let began = Instant::now();
        let connection = first.worker.run(internal::dial_group(kind, links.collect(), config))?;
        let connection = connection.map_err(|error| SRT_EINVPARAM.because(error))?;
        dialed = connection.links().into_iter();
        session = Some(establish(group, connection, first, began).ok_or(SRT_ESCLOSED)?);
    }

    let add_one = |(target, port): (&mut Target, Result<Binding>)| {
        let (port, session) = (port?, session.as_ref().ok_or(SRT_ENOCONN)?);
        let id = match dialed.next() {
            Some(info) => info.id,
            None => session
                .connection
                .add_link(link(target, &port))
                .map_err(|it| SRT_ECONNSETUP.because(it))?,
        };
        if target.token == -1 {
            target.token = library().last_token.fetch_add(1, Relaxed) & c_int::MAX;
        }
        let state = State {
            phase: Phase::Admitting,
            options: options.clone().with(&target.options),
            binding: Some(port),
            peer: Some(Peer { address: target.remote, local_ip: None, group_kind: Some(kind) }),
            ..State::default()
        };
        let member = Socket::new(None, state);
        if !insert(group, session, &member, id, target.token) {
            closing::begin(&member, CloseNotice::plain());
            return Err(SRT_ESCLOSED.into());
        }
        Ok(member)
    };
    Ok(targets.iter_mut().zip(ports).map(add_one).collect())
}

fn bind(target: &Target, options: &Options) -> Result<Binding> {
    let (local, options) = (
        target.local.unwrap_or(port::any_for(target.remote)),
        options.clone().with(&target.options),
    );
    if local.is_ipv4() != target.remote.is_ipv4() {
        return Err(SRT_EINVPARAM.because("the two addresses are of different families"));
    }
    lock(&library().ports).bind(local, options.udp(), options.is_on(SRTO_REUSEADDR))
}

/// What connecting `members` returns: without blocking, the first of them. Otherwise it waits until one
/// has connected, or all have failed.
pub(crate) fn await_any(group: &Socket, members: &[Result<Arc<Socket>>]) -> Result<SRTSOCKET> {
    let blocks = group.lock().options.is_on(SRTO_RCVSYN);
    let outcome = || {
        let (mut failure, mut is_pending) =
            (SRT_EINVPARAM.because("there is no member to connect"), false);
        for member in members {
            match member.as_ref().map(|member| (member.id, member.lock())) {
                Ok((id, state)) => match &state.phase {
                    Phase::Member(member) if member.has_connected || !blocks => {
                        return Some(Ok(id));
                    }
                    Phase::Member(Member {
                        end: Some((error, _)), is_end_reported: true, ..
                    }) => failure = error.clone(),
                    Phase::Member(_) => is_pending = true,
                    _ => failure = SRT_ESCLOSED.into(),
                },
                Err(error) => failure = error.clone(),
            }
        }
        (!is_pending).then_some(Err(failure))
    };
    wait_for(&group.signal.changed, None, outcome).unwrap_or(Err(SRT_ESCLOSED.into()))
}

/// Makes the group of a caller's first link, whose socket is `first`.
pub(crate) fn accept(
    first: &Arc<Socket>,
    connection: Connection,
    link: LinkId,
    began: Instant,
) -> Option<Arc<Socket>> {
    let state = first.lock();
    let port = state.binding.clone()?;
    let inherited = State {
        options: state.options.clone(),
        peer: state.peer,
        listener: state.listener.clone(),
        ..State::default()
    };
    drop(state);
    let group = Socket::new(connection.group_kind(), inherited);
    let session = establish(&group, connection, &port, began)?;
    insert(&group, &session, first, link, -1);
    Some(group)
}

/// Adds the socket of a caller's further link to its group. Returns false if either has been closed.
pub(crate) fn join(socket: &Arc<Socket>, Membership { group: id, link }: Membership) -> bool {
    let groups = library().open_sockets().into_iter().filter(|it| it.group_kind.is_some());
    let mut sessions =
        groups.filter_map(|group| Some((group.clone().lock().any_session()?.clone(), group)));
    let found = sessions.find(|(session, _)| session.connection.id() == id);
    found.is_some_and(|(session, group)| insert(&group, &session, socket, link, -1))
}

fn establish(
    group: &Arc<Socket>,
    connection: Connection,
    port: &Binding,
    began: Instant,
) -> Option<Arc<Session>> {
    let mut state = group.lock();
    if let Phase::Closed(_) = state.phase {
        return None;
    }
    let session = Session::establish(group, &mut state, connection, Arc::clone(port), began);
    drop(state);
    group.signal.raise(0);
    Some(session)
}

fn insert(
    group: &Arc<Socket>,
    session: &Arc<Session>,
    socket: &Arc<Socket>,
    link: LinkId,
    token: c_int,
) -> bool {
    let mut state = socket.lock();
    if !matches!(state.phase, Phase::Admitting) {
        session.connection.close_link(link, CloseNotice::plain());
        return false;
    }
    let (weak, session) = (Arc::downgrade(group), session.clone());
    let has_connected = false;
    state.phase = Phase::Member(Member {
        group: weak,
        session: session.clone(),
        link,
        token,
        has_connected,
        end: None,
        is_end_reported: false,
    });
    state.add_task(session.port.worker.spawn(watch(
        group.clone(),
        socket.clone(),
        session.clone(),
        link,
    )));
    drop(state);

    let mut state = group.lock();
    let is_open = !matches!(state.phase, Phase::Closed(_));
    state.members.extend(is_open.then(|| socket.clone()));
    is_open
}

/// Follows a member's link to its end, and then collects the member.
async fn watch(group: Arc<Socket>, socket: Arc<Socket>, session: Arc<Session>, id: LinkId) {
    let mut links = session.connection.links();
    let link = loop {
        match links.iter().find(|link| link.id == id) {
            Some(link) if link.state == LinkState::Connecting => {}
            Some(link) if link.state != LinkState::Down => {
                if let Phase::Member(member) = &mut socket.lock().phase {
                    member.has_connected = true;
                }
                socket.signal.raise(0);
                group.signal.raise(0);
            }
            ended => break ended.cloned(),
        }
        links = session.connection.links_changed(&links).await;
    };
    session.connection.close_link(id, CloseNotice::plain());
    let member = socket.clone();
    offload(move || end(&group, &member, link)).await;
    tokio::time::sleep(TICK).await;
    offload(move || closing::begin(&socket, CloseNotice::plain())).await;
}

fn end(group: &Socket, socket: &Socket, link: Option<LinkInfo>) {
    let (error, reason, record) = match link {
        Some(LinkInfo { close_record: Some(record), remote_addr, .. }) => {
            let text = reasons::ending(&record);
            // The group logs its own end.
            if group.close_record().is_none() {
                log::write(
                    reasons::level_of(&record),
                    Area::Connection,
                    socket.id,
                    format!("{remote_addr}: {text}"),
                );
            }
            (SRT_ECONNLOST.because(text), None, Some(record))
        }
        Some(LinkInfo { connect_error: Some(error), remote_addr, .. }) => {
            let (error, reason) = caller::explain(socket.id, remote_addr, error.into());
            (error, Some::<RejectCode>(reason), None)
        }
        _ => (Error::from(SRT_ECONNLOST), None, None),
    };
    let mut state = socket.lock();
    let Phase::Member(member) = &mut state.phase else { return };
    let (code, token) = (error.code, member.token);
    member.has_connected |= record.is_some();
    member.end = Some((error, record));
    state.reject_reason = reason;
    drop(state);
    if reason.is_some() {
        group.lock().reject_reason = reason;
    }
    socket.signal.raise(DEFAULT_EVENTS);
    group.signal.raise(SRT_EPOLL_UPDATE);
    group.report_failure(socket, code, token);
    if let Phase::Member(member) = &mut socket.lock().phase {
        member.is_end_reported = true;
    }
    group.signal.raise(0);
}

/// How the members stand.
pub(crate) fn members(group: &Socket) -> Vec<MemberData> {
    let state = group.lock();
    let (members, session) = (state.members.clone(), state.any_session().cloned());
    drop(state);
    let links =
        session.as_ref().map(|it| internal::current_links(&it.connection)).unwrap_or_default();
    let data = |socket: &Arc<Socket>| {
        let state = socket.lock();
        let (Phase::Member(member), Some(peer)) = (&state.phase, state.peer) else { return None };
        let is_current = session.as_ref().is_some_and(|it| Arc::ptr_eq(it, &member.session));
        let link = links.iter().find(|link| is_current && link.id == member.link);
        let (status, member_status) =
            match link.filter(|_| member.end.is_none()).map(|link| link.state) {
                Some(LinkState::Connecting) => (SRTS_CONNECTING, SRT_GST_PENDING),
                Some(LinkState::Standby) => (SRTS_CONNECTED, SRT_GST_IDLE),
                Some(LinkState::Active | LinkState::Unstable) => (SRTS_CONNECTED, SRT_GST_RUNNING),
                _ => (SRTS_BROKEN, SRT_GST_BROKEN),
            };
        let weight = link.map_or(0, |link| link.weight);
        Some(MemberData {
            id: socket.id,
            peer: peer.address,
            status,
            weight,
            member_status,
            token: member.token,
        })
    };
    members.iter().filter_map(data).collect()
}

#[derive(Debug)]
pub(crate) struct MemberData {
    pub(crate) id: SRTSOCKET,
    pub(crate) peer: SocketAddr,
    pub(crate) status: SRT_SOCKSTATUS,
    pub(crate) weight: u16,
    pub(crate) member_status: SRT_MEMBERSTATUS,
    pub(crate) token: c_int,
}
