//! The state that a connection shares with its streams, and the task that sees its end through.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use closecode::{CloseCode, CloseInfo, Error, FirstCause};
use closecode_quinn_shared::{
    config::Limits,
    delivery::Delivery,
    outflow::Outflow,
    reason::{own_close, runtime_gone},
    stats::stats_show,
};
use futures_util::future::{Either, select};
use quinn::{ConnectionError, VarInt};
use tokio::{runtime::Handle, time};

use crate::{farewell, read_close, tap::Tap};

/// What is left to do once the cause is known.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// Deliver what was written, then send the code.
    Graceful,
    /// Send the code.
    Abort,
    /// Nothing: quinn ended the connection.
    Observed,
}

pub(crate) struct Lifecycle {
    pub(crate) quinn: quinn::Connection,
    /// Drops can happen on any thread, so the runtime is remembered.
    pub(crate) runtime: Handle,
    pub(crate) delivery: Arc<Delivery>,
    /// What quinn's count of sent RESET_STREAM frames will reach once ours are all out.
    resets_due: AtomicU64,
    deadline_nanos: AtomicU64,
    cause: FirstCause<(CloseInfo, Manner)>,
    aborted: FirstCause<()>,
    /// Set when nothing is left to send: whether a graceful close left data behind.
    undelivered: FirstCause<bool>,
}

impl Lifecycle {
    pub(crate) fn spawn(quinn: quinn::Connection, tap: Option<Arc<Tap>>) -> Arc<Self> {
        let this = Arc::new(Self {
            delivery: Arc::new(Delivery::new(quinn.clone())),
            quinn,
            runtime: Handle::current(),
            resets_due: AtomicU64::new(0),
            deadline_nanos: AtomicU64::new(0),
            cause: FirstCause::new(),
            aborted: FirstCause::new(),
            undelivered: FirstCause::new(),
        });
        this.set_deadline(Limits::DEFAULT.close_timeout);
        this.runtime.spawn(Supervisor(this.clone()).run(tap));
        this
    }

    pub(crate) fn deadline(&self) -> Duration {
        Duration::from_nanos(self.deadline_nanos.load(Ordering::Relaxed))
    }

    pub(crate) fn set_deadline(&self, deadline: Duration) {
        let nanos = deadline.as_nanos().try_into().unwrap_or(u64::MAX);
        self.deadline_nanos.store(nanos, Ordering::Relaxed);
    }

    /// The cause as recorded so far. It takes no lock, and may lag behind quinn.
    pub(crate) fn recorded(&self) -> Option<&CloseInfo> {
        self.cause.get().map(|(info, _)| info)
    }

    /// The cause, also if only quinn knows it so far.
    pub(crate) fn cause(&self) -> Option<&CloseInfo> {
        self.recorded().or_else(|| Some(self.observe(&self.quinn.close_reason()?)))
    }

    /// Whether this end has decided to close, and has not told quinn yet.
    pub(crate) fn is_closing(&self) -> bool {
        self.recorded().is_some() && self.quinn.close_reason().is_none()
    }

    /// Records an ending that quinn reported, and returns the cause that stands.
    pub(crate) fn observe(&self, error: &ConnectionError) -> &CloseInfo {
        &self.cause.record((read_close(error), Manner::Observed)).0
    }

    /// Starts to end the connection, unless something else already has.
    pub(crate) fn end(&self, code: CloseCode, message: &str, manner: Manner) {
        if self.cause().is_none() {
            self.cause.record((own_close(code, message), manner));
        }
        if manner == Manner::Abort {
            self.aborted.record(());
        }
    }

    pub(crate) async fn ended(&self) -> &CloseInfo {
        &self.cause.wait().await.0
    }

    /// Waits until the code has left, if there is one to send.
    pub(crate) async fn flushed(&self) -> Result<(), Error> {
        if *self.undelivered.wait().await { Err(Error::undelivered(None)) } else { Ok(()) }
    }

    /// Resets a stream so that a graceful close does not overtake the frame.
    pub(crate) fn reset(&self, outflow: &mut Outflow, code: VarInt) {
        // Retransmissions count as sent frames too, so catch up with quinn's figure first.
        self.resets_due.fetch_max(self.quinn.stats().frame_tx.reset_stream, Ordering::Relaxed);
        if outflow.reset(code) {
            self.resets_due.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Returns whether the peer acknowledged everything in time.
    async fn deliver(&self) -> bool {
        let mut delivered = false;
        let delivery = time::timeout(self.deadline(), async {
            delivered = self.delivery.acknowledged().await;
            let resets_due = self.resets_due.load(Ordering::Relaxed);
            stats_show(&self.quinn, |stats| stats.frame_tx.reset_stream >= resets_due).await;
        });
        // Delivery is polled first: the peer's close can carry the last acknowledgement.
        select(pin!(delivery), select(pin!(self.aborted.wait()), pin!(self.quinn.closed()))).await;
        delivered
    }
}

/// The connection's task. It sleeps until the connection ends.
struct Supervisor(Arc<Lifecycle>);

impl Supervisor {
    async fn run(self, tap: Option<Arc<Tap>>) {
        let this = &*self.0;
        // quinn replaces its reason when a stateless reset follows, so ours is taken at once.
        if let Either::Left((error, _)) =
            select(pin!(this.quinn.closed()), pin!(this.cause.wait())).await
        {
            this.observe(&error);
        }

        let (info, manner) = this.cause.wait().await;
        let undelivered = *manner == Manner::Graceful && !this.deliver().await;
        let repeats = farewell::send(&this.quinn, tap, info).await;
        this.undelivered.record(undelivered);
        if let Some(repeats) = repeats {
            repeats.run().await;
        }
    }
}

impl Drop for Supervisor {
    /// If the runtime goes down first, those who wait elsewhere must not wait forever.
    fn drop(&mut self) {
        let this = &*self.0;
        if this.undelivered.get().is_none() {
            let (info, manner) = this.cause.record((runtime_gone(), Manner::Observed));
            let undelivered = *manner == Manner::Graceful && this.delivery.give_up();
            // Wakes the streams that are blocked in quinn.
            this.quinn.close(VarInt::from_u32(info.code().value()), b"");
            this.undelivered.record(undelivered);
        }
    }
}
