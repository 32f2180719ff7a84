//! The state that a connection shares with its streams and its task.

use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicUsize, Ordering},
};

use closecode::{CloseCode, CloseInfo, FirstCause, Origin};

use crate::{Config, Role, muxer::Muxer, table::Table};

/// What the driver, the connection and its streams have in common.
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) muxer: Mutex<Muxer>,
    pub(crate) table: Mutex<Table>,
    pub(crate) queued: Queued,
    pub(crate) ending: FirstCause<Ending>,
    /// Set by `abort`, also after another cause.
    pub(crate) aborted: FirstCause<()>,
    /// Set when a close may wait for the peer no longer.
    pub(crate) linger_stopped: FirstCause<()>,
    /// Set once the reason is written to the byte stream, or never will be.
    pub(crate) flushed: FirstCause<()>,
    /// Set once the driver has let go of the byte stream.
    pub(crate) outcome: FirstCause<Outcome>,
}

impl Shared {
    pub(crate) fn new(role: Role, config: Config) -> Self {
        Self {
            muxer: Mutex::default(),
            table: Mutex::new(Table::new(role, config.clone())),
            config,
            queued: Queued::default(),
            ending: FirstCause::new(),
            aborted: FirstCause::new(),
            linger_stopped: FirstCause::new(),
            flushed: FirstCause::new(),
            outcome: FirstCause::new(),
        }
    }

    pub(crate) fn reason(&self) -> Option<&CloseInfo> {
        self.ending.get().map(|ending| &ending.reason)
    }

    /// The record of a close by this end.
    pub(crate) fn local_reason(&self, code: CloseCode, message: &str) -> CloseInfo {
        CloseInfo::from_wire(Origin::Local, code.value().into())
            .with_message(message)
            .with_authenticated(self.config.secure_channel)
    }
}

pub(crate) struct Ending {
    pub(crate) reason: CloseInfo,
    pub(crate) mode: CloseMode,
}

/// What is left to send once the connection has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CloseMode {
    /// What was written, then the code.
    Graceful,
    /// The code.
    Abort,
    /// Nothing: the peer or the network ended it.
    Silent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// No data is known to be lost.
    Delivered,
    Undelivered,
}

/// Counts what streams have written and yamux has not yet passed on. A FIN counts as one byte.
///
/// yamux may pass data on before its writer has added it, so the count is exact only once every
/// stream has been told of the end. The locks taken for that also order these operations.
#[derive(Default)]
pub(crate) struct Queued(AtomicUsize);

impl Queued {
    pub(crate) fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(crate) fn remove(&self, bytes: usize) {
        self.0.fetch_sub(bytes, Ordering::Relaxed);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }
}

/// Ignores poisoning: if the byte stream panics, the streams must still learn of the end.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
