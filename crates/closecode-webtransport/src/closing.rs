//! A session's task: it sends or reads the WT_CLOSE_SESSION capsule, ends the open streams, and
//! then closes the QUIC connection.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use closecode::{CloseCode, CloseInfo, Message};
use closecode_quinn_shared::{congestion::warn_of_unsent_close, reason::runtime_gone};
use futures_util::FutureExt;
use quinn::{RecvStream, SendStream};
use tokio::{
    select,
    time::{sleep, timeout},
};

use crate::{capsule, codes, http3, reason, session::Session};

/// How long the capsule may take to be acknowledged.
const CAPSULE_WAIT: Duration = Duration::from_secs(3);
/// How often a close that is not acknowledged yet asks the peer for an acknowledgement.
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// How long the QUIC connection outlives an acknowledged capsule. A browser that finds both ended
/// at once may report the connection's loss and not the code.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Driver(pub(crate) Arc<Session>);

impl Driver {
    /// `send` and `recv` are the CONNECT stream, past the response.
    pub(crate) async fn run(self, mut send: SendStream, mut recv: RecvStream) {
        // Ahead of whatever data is still queued. Resets go ahead of any stream's data.
        let _ = send.set_priority(i32::MAX);
        let mut peers_end = pin!(self.peers_end(&mut recv));
        select! {
            biased;
            info = self.0.state.ended() => self.close(info, &mut send, peers_end).await,
            info = &mut peers_end => self.answer(info, &mut send).await,
        }
    }

    async fn answer(&self, info: CloseInfo, send: &mut SendStream) {
        let session = &*self.0;
        session.state.observe(info);
        // The FIN takes the acknowledgement with it that the peer is waiting for.
        session.http3.flush(|| drop(send.finish())).await;
        session.streams.send_session_gone();
        session.state.finish(false);
        let _ = timeout(LINGER, send.stopped()).await;
    }

    async fn close(&self, info: &CloseInfo, send: &mut SendStream, peers_end: impl Future) {
        let session = &*self.0;
        let is_graceful = session.state.is_graceful();
        let mut delivered = (!is_graceful).then_some(true);
        let mut acknowledged = pin!(session.delivery.acknowledged());
        let ours = async {
            if is_graceful {
                delivered = Some(self.deliver(&mut acknowledged).await);
            }
            tracing::debug!(code = %info.code(), "sending CLOSE_WEBTRANSPORT_SESSION");
            timeout(CAPSULE_WAIT, send_capsule(send, info)).await == Ok(true)
        };
        let peer_knows = select! {
            biased;
            has_arrived = ours => has_arrived,
            _ = peers_end => true,
            never = self.keep_probing() => match never {},
        };
        if let (true, Some(delivered)) = (peer_knows, delivered) {
            session.streams.send_session_gone();
            session.state.finish(!delivered);
            let _ = timeout(LINGER, session.quinn().closed()).await;
        }

        // Where the capsule did not get through, as to a peer that grants no credit, this may.
        let code = codes::to_http3(info.code().value());
        let text = info.message().map_or("", Message::as_str);
        if !session.http3.flush(|| session.http3.close(code, text.as_bytes())).await {
            warn_of_unsent_close();
        }
        let delivered = match delivered {
            Some(delivered) => delivered,
            // The peer's own close came first, and may have carried the last acknowledgement.
            None => acknowledged.now_or_never() == Some(true),
        };
        session.state.finish(!delivered);
    }

    async fn peers_end(&self, recv: &mut RecvStream) -> CloseInfo {
        let session = &*self.0;
        match capsule::read_end(recv).await {
            Ok(info) => info,
            Err(capsule::Malformed) => {
                session.state.abort(CloseCode::PROTOCOL_VIOLATION, "malformed capsule");
                reason::connection_lost(&session.quinn().closed().await)
            }
        }
    }

    /// Any acknowledgement shows quinn what was lost before. On a silent connection it would wait
    /// for its own timer, which doubles with each loss.
    async fn keep_probing(&self) -> Infallible {
        loop {
            sleep(PROBE_INTERVAL).await;
            self.0.http3.elicit_ack().await;
        }
    }

    /// Returns whether the peer acknowledged all data and FINs in time.
    async fn deliver(&self, acknowledged: impl Future<Output = bool>) -> bool {
        let session = &*self.0;
        select! {
            biased;
            arrived = timeout(session.close_timeout, acknowledged) => arrived == Ok(true),
            () = session.state.aborted() => false,
        }
    }
}

/// Returns whether the peer acknowledged it.
async fn send_capsule(send: &mut SendStream, info: &CloseInfo) -> bool {
    send.write_all(&capsule::encode_close(info)).await.is_ok()
        && send.finish().is_ok()
        && send.stopped().await == Ok(None)
}

impl Drop for Driver {
    /// If the runtime goes down first, those who wait on other threads must not wait forever.
    fn drop(&mut self) {
        let session = &*self.0;
        session.state.observe(runtime_gone());
        session.http3.close(http3::NO_ERROR, b"");
        session.state.finish(session.delivery.give_up());
    }
}
