//! Finds out which muxer belongs to which `ConnectionId`, which the swarm tells nobody.
//!
//! The swarm spawns a connection's handshake right after `handle_pending_*_connection`, on the same
//! thread. So the behaviour parks its state for the connection here, the executor tags the next task
//! with that, and a muxer that is built inside the task adopts it. In the same way,
//! `ConnectionEstablished` follows `handle_established_*_connection` at once.
//!
//! Pinned by `upstream::tag_*` in `tests/plugin`.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    sync::{Arc, Weak},
};

use closecode::CloseInfo;
use libp2p_swarm::{ConnectionDenied, ConnectionId};

type Tag = dyn Any + Send + Sync;

thread_local! {
    static PARKED: Cell<Option<Parked>> = const { Cell::new(None) };
    static DENIAL: Cell<Option<(ConnectionId, Weak<ConnectionDenied>)>> = const { Cell::new(None) };
    static DENIAL_REASON: Cell<Option<(ConnectionId, CloseInfo)>> = const { Cell::new(None) };
    static CURRENT: RefCell<Option<Arc<Tag>>> = const { RefCell::new(None) };
    static ESTABLISHING: RefCell<Option<(ConnectionId, Weak<Tag>)>> = const { RefCell::new(None) };
}

struct Parked {
    tag: Weak<Tag>,
    swarm: *const (),
    /// The same swarm's last tag was never taken, so the next task might be that one's.
    is_ambiguous: bool,
}

/// Leaves `tag` for the next task. If the dial fails before there is one, the tag is dropped, and so
/// no other task gets it. `swarm` is anything that only this swarm has.
pub(crate) fn park<S>(tag: Arc<Tag>, swarm: &Arc<S>) {
    let swarm = Arc::as_ptr(swarm).cast();
    let is_ambiguous =
        PARKED.take().is_some_and(|last| last.swarm == swarm && last.tag.strong_count() > 0);
    PARKED.set(Some(Parked { tag: Arc::downgrade(&tag), swarm, is_ambiguous }));
}

/// A task without a tag lacks its codes, and the behaviour says so. One with another's tag would send
/// false ones.
pub(crate) fn take_parked<T: Any + Send + Sync>() -> Option<Arc<T>> {
    PARKED.take().filter(|parked| !parked.is_ambiguous)?.tag.upgrade()?.downcast().ok()
}

/// Forgets a tag that no executor took, so that another swarm's on this thread does not.
pub(crate) fn clear_parked() {
    PARKED.take();
}

/// Leaves a denial for the next task, whose tag may be parked before or after this.
pub(crate) fn park_denial(id: ConnectionId, cause: &Arc<ConnectionDenied>) {
    DENIAL.set(Some((id, Arc::downgrade(cause))));
}

pub(crate) fn take_denial(id: ConnectionId) -> Option<Arc<ConnectionDenied>> {
    DENIAL.take().filter(|(denied, _)| *denied == id)?.1.upgrade()
}

/// Leaves the reason for a denial, which the swarm reports at once, without changing its cause. The first
/// reason stands, as for a close.
pub(crate) fn park_denial_reason(id: ConnectionId, reason: CloseInfo) {
    DENIAL_REASON.set(Some((id, take_denial_reason(id).unwrap_or(reason))));
}

pub(crate) fn take_denial_reason(id: ConnectionId) -> Option<CloseInfo> {
    DENIAL_REASON.take().filter(|(denied, _)| *denied == id).map(|(_, reason)| reason)
}

/// Runs one poll of a task that has this tag.
pub(crate) fn scope<T>(tag: Option<Arc<Tag>>, poll: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<Tag>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.replace(self.0.take());
        }
    }
    let _restore = Restore(CURRENT.replace(tag));
    poll()
}

/// The tag of the task that is being polled.
pub(crate) fn current<T: Any + Send + Sync>() -> Option<Arc<T>> {
    CURRENT.with_borrow(Clone::clone)?.downcast().ok()
}

/// Shows `tag` to the other behaviours, for the `ConnectionEstablished` that is about to follow.
pub(crate) fn announce(id: ConnectionId, tag: Arc<Tag>) {
    ESTABLISHING.set(Some((id, Arc::downgrade(&tag))));
}

pub(crate) fn announced<T: Any + Send + Sync>(id: ConnectionId) -> Option<Arc<T>> {
    let (_, tag) = ESTABLISHING.with_borrow(Clone::clone).filter(|(latest, _)| *latest == id)?;
    tag.upgrade()?.downcast().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As if the swarm ever put off its spawns.
    #[test]
    fn a_task_gets_no_tag_if_it_might_get_anothers() {
        let (swarm, other_swarm, [first, second]) =
            (Arc::new(()), Arc::new(()), [1, 2].map(Arc::new));
        park(first.clone(), &swarm);
        park(second.clone(), &swarm);
        assert_eq!(take_parked::<i32>(), None);

        park(first.clone(), &other_swarm);
        park(second.clone(), &swarm);
        assert_eq!(take_parked(), Some(second));
    }
}
