//! What becomes of a stream that is dropped unfinished.
//!
//! When the swarm ends a connection, it drops the handlers and their streams just before it closes
//! or drops the muxer. The peer's reader would get end-of-file in place of the connection's code.
//! So streams that are dropped in one of the swarm's tasks part only when that poll is over.

use std::{
    cell::RefCell,
    pin::Pin,
    sync::Arc,
    task::{Context, Waker},
};

use closecode::{ResetCode, Stream};
use futures::AsyncWrite;

use crate::{TransportKind, session::Session};

thread_local! {
    static POSTPONED: RefCell<Option<Vec<Parting>>> = const { RefCell::new(None) };
}

/// Runs one poll of a task, and then parts with the streams that it dropped.
pub(crate) fn postponed<T>(poll: impl FnOnce() -> T) -> T {
    struct Finish(Option<Vec<Parting>>);
    impl Drop for Finish {
        fn drop(&mut self) {
            POSTPONED.replace(self.0.take()).into_iter().flatten().for_each(Parting::finish);
        }
    }
    let _finish = Finish(POSTPONED.replace(Some(Vec::new())));
    poll()
}

/// Whether one of the swarm's tasks is being polled on this thread.
pub(crate) fn is_in_poll() -> bool {
    POSTPONED.try_with(|list| list.borrow().is_some()).unwrap_or(false)
}

pub(crate) fn part(stream: Box<dyn Stream>, session: Arc<Session>) {
    let mut parting = Some(Parting { stream, session });
    // This fails while the thread is exiting, when there is no poll to wait for.
    let _ = POSTPONED.try_with(|list| {
        if let Some(list) = &mut *list.borrow_mut() {
            list.extend(parting.take());
        }
    });
    if let Some(parting) = parting {
        parting.finish();
    }
}

/// Ends a stream whose protocol the listener has turned down.
pub(crate) fn refuse(stream: &mut Box<dyn Stream>, session: &Session, is_listener: bool) {
    // QUIC's reset would discard the `na`. After a FIN it only stops the peer's writing.
    if is_listener && session.kind == TransportKind::Quic {
        finish_now(stream);
    }
    let _ = stream.reset(ResetCode::PROTOCOL_NEGOTIATION_FAILED);
}

struct Parting {
    stream: Box<dyn Stream>,
    session: Arc<Session>,
}

impl Parting {
    fn finish(self) {
        let Some(mut stream) = self.session.keep_if_abandoned(self.stream) else { return };
        // yamux has a lenient mode of its own.
        if self.session.kind == TransportKind::Quic && !self.session.is_strict() {
            finish_now(&mut stream);
        }
    }
}

/// On QUIC this never has to wait, and fails only if the stream has ended already.
fn finish_now(stream: &mut Box<dyn Stream>) {
    let _ = Pin::new(stream).poll_close(&mut Context::from_waker(Waker::noop()));
}
