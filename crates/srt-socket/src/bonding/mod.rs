//! Connection bonding: drives the engine's group, whose links may each be on another port.
//!
//! The engine decides who is a member and when to dial. This keeps the sockets, and does the dialing.

mod info;
mod member;
mod task;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    task::Poll,
    time::Instant,
};

pub use info::{LinkId, LinkInfo};
pub(crate) use member::{Dialer, Locating, Target};
use member::{Link, Member};
use srt_proto::{
    Accepting, CloseNotice, CloseReason, ConnectError, GroupEvent, Incoming, RejectCode,
};
pub(crate) use task::Task;
use tokio::sync::Notify;

use crate::{
    error::{Error, invalid_input},
    lock,
    multiplexer::Multiplexer,
    now,
    socket::{Engine, Socket, Turn},
};

pub(crate) const MAX_LINKS: usize = srt_proto::Group::MAX_LINKS;

pub(crate) fn too_many_links() -> Error {
    invalid_input(&format!("a group can have at most {MAX_LINKS} links"))
}

type Members = BTreeMap<srt_proto::LinkId, Member>;

/// What a group's handle and its task share.
#[derive(Debug)]
pub(crate) struct Group {
    /// Holds the engine. The application reads and writes it like any other socket.
    pub(crate) socket: Arc<Socket>,
    members: Mutex<Members>,
    /// This end dials the links.
    pub(crate) is_callers: bool,
    /// Wakes the task.
    task: Arc<Notify>,
    /// Signals a change in the links or their states.
    changed: Notify,
}

impl Group {
    /// Nothing drives it before its [`Task`] runs.
    pub(crate) fn new(engine: srt_proto::Group, is_callers: bool) -> Arc<Self> {
        let (socket, task) =
            (Socket::new(Engine::Group(Box::new(engine))), Arc::<Notify>::default());
        let mut state = socket.lock();
        (state.group_task, state.turn) = (Some(task.clone()), Turn::Sending);
        drop(state);
        Arc::new(Self {
            socket,
            members: Mutex::default(),
            is_callers,
            task,
            changed: Notify::new(),
        })
    }

    /// Adds a link that this end dials. `first` is where to do so now, or `None` if that could not be
    /// found. If its port refuses, it is not added.
    pub(crate) fn add_link(
        self: &Arc<Self>,
        remote: SocketAddr,
        weight: u16,
        first: Poll<Option<Target>>,
        dialer: Dialer,
    ) -> Result<LinkId, Error> {
        let (mut members, mut state) = (lock(&self.members), self.socket.lock());
        let engine = state.engine.group();
        if !engine.has_room() {
            return Err(too_many_links());
        }
        let (id, link) = if let Poll::Ready(Some(Target { port, remote })) = &first {
            let mut added = Err(ConnectError::Closed);
            let socket = port.connect(|endpoint| {
                let (id, connection) = engine.connect_link(now(), endpoint, *remote, weight)?;
                added = Ok(id);
                Ok(connection)
            })?;
            (added?, Some(Link::new(port, socket, self)))
        } else {
            let id = engine.add_link(remote, weight)?;
            if first.is_ready() {
                engine.dial_failed(now(), id, ConnectError::Unreachable);
            }
            (id, None)
        };
        members.insert(id, Member { dialer: Some(dialer), link });
        self.task.notify_one();
        Ok(LinkId::of(id))
    }

    /// Does what the engine asks for.
    fn handle_events(self: &Arc<Self>, engine: &mut srt_proto::Group, members: &mut Members) {
        while let Some(event) = engine.poll_event() {
            match event {
                GroupEvent::Dial { id, .. } => {
                    let Some(Member { dialer, link }) = members.get_mut(&id) else { continue };
                    match dialer {
                        Some(Dialer::Locate(locate)) => self.locate_and_dial(id, locate()),
                        Some(Dialer::Fixed(target)) => self.dial(engine, id, Some(target), link),
                        None => self.dial(engine, id, None, link),
                    }
                }
                GroupEvent::LinkChanged { id, .. } => {
                    members.retain(|&id, _| engine.links().any(|link| link.id == id));
                    // This frees a port that was bound for the link alone.
                    if let Some(member) = members.get_mut(&id)
                        && engine.links().any(|link| link.id == id && link.is_finished)
                    {
                        member.dialer = None;
                    }
                    self.changed.notify_waiters();
                }
                _ => {}
            }
        }
    }

