//! Puts off the end of a stream that is dropped in one of the swarm's tasks until that poll is over.
//!
//! When the swarm ends a connection, it drops the handlers and their streams just before it closes
//! or drops the muxer. The peer's reader would get end-of-file in place of the connection's code.
//!
//! Pinned by `upstream::deferred_drop_*` in `tests/plugin`.

use std::{cell::RefCell, sync::Arc};

use closecode::Stream;

/// What ends a stream that was dropped unfinished.
pub(crate) trait Owner {
    fn release(&self, stream: Box<dyn Stream>);
}

type Dropped = Vec<(Box<dyn Stream>, Arc<dyn Owner>)>;

thread_local! {
    static DEFERRED: RefCell<Option<Dropped>> = const { RefCell::new(None) };
}

/// Runs one poll of a task, and then releases the streams that it dropped.
pub(crate) fn scope<T>(poll: impl FnOnce() -> T) -> T {
    struct Release(Option<Dropped>);
    impl Drop for Release {
        fn drop(&mut self) {
            for (stream, owner) in DEFERRED.replace(self.0.take()).into_iter().flatten() {
                owner.release(stream);
            }
        }
    }
    let _release = Release(DEFERRED.replace(Some(Vec::new())));
    poll()
}

/// Whether one of the swarm's tasks is being polled on this thread.
pub(crate) fn is_in_poll() -> bool {
    // This fails while the thread is exiting.
    DEFERRED.try_with(|list| list.borrow().is_some()).unwrap_or(false)
}

/// Hands `stream` to `owner`, now or at the end of the poll.
pub(crate) fn defer(stream: Box<dyn Stream>, owner: Arc<dyn Owner>) {
    if is_in_poll() {
        DEFERRED.with_borrow_mut(|list| list.get_or_insert_default().push((stream, owner)));
    } else {
        owner.release(stream);
    }
}
