//! The rows that wait for the statistics file, which a thread writes so that it holds up nothing.

use std::{
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{SyncSender, sync_channel},
    },
    thread,
    time::Duration,
};

use tokio::{sync::oneshot, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{file::StatsFile, row::Row};

/// Several periods of a listener with hundreds of callers, and under 10 MB.
const MAX_ROWS: usize = 4096;
/// How long the exit waits for the file.
const LAST_WAIT: Duration = Duration::from_secs(5);
const STALLED: &str = "it does not take them in time";

pub(super) struct Queue {
    rows: SyncSender<Row>,
    offered: AtomicU64,
    outcome: Arc<Outcome>,
    finished: oneshot::Receiver<()>,
}

#[derive(Default)]
struct Outcome {
    written: AtomicU64,
    /// Why the first row was lost.
    cause: OnceLock<String>,
    failed: CancellationToken,
}

impl Outcome {
    fn fail(&self, cause: impl ToString) {
        self.cause.get_or_init(|| cause.to_string());
        self.failed.cancel();
    }
}

impl Queue {
    pub(super) fn start(mut file: StatsFile) -> io::Result<Self> {
        let ((rows, queued), (running, finished)) = (sync_channel(MAX_ROWS), oneshot::channel());
        let outcome = Arc::new(Outcome::default());
        let shared = outcome.clone();
        thread::Builder::new().name("statistics".into()).spawn(move || {
            // A FIFO's reader should see it end, even with no row. An error comes again with the first.
            let _ = file.open();
            for row in queued {
                match file.write(&row) {
                    Ok(()) => _ = shared.written.fetch_add(1, Relaxed),
                    Err(error) => shared.fail(error),
                }
            }
            drop((file, running));
        })?;
        Ok(Self { rows, offered: AtomicU64::new(0), outcome, finished })
    }

    pub(super) fn push(&self, row: Row) {
        self.offered.fetch_add(1, Relaxed);
        if self.rows.try_send(row).is_err() {
            self.outcome.fail(STALLED);
        }
    }

    /// Waits until a row has been lost, and says why.
    pub(super) async fn failure(&self) -> &str {
        self.outcome.failed.cancelled().await;
        self.outcome.cause.get().map_or(STALLED, String::as_str)
    }

    /// How many rows never reached the file, if any, and why.
    pub(super) async fn finish(self) -> Option<(u64, String)> {
        drop(self.rows);
        let _ = timeout(LAST_WAIT, self.finished).await;
        let lost = self.offered.into_inner() - self.outcome.written.load(Relaxed);
        let cause = self.outcome.cause.get().map_or(STALLED, String::as_str);
        (lost > 0).then(|| (lost, cause.to_owned()))
    }
}
