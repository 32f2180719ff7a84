//! The life of one connection, on any transport: its events, and when this side ends it.

mod end;
mod traffic;
mod user_data;

use std::{future::pending, sync::Arc, time::Duration};

use closecode::{CloseCode, CloseInfo, CodeRegistry, Connection, Error, Origin, eviction::Pool};
use tokio::{
    join, select,
    sync::{Notify, OwnedSemaphorePermit},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use self::traffic::Traffic;
pub(crate) use self::{end::End, user_data::UserData};
use crate::{
    address::Side,
    event::{Event, Subject},
    failure::Failure,
    metrics,
    output::Output,
    transport::Established,
};

/// How long unread data may hold up the code, where SRT alone would wait for minutes. An abort on
/// yamux over SRT takes a moment more, and every code is to leave within 5 s.
const CLOSE_GRACE: Duration = Duration::from_secs(4);
/// The same in a shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Session {
    pub(crate) side: Side,
    pub(crate) end: End,
    pub(crate) user_data: UserData,
    pub(crate) idle_timeout: Option<Duration>,
    /// Counts the connection against `--max-connections` until it has ended.
    pub(crate) permit: Option<OwnedSemaphorePermit>,
    /// Counts it from then on, until its code is out.
    pub(crate) closing: Option<Pool>,
    pub(crate) metrics: Option<Arc<metrics::Sessions>>,
    pub(crate) codes: CodeRegistry,
    pub(crate) output: Output,
    pub(crate) shutdown: CancellationToken,
}

impl Session {
    pub(crate) fn dialed(
        end: End,
        user_data: UserData,
        codes: &CodeRegistry,
        output: &Output,
        shutdown: &CancellationToken,
    ) -> Self {
        Self {
            side: Side::Dial,
            end,
            user_data,
            idle_timeout: None,
            permit: None,
            closing: None,
            metrics: None,
            codes: codes.clone(),
            output: output.clone(),
            shutdown: shutdown.clone(),
        }
    }

    /// Returns once the program may exit without losing the code. Fails if the network ended the
    /// connection.
    pub(crate) async fn run(mut self, established: Established) -> Result<(), Failure> {
        let Established { transport, peer, peer_id, connection, bytes, stream_id, srt, yamux } =
            established;
        let carrier = srt.as_ref();
        let srt = srt.as_deref().map(closecode_srt::Connection::srt);
        let permit = self.permit.take();
        let subject = Subject { transport, peer, peer_id };
        self.metrics.iter().for_each(|metrics| metrics.connected(subject, carrier));
        let traffic = Traffic {
            session: &self,
            connection: &*connection,
            subject,
            moved: Notify::new(),
            finished: Notify::new(),
        };

        let sent = match srt {
            Some(srt) => self.user_data.send(srt).await,
            None => Ok(()),
        };
        let print_user_data = async {
            if let Some(srt) = srt {
                user_data::print(srt, subject, &self.output).await;
            }
        };
        let (carried, evicted) = (Notify::new(), CancellationToken::new());
        let carry = async {
            match bytes {
                // A live connection's last bytes wait for a latency that the peer chose.
                Some(_) => drop(evicted.run_until_cancelled(traffic.carry(bytes)).await),
                None => traffic.carry(bytes).await,
            }
            carried.notify_one();
        };
        let release = async {
            let info = connection.closed().await;
            drop(permit);
            self.codes.name_close(info)
        };
        let watch = async {
            self.output.event(&Event::Connected { subject, stream_id: stream_id.as_deref() }).await;
            // This outlasts the connection, so every reset is printed before the close.
            let ((), (), info) = join!(carry, print_user_data, release);
            self.metrics.iter().for_each(|metrics| metrics.closed(subject, carrier, &info));
            self.output.event(&Event::Closed(subject, &info)).await;
            info
        };
        let end = async {
            let (code, message) = self.reason_to_close(&*connection, &traffic).await;
            let close = self.close(&*connection, code, message);
            // A shutdown closes all at once, and makes room for nobody.
            let Some(closing) = self.closing.as_ref().filter(|_| !self.shutdown.is_cancelled())
            else {
                return close.await;
            };
            let entry = closing.insert(peer.ip(), ());
            if entry.run(async { join!(close, carried.notified()) }).await.is_none() {
                tracing::debug!(%peer, "evicted, because too many connections are closing");
                let _ = connection.abort(code, message);
                yamux.iter().for_each(|yamux| yamux.stop_lingering());
                evicted.cancel();
            }
        };
        // The ending goes first, so that "at once" means before any data.
        let ((), info) = join!(biased; end, watch);
        sent.and(outcome(subject, info))
    }

    async fn reason_to_close(
        &self,
        connection: &dyn Connection,
        traffic: &Traffic<'_>,
    ) -> (CloseCode, &str) {
        select! {
            biased;
            // The reason stands, and a close only waits for the transport to finish.
            _ = connection.closed() => (CloseCode::NONE, ""),
            planned = self.planned_close() => planned,
            () = self.shutdown.cancelled() => (CloseCode::SHUTDOWN, ""),
            () = self.idled_out(&traffic.moved) => (CloseCode::GARBAGE_COLLECTED, ""),
            () = traffic.finished.notified() => (CloseCode::CLOSE, ""),
        }
    }

    async fn close(&self, connection: &dyn Connection, code: CloseCode, message: &str) {
        // The results are of no use: the code can be sent, and the only data that could be left
        // behind is an echo or a greeting.
        let abort_when_late = async {
            let shutdown = async {
                self.shutdown.cancelled().await;
                sleep(SHUTDOWN_GRACE).await;
            };
            let _ = timeout(CLOSE_GRACE, shutdown).await;
            let _ = connection.abort(code, message);
            pending().await
        };
        let _ = select! {
            closed = connection.close(code, message) => closed,
            never = abort_when_late => never,
        };
    }

    async fn planned_close(&self) -> (CloseCode, &str) {
        let Some(code) = self.end.close else { return pending().await };
        if let Some(delay) = self.end.after.filter(|delay| !delay.is_zero()) {
            sleep(delay).await;
        }
        (code, self.end.message.as_deref().unwrap_or_default())
    }

    async fn idled_out(&self, moved: &Notify) {
        let Some(limit) = self.idle_timeout else { return pending().await };
        while timeout(limit, moved.notified()).await.is_ok() {}
    }
}

fn outcome(subject: Subject, info: CloseInfo) -> Result<(), Failure> {
    match info.by() {
        Origin::Local | Origin::Remote => Ok(()),
        Origin::Network => Err(Failure::job(format!("{subject}: {}", Error::Closed(info)))),
    }
}
