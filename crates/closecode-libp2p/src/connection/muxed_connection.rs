//! An adapter's connection, from its upgrade to its close.

use std::{
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use closecode::{
    CloseCode, CloseInfo, CodeRegistry, Connection, FirstCause, ResetCode, ResetInfo, Stream,
};
use futures::{
    AsyncWriteExt, FutureExt,
    future::{Either, select},
};
use libp2p_core::Endpoint;
use tokio::{runtime, sync::watch, time::timeout};

use super::{AbortHandle, CloseReason, Shared, TransportKind, circuit, webtransport_record};
use crate::{lock, workarounds::deferred_drop};

/// How long a connection whose muxer was dropped waits for the behaviour to say why.
const REASON_TIMEOUT: Duration = Duration::from_secs(1);

/// A connection with codes, as its muxer, its streams and the behaviour share it.
pub(crate) struct MuxedConnection {
    pub(crate) connection: Box<dyn Connection>,
    pub(crate) kind: TransportKind,
    /// Drops can happen on any thread, so the runtime is remembered.
    pub(crate) runtime: runtime::Handle,
    /// Missing if the node is not wired up.
    shared: Option<Arc<Shared>>,
    /// Missing where an abort is enough to be rid of the connection.
    abort_handle: Option<Arc<AbortHandle>>,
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

impl MuxedConnection {
    pub(crate) fn new(
        connection: Box<dyn Connection>,
        kind: TransportKind,
        shared: Option<Arc<Shared>>,
        abort_handle: Option<Arc<AbortHandle>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            connection,
            kind,
            runtime: runtime::Handle::current(),
            // Without a behaviour, nobody would say so later.
            is_established: AtomicBool::new(shared.is_none()),
            is_relayed: AtomicBool::new(false),
            aborted: FirstCause::new(),
            shared,
            abort_handle,
            state: Mutex::new(State::InUse),
        })
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.shared.as_ref().is_some_and(|shared| shared.is_strict)
    }

    pub(crate) fn rejects_unread(&self) -> bool {
        self.shared.as_ref().is_some_and(|shared| shared.rejects_unread)
    }

    fn codes(&self) -> Option<&CodeRegistry> {
        self.shared.as_ref()?.codes.as_ref()
    }

    /// Whether anything depends on which protocol a stream has.
    pub(crate) fn needs_protocols(&self) -> bool {
        self.codes().is_some() || self.rejects_unread()
    }

    /// Whether the behaviour knows of this connection, and says why it ends.
    pub(crate) fn is_wired(&self) -> bool {
        self.shared.is_some()
    }

    pub(crate) fn mark_relayed(&self) {
        self.is_relayed.store(true, Ordering::Relaxed);
    }

    /// The record for the application, from the adapter's.
    pub(crate) fn interpret(&self, info: CloseInfo) -> CloseInfo {
        let info = match self.kind {
            TransportKind::WebTransport => webtransport_record(info),
            _ if self.is_relayed.load(Ordering::Relaxed) => circuit::relayed_record(info),
            _ => info,
        };
        match &self.shared {
            Some(shared) => shared.name_close(info),
            None => info,
        }
    }

    pub(crate) fn name_reset(&self, reset: ResetInfo, protocol: Option<&str>) -> ResetInfo {
        match self.codes() {
            Some(codes) => codes.name_reset(reset, protocol),
            None => reset,
        }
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
    pub(crate) fn end(self: &Arc<Self>, reason: &CloseReason) {
        let mut state = lock(&self.state);
        if reason.is_abort {
            self.abort(reason);
        }
        if matches!(*state, State::Ended) {
            return;
        }
        let closing = self.shared.as_ref().map(|shared| shared.closing.subscribe());
        let mut close = Box::pin(self.clone().close(reason.clone(), closing));
        let is_done = (&mut close).now_or_never().is_some();
        *state = State::Ended;
        drop(state);
        if !is_done {
            self.abort_if_over_limit(reason);
            self.runtime.spawn(close);
        }
    }

    /// Sees the close through, which outlasts the swarm's interest in the connection.
    async fn close(
        self: Arc<Self>,
        reason: CloseReason,
        mut closing: Option<watch::Receiver<bool>>,
    ) {
        let close = self.connection.close(reason.code, reason.message.as_str());
        let result = match &mut closing {
            Some(closing) => {
                let is_out_of_time = pin!(closing.wait_for(|is_late| *is_late).map(drop));
                match select(close, is_out_of_time).await {
                    Either::Left((result, _)) => result,
                    Either::Right(((), close)) => {
                        self.abort(&reason);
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

    fn abort(&self, reason: &CloseReason) {
        // This fails only for a code that cannot be sent.
        let _ = self.connection.abort(reason.code, reason.message.as_str());
        self.aborted.record(());
    }

    fn abort_if_over_limit(&self, reason: &CloseReason) {
        let is_over_limit =
            |shared: &Arc<Shared>| shared.closing.receiver_count() > shared.max_closing;
        // A node that goes down closes everything at once, under a deadline of its own.
        if self.shared.as_ref().is_some_and(is_over_limit) && reason.code != CloseCode::SHUTDOWN {
            tracing::debug!("aborting a close, because too many are under way");
            self.abort(reason);
            if let Some(abort_handle) = &self.abort_handle {
                abort_handle.abort();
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
        if self.shared.is_none() || self.connection.close_info().is_some() {
            return self.end(&CloseCode::NONE.into());
        }
        match &mut *lock(&self.state) {
            state @ State::InUse => *state = State::Abandoned(Vec::new()),
            _ => return,
        }
        // A swarm that is neither polled nor dropped lets go of a connection only for idling. A task
        // that is cancelled or panics is another matter.
        let is_swarms_doing = deferred_drop::is_in_poll() && !thread::panicking();
        let this = self.clone();
        self.runtime.spawn(async move {
            let _ = timeout(REASON_TIMEOUT, this.connection.closed()).await;
            let is_idle = is_swarms_doing && this.is_established();
            this.end(&if is_idle { CloseCode::GARBAGE_COLLECTED } else { CloseCode::NONE }.into());
        });
    }

    /// Ends a stream whose protocol the listener has turned down.
    pub(crate) fn refuse(&self, stream: &mut Box<dyn Stream>, role: Endpoint) {
        // QUIC's reset would discard the `na`. After a FIN it only stops the peer's writing.
        if role.is_listener() && self.kind.has_quic_streams() {
            finish_quic(stream);
        }
        let _ = stream.reset(ResetCode::PROTOCOL_NEGOTIATION_FAILED);
    }

    pub(crate) fn report_reset(&self, reset: ResetInfo, protocol: Option<&str>) {
        if let Some(shared) = &self.shared {
            shared.observer.on_reset(self.kind, &self.name_reset(reset, protocol), protocol);
        }
    }

    pub(crate) fn report_protocol(&self, protocol: &str) {
        if let Some(shared) = &self.shared {
            shared.observer.on_protocol(protocol);
        }
    }
}

impl deferred_drop::Owner for MuxedConnection {
    fn release(&self, mut stream: Box<dyn Stream>) {
        if let State::Abandoned(streams) = &mut *lock(&self.state) {
            return streams.push(stream);
        }
        // yamux has a lenient mode of its own.
        if self.kind.has_quic_streams() && !self.is_strict() {
            finish_quic(&mut stream);
        }
    }
}

/// On QUIC this never has to wait, and fails only if the stream has ended already.
fn finish_quic(stream: &mut Box<dyn Stream>) {
    stream.close().now_or_never();
}
