//! The task behind a connection, once the reason is recorded. Every wait here has a deadline.

use std::{
    future::{pending, poll_fn},
    pin::pin,
    task::{Context, Poll},
    time::Duration,
};

use closecode::{CloseCode, CloseInfo, Error, Message};
use tokio::{
    join, select,
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::{
    driver::{Carrier, Driver, GRACE},
    goodbye,
    shared::{Ending, Manner, Outcome, lock},
};

/// How long an abort tries to get its GoAway across, when a carrier can send the code instead.
const CARRIER_ABORT_TIMEOUT: Duration = Duration::from_millis(500);
/// What Noise adds to a message: a length and a tag.
const SECURE_CHANNEL_OVERHEAD: usize = 18;

impl Driver {
    pub(crate) async fn close(&self, Ending { reason, manner }: &Ending) -> Outcome {
        let deadline = Instant::now() + self.shared.config.close_timeout;
        let is_complete = *manner == Manner::Graceful
            && timeout_at(deadline, self.deliver()).await.unwrap_or(false);
        lock(&self.shared.muxer).stop();
        lock(&self.wire).outbound.buffer.cut_at_boundary();

        let carrier_outcome = match (manner, &self.carrier) {
            (Manner::Silent, None) => {
                let _ = timeout(GRACE, self.half_close()).await;
                Outcome::Delivered
            }
            (Manner::Silent, Some(carrier)) => self.discarding(self.follow(carrier)).await,
            (_, None) => {
                let deadline = deadline.max(Instant::now() + GRACE);
                let _ = timeout_at(deadline, self.say_goodbye(reason)).await;
                Outcome::Delivered
            }
            (_, Some(carrier)) => {
                let patience = self.patience(is_complete.then_some(deadline));
                self.discarding(self.say_goodbye_over(carrier, reason, patience)).await
            }
        };
        if !self.shared.queued.is_empty() || lock(&self.wire).outbound.has_unflushed_data() {
            return Outcome::Undelivered;
        }
        carrier_outcome
    }

    /// Sends what streams have written, and their resets. Returns whether all of it went out.
    async fn deliver(&self) -> bool {
        select! {
            biased;
            _ = self.shared.aborted.wait() => false,
            () = self.carrier_ended() => false,
            is_complete = poll_fn(|cx| self.poll_deliver(cx)) => is_complete,
        }
    }

    fn poll_deliver(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let is_running = self.run_yamux(cx);
        let is_drained =
            self.shared.queued.is_empty() && !lock(&self.shared.table).has_released_streams();
        let wire = &mut *lock(&self.wire);
        let is_flushed = wire.outbound.poll_flush(cx, &mut wire.io, &self.shared).is_ready();
        if !is_running || wire.outbound.buffer.failure().is_some() {
            return Poll::Ready(false);
        }
        if is_drained && is_flushed {
            return Poll::Ready(true);
        }
        // The peer may not read before its own writes get through. If it leaves, so can we.
        wire.inbound.poll_skip_frames(cx, &mut wire.io).map(|_| false)
    }

    /// Closing a TCP socket with unread input resets the connection, and the peer loses the code
    /// with everything else that it has not read. So read on until the peer hangs up.
    async fn say_goodbye(&self, reason: &CloseInfo) {
        let send = async {
            if self.send_goodbye(reason).await {
                self.half_close().await;
            }
        };
        join!(biased; send, self.discard_input());
    }

    /// Returns whether the frames were written.
    async fn send_goodbye(&self, reason: &CloseInfo) -> bool {
        lock(&self.wire).outbound.buffer.push(&goodbye::encode(reason));
        poll_fn(|cx| {
            let wire = &mut *lock(&self.wire);
            wire.outbound.poll_flush_buffer(cx, &mut wire.io)
        })
        .await;
        !self.has_write_failed()
    }

    async fn half_close(&self) {
        // A failure means that the peer is gone already.
        let _ = poll_fn(|cx| lock(&self.wire).io.as_mut().poll_close(cx)).await;
    }

    async fn discard_input(&self) {
        poll_fn(|cx| {
            let wire = &mut *lock(&self.wire);
            wire.refill_budgets();
            wire.inbound.buffer.poll_discard(cx, &mut wire.io)
        })
        .await;
    }

    async fn discarding<T>(&self, work: impl Future<Output = T>) -> T {
        let discard = async {
            self.discard_input().await;
            pending().await
        };
        select! {
            biased;
            done = work => done,
            never = discard => never,
        }
    }

    /// Ends when the carrier has had long enough: at the deadline of a close that is still
    /// graceful, or else very soon.
    async fn patience(&self, graceful_until: Option<Instant>) {
        if let Some(deadline) = graceful_until {
            let deadline = deadline.max(Instant::now() + CARRIER_ABORT_TIMEOUT);
            if timeout_at(deadline, self.shared.aborted.wait()).await.is_err() {
                return;
            }
        }
        sleep(CARRIER_ABORT_TIMEOUT).await;
    }

    async fn say_goodbye_over(
        &self,
        carrier: &Carrier,
        reason: &CloseInfo,
        patience: impl Future<Output = ()>,
    ) -> Outcome {
        let code = reason.code();
        // The carrier is outside the secure channel, and might send the text in the clear.
        let message = reason.message().filter(|_| !self.shared.config.secure_channel);
        let message = message.map_or("", Message::as_str);

        let mut patience = pin!(patience);
        let outcome = select! {
            biased;
            is_sent = self.send_goodbye(reason) => {
                if is_sent {
                    return close_carrier(carrier, code, message, self.expendable(), patience).await;
                }
                Outcome::Delivered
            }
            _ = carrier.closed() => Outcome::Delivered,
            // The carrier is full, and the abort throws away what it holds.
            () = &mut patience => Outcome::Undelivered,
        };
        abort_carrier(carrier, code, message);
        match settle(carrier.close(code, message), self.expendable()).await {
            Outcome::Delivered => outcome,
            Outcome::Undelivered => Outcome::Undelivered,
        }
    }

    /// How many of the last bytes on the carrier are not the application's. When both ends close at
    /// once, the peer may leave before it has acknowledged our pings and our goodbye.
    fn expendable(&self) -> usize {
        let overhead = if self.shared.config.secure_channel { SECURE_CHANNEL_OVERHEAD } else { 0 };
        lock(&self.wire).outbound.buffer.trailer.len(overhead)
    }

    /// Lets the peer close the carrier first: it waits for its GoAway to be acknowledged, and our
    /// close would cut that short.
    async fn follow(&self, carrier: &Carrier) -> Outcome {
        let _ = timeout(GRACE, carrier.closed()).await;
        close_carrier(carrier, CloseCode::NONE, "", self.expendable(), sleep(CARRIER_ABORT_TIMEOUT))
            .await
    }
}

/// Closes the carrier gracefully, and aborts it once `patience` ends.
async fn close_carrier(
    carrier: &Carrier,
    code: CloseCode,
    message: &str,
    expendable: usize,
    patience: impl Future<Output = ()>,
) -> Outcome {
    let mut close = carrier.close(code, message);
    select! {
        biased;
        result = &mut close => return outcome_of(result, expendable),
        () = patience => abort_carrier(carrier, code, message),
    }
    settle(close, expendable).await
}

fn abort_carrier(carrier: &Carrier, code: CloseCode, message: &str) {
    if let Err(error) = carrier.abort(code, message) {
        tracing::debug!(%error, "the carrier refused to abort");
    }
}

/// Waits for an aborted carrier to send its code.
async fn settle(close: impl Future<Output = Result<(), Error>>, expendable: usize) -> Outcome {
    timeout(GRACE, close)
        .await
        .map_or(Outcome::Undelivered, |result| outcome_of(result, expendable))
}

fn outcome_of(carrier_close: Result<(), Error>, expendable: usize) -> Outcome {
    match carrier_close {
        Ok(()) => Outcome::Delivered,
        Err(Error::Undelivered { bytes: Some(bytes), .. }) if bytes <= expendable => {
            Outcome::Delivered
        }
        Err(_) => Outcome::Undelivered,
    }
}
