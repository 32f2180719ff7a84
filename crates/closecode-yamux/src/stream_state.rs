//! A stream's FIN and reset in each direction, and the tasks that wait for them.

use std::task::{Context, Poll, Waker};

use closecode::ResetInfo;

use crate::coalescer::Coalescer;

/// How far a stream has come to its end. yamux cannot tell a FIN from a reset or a lost
/// connection, so this is the authority, and yamux only holds the data.
#[derive(Default)]
pub(crate) struct StreamState {
    /// Our FIN is queued or sent.
    pub(crate) finished: bool,
    peer_finished: bool,
    end: Option<StreamEnd>,
    pub(crate) coalescer: Coalescer,
    pub(crate) reader: WakerSlot,
    pub(crate) writer: WakerSlot,
}

pub(crate) enum StreamEnd {
    Reset(ResetInfo),
    ConnectionEnded,
}

impl StreamState {
    /// Whether the peer's FIN has arrived, with all data before it.
    pub(crate) fn peer_finished(&self) -> bool {
        self.peer_finished
    }

    pub(crate) fn record_peer_finished(&mut self) {
        self.peer_finished = true;
        self.reader.wake();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    pub(crate) fn reset_info(&self) -> Option<&ResetInfo> {
        match &self.end {
            Some(StreamEnd::Reset(info)) => Some(info),
            Some(StreamEnd::ConnectionEnded) | None => None,
        }
    }

    /// The first end stands. All data that came before it must already be with yamux or held.
    pub(crate) fn record_end(&mut self, end: StreamEnd) {
        self.end.get_or_insert(end);
        self.reader.wake();
        self.writer.wake();
    }
}

/// The one task that waits for something.
#[derive(Default)]
pub(crate) struct WakerSlot(Option<Waker>);

impl WakerSlot {
    pub(crate) fn register(&mut self, cx: &Context<'_>) {
        match &mut self.0 {
            Some(waker) => waker.clone_from(cx.waker()),
            None => self.0 = Some(cx.waker().clone()),
        }
    }

    pub(crate) fn park<T>(&mut self, cx: &Context<'_>) -> Poll<T> {
        self.register(cx);
        Poll::Pending
    }

    pub(crate) fn wake(&mut self) {
        if let Some(waker) = self.0.take() {
            waker.wake();
        }
    }
}
