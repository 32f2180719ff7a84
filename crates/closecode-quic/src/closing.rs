//! The closing state (RFC 9000, section 10.2.1): sends CONNECTION_CLOSE, and retransmits it until
//! the peer answers. The RFC retransmits only in answer to a packet; we also do so on a timer.

use std::{pin::pin, sync::Arc, time::Duration};

use closecode::{CloseInfo, Message};
use closecode_quinn_shared::{congestion, stats::stats_show};
use futures_util::future::select;
use quinn::{ConnectionError, ConnectionStats, VarInt};
use tokio::time::{self, Instant};

use crate::{recent_closes::CloseId, tap::Tap};

/// How long a client's close waits for the server to confirm the handshake.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(1);
/// How long a close waits for quinn to send it. Without the wrapped controller, it may never.
const SEND_WAIT: Duration = Duration::from_millis(350);
/// The intervals before the retransmissions that `close` waits for. Many peers never answer, so they are few.
const FIRST_INTERVALS_MS: [u64; 4] = [10, 20, 40, 80];
/// The intervals before the rest, which outlast a burst of loss.
const LATER_INTERVALS_MS: [u64; 6] = [150, 300, 400, 500, 500, 500];

/// Returns once the program may exit, with what is left to do if it stays.
pub(crate) async fn send(
    quinn: &quinn::Connection,
    tap: Option<Arc<Tap>>,
    info: &CloseInfo,
) -> Option<CloseRetransmission> {
    // A server that has not seen the end of the handshake cannot decrypt the code, and a closed
    // connection would not send the handshake again.
    if quinn.side().is_client() {
        let confirmed = pin!(stats_show(quinn, |stats| stats.frame_rx.handshake_done > 0));
        let _ = time::timeout(CONFIRMATION_WAIT, select(confirmed, pin!(quinn.closed()))).await;
    }
    if quinn.close_reason().is_some() {
        return None;
    }

    tracing::debug!(code = %info.code(), "sending CONNECTION_CLOSE");
    let retransmission = tap.and_then(|tap| {
        let close = tap.expect_close(quinn.remote_address())?;
        Some(CloseRetransmission { quinn: quinn.clone(), tap, close, due: Instant::now() })
    });
    let code = VarInt::from_u32(info.code().value());
    let phrase = info.message().map_or("", Message::as_str).as_bytes();
    let sent_earlier = quinn.stats().udp_tx.datagrams;
    quinn.close(code, phrase);
    // From here on, quinn sends nothing but the close.
    let sent_before = quinn.stats().udp_tx.datagrams;
    // While the window is shut, the close may be waiting for the pacer, which needs the clock.
    if let (true, Some(retransmission)) = (congestion::open_window(quinn), &retransmission) {
        retransmission.tap.clock.pause();
    }
    // Closing again would overwrite a stateless reset.
    if !is_reset(quinn) {
        quinn.close(code, phrase);
    }
    let sent = stats_show(quinn, |stats| {
        stats.udp_tx.datagrams > sent_before || is_answered(quinn, stats)
    });
    if time::timeout(SEND_WAIT, sent).await.is_err()
        && quinn.stats().udp_tx.datagrams == sent_earlier
    {
        congestion::warn_of_unsent_close();
    }

    let mut retransmission = retransmission?;
    retransmission.tap.clock.pause();
    retransmission.due = Instant::now();
    for interval in FIRST_INTERVALS_MS {
        retransmission.due += Duration::from_millis(interval);
        let answered = stats_show(quinn, |stats| is_answered(quinn, stats));
        if time::timeout_at(retransmission.due, answered).await.is_ok() {
            return None;
        }
        retransmission.tap.retransmit_close();
    }
    Some(retransmission)
}

/// The connection's clock stands still for as long as this lives.
pub(crate) struct CloseRetransmission {
    quinn: quinn::Connection,
    tap: Arc<Tap>,
    close: CloseId,
    due: Instant,
}

impl CloseRetransmission {
    pub(crate) async fn run(mut self) {
        for interval in LATER_INTERVALS_MS {
            self.due += Duration::from_millis(interval);
            time::sleep_until(self.due).await;
            if is_answered(&self.quinn, &self.quinn.stats()) {
                return;
            }
            self.tap.retransmit_close();
        }
    }
}

impl Drop for CloseRetransmission {
    fn drop(&mut self) {
        if is_answered(&self.quinn, &self.quinn.stats()) {
            self.tap.forget_close(self.close);
        }
        self.tap.clock.resume();
    }
}

/// After either answer, nothing more may be sent (RFC 9000, sections 10.2.2 and 10.3.1).
fn is_answered(quinn: &quinn::Connection, stats: &ConnectionStats) -> bool {
    stats.frame_rx.connection_close > 0 || is_reset(quinn)
}

/// quinn has checked the token.
fn is_reset(quinn: &quinn::Connection) -> bool {
    quinn.close_reason() == Some(ConnectionError::Reset)
}
