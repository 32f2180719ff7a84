//! How far a connection's close has come, and the connection's `tracing` span.
//!
//! ```text
//! open ── close, abort or observe ──► ended ── finish ──► finished
//! ```
//!
//! Each step is taken once, and the first cause stands. What is sent in between is the adapter's.

use closecode::{CloseCode, CloseInfo, Error, FirstCause, Origin};
use tracing::{Span, debug, debug_span};

use crate::udp::canonical;

/// What a connection's handle, streams and task know of its end.
#[derive(Debug)]
pub struct CloseState {
    cause: FirstCause<Cause>,
    aborted: FirstCause<()>,
    /// Set when nothing is left to send: whether a graceful close left data behind.
    undelivered: FirstCause<bool>,
    span: Span,
}

#[derive(Debug)]
struct Cause {
    info: CloseInfo,
    is_graceful: bool,
}

impl CloseState {
    /// The state of a connection whose handshake has just completed.
    pub fn new(transport: &'static str, quinn: &quinn::Connection) -> Self {
        // With a parent, it would keep the caller's span open for as long as the connection lives.
        let span = debug_span!(
            parent: None,
            "connection",
            transport,
            id = quinn.stable_id(),
            peer = %canonical(quinn.remote_address()),
        );
        debug!(parent: &span, side = ?quinn.side(), rtt = ?quinn.rtt(), "handshake completed");
        Self {
            cause: FirstCause::new(),
            aborted: FirstCause::new(),
            undelivered: FirstCause::new(),
            span,
        }
    }

    /// The span for the connection's task.
    pub fn span(&self) -> Span {
        self.span.clone()
    }

    /// Starts a graceful close, unless the connection has ended.
    pub fn close(&self, code: CloseCode, message: &str) {
        self.record(own_close(code, message), true);
    }

    /// Ends the connection, or cuts a graceful close short.
    pub fn abort(&self, code: CloseCode, message: &str) {
        self.record(own_close(code, message), false);
        self.aborted.record(());
    }

    /// Records an ending that this end did not ask for, and returns the cause that stands.
    pub fn observe(&self, info: CloseInfo) -> &CloseInfo {
        self.record(info, false)
    }

    fn record(&self, info: CloseInfo, is_graceful: bool) -> &CloseInfo {
        &self.cause.record(Cause { info, is_graceful }).info
    }

    /// Why the connection has ended, if it has. It takes no lock.
    pub fn cause(&self) -> Option<&CloseInfo> {
        self.cause.get().map(|cause| &cause.info)
    }

    /// Waits for the cause.
    pub async fn ended(&self) -> &CloseInfo {
        &self.cause.wait().await.info
    }

    /// Whether it ended by [`close`](Self::close), which must deliver what was written.
    pub fn is_graceful(&self) -> bool {
        self.cause.get().is_some_and(|cause| cause.is_graceful)
    }

    /// Waits for a call to [`abort`](Self::abort).
    pub async fn aborted(&self) {
        self.aborted.wait().await;
    }

    /// Says that nothing is left to send. Only the connection's task calls it, once it has ended.
    pub fn finish(&self, undelivered: bool) {
        if let (false, Some(info)) = (self.is_finished(), self.cause()) {
            debug!(parent: &self.span, by = %info.by(), code = %info.code(), undelivered, "{info}");
        }
        self.undelivered.record(undelivered);
    }

    /// Whether [`finish`](Self::finish) has been called.
    pub fn is_finished(&self) -> bool {
        self.undelivered.get().is_some()
    }

    /// Waits until the code has left, if there is one to send.
    ///
    /// # Errors
    ///
    /// If a graceful close left data behind.
    pub async fn finished(&self) -> Result<(), Error> {
        if *self.undelivered.wait().await { Err(Error::undelivered(None)) } else { Ok(()) }
    }
}

fn own_close(code: CloseCode, message: &str) -> CloseInfo {
    let info = CloseInfo::from_wire(Origin::Local, code.value().into());
    info.with_message(message).with_authenticated(true)
}
