//! What a group's handle and its task share.

use std::{
    borrow::{Borrow, BorrowMut},
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use smallvec::SmallVec;
use srt_proto::{CloseNotice, CloseReason, ConnectError, LinkState};
use tokio::sync::Notify;

use super::{
    LinkId, LinkInfo, MAX_LINKS,
    slot::{REDIAL_DELAY_AFTER_REFUSAL, Slot, Target},
    too_many_links, vacancy,
};
use crate::{
    Error,
    link::{self, Link},
    lock, now,
    router::Shared,
};

#[derive(Debug, Default)]
struct Slots {
    list: Vec<Slot>,
    /// The links that could not be called yet.
    vacancies: Vec<LinkInfo>,
    added: u64,
    is_callers: bool,
    /// The task has stopped, so nothing would ever close a further link.
    is_finished: bool,
}

impl Slots {
    fn is_full(&self) -> bool {
        self.list.len() + self.vacancies.len() >= MAX_LINKS
    }

    fn make_room(&mut self) -> bool {
        if let Some(spent) = self.list.iter().position(Slot::is_spent).filter(|_| self.is_full()) {
            self.list.remove(spent);
        }
        !self.is_full()
    }

    fn next_id(&mut self) -> LinkId {
        self.added += 1;
        LinkId(self.added - 1)
    }

    /// Returns whether there was one with this id.
    fn remove_vacancy(&mut self, id: LinkId) -> bool {
        self.vacancies.extract_if(.., |vacancy| vacancy.id == id).count() > 0
    }
}

/// A locked link, as the engine wants it.
struct Locked<'a>(MutexGuard<'a, link::LinkState>);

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

/// Locks are taken in this order: a router, the registry, the slots, the group, its links.
#[derive(Debug)]
pub(crate) struct Bond {
    pub(crate) group: Arc<Link>,
    slots: Mutex<Slots>,
    /// Wakes the task.
    pub(super) news: Arc<Notify>,
    /// Signals a change in the links or their states.
    pub(super) changed: Notify,
}

impl Bond {
    pub(super) fn new(engine: srt_proto::Connection) -> Arc<Self> {
        let (group, news) = (Link::new(engine), Arc::<Notify>::default());
        let mut state = group.lock();
        (state.group_task, state.sending) = (Some(news.clone()), true);
        drop(state);
        Arc::new(Self { group, slots: Mutex::default(), news, changed: Notify::new() })
    }

    pub(super) fn is_callers(&self) -> bool {
        lock(&self.slots).is_callers
    }

    /// Whether a further link has a place, if need be that of one that has ended.
    pub(super) fn make_room(&self) -> bool {
        lock(&self.slots).make_room()
    }

    /// Closes the link if the group has ended or filled up since the link was made.
    pub(super) fn add(
        &self,
        port: Arc<Shared>,
        link: Arc<Link>,
        target: Option<Target>,
    ) -> Result<LinkId, Error> {
        let mut slots = lock(&self.slots);
        if slots.is_finished || !slots.make_room() {
            port.discard(&link, CloseNotice::engine(CloseReason::LATE));
            return Err(if slots.is_finished {
                ConnectError::Closed.into()
            } else {
                too_many_links()
            });
        }
        let id = slots.next_id();
        self.seat(&mut slots, Slot::new(id, port, link, target));
        Ok(id)
    }

    fn seat(&self, slots: &mut Slots, slot: Slot) {
        slots.is_callers |= slot.target.is_some();
        self.attend(&slot.link);
        slots.list.push(slot);
        self.changed.notify_waiters();
    }

    pub(super) fn add_vacancy(&self, outline: (SocketAddr, u16)) -> LinkId {
        let mut slots = lock(&self.slots);
        let id = slots.next_id();
        slots.vacancies.push(vacancy::info(id, outline));
        id
    }

    pub(super) fn is_vacant(&self, id: LinkId) -> bool {
        let slots = lock(&self.slots);
        !slots.is_finished && slots.vacancies.iter().any(|vacancy| vacancy.id == id)
    }

    /// The vacancy stays if the call cannot begin.
    pub(super) fn fill(&self, id: LinkId, target: Target) {
        let Ok(link) = self.call(&target) else { return };
        let (port, mut slots) = (target.endpoint.shared().clone(), lock(&self.slots));
        if !slots.is_finished && slots.remove_vacancy(id) {
            self.seat(&mut slots, Slot::new(id, port, link, Some(target)));
        } else {
            port.discard(&link, CloseNotice::plain());
        }
    }

    fn attend(&self, link: &Link) {
        link.lock().group_task = Some(self.news.clone());
        self.news.notify_one();
    }

