//! Periodic statistics, as JSON lines or CSV.

mod existing;
mod file;
mod queue;
mod row;

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use srt_pipe::{ConnectionInfo, Monitor, Side};
use tokio::{
    join,
    task::spawn_blocking,
    time::{MissedTickBehavior, interval},
};

use self::{file::StatsFile, queue::Queue, row::Row};
use super::events::warn;
use crate::{failure::Failure, output::Output, secrets, values};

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
    pub(super) file: Option<PathBuf>,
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
    /// With its name.
    file: Option<(String, Queue)>,
    standard_error: Output,
}

impl Recorder {
    pub(super) async fn open(
        options: &Options,
        appends: bool,
        output: &Output,
    ) -> Result<Self, Failure> {
        let mut file = None;
        if let Some(path) = options.file.clone() {
            let name = secrets::hide_own(&path.to_string_lossy());
            let format = if options.is_csv() { Format::Csv } else { Format::Json };
            let start = move || Queue::start(StatsFile::create(path, format, appends)?);
            let started = spawn_blocking(start).await.unwrap_or_else(|error| Err(error.into()));
            let action = if appends { "append to" } else { "create" };
            let cannot = |error| Failure::job(format!("cannot {action} {name}: {error}"));
            let queue = started.map_err(cannot)?;
            file = Some((name, queue));
        }
        Ok(Self {
            period: options.period,
            is_csv: options.is_csv(),
            has_heading: AtomicBool::new(false),
            file,
            standard_error: output.clone(),
        })
    }

    /// Waits a little for the file, and says what it has missed.
    pub(super) async fn finish(self) -> Option<String> {
        let (lost, cause) = self.file?.1.finish().await?;
        let rows = if lost == 1 { "row" } else { "rows" };
        Some(format!("cannot write the statistics: {cause}; {lost} {rows} lost"))
    }

    /// Goes on for ever, or returns at once if no statistics are wanted.
    pub(super) async fn record(&self, monitor: &Monitor) {
        join!(self.write_periodically(monitor), self.warn_of_failure());
    }

    async fn warn_of_failure(&self) {
        let Some((name, queue)) = &self.file else { return };
        let cause = queue.failure().await;
        let text = format!(
            "cannot write the statistics to {name}: {cause}; the stream goes on, and rows are lost \
             until the file takes them again"
        );
        warn(&self.standard_error, text).await;
    }

    async fn write_periodically(&self, monitor: &Monitor) {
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
            let row = Row::of(connection, link);
            match &self.file {
                Some((_, queue)) => queue.push(row),
                None => self.print(&row).await,
            }
        }
    }

    async fn print(&self, row: &Row) {
        let text = match (self.is_csv, self.has_heading.swap(true, Ordering::Relaxed)) {
            (false, _) => row.json(),
            (true, true) => row.csv(),
            (true, false) => format!("{}\n{}", row.heading(), row.csv()),
        };
        self.standard_error.write_line(text).await;
    }
}
