//! Periodic statistics, as JSON lines or CSV.

use std::{
    cell::Cell,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use srt_socket::Connection;
use tokio::{
    fs::File,
    time::{MissedTickBehavior, interval},
};

use super::leg::{Leg, Side};
use crate::{failure::Failure, output::Output, transport::canonical, values};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Statistics")]
pub(super) struct Options {
    /// Print each SRT connection's counters this often, such as 500ms or 1s, and when it ends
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
    has_heading: Cell<bool>,
    file: Option<Output>,
    standard_error: Output,
}

impl Recorder {
    pub(super) async fn open(options: &Options, output: &Output) -> Result<Self, Failure> {
        let mut file = None;
        if let Some(path) = &options.file {
            let cannot = |error| Failure::job(format!("cannot create {}: {error}", path.display()));
            file = Some(Output::new(File::create(path).await.map_err(cannot)?, false));
        }
        Ok(Self {
            period: options.period,
            is_csv: options.is_csv(),
            has_heading: Cell::new(false),
            file,
            standard_error: output.clone(),
        })
    }

    /// A log that cannot be written does not stop the stream, and is owned up to at the end.
    pub(super) fn problem(&self) -> Option<String> {
        Some(format!("cannot write the statistics: {}", self.file.as_ref()?.error()?))
    }

    /// Goes on for ever, or returns at once if no statistics are wanted.
    pub(super) async fn record(&self, legs: &[&Leg<'_>]) {
        let Some(period) = self.period else { return };
        let mut ticks = interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            for leg in legs {
                if let Some(connection) = leg.connection() {
                    self.write(leg.side, connection.srt()).await;
                }
            }
        }
    }

    pub(super) async fn write(&self, side: Side, connection: &Connection) {
        if self.period.is_none() {
            return;
        }
        let row = Row::of(side, connection);
        let text = match (self.is_csv, self.has_heading.replace(true)) {
            (false, _) => serde_json::to_string(&row).expect("the keys are strings"),
            (true, true) => row.csv(),
            (true, false) => format!("{}\n{}", row.heading(), row.csv()),
        };
        self.file.as_ref().unwrap_or(&self.standard_error).write_line(text).await;
    }
}

/// One list serves both forms, so that they cannot differ. Add to its end only.
struct Row(Vec<(&'static str, Value)>);

impl Row {
    fn of(side: Side, connection: &Connection) -> Self {
        let stats = connection.stats();
        let millis = |time: Option<Duration>| json!(time.map(|t| t.as_micros() as f64 / 1e3));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let latency = if side == Side::Source { stats.receive_latency } else { stats.send_latency };
        let mut fields = vec![
            ("time", json!(now.as_millis() as f64 / 1e3)),
            ("side", json!(side)),
            ("peer", json!(canonical(connection.remote_addr()))),
            ("rtt_ms", millis(stats.rtt)),
            ("latency_ms", millis(latency)),
            ("key_bits", json!(stats.key_length.map(|length| length.bytes() * 8))),
        ];
        macro_rules! counters {
            ($($name:ident),*) => { fields.extend([$((stringify!($name), json!(stats.$name))),*]) };
        }
        counters! {
            packets_sent, bytes_sent, packets_retransmitted, bytes_retransmitted,
            packets_reported_lost, packets_expired, bytes_acknowledged, packets_received,
            bytes_received, packets_received_again, packets_lost, packets_dropped,
            packets_duplicate, packets_undecryptable, naks_sent, naks_received, link_capacity,
            pacing_rate, packets_in_flight, peer_window, send_buffer_bytes, receive_buffer_bytes
        }
        Self(fields)
    }

    fn heading(&self) -> String {
        self.0.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(",")
    }

    /// No value holds a comma or a quote.
    fn csv(&self) -> String {
        let cells = self.0.iter().map(|(_, value)| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        });
        cells.collect::<Vec<_>>().join(",")
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let event = ("event", json!("stats"));
        serializer
            .collect_map([&event].into_iter().chain(&self.0).map(|(name, value)| (name, value)))
    }
}