    pub(super) fn add_target(&self, target: Target) -> Result<LinkId, Error> {
        if !self.make_room() {
            return Err(too_many_links());
        }
        self.add(target.endpoint.shared().clone(), self.call(&target)?, Some(target))
    }

    fn call(&self, Target { endpoint, remote, weight }: &Target) -> Result<Arc<Link>, Error> {
        endpoint
            .start(|engine| engine.connect_link(now(), *remote, &self.group.lock().engine, *weight))
    }

    pub(super) fn redial(&self, now: Instant) {
        let take_due = |slot: &mut Slot| {
            slot.redial_at.take_if(|at| *at <= now)?;
            Some((slot.id, slot.target.clone()?))
        };
        let due: Vec<_> = lock(&self.slots).list.iter_mut().filter_map(take_due).collect();
        for (id, target) in due {
            let called = self.call(&target);
            let mut slots = lock(&self.slots);
            match (slots.list.iter_mut().find(|it| it.id == id && it.target.is_some()), called) {
                (Some(slot), Ok(link)) => {
                    self.attend(&link);
                    (slot.link, slot.state) = (link, LinkState::Connecting);
                    self.changed.notify_waiters();
                }
                (Some(slot), Err(Error::EndpointClosed)) => slot.target = None,
                (Some(slot), Err(_)) => slot.redial_at = Some(now + REDIAL_DELAY_AFTER_REFUSAL),
                // The application has closed it meanwhile.
                (None, Ok(link)) => target.endpoint.shared().discard(&link, CloseNotice::plain()),
                (None, Err(_)) => {}
            }
        }
    }

    pub(super) fn close_link(&self, id: LinkId, notice: CloseNotice) -> bool {
        let mut slots = lock(&self.slots);
        if slots.remove_vacancy(id) {
            self.changed.notify_waiters();
            return true;
        }
        slots.list.iter_mut().find(|slot| slot.id == id).map(|slot| slot.close(notice)).is_some()
    }

    /// For when the task stops. Links are left only if its runtime has, and theirs may go on.
    pub(super) fn finish(&self) {
        let mut slots = lock(&self.slots);
        slots.is_finished = true;
        for slot in &mut slots.list {
            slot.close(CloseNotice::engine(CloseReason::CLEANUP));
            if slot.state != LinkState::Down {
                let mut state = slot.link.lock();
                state.abandoned = true;
                slot.port.schedule(&slot.link, state);
                slot.state = LinkState::Down;
            }
        }
        self.changed.notify_waiters();
    }

    /// Runs the group's engine. Returns when to do so again, or `Err` if there is no more need.
    pub(super) fn exchange(&self, now: Instant) -> Result<Option<Instant>, Finished> {
        let (mut slots, mut group) = (lock(&self.slots), self.group.lock());
        let links: SmallVec<[_; 4]> = slots.list.iter().map(|slot| slot.link.clone()).collect();
        let mut locked: SmallVec<[_; 4]> = links.iter().map(|link| Locked(link.lock())).collect();
        group.engine.handle_timeout(now);
        group.engine.exchange(now, &mut locked);

        let is_over = group.engine.is_drained();
        let may_redial = !is_over && group.engine.handshake_result().is_some();
        let mut deadline = group.engine.poll_timeout();
        group.sending = !is_over || locked.iter().any(|link| !link.0.is_settled());
        for ((slot, link), Locked(mut state)) in slots.list.iter_mut().zip(&links).zip(locked) {
            let was_down = slot.state == LinkState::Down;
            if let Some(current) = state.engine.link_state().filter(|&it| it != slot.state) {
                slot.on_state(now, current, &mut state);
                self.changed.notify_waiters();
            }
            if !was_down {
                slot.port.schedule(link, state);
            }
            deadline = deadline.into_iter().chain(slot.redial_at.filter(|_| may_redial)).min();
        }
        let is_finished = !group.sending && deadline.is_none();
        self.group.wake_tasks(group);
        if is_finished { Err(Finished) } else { Ok(deadline) }
    }

    pub(super) fn links(&self) -> Vec<LinkInfo> {
        let slots = lock(&self.slots);
        let mut links = slots.vacancies.clone();
        links.extend(slots.list.iter().map(Slot::info));
        links.sort_by_key(|link| link.id);
        links
    }

    /// The system's own words, if the group failed because it would not send.
    pub(super) fn explain(&self, error: ConnectError) -> Error {
        let unreachable =
            lock(&self.slots).list.iter().find_map(|slot| slot.link.lock().unreachable.take());
        unreachable.filter(|_| error == ConnectError::Closed).map_or(error.into(), Error::Io)
    }
}

pub(super) struct Finished;
