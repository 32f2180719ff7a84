//! Connection bonding: runs a group over links that may each be on another port.

mod link;
mod member;
mod registry;
mod task;

use std::{
    borrow::{Borrow, BorrowMut},
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Instant,
};

pub use link::{LinkId, LinkInfo};
pub(crate) use member::Target;
use member::{Member, REDIAL_DELAY_AFTER_REFUSAL};
pub(crate) use registry::Registry;
use smallvec::SmallVec;
use srt_proto::{CloseNotice, CloseReason, ConnectError, LinkState, Stats};
use tokio::sync::Notify;

use crate::{
    error::{Error, invalid_input},
    lock,
    multiplexer::Multiplexer,
    now,
    socket::{Guard, Socket, Turn},
};

pub(crate) const MAX_LINKS: usize = 16;

pub(crate) fn too_many_links() -> Error {
    invalid_input(&format!("a group can have at most {MAX_LINKS} links"))
}

#[derive(Debug, Default)]
struct Members {
    list: Vec<Member>,
    /// The links that could not be called yet.
    pending: Vec<LinkInfo>,
    added: u64,
    is_callers: bool,
    /// The task has stopped, so nothing would ever close a further link.
    is_finished: bool,
}

impl Members {
    fn is_full(&self) -> bool {
        self.list.len() + self.pending.len() >= MAX_LINKS
    }

    fn make_room(&mut self) -> bool {
        if let Some(spent) = self.list.iter().position(Member::is_spent).filter(|_| self.is_full())
        {
            self.list.remove(spent);
        }
        !self.is_full()
    }

    fn next_id(&mut self) -> LinkId {
        self.added += 1;
        LinkId(self.added - 1)
    }

    /// Returns whether there was one with this id.
    fn remove_pending(&mut self, id: LinkId) -> bool {
        self.pending.extract_if(.., |vacancy| vacancy.id == id).count() > 0
    }
}

/// A locked link, as the engine wants it.
struct Locked<'a>(Guard<'a>);

impl Borrow<srt_proto::Connection> for Locked<'_> {
    fn borrow(&self) -> &srt_proto::Connection {
        &self.0.engine
    }
}

impl BorrowMut<srt_proto::Connection> for Locked<'_> {
    fn borrow_mut(&mut self) -> &mut srt_proto::Connection {
        &mut self.0.engine
    }
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) socket: Arc<Socket>,
    members: Mutex<Members>,
    /// Wakes the task.
    pub(super) news: Arc<Notify>,
    /// Signals a change in the links or their states.
    pub(super) changed: Notify,
}

impl Group {
    pub(crate) fn new(engine: srt_proto::Connection) -> Arc<Self> {
        let (group, news) = (Socket::new(engine), Arc::<Notify>::default());
        let mut state = group.lock();
        (state.group_task, state.turn) = (Some(news.clone()), Turn::Sending);
        drop(state);
        Arc::new(Self { socket: group, members: Mutex::default(), news, changed: Notify::new() })
    }

    pub(crate) fn is_callers(&self) -> bool {
        lock(&self.members).is_callers
    }

    /// Whether a further link has a place, if need be that of one that has ended.
    pub(super) fn make_room(&self) -> bool {
        lock(&self.members).make_room()
    }

    /// Closes the link if the group has ended or filled up since the link was made.
    pub(super) fn add(
        &self,
        port: Arc<Multiplexer>,
        link: Arc<Socket>,
        target: Option<Target>,
    ) -> Result<LinkId, Error> {
        let mut members = lock(&self.members);
        if members.is_finished || !members.make_room() {
            port.discard(&link, CloseNotice::engine(CloseReason::LATE));
            return Err(if members.is_finished {
                ConnectError::Closed.into()
            } else {
                too_many_links()
            });
        }
        let id = members.next_id();
        self.insert(&mut members, Member::new(id, port, link, target));
        Ok(id)
    }

    fn insert(&self, members: &mut Members, member: Member) {
        members.is_callers |= member.target.is_some();
        self.attend(&member.link);
        members.list.push(member);
        self.changed.notify_waiters();
    }

    pub(crate) fn add_pending(&self, (remote_addr, weight): (SocketAddr, u16)) -> LinkId {
        let mut members = lock(&self.members);
        let id = members.next_id();
        members.pending.push(LinkInfo {
            id,
            remote_addr,
            weight,
            state: LinkState::Down,
            stats: Stats::default(),
            close_record: None,
            connect_error: Some(ConnectError::Unreachable),
        });
        id
    }

    pub(crate) fn is_pending(&self, id: LinkId) -> bool {
        let members = lock(&self.members);
        !members.is_finished && members.pending.iter().any(|vacancy| vacancy.id == id)
    }

    /// The vacancy stays if the call cannot begin.
    pub(crate) fn fill(&self, id: LinkId, target: Target) {
        let Ok(link) = self.call(&target) else { return };
        let (port, mut members) = (target.port.0.clone(), lock(&self.members));
        if !members.is_finished && members.remove_pending(id) {
            self.insert(&mut members, Member::new(id, port, link, Some(target)));
        } else {
            port.discard(&link, CloseNotice::plain());
        }
    }

