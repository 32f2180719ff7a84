//! The task behind a connection, while the connection is open.

use std::{
    future::{pending, poll_fn},
    io,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use closecode::{CloseCode, CloseInfo};
use tokio::{select, time::timeout};

use crate::{
    Role,
    frame::Violation,
    inbound::InputEnd,
    shared::{CloseMode, Ending, Outcome, Shared, lock},
    shim::{Io, Shim, Wire},
};

/// How long each last step of an ending may take, where the close timeout does not apply.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

pub(crate) type Carrier = Arc<dyn closecode::Connection>;

pub(crate) struct Driver {
    pub(crate) shared: Arc<Shared>,
    pub(crate) wire: Arc<Mutex<Wire>>,
    pub(crate) carrier: Option<Carrier>,
}

impl Driver {
    pub(crate) fn spawn(io: Io, carrier: Option<Carrier>, role: Role, shared: Arc<Shared>) {
        let wire = Arc::new(Mutex::new(Wire::new(io)));
        let shim = Shim { wire: wire.clone(), shared: shared.clone() };
        lock(&shared.muxer).start(shim, role, &shared.config);
        let mut finish = Finish { shared: shared.clone(), outcome: Outcome::Undelivered };
        let driver = Self { shared, wire, carrier };
        tokio::spawn(async move { finish.set(driver.run().await) });
    }

    async fn run(self) -> Outcome {
        let ending = select! {
            biased;
            ending = self.shared.ending.wait() => ending,
            end = self.serve() => self.shared.ending.record(self.interpret(end)),
        };
        tracing::debug!(reason = %ending.reason, "yamux connection ended");
        lock(&self.wire).is_forwarding = false;
        lock(&self.shared.table).end();
        self.close(ending).await
    }

    /// Moves frames both ways until the input ends.
    async fn serve(&self) -> InputEnd {
        let until_writes_fail = poll_fn(|cx| match self.poll_exchange(cx) {
            Poll::Pending if self.has_write_failed() => Poll::Ready(None),
            end => end.map(Some),
        });
        select! {
            biased;
            () = self.carrier_ended() => {
                lock(&self.wire).outbound.buffer.fail(io::ErrorKind::BrokenPipe.into());
            }
            end = until_writes_fail => if let Some(end) = end {
                return end;
            }
        }
        // A peer that has closed makes our writes fail, while its reason still waits to be read.
        timeout(GRACE, poll_fn(|cx| self.poll_exchange(cx)))
            .await
            .unwrap_or_else(|elapsed| lock(&self.wire).inbound.cut_off(elapsed.into()))
    }

    fn poll_exchange(&self, cx: &mut Context<'_>) -> Poll<InputEnd> {
        let is_running = self.run_yamux(cx);
        let wire = &mut *lock(&self.wire);
        if let Some(end) = wire.input_end.take() {
            return Poll::Ready(end);
        }
        // The shim has checked all else that yamux objects to. Its protest stops it, unless that waits
        // behind another frame. A yamux that has merely yielded is no evidence against the peer.
        if wire.inbound.is_frame_unanswered() && (!is_running || wire.outbound.is_blocked) {
            return Poll::Ready(Violation("flow control broken, or a pong without a ping").into());
        }
        if !is_running {
            tracing::warn!(
                "this version of the yamux crate does not work as closecode-yamux expects"
            );
            return Poll::Ready(InputEnd::Failed(io::Error::other("yamux stopped")));
        }
        let _ = wire.outbound.poll_flush(cx, &mut wire.io, &self.shared);
        Poll::Pending
    }

    /// Gives yamux one turn, and returns whether it is still running.
    pub(crate) fn run_yamux(&self, cx: &mut Context<'_>) -> bool {
        lock(&self.wire).refill_budgets();
        lock(&self.shared.muxer).run(cx, &self.shared)
    }

    pub(crate) fn has_write_failed(&self) -> bool {
        lock(&self.wire).outbound.buffer.failure().is_some()
    }

    /// Never returns if there is no carrier.
    pub(crate) async fn carrier_ended(&self) {
        match &self.carrier {
            Some(carrier) => drop(carrier.closed().await),
            None => pending().await,
        }
    }

    fn interpret(&self, end: InputEnd) -> Ending {
        let reason = match end {
            InputEnd::Violation(Violation(rule)) => {
                let reason = self.shared.local_reason(CloseCode::PROTOCOL_VIOLATION, "");
                let reason = reason.with_transport_reason(rule);
                return Ending { reason, mode: CloseMode::Abort };
            }
            InputEnd::GoAway(reason) => {
                reason.with_authenticated(self.shared.config.secure_channel)
            }
            InputEnd::HungUp => self.unexplained(None),
            InputEnd::Failed(error) => self.unexplained(Some(&error)),
        };
        Ending { reason, mode: CloseMode::Silent }
    }

    /// The record when the input ended without a GoAway.
    fn unexplained(&self, read_error: Option<&io::Error>) -> CloseInfo {
        if let Some(reason) = self.carrier.as_ref().and_then(|carrier| carrier.close_info()) {
            return reason;
        }
        // A socket reports its error once. If a write took it, the input just seems to end.
        match (lock(&self.wire).outbound.buffer.failure(), read_error) {
            (Some(error), None) if error.kind() == io::ErrorKind::BrokenPipe => {
                CloseInfo::remote(CloseCode::NONE)
            }
            (Some(error), _) | (None, Some(error)) => broken_by(error),
            (None, None) => CloseInfo::remote(CloseCode::NONE),
        }
    }
}

/// The byte stream may belong to another connection, as a relayed circuit does. That one's message
/// is a peer's text, which must stay out of the transport's reason.
fn broken_by(error: &io::Error) -> CloseInfo {
    match CloseInfo::find(error) {
        Some(below) => CloseInfo::network(&below.clone().with_message("").into()),
        None => CloseInfo::network(error),
    }
}

/// Leaves nobody waiting, even if the task panics or its runtime shuts down.
struct Finish {
    shared: Arc<Shared>,
    outcome: Outcome,
}

impl Finish {
    fn set(&mut self, outcome: Outcome) {
        self.outcome = outcome;
    }
}

impl Drop for Finish {
    fn drop(&mut self) {
        if self.shared.ending.get().is_none() {
            let reason = CloseInfo::network(&io::Error::other("the connection's task was stopped"));
            self.shared.ending.record(Ending { reason, mode: CloseMode::Silent });
        }
        lock(&self.shared.table).end();
        lock(&self.shared.muxer).stop();
        self.shared.flushed.record(());
        self.shared.outcome.record(self.outcome);
    }
}