    /// Answers [`GroupEvent::Dial`]. The engine knows of any error, and decides whether to ask again.
    fn dial(
        self: &Arc<Self>,
        engine: &mut srt_proto::Group,
        id: srt_proto::LinkId,
        target: Option<&Target>,
        link: &mut Option<Link>,
    ) {
        self.task.notify_one();
        let Some(Target { port, remote }) = target else {
            return engine.dial_failed(now(), id, ConnectError::Unreachable);
        };
        match port.connect(|endpoint| engine.dial(now(), id, endpoint, *remote)) {
            Ok(socket) => *link = Some(Link::new(port, socket, self)),
            Err(Error::EndpointClosed) => engine.dial_failed(now(), id, ConnectError::Closed),
            Err(_) => {}
        }
    }

    fn locate_and_dial(self: &Arc<Self>, id: srt_proto::LinkId, target: Locating) {
        let group = Arc::downgrade(self);
        tokio::spawn(async move {
            let (target, Some(group)) = (target.await.ok(), group.upgrade()) else { return };
            let (mut members, mut state) = (lock(&group.members), group.socket.lock());
            // The link or the group may have been closed meanwhile.
            if let Some(member) = members.get_mut(&id).filter(|member| member.dialer.is_some()) {
                group.dial(state.engine.group(), id, target.as_ref(), &mut member.link);
            }
        });
    }

    pub(crate) fn prepare_link(&self, incoming: Incoming) -> Accepting {
        self.socket.lock().engine.group().prepare_link(incoming)
    }

    /// Answers a caller that [`prepare_link`](Self::prepare_link) began with, and makes it a member.
    pub(crate) fn accept_link(
        self: &Arc<Self>,
        port: &Arc<Multiplexer>,
        now: Instant,
        accepting: Accepting,
    ) -> Result<LinkId, RejectCode> {
        let (mut members, mut state) = (lock(&self.members), self.socket.lock());
        // Another port may have taken the last place during the key derivation.
        if !state.engine.group().has_room() {
            return Err(port.reject(accepting.into_incoming(), RejectCode::RESOURCE));
        }
        let mut router = port.router();
        let mut connection = router.engine.finish_accept(now, accepting)?;
        let inserted = state.engine.group().insert_link(now, &mut connection);
        let socket = port.insert(router, connection);
        let Ok(id) = inserted else {
            port.discard(&socket, CloseNotice::engine(CloseReason::LATE));
            return Err(RejectCode::GROUP);
        };
        let link = Some(Link::new(port, socket, self));
        members.insert(id, Member { dialer: None, link });
        self.task.notify_one();
        Ok(LinkId::of(id))
    }

    pub(crate) fn close_link(&self, id: LinkId, notice: CloseNotice) -> bool {
        let mut state = self.socket.lock();
        let engine = state.engine.group();
        let known = engine.links().map(|link| link.id).find(|&known| id == LinkId::of(known));
        self.task.notify_one();
        known.is_some_and(|id| engine.close_link(id, notice))
    }

    pub(crate) fn links(&self) -> Vec<LinkInfo> {
        let (members, mut state) = (lock(&self.members), self.socket.lock());
        let links = state.engine.group().links();
        let stats = |id| Some(members.get(&id)?.link.as_ref()?.socket.lock().engine.stats());
        links.map(|status| LinkInfo::new(status, stats(status.id).unwrap_or_default())).collect()
    }

    pub(crate) async fn links_changed(&self, known: &[LinkInfo]) -> Vec<LinkInfo> {
        loop {
            let (changed, links) = (self.changed.notified(), self.links());
            let key = |link: &LinkInfo| {
                let ended_at = link.close_record.as_ref().map(|record| record.time);
                (link.id, link.state, ended_at, link.connect_error)
            };
            if !links.iter().map(key).eq(known.iter().map(key)) {
                return links;
            }
            changed.await;
        }
    }

    /// Waits for the first link. If the system would not send, its own error is given.
    pub(crate) async fn connected(&self) -> Result<(), Error> {
        let result = self.socket.wait_for(|state| state.engine.handshake_result()).await;
        result.map_err(|error| {
            let members = lock(&self.members);
            let mut links = members.values().filter_map(|member| member.link.as_ref());
            let unsent = links.find(|link| link.socket.lock().send_error.is_some());
            unsent.map_or(error.into(), |link| link.socket.lock().explain(error))
        })
    }
}
