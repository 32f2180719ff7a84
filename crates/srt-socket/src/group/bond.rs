//! What a group's handle and its task share.

use std::{
    borrow::{Borrow, BorrowMut},
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use smallvec::SmallVec;
use srt_proto::{CloseNotice, CloseReason, CloseRecord, ConnectError, LinkState};
use tokio::sync::Notify;

use super::{LinkId, LinkInfo, invalid};
use crate::{
    Endpoint, Error,
    link::{self, Link},
    lock, now,
    router::Shared,
};

const MAX_LINKS: usize = 16;
const REDIAL_DELAY: Duration = Duration::from_millis(250);
/// For an end that has said no, which will hardly change soon.
const REDIAL_DELAY_AFTER_REFUSAL: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(super) struct Target {
    pub(super) endpoint: Endpoint,
    pub(super) remote: SocketAddr,
    pub(super) weight: u16,
}

/// One link, through all the times that it is called.
#[derive(Debug)]
struct Slot {
    id: LinkId,
    port: Arc<Shared>,
    link: Arc<Link>,
    state: LinkState,
    /// Present while the link is to be called again when it fails.
    target: Option<Target>,
    redial_at: Option<Instant>,
    close_record: Option<CloseRecord>,
    connect_error: Option<ConnectError>,
}

impl Slot {
    fn on_state(&mut self, now: Instant, state: LinkState, link: &mut link::LinkState) {
        self.state = state;
        self.connect_error = link.engine.handshake_result().map_or(self.connect_error, Result::err);
        if state != LinkState::Down {
            return;
        }
        link.abandoned = true;
        let delay = match (self.connect_error, link.engine.close_record()) {
            (Some(ConnectError::TimedOut), _) => Some(REDIAL_DELAY),
            (Some(_), _) | (None, None) => Some(REDIAL_DELAY_AFTER_REFUSAL),
            (None, Some(record)) => {
                self.close_record = Some(record.clone());
                let mishaps = [CloseReason::PEERIDLE, CloseReason::UNSTABLE, CloseReason::OVERFLOW];
                mishaps.contains(&record.peer.unwrap_or(record.agent)).then_some(REDIAL_DELAY)
            }
        };
        self.target = self.target.take().filter(|_| delay.is_some());
        self.redial_at = delay.filter(|_| self.target.is_some()).map(|delay| now + delay);
    }

    fn is_spent(&self) -> bool {
        self.state == LinkState::Down && self.target.is_none()
    }
}

#[derive(Debug, Default)]
struct Slots {
    list: Vec<Slot>,
    added: u64,
    is_callers: bool,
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
        let slots = &mut lock(&self.slots).list;
        if let Some(spent) =
            slots.iter().position(Slot::is_spent).filter(|_| slots.len() >= MAX_LINKS)
        {
            slots.remove(spent);
        }
        slots.len() < MAX_LINKS
    }

    pub(super) fn add(&self, port: Arc<Shared>, link: Arc<Link>, target: Option<Target>) -> LinkId {
        let mut slots = lock(&self.slots);
        let id = LinkId(slots.added);
        slots.added += 1;
        slots.is_callers |= target.is_some();
        self.attend(&link);
        slots.list.push(Slot {
            id,
            port,
            link,
            state: LinkState::Connecting,
            target,
            redial_at: None,
            close_record: None,
            connect_error: None,
        });
        self.changed.notify_waiters();
        id
    }

    fn attend(&self, link: &Link) {
        link.lock().group_task = Some(self.news.clone());
        self.news.notify_one();
    }

    pub(super) fn add_target(&self, target: Target) -> Result<LinkId, Error> {
        if !self.make_room() {
            return Err(invalid("a group can have at most 16 links"));
        }
        Ok(self.add(target.endpoint.shared().clone(), self.call(&target)?, Some(target)))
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
                (Some(slot), Err(_)) => slot.redial_at = Some(now + REDIAL_DELAY_AFTER_REFUSAL),
                // The application has closed it meanwhile.
                (None, Ok(link)) => target.endpoint.shared().discard(&link, CloseNotice::plain()),
                (None, Err(_)) => {}
            }
        }
    }

    pub(super) fn close_link(&self, id: LinkId, notice: CloseNotice) -> bool {
        let mut slots = lock(&self.slots);
        let Some(slot) = slots.list.iter_mut().find(|slot| slot.id == id) else { return false };
        (slot.target, slot.redial_at) = (None, None);
        slot.port.discard(&slot.link, notice);
        true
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
            if let Some((current, _)) = state.engine.link_status().filter(|it| it.0 != slot.state) {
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
        let describe = |slot: &Slot| {
            let engine = &slot.link.lock().engine;
            LinkInfo {
                id: slot.id,
                remote_addr: engine.remote_addr(),
                weight: engine.link_status().map_or(0, |(_, weight)| weight),
                state: slot.state,
                stats: engine.stats(),
                close_record: slot.close_record.clone(),
                connect_error: slot.connect_error,
            }
        };
        lock(&self.slots).list.iter().map(describe).collect()
    }

    /// The system's own words, if the group failed because it would not send.
    pub(super) fn explain(&self, error: ConnectError) -> Error {
        let unreachable =
            lock(&self.slots).list.iter().find_map(|slot| slot.link.lock().unreachable.take());
        unreachable.filter(|_| error == ConnectError::Closed).map_or(error.into(), Error::Io)
    }
}

pub(super) struct Finished;
