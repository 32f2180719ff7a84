//! `tracing` logs on standard error, for `-v` and `RUST_LOG`.

use std::{
    env,
    io::{self, Write},
};

use clap::ArgAction;
use serde::Serialize;
use tracing::{Level, Metadata};
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, MakeWriter},
    prelude::*,
};

use crate::output::{self, ERASE_LINE};

/// For each count of `-v`. A target is a prefix, so two of them cover all of our crates.
const FILTERS: [&str; 4] = [
    "",
    "warn,closecode=debug,srt_=debug",
    "warn,closecode=trace,srt_=trace",
    "debug,closecode=trace,srt_=trace",
];

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Verbosity {
    /// Log state changes on standard error; twice for packet reports, three times for libraries too
    #[arg(short, long, action = ArgAction::Count, display_order = 101)]
    pub(crate) verbose: u8,
}

/// Installs no subscriber unless logs are asked for.
pub(crate) fn init(verbosity: u8, json: bool) {
    let flags = FILTERS[usize::from(verbosity).min(FILTERS.len() - 1)];
    let variable = env::var("RUST_LOG").unwrap_or_default();
    // Of two directives for one target, the later counts.
    let directives = flags.split(',').chain(variable.split(',')).map(str::trim);
    let (valid, invalid): (Vec<_>, Vec<_>) =
        directives.filter(|it| !it.is_empty()).partition(|it| it.parse::<Targets>().is_ok());
    let stderr = Stderr { json, has_status: output::can_redraw() };
    // It may be meant for another program, so it does not stop this one.
    for directive in invalid {
        let text = format!("ignoring {directive:?} in RUST_LOG, which is not TARGET=LEVEL");
        stderr.print(Level::WARN, module_path!(), &text);
    }
    if valid.is_empty() {
        return;
    }
    let filter: Targets = valid.join(",").parse().expect("each directive parses");
    let layer = fmt::layer().with_writer(stderr);
    let layer = match json {
        true => layer.without_time().with_level(false).with_target(false).boxed(),
        false => layer.boxed(),
    };
    // The filter is the whole subscriber's and not the layer's, so that `tracing::enabled!` is exact.
    // closecode-libp2p asks it whether a wiring warning would be seen, and prints one that would not.
    tracing_subscriber::registry().with(layer).with(filter).init();
}

#[derive(Clone, Copy)]
struct Stderr {
    json: bool,
    /// Whether a status line may be showing.
    has_status: bool,
}

/// With `--json`, since the events of `pipe` are on standard error too.
#[derive(Serialize)]
#[serde(tag = "event", rename = "log")]
struct Json<'a> {
    time: f64,
    level: String,
    target: &'a str,
    text: &'a str,
}

impl Stderr {
    fn print(self, level: Level, target: &str, text: &str) {
        let line = if self.json {
            let level = level.as_str().to_ascii_lowercase();
            output::to_json(&Json { time: output::unix_time(), level, target, text })
        } else {
            // Libraries may log a peer's text as it came.
            format!("{}{}", if self.has_status { ERASE_LINE } else { "" }, output::escape(text))
        };
        // In one write, so that no event lands inside it. `Output` notices a closed stream.
        let _ = io::stderr().write_all((line + "\n").as_bytes());
    }
}

impl<'a> MakeWriter<'a> for Stderr {
    type Writer = Record;

    fn make_writer(&self) -> Record {
        Record { stderr: *self, level: Level::INFO, target: String::new() }
    }

    fn make_writer_for(&self, metadata: &Metadata<'_>) -> Record {
        Record { stderr: *self, level: *metadata.level(), target: metadata.target().to_owned() }
    }
}

/// Takes one formatted event, which the subscriber writes in one call.
struct Record {
    stderr: Stderr,
    level: Level,
    target: String,
}

impl Write for Record {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.stderr.print(self.level, &self.target, String::from_utf8_lossy(text).trim());
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
