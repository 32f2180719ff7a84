//! Finds out which muxer belongs to which `ConnectionId`, which the swarm tells nobody.
//!
//! The swarm spawns a connection's handshake right after `handle_pending_*_connection`, on the same
//! thread. So the behaviour parks a [`Link`] here, the executor tags the next task with it, and a
//! muxer that is built inside that task adopts it. In the same way, `ConnectionEstablished` follows
//! `handle_established_*_connection` at once. Upstream promises neither; `tests/plugin/upstream.rs`
//! pins both.

use std::{
    cell::{Cell, RefCell},
    sync::{Arc, Weak},
};

use libp2p_swarm::{ConnectionDenied, ConnectionId};

use crate::{denial, link::Link};

thread_local! {
    static PARKED: Cell<Option<Parked>> = const { Cell::new(None) };
    static DENIAL: Cell<Option<(ConnectionId, Weak<ConnectionDenied>)>> = const { Cell::new(None) };
    static CURRENT: RefCell<Option<Arc<Link>>> = const { RefCell::new(None) };
    static ESTABLISHING: Cell<Weak<Link>> = const { Cell::new(Weak::new()) };
}

struct Parked {
    link: Weak<Link>,
    /// The same swarm's last link was never taken, so the next task might be that one's.
    is_ambiguous: bool,
}

/// Leaves `link` for the next task. If the dial fails before there is one, the link is dropped, and
/// so no other task gets it.
pub(crate) fn park(link: &Arc<Link>) {
    let earlier = PARKED.take().and_then(|parked| parked.link.upgrade());
    let is_ambiguous = earlier.is_some_and(|earlier| Arc::ptr_eq(&earlier.common, &link.common));
    PARKED.set(Some(Parked { link: Arc::downgrade(link), is_ambiguous }));
}

/// Forgets a link that no executor took, so that another swarm's on this thread does not.
pub(crate) fn clear_parked() {
    PARKED.take();
}

/// Leaves a denial for the link of the next task, which may be parked before or after this.
pub(crate) fn park_denial(id: ConnectionId, cause: &Arc<ConnectionDenied>) {
    DENIAL.set(Some((id, Arc::downgrade(cause))));
}

/// A task without a link lacks its codes, and the behaviour says so. One with another's link would
/// send false ones.
pub(crate) fn take_parked() -> Option<Arc<Link>> {
    let link = PARKED.take().filter(|parked| !parked.is_ambiguous)?.link.upgrade()?;
    if let Some(cause) = DENIAL.take().filter(|(id, _)| *id == link.id).and_then(|d| d.1.upgrade())
    {
        link.end(denial::verdict(&denial::reason(&cause, link.common.denial_hook.as_ref())));
    }
    Some(link)
}

/// Runs one poll of a task that has this tag.
pub(crate) fn scope<T>(link: Option<Arc<Link>>, poll: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<Link>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.replace(self.0.take());
        }
    }
    let _restore = Restore(CURRENT.replace(link));
    poll()
}

/// The tag of the task that is being polled.
pub(crate) fn current() -> Option<Arc<Link>> {
    CURRENT.with_borrow(Clone::clone)
}

/// Shows `link` to the other behaviours, for the `ConnectionEstablished` that is about to follow.
pub(crate) fn announce(link: &Arc<Link>) {
    ESTABLISHING.set(Arc::downgrade(link));
}

pub(crate) fn announced(id: ConnectionId) -> Option<Arc<Link>> {
    let link = ESTABLISHING.take();
    ESTABLISHING.set(link.clone());
    link.upgrade().filter(|link| link.id == id)
}
