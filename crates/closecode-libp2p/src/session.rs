use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use closecode::{CloseCode, Connection, ResetInfo, Stream};
use futures::FutureExt;
use tokio::{runtime, time::timeout};

use crate::{TransportKind, cutoff::Cutoff, link::Verdict, lock, node::Common};

/// How long a connection whose muxer was dropped waits for the behaviour to say why.
const VERDICT_WAIT: Duration = Duration::from_secs(1);

/// A connection with codes, as its muxer, its streams and the behaviour share it.
pub(crate) struct Session {
    pub(crate) connection: Box<dyn Connection>,
    pub(crate) kind: TransportKind,
    /// Drops can happen on any thread, so the runtime is remembered.
    pub(crate) runtime: runtime::Handle,
    /// Missing if the node is not wired up.
    common: Option<Arc<Common>>,
    /// Missing where an abort is enough to be rid of the connection.
    cutoff: Option<Arc<Cutoff>>,
    is_established: AtomicBool,
    state: Mutex<State>,
}

enum State {
    InUse,
    /// The muxer is gone and the reason not known yet. These streams wait to fail with it.
    Abandoned(Vec<Box<dyn Stream>>),
    Ended,
}

impl Session {
    pub(crate) fn new(
        connection: Box<dyn Connection>,
        kind: TransportKind,
        common: Option<Arc<Common>>,
        cutoff: Option<Arc<Cutoff>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            connection,
            kind,
            runtime: runtime::Handle::current(),
            // Without a behaviour, nobody would say so later.
            is_established: AtomicBool::new(common.is_none()),
            common,
            cutoff,
            state: Mutex::new(State::InUse),
        })
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.common.as_ref().is_some_and(|common| common.is_strict)
    }

    pub(crate) fn mark_established(&self) {
        self.is_established.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_established(&self) -> bool {
        self.is_established.load(Ordering::Relaxed)
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        matches!(*lock(&self.state), State::Abandoned(_))
    }

    /// Whether [`end`](Self::end) was called.
    pub(crate) fn was_ended(&self) -> bool {
        matches!(*lock(&self.state), State::Ended)
    }

    /// Starts a graceful close. Its reason is on record when this returns.
    pub(crate) fn end(self: &Arc<Self>, verdict: &Verdict) {
        let mut state = lock(&self.state);
        if matches!(*state, State::Ended) {
            return;
        }
        let closing = self.common.as_ref().map(|common| common.closing.subscribe());
        let (this, Verdict { code, message }) = (self.clone(), verdict.clone());
        let mut close = Box::pin(async move {
            if let Err(error) = this.connection.close(code, message.as_str()).await {
                tracing::debug!(%error, "the close was not clean");
            }
            drop(closing);
        });
        let is_done = (&mut close).now_or_never().is_some();
        *state = State::Ended;
        drop(state);
        if !is_done {
            self.hurry_if_crowded(verdict);
            self.runtime.spawn(close);
        }
    }

    fn hurry_if_crowded(&self, Verdict { code, message }: &Verdict) {
        let is_crowded =
            |common: &Arc<Common>| common.closing.receiver_count() > common.max_closing;
        // A node that goes down closes everything at once, under a deadline of its own.
        if self.common.as_ref().is_some_and(is_crowded) && *code != CloseCode::SHUTDOWN {
            tracing::debug!("aborting a close, because too many are under way");
            // This fails only for a code that cannot be sent.
            let _ = self.connection.abort(*code, message.as_str());
            if let Some(cutoff) = &self.cutoff {
                cutoff.cut();
            }
        }
    }

    /// Waits until the code of a close that has begun is sent.
    pub(crate) async fn flushed(&self) {
        // The first reason stands, and `end` has reported any failure.
        let _ = self.connection.close(CloseCode::NONE, "").await;
    }

    /// Takes over from a muxer that is dropped. The swarm tells the behaviour why only afterwards.
    pub(crate) fn abandon(self: &Arc<Self>) {
        if self.common.is_none() || self.connection.close_info().is_some() {
            return self.end(&CloseCode::NONE.into());
        }
        match &mut *lock(&self.state) {
            state @ State::InUse => *state = State::Abandoned(Vec::new()),
            _ => return,
        }
        let this = self.clone();
        self.runtime.spawn(async move {
            let _ = timeout(VERDICT_WAIT, this.connection.closed()).await;
            // A swarm that is neither polled nor dropped lets go of a connection only for idling.
            let is_idle = this.is_established();
            this.end(&if is_idle { CloseCode::GARBAGE_COLLECTED } else { CloseCode::NONE }.into());
        });
    }

    /// Hands the stream back, unless it should wait for the connection's reason.
    pub(crate) fn keep_if_abandoned(&self, stream: Box<dyn Stream>) -> Option<Box<dyn Stream>> {
        match &mut *lock(&self.state) {
            State::Abandoned(streams) => {
                streams.push(stream);
                None
            }
            State::InUse | State::Ended => Some(stream),
        }
    }

    pub(crate) fn report_reset(&self, reset: &ResetInfo) {
        if let Some(common) = &self.common {
            common.reporter.reset(self.kind, reset);
        }
    }
}
