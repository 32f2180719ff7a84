//! Periodic statistics, as JSON lines or CSV.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use srt_pipe::{ConnectionInfo, Monitor, Side};
use tokio::{
    fs::File,
    time::{MissedTickBehavior, interval},
};

use super::row::Row;
use crate::{failure::Failure, output::Output, values};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Statistics")]
pub(super) struct Options {
    /// Print each SRT connection's and link's counters this often, such as 1s, and at its end
    #[arg(long = "stats", value_name = "D", value_parser = values::nonzero_duration)]
    period: Option<Duration>,

    /// Their form [default: csv for a file named *.csv, or else json]
    #[arg(long = "stats-format", value_name = "FORMAT", requires = "period")]
    format: Option<Format>,

    /// Write them to this file instead of standard error
    #[arg(long = "stats-file", value_name = "FILE", requires = "period")]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Json,
    Csv,
}

impl Options {
    pub(super) fn problem(&self, has_srt: bool, output: &Output) -> Option<&'static str> {
        if self.period.is_some() && !has_srt {
            return Some("--stats needs an srt:// address");
        }
        let would_mix = output.is_json() && self.is_csv() && self.file.is_none();
        would_mix.then_some("with --json, CSV statistics need --stats-file")
    }

    fn is_csv(&self) -> bool {
        let extension = self.file.as_ref().and_then(|file| file.extension());
        let is_named_so = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        self.format.map_or(is_named_so, |format| format == Format::Csv)
    }
}

pub(super) struct Recorder {
    period: Option<Duration>,
    is_csv: bool,
    has_heading: AtomicBool,
    file: Option<Output>,
    standard_error: Output,
}

impl Recorder {
    pub(super) async fn open(options: &Options, output: &Output) -> Result<Self, Failure> {
        let mut file = None;
        if let Some(path) = &options.file {
            let cannot = |error| Failure::job(format!("cannot create {}: {error}", path.display()));
            file = Some(Output::file(File::create(path).await.map_err(cannot)?));
        }
        Ok(Self {
            period: options.period,
            is_csv: options.is_csv(),
            has_heading: AtomicBool::new(false),
            file,
            standard_error: output.clone(),
        })
    }

    /// A file that cannot be written does not stop the stream, and is reported at the end.
    pub(super) fn problem(&self) -> Option<String> {
        Some(format!("cannot write the statistics: {}", self.file.as_ref()?.error()?))
    }

    /// Goes on for ever, or returns at once if no statistics are wanted.
    pub(super) async fn record(&self, monitor: &Monitor) {
        let Some(period) = self.period else { return };
        let mut ticks = interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            for side in [Side::Source, Side::Sink] {
                for connection in monitor.connections(side) {
                    self.write(&connection).await;
                }
            }
        }
    }

    pub(super) async fn write(&self, connection: &ConnectionInfo) {
        if self.period.is_none() {
            return;
        }
        for link in [None].into_iter().chain(connection.links.iter().map(Some)) {
            self.write_row(&Row::of(connection, link)).await;
        }
    }

    async fn write_row(&self, row: &Row) {
        let text = match (self.is_csv, self.has_heading.swap(true, Ordering::Relaxed)) {
            (false, _) => serde_json::to_string(row).expect("the keys are strings"),
            (true, true) => row.csv(),
            (true, false) => format!("{}\n{}", row.heading(), row.csv()),
        };
        self.file.as_ref().unwrap_or(&self.standard_error).write_line(text).await;
    }
}
