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
    frame::Header,
    go_away,
    shared::{CloseMode, Ending, Outcome, lock},
};

/// How long an abort tries to get its GoAway across, when a carrier can send the code instead.
const CARRIER_ABORT_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a close waits for the peer to end the streams that this end has finished. The peer learns
/// of the close that much later.
const READER_TIMEOUT: Duration = Duration::from_millis(250);
/// What Noise adds to a message: a length and a tag.
const SECURE_CHANNEL_OVERHEAD: usize = 18;

impl Driver {
    pub(crate) async fn close(&self, Ending { reason, mode }: &Ending) -> Outcome {
        let deadline = Instant::now() + self.shared.config.close_timeout;
        let is_complete = *mode == CloseMode::Graceful
            && timeout_at(deadline, self.deliver()).await.unwrap_or(false);
        lock(&self.shared.muxer).stop();
        lock(&self.wire).outbound.buffer.cut_at_boundary();

        if *mode == CloseMode::Silent {
            self.shared.flushed.record(());
        }
        let carrier_outcome = match (mode, &self.carrier) {
            (CloseMode::Silent, None) => {
                let _ = timeout(GRACE, self.half_close()).await;
                Outcome::Delivered
            }
            (CloseMode::Silent, Some(carrier)) => self.discarding(self.follow(carrier)).await,
            (_, None) => {
                let frames = if *mode == CloseMode::Graceful && self.would_discard_data(reason) {
                    let deadline = deadline.min(Instant::now() + READER_TIMEOUT);
                    self.wait_for_readers(reason, deadline).await.encode().to_vec()
                } else {
                    go_away::encode(reason)
                };
                let deadline = deadline.max(Instant::now() + GRACE);
                select! {
                    biased;
                    _ = timeout_at(deadline, self.linger_after_go_away(&frames)) => {}
                    _ = self.shared.linger_stopped.wait() => {}
                }
                Outcome::Delivered
            }
            (_, Some(carrier)) => {
                let abort_timer = self.abort_timer(is_complete.then_some(deadline));
                self.discarding(self.close_over_carrier(carrier, reason, abort_timer)).await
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
        wire.inbound.poll_skip_frames(cx, &mut wire.io, &self.shared.table).map(|_| false)
    }

    /// Whether a GoAway with this code might make the peer discard data that it has not read.
    fn would_discard_data(&self, reason: &CloseInfo) -> bool {
        // A peer that is sent away for a fault is not owed a stream that was never finished.
        let is_routine =
            [CloseCode::SHUTDOWN, CloseCode::GARBAGE_COLLECTED].contains(&reason.code());
        let age = self.shared.config.close_timeout;
        self.shared.config.protects_unread_data
            && go_away::code(reason) != 0
            && lock(&self.shared.table).activity().any(|stream| {
                stream.awaits_peers_end(age) || is_routine && stream.has_fresh_data(age)
            })
    }

    /// Sends the code in a note, and gives the peer's readers until `deadline`. Returns the GoAway.
    async fn wait_for_readers(&self, reason: &CloseInfo, deadline: Instant) -> Header {
        lock(&self.wire).outbound.buffer.push(&go_away::encode_note(reason));
        let age = self.shared.config.close_timeout;
        let readers = poll_fn(|cx| {
            let wire = &mut *lock(&self.wire);
            wire.refill_budgets();
            if wire.outbound.poll_flush_buffer(cx, &mut wire.io).is_ready() {
                self.shared.flushed.record(());
            }
            let input = wire.inbound.poll_skip_frames(cx, &mut wire.io, &self.shared.table);
            let is_waiting =
                lock(&self.shared.table).activity().any(|stream| stream.awaits_peers_end(age));
            if input.is_pending() && is_waiting { Poll::Pending } else { Poll::Ready(()) }
        });
        select! {
            biased;
            _ = timeout_at(deadline, readers) => {}
            _ = self.shared.aborted.wait() => {}
        }
        Header::go_away(if self.would_discard_data(reason) { 0 } else { reason.code().value() })
    }

    /// Closing a TCP socket with unread input resets the connection, and the peer loses the code
    /// with everything else that it has not read. So read on until the peer hangs up.
    async fn linger_after_go_away(&self, frames: &[u8]) {
        let send = async {
            if self.send_go_away(frames).await {
                self.half_close().await;
            }
        };
        join!(biased; send, self.discard_input());
    }

    /// Returns whether the frames were written.
    async fn send_go_away(&self, frames: &[u8]) -> bool {
        lock(&self.wire).outbound.buffer.push(frames);
        poll_fn(|cx| {
            let wire = &mut *lock(&self.wire);
            wire.outbound.poll_flush_buffer(cx, &mut wire.io)
        })
        .await;
        self.shared.flushed.record(());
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
    async fn abort_timer(&self, graceful_until: Option<Instant>) {
        if let Some(deadline) = graceful_until {
            let deadline = deadline.max(Instant::now() + CARRIER_ABORT_TIMEOUT);
            if timeout_at(deadline, self.shared.aborted.wait()).await.is_err() {
                return;
            }
        }
        sleep(CARRIER_ABORT_TIMEOUT).await;
    }

    async fn close_over_carrier(
        &self,
        carrier: &Carrier,
        reason: &CloseInfo,
        abort_timer: impl Future<Output = ()>,
    ) -> Outcome {
        let code = reason.code();
        // The carrier is outside the secure channel, and might send the text in the clear.
        let message = reason.message().filter(|_| !self.shared.config.secure_channel);
        let message = message.map_or("", Message::as_str);

        let (frames, mut abort_timer) = (go_away::encode(reason), pin!(abort_timer));
        let outcome = select! {
            biased;
            is_sent = self.send_go_away(&frames) => {
                if is_sent {
                    return close_carrier(carrier, code, message, self.expendable(), abort_timer).await;
                }
                Outcome::Delivered
            }
            _ = carrier.closed() => Outcome::Delivered,
            // The carrier is full, and the abort throws away what it holds.
            () = &mut abort_timer => Outcome::Undelivered,
        };
        abort_carrier(carrier, code, message);
        match settle(carrier.close(code, message), self.expendable()).await {
            Outcome::Delivered => outcome,
            Outcome::Undelivered => Outcome::Undelivered,
        }
    }

    /// How many of the last bytes on the carrier are not the application's. When both ends close at
    /// once, the peer may leave before it has acknowledged our pings and our GoAway.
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

/// Closes the carrier gracefully, and aborts it once `abort_timer` ends.
async fn close_carrier(
    carrier: &Carrier,
    code: CloseCode,
    message: &str,
    expendable: usize,
    abort_timer: impl Future<Output = ()>,
) -> Outcome {
    let mut close = carrier.close(code, message);
    select! {
        biased;
        result = &mut close => return outcome_of(result, expendable),
        () = abort_timer => abort_carrier(carrier, code, message),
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
