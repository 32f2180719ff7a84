//! Sends a close, and sends it again until the peer answers.

use std::{pin::pin, sync::Arc, time::Duration};

use closecode::{CloseInfo, Message};
use closecode_quinn_shared::stats::stats_show;
use futures_util::future::select;
use quinn::{ConnectionStats, VarInt};
use tokio::time::{self, Instant};

use crate::{congestion, tap::Tap};

/// How long a client's close waits for the server to confirm the handshake.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(1);
/// How long a close waits for quinn to send it. Without the wrapped controller, it may never.
const SEND_WAIT: Duration = Duration::from_millis(350);
/// The pauses before the repeats that `close` waits for. Many peers never answer, so they are few.
const FIRST_PAUSES_MS: [u64; 4] = [10, 20, 40, 80];
/// The pauses before the rest, which outlast a burst of loss.
const LATER_PAUSES_MS: [u64; 6] = [150, 300, 400, 500, 500, 500];

/// Returns once the program may exit, with what is left to do if it stays.
pub(crate) async fn send(
    quinn: &quinn::Connection,
    tap: Option<Arc<Tap>>,
    info: &CloseInfo,
) -> Option<Repeats> {
    // A server that has not seen the end of the handshake cannot decrypt the code, and a closed
    // connection would not send the handshake again.
    if quinn.side().is_client() {
        let confirmed = pin!(stats_show(quinn, |stats| stats.frame_rx.handshake_done > 0));
        let _ = time::timeout(CONFIRMATION_WAIT, select(confirmed, pin!(quinn.closed()))).await;
    }
    if quinn.close_reason().is_some() {
        return None;
    }

    if let Some(tap) = &tap {
        tap.expect_close();
    }
    let code = VarInt::from_u32(info.code().value());
    let phrase = info.message().map_or("", Message::as_str).as_bytes();
    quinn.close(code, phrase);
    // From here on, quinn sends nothing but the close.
    let sent_before = quinn.stats().udp_tx.datagrams;
    // Opened any earlier, the window would let out all queued data in one burst. The second
    // `close` only wakes quinn's driver, in case it has already found the window full.
    congestion::open_window(quinn);
    quinn.close(code, phrase);
    let sent = stats_show(quinn, |stats| stats.udp_tx.datagrams > sent_before);
    let _ = time::timeout(SEND_WAIT, sent).await;

    let (tap, mut due) = (tap?, Instant::now());
    for pause in FIRST_PAUSES_MS {
        due += Duration::from_millis(pause);
        if time::timeout_at(due, stats_show(quinn, is_answered)).await.is_ok() {
            return None;
        }
        tap.repeat();
    }
    Some(Repeats { quinn: quinn.clone(), tap, due })
}

pub(crate) struct Repeats {
    quinn: quinn::Connection,
    tap: Arc<Tap>,
    due: Instant,
}

impl Repeats {
    pub(crate) async fn run(mut self) {
        for pause in LATER_PAUSES_MS {
            self.due += Duration::from_millis(pause);
            time::sleep_until(self.due).await;
            if is_answered(&self.quinn.stats()) {
                return;
            }
            self.tap.repeat();
        }
    }
}

fn is_answered(stats: &ConnectionStats) -> bool {
    stats.frame_rx.connection_close > 0
}
