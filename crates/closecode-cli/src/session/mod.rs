//! The life of one connection, on any transport: its events, and when this side ends it.

mod end;
mod traffic;
mod user_data;

use std::{future::pending, sync::Arc, time::Duration};

use closecode::{CloseCode, CloseInfo, Connection, Error, Origin};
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

/// How long a shutdown lets unread data hold up the code. SRT alone would wait for minutes.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Session {
    pub(crate) side: Side,
    pub(crate) end: End,
    pub(crate) user_data: UserData,
    pub(crate) idle_timeout: Option<Duration>,
    /// Counts the connection against `--max-connections` until it has ended.
    pub(crate) permit: Option<OwnedSemaphorePermit>,
    pub(crate) metrics: Option<Arc<metrics::Sessions>>,
    pub(crate) output: Output,
    pub(crate) shutdown: CancellationToken,
}

impl Session {
    pub(crate) fn dialed(
        end: End,
        user_data: UserData,
        output: &Output,
        shutdown: &CancellationToken,
    ) -> Self {
        Self {
            side: Side::Dial,
            end,
            user_data,
            idle_timeout: None,
            permit: None,
            metrics: None,
            output: output.clone(),
            shutdown: shutdown.clone(),
        }
    }

    /// Returns once the program may exit without losing the code. Fails if the network ended the
    /// connection.
    pub(crate) async fn run(mut self, established: Established) -> Result<(), Failure> {
        let Established { transport, peer, peer_id, connection, bytes, stream_id, srt } =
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
        let watch = async {
            self.output.event(&Event::Connected { subject, stream_id: stream_id.as_deref() }).await;
            // This outlasts the connection, so every reset is printed before the close.
            join!(traffic.carry(bytes), print_user_data);
            let info = connection.closed().await;
            drop(permit);
            self.metrics.iter().for_each(|metrics| metrics.closed(subject, carrier, &info));
            self.output.event(&Event::Closed(subject, &info)).await;
            info
        };
        // The ending goes first, so that "at once" means before any data.
        let ((), info) = join!(biased; self.end(&*connection, &traffic), watch);
        sent.and(outcome(subject, info))
    }

    async fn end(&self, connection: &dyn Connection, traffic: &Traffic<'_>) {
        let (code, message) = select! {
            biased;
            // The reason stands, and the close below only waits for the transport to finish.
            _ = connection.closed() => (CloseCode::NONE, ""),
            planned = self.planned_close() => planned,
            () = self.shutdown.cancelled() => (CloseCode::SHUTDOWN, ""),
            () = self.idled_out(&traffic.moved) => (CloseCode::GARBAGE_COLLECTED, ""),
            () = traffic.finished.notified() => (CloseCode::CLOSE, ""),
        };
        // The results are of no use: the code can be sent, and the only data that could be left
        // behind is an echo or a greeting.
        let abort_on_shutdown = async {
            self.shutdown.cancelled().await;
            sleep(SHUTDOWN_GRACE).await;
            let _ = connection.abort(code, message);
            pending().await
        };
        let _ = select! {
            closed = connection.close(code, message) => closed,
            never = abort_on_shutdown => never,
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
