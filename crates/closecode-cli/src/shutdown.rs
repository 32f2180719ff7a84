//! Ctrl-C, SIGTERM and a closed output, as one request to shut down.

use std::{fmt::Display, io};

use tokio::select;
use tokio_util::sync::CancellationToken;

use crate::{failure::Failure, output::Output};

/// Runs a job that winds down once its token is cancelled. A second signal abandons it.
pub(crate) async fn supervise(
    output: &Output,
    job: impl AsyncFnOnce(&CancellationToken) -> Result<(), Failure>,
) -> Result<(), Failure> {
    // Before the job starts, so that a signal sent in answer to its first line is caught.
    let mut signals =
        Signals::catch().map_err(|error| Failure::job(format!("cannot catch signals: {error}")))?;
    let shutdown = CancellationToken::new();
    let second_signal = async {
        select! {
            () = signals.next() => {}
            () = output.broken() => {}
        }
        shutdown.cancel();
        signals.next().await;
    };
    select! {
        outcome = job(&shutdown) => outcome,
        () = second_signal => Err(Failure::job("interrupted while closing; a peer may miss its code")),
    }
}

/// The outcome of a dial that the shutdown cut short. A closed output is no failure.
pub(crate) fn interrupted_dial(address: &impl Display, output: &Output) -> Result<(), Failure> {
    match output.error() {
        Some(_) => Ok(()),
        None => Err(Failure::job(format!("interrupted while dialing {address}"))),
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn catch() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn catch() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
