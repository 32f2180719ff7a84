use std::{
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use closecode::{CloseCode, CloseInfo, Connection, FirstCause, ResetInfo, Stream};
use futures::{
    FutureExt,
    future::{Either, select},
};
use tokio::{runtime, sync::watch, time::timeout};

use crate::{TransportKind, circuit, cutoff::Cutoff, link::Verdict, lock, node::Common, parting};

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
    is_relayed: AtomicBool,
    pub(crate) aborted: FirstCause<()>,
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
            is_relayed: AtomicBool::new(false),
            aborted: FirstCause::new(),
            common,
            cutoff,
            state: Mutex::new(State::InUse),
        })
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.common.as_ref().is_some_and(|common| common.is_strict)
    }

    /// Whether the behaviour knows of this connection, and says why it ends.
    pub(crate) fn is_wired(&self) -> bool {
        self.common.is_some()
    }

    pub(crate) fn mark_relayed(&self) {
        self.is_relayed.store(true, Ordering::Relaxed);
    }

    /// The record for the application, from the adapter's.
    pub(crate) fn interpret(&self, info: CloseInfo) -> CloseInfo {
        if self.is_relayed.load(Ordering::Relaxed) { circuit::relayed_record(info) } else { info }
    }

    pub(crate) fn close_info(&self) -> Option<CloseInfo> {
        self.connection.close_info().map(|info| self.interpret(info))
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

    /// Starts to close. The first reason stands, and is on record when this returns.
    pub(crate) fn end(self: &Arc<Self>, verdict: &Verdict) {
        let mut state = lock(&self.state);
        if verdict.is_abort {
            self.abort(verdict);
        }
        if matches!(*state, State::Ended) {
            return;
        }
        let closing = self.common.as_ref().map(|common| common.closing.subscribe());
        let mut close = Box::pin(self.clone().close(verdict.clone(), closing));
        let is_done = (&mut close).now_or_never().is_some();
        *state = State::Ended;
        drop(state);
        if !is_done {
            self.hurry_if_crowded(verdict);
            self.runtime.spawn(close);
        }
    }

    /// Sees the close through, which outlasts the swarm's interest in the connection.
    async fn close(self: Arc<Self>, verdict: Verdict, mut closing: Option<watch::Receiver<bool>>) {
        let close = self.connection.close(verdict.code, verdict.message.as_str());
        let result = match &mut closing {
            Some(closing) => {
                let is_out_of_time = pin!(closing.wait_for(|is_late| *is_late).map(drop));
                match select(close, is_out_of_time).await {
                    Either::Left((result, _)) => result,
                    Either::Right(((), close)) => {
                        self.abort(&verdict);
                        close.await
                    }
                }
            }
            None => close.await,
        };
        if let Err(error) = result {
            tracing::debug!(%error, "the close was not clean");
        }
    }

    fn abort(&self, verdict: &Verdict) {
        // This fails only for a code that cannot be sent.
        let _ = self.connection.abort(verdict.code, verdict.message.as_str());
        self.aborted.record(());
    }

    fn hurry_if_crowded(&self, verdict: &Verdict) {
        let is_crowded =
            |common: &Arc<Common>| common.closing.receiver_count() > common.max_closing;
        // A node that goes down closes everything at once, under a deadline of its own.
        if self.common.as_ref().is_some_and(is_crowded) && verdict.code != CloseCode::SHUTDOWN {
            tracing::debug!("aborting a close, because too many are under way");
            self.abort(verdict);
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
        // A swarm that is neither polled nor dropped lets go of a connection only for idling. A task
        // that is cancelled or panics is another matter.
        let is_swarms_doing = parting::is_in_poll() && !thread::panicking();
        let this = self.clone();
        self.runtime.spawn(async move {
            let _ = timeout(VERDICT_WAIT, this.connection.closed()).await;
            let is_idle = is_swarms_doing && this.is_established();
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
