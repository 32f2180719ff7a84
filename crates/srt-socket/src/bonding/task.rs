//! The task behind a group, which stands to it as an endpoint's driver does to a connection.

use std::{
    borrow::{Borrow, BorrowMut},
    ops::ControlFlow,
    pin::pin,
    sync::Arc,
    task::Poll,
    time::Instant,
};

use smallvec::SmallVec;
use srt_proto::{CloseNotice, CloseReason, CloseRecord, Connection, LinkState};

use super::{Group, Members};
use crate::{
    lock, now,
    sleep::Sleep,
    socket::{Guard, Lifecycle, LinkOwner, Socket, Turn},
};

impl LinkOwner for Group {
    fn pass_reason_to(&self, link: &Socket) {
        let (members, mut state) = (lock(&self.members), self.socket.lock());
        // A task that has stopped has seen to the links.
        let record = state.engine.close_record().filter(|_| state.lifecycle != Lifecycle::Detached);
        let Some(notice) = record.map(notice_for_one_link) else { return };
        let mut others = members.values().filter_map(|member| member.link.as_ref());
        let can_deliver = others.any(|other| {
            !std::ptr::eq(&*other.socket, link) && {
                let state = other.socket.lock().engine.link_state();
                !matches!(state, Some(LinkState::Connecting | LinkState::Down))
            }
        });
        if !can_deliver {
            state.engine.abort(now(), notice.clone());
        }
        exchange(now(), state.engine.group(), &members);
        link.lock().engine.abort(now(), notice);
        state.wake_group();
        state.unlock_and_wake();
    }
}

/// For a link that leaves a closing group early. It cannot say that the transfer is complete.
fn notice_for_one_link(record: &CloseRecord) -> CloseNotice {
    let reason = match record.agent {
        CloseReason::API => CloseReason::INTERNAL,
        reason => reason,
    };
    CloseNotice::engine(reason).with_message(record.message.as_deref().unwrap_or_default())
}

impl Group {
    /// Does at once the exchange that the task would do next, so that the links' states are current.
    pub(crate) fn exchange(&self) {
        let (members, mut state) = (lock(&self.members), self.socket.lock());
        if state.lifecycle != Lifecycle::Detached {
            exchange(now(), state.engine.group(), &members);
            state.wake_group();
        }
    }
}

pub(crate) struct Task {
    group: Arc<Group>,
    is_finished: bool,
    /// Stays set if a turn panics.
    is_in_turn: bool,
}

impl Task {
    pub(crate) fn new(group: Arc<Group>) -> Self {
        Self { group, is_finished: false, is_in_turn: false }
    }

    pub(crate) async fn run(mut self) {
        let mut sleep = Sleep::new();
        while let ControlFlow::Continue(deadline) = self.take_turn(now()) {
            // Most turns only push the deadline back, and an early one does no harm.
            if let Some(deadline) = deadline
                && (sleep.deadline() <= now() || deadline < sleep.deadline())
            {
                sleep.reset(deadline);
            }
            let mut woken = pin!(self.group.task.notified());
            std::future::poll_fn(|cx| match woken.as_mut().poll(cx) {
                Poll::Pending if deadline.is_some() => sleep.poll(cx),
                polled => polled,
            })
            .await;
            // If it were always woken already, it would never yield to the drivers that it wakes.
            tokio::task::coop::consume_budget().await;
        }
        self.is_finished = true;
    }

    /// Runs the group's engine. Returns when to do so again at the latest, unless there is no more need.
    fn take_turn(&mut self, now: Instant) -> ControlFlow<(), Option<Instant>> {
        self.is_in_turn = true;
        let (mut members, mut state) = (lock(&self.group.members), self.group.socket.lock());
        let engine = state.engine.group();
        let are_links_settled = exchange(now, engine, &members);
        self.group.handle_events(engine, &mut members);

        let deadline = engine.poll_timeout();
        let is_settled = are_links_settled && engine.connection().is_drained();
        state.turn = if is_settled { Turn::Idle } else { Turn::Sending };
        state.unlock_and_wake();
        self.is_in_turn = false;
        match deadline {
            None if is_settled => ControlFlow::Break(()),
            _ => ControlFlow::Continue(deadline),
        }
    }
}

/// Runs when the runtime stops, too, so that no task is left waiting. The links' ports may be on
/// another runtime, and go on.
impl Drop for Task {
    fn drop(&mut self) {
        if self.is_finished {
            return;
        }
        let (members, mut state) = (lock(&self.group.members), self.group.socket.lock());
        state.detach();
        if self.is_in_turn {
            // Another turn could panic again, which would abort the process.
            for link in members.values().filter_map(|member| member.link.as_ref()) {
                link.port.discard(&link.socket, CloseNotice::engine(CloseReason::CLEANUP));
            }
            return state.unlock_and_wake();
        }
        drop((state, members));
        let _ = self.take_turn(now());
    }
}

/// Moves packets between the group and its links, and has their ports send. Returns whether every
/// link's close has settled.
fn exchange(now: Instant, engine: &mut srt_proto::Group, members: &Members) -> bool {
    let links = || members.values().filter_map(|member| member.link.as_ref());
    let mut locked: SmallVec<[_; 4]> =
        links().map(|link| Locked(link.socket.lock_outside_span())).collect();
    for Locked(state) in &mut locked {
        // Its port has evicted it, so the group must not wait for it to settle.
        if state.lifecycle == Lifecycle::Detached && !state.engine.is_settled() {
            state.engine.abandon(now);
        }
    }
    engine.exchange(now, &mut locked);

    let are_settled = locked.iter().all(|Locked(state)| state.is_settled());
    let is_closing = engine.connection().close_record().is_some();
    for (link, Locked(mut state)) in links().zip(locked) {
        state.is_owner_closing = is_closing;
        if state.lifecycle == Lifecycle::Owned {
            if state.engine.link_state() == Some(LinkState::Down) {
                state.release();
            }
            link.port.schedule(&link.socket, state);
        }
    }
    are_settled
}

/// A locked link, as the engine wants it.
struct Locked<'a>(Guard<'a>);

impl Borrow<Connection> for Locked<'_> {
    fn borrow(&self) -> &Connection {
        &self.0.engine
    }
}

impl BorrowMut<Connection> for Locked<'_> {
    fn borrow_mut(&mut self) -> &mut Connection {
        &mut self.0.engine
    }
}