    fn attend(&self, link: &Socket) {
        link.lock().group_task = Some(self.news.clone());
        self.news.notify_one();
    }

    pub(crate) fn add_target(&self, target: Target) -> Result<LinkId, Error> {
        if !self.make_room() {
            return Err(too_many_links());
        }
        self.add(target.port.0.clone(), self.call(&target)?, Some(target))
    }

    fn call(&self, Target { port, remote, weight }: &Target) -> Result<Arc<Socket>, Error> {
        let group = self.socket.lock();
        port.connect(|engine| engine.connect_link(now(), *remote, &group.engine, *weight))
    }

    pub(super) fn redial(&self, now: Instant) {
        let take_due = |member: &mut Member| {
            member.redial_at.take_if(|at| *at <= now)?;
            Some((member.id, member.target.clone()?))
        };
        let due: Vec<_> = lock(&self.members).list.iter_mut().filter_map(take_due).collect();
        for (id, target) in due {
            let called = self.call(&target);
            let mut members = lock(&self.members);
            match (members.list.iter_mut().find(|it| it.id == id && it.target.is_some()), called) {
                (Some(member), Ok(link)) => {
                    self.attend(&link);
                    (member.link, member.state) = (link, LinkState::Connecting);
                    self.changed.notify_waiters();
                }
                (Some(member), Err(Error::EndpointClosed)) => member.target = None,
                (Some(member), Err(_)) => member.redial_at = Some(now + REDIAL_DELAY_AFTER_REFUSAL),
                // The application has closed it meanwhile.
                (None, Ok(link)) => target.port.discard(&link, CloseNotice::plain()),
                (None, Err(_)) => {}
            }
        }
    }

    pub(crate) fn close_link(&self, id: LinkId, notice: CloseNotice) -> bool {
        let mut members = lock(&self.members);
        if members.remove_pending(id) {
            self.changed.notify_waiters();
            return true;
        }
        members
            .list
            .iter_mut()
            .find(|member| member.id == id)
            .map(|member| member.close(notice))
            .is_some()
    }

    /// For when the task stops. Links are left only if its runtime has, and theirs may go on.
    pub(super) fn finish(&self) {
        let mut members = lock(&self.members);
        members.is_finished = true;
        for member in &mut members.list {
            member.close(CloseNotice::engine(CloseReason::CLEANUP));
            if member.state != LinkState::Down {
                let mut state = member.link.lock();
                state.release();
                member.port.schedule(&member.link, state);
                member.state = LinkState::Down;
            }
        }
        self.changed.notify_waiters();
    }

    /// Runs the group's engine. Returns when to do so again, or `Err` if there is no more need.
    pub(super) fn exchange(&self, now: Instant) -> Result<Option<Instant>, Finished> {
        let (mut members, mut group) = (lock(&self.members), self.socket.lock());
        let links: SmallVec<[_; 4]> =
            members.list.iter().map(|member| member.link.clone()).collect();
        let mut locked: SmallVec<[_; 4]> =
            links.iter().map(|link| Locked(link.lock_outside_span())).collect();
        group.engine.handle_timeout(now);
        group.engine.exchange(now, &mut locked);

        let is_over = group.engine.is_drained();
        let may_redial = !is_over && group.engine.handshake_result().is_some();
        let mut deadline = group.engine.poll_timeout();
        let is_sending = !is_over || locked.iter().any(|link| !link.0.is_settled());
        group.turn = if is_sending { Turn::Sending } else { Turn::Idle };
        for ((member, link), Locked(mut state)) in members.list.iter_mut().zip(&links).zip(locked) {
            let was_down = member.state == LinkState::Down;
            if let Some(current) = state.engine.link_state().filter(|&it| it != member.state) {
                member.on_state(now, current, &mut state);
                self.changed.notify_waiters();
            }
            if !was_down {
                member.port.schedule(link, state);
            }
            deadline = deadline.into_iter().chain(member.redial_at.filter(|_| may_redial)).min();
        }
        let is_finished = !is_sending && deadline.is_none();
        group.unlock_and_wake();
        if is_finished { Err(Finished) } else { Ok(deadline) }
    }

    pub(crate) fn links(&self) -> Vec<LinkInfo> {
        let members = lock(&self.members);
        let mut links = members.pending.clone();
        links.extend(members.list.iter().map(Member::info));
        links.sort_by_key(|link| link.id);
        links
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

    pub(crate) async fn connected(&self) -> Result<(), Error> {
        let result = self.socket.wait_for(|state| state.engine.handshake_result()).await;
        result.map_err(|error| self.explain(error))
    }

    pub(crate) fn spawn(self: &Arc<Self>) {
        task::spawn(self.clone(), None);
    }

    /// The system's own words, if the group failed because it would not send.
    pub(super) fn explain(&self, error: ConnectError) -> Error {
        let unreachable =
            lock(&self.members).list.iter().find_map(|member| member.link.lock().send_error.take());
        unreachable.filter(|_| error == ConnectError::Closed).map_or(error.into(), Error::Io)
    }
}

pub(super) struct Finished;
