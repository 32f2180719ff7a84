//! The state that a connection shares with its streams, and the task that closes it.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use closecode::{CloseCode, CloseInfo};
use closecode_quinn_shared::{
    close_state::CloseState, config::Limits, delivery::Delivery, reason::runtime_gone,
    send_half::SendHalf, stats::stats_show,
};
use futures_util::future::{Either, select};
use quinn::{ConnectionError, VarInt};
use tokio::{runtime::Handle, time};
use tracing::Instrument;

use crate::{closing, read_close, tap::Tap};

pub(crate) struct Lifecycle {
    pub(crate) quinn: quinn::Connection,
    /// Drops can happen on any thread, so the runtime is remembered.
    pub(crate) runtime: Handle,
    pub(crate) delivery: Arc<Delivery>,
    /// What quinn's count of sent RESET_STREAM frames will reach once ours are all out.
    resets_due: AtomicU64,
    deadline_nanos: AtomicU64,
    pub(crate) state: CloseState,
}

impl Lifecycle {
    pub(crate) fn spawn(quinn: quinn::Connection, tap: Option<Arc<Tap>>) -> Arc<Self> {
        let this = Arc::new(Self {
            delivery: Arc::new(Delivery::new(quinn.clone())),
            state: CloseState::new("quic", &quinn),
            quinn,
            runtime: Handle::current(),
            resets_due: AtomicU64::new(0),
            deadline_nanos: AtomicU64::new(0),
        });
        this.set_deadline(Limits::DEFAULT.close_timeout);
        this.runtime.spawn(Driver(this.clone()).run(tap).instrument(this.state.span()));
        this
    }

    pub(crate) fn deadline(&self) -> Duration {
        Duration::from_nanos(self.deadline_nanos.load(Ordering::Relaxed))
    }

    pub(crate) fn set_deadline(&self, deadline: Duration) {
        let nanos = deadline.as_nanos().try_into().unwrap_or(u64::MAX);
        self.deadline_nanos.store(nanos, Ordering::Relaxed);
    }

    /// The cause, also if only quinn knows it so far.
    pub(crate) fn cause(&self) -> Option<&CloseInfo> {
        self.state.cause().or_else(|| Some(self.observe(&self.quinn.close_reason()?)))
    }

    /// Whether this end has decided to close, and has not told quinn yet.
    pub(crate) fn is_closing(&self) -> bool {
        self.state.cause().is_some() && self.quinn.close_reason().is_none()
    }

    /// Records an ending that quinn reported, and returns the cause that stands.
    pub(crate) fn observe(&self, error: &ConnectionError) -> &CloseInfo {
        self.state.observe(read_close(error))
    }

    /// Starts a graceful close, unless the connection has ended, if only to quinn's knowledge.
    pub(crate) fn close(&self, code: CloseCode, message: &str) {
        if self.cause().is_none() {
            self.state.close(code, message);
        }
    }

    pub(crate) fn abort(&self, code: CloseCode, message: &str) {
        // An ending that only quinn knows so far came first.
        self.cause();
        self.state.abort(code, message);
    }

    /// Resets a stream so that a graceful close does not overtake the frame.
    pub(crate) fn reset(&self, send_half: &mut SendHalf, code: VarInt) {
        // Retransmissions count as sent frames too, so catch up with quinn's figure first.
        self.resets_due.fetch_max(self.quinn.stats().frame_tx.reset_stream, Ordering::Relaxed);
        if send_half.reset(code) {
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
        select(pin!(delivery), select(pin!(self.state.aborted()), pin!(self.quinn.closed()))).await;
        delivered
    }
}

/// The connection's task. It sleeps until the connection ends.
struct Driver(Arc<Lifecycle>);

impl Driver {
    async fn run(self, tap: Option<Arc<Tap>>) {
        let this = &*self.0;
        // quinn replaces its reason when a stateless reset follows, so ours is taken at once.
        if let Either::Left((error, _)) =
            select(pin!(this.quinn.closed()), pin!(this.state.ended())).await
        {
            this.observe(&error);
        }

        let info = this.state.ended().await;
        let undelivered = this.state.is_graceful() && !this.deliver().await;
        let retransmission = closing::send(&this.quinn, tap, info).await;
        this.state.finish(undelivered);
        if let Some(retransmission) = retransmission {
            retransmission.run().await;
        }
    }
}

impl Drop for Driver {
    /// If the runtime goes down first, those who wait elsewhere must not wait forever.
    fn drop(&mut self) {
        let this = &*self.0;
        if !this.state.is_finished() {
            let info = this.state.observe(runtime_gone());
            let undelivered = this.state.is_graceful() && this.delivery.give_up();
            // Wakes the streams that are blocked in quinn.
            this.quinn.close(VarInt::from_u32(info.code().value()), b"");
            this.state.finish(undelivered);
        }
    }
}
