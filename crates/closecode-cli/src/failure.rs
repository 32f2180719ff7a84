//! Why the program ends with a status other than 0.

use std::{
    fmt,
    io::{self, Write as _},
    process::{self, ExitCode},
    thread,
};

use crate::{
    clock::Timestamps,
    colour::{self, Palette},
    logs::FLUSH_LIMIT,
    output, secrets,
};

/// One line for standard error, and the exit status that goes with it.
#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    cause: String,
}

impl Failure {
    /// The command line made sense, and the job could not be done.
    pub(crate) fn job(cause: impl Into<String>) -> Self {
        Self { status: 1, cause: cause.into() }
    }

    /// The command line is wrong.
    pub(crate) fn usage(cause: impl Into<String>) -> Self {
        Self { status: 2, cause: cause.into() }
    }

    /// The job failed, and an event has said why.
    pub(crate) fn already_told() -> Self {
        Self::job("")
    }

    pub(crate) fn report(&self, palette: Palette, timestamps: Timestamps) -> ExitCode {
        if !self.cause.is_empty() {
            let label = palette.paint(colour::BAD.bold(), "error:");
            let line = timestamps.stamp(&format!("{label} {self}\n"));
            // The signals have handlers, so a standard error that nobody reads would keep us for good.
            let status = self.status.into();
            let _ = thread::Builder::new().spawn(move || {
                thread::sleep(FLUSH_LIMIT);
                process::exit(status)
            });
            // If standard error is closed too, the status is all that is left to say.
            let _ = io::stderr().write_all(line.as_bytes());
        }
        ExitCode::from(self.status)
    }
}

/// A cause may quote an argument, and stays on one line whatever that holds, less any passphrase.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&output::escape(&secrets::hide_own(&self.cause)))
    }
}

impl std::error::Error for Failure {}
