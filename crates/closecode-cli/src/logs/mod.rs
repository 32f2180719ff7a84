//! `tracing` logs on standard error, for `-v` and `RUST_LOG`.

mod queue;

use std::{
    env,
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use clap::ArgAction;
use serde::Serialize;
use tracing::{Level, Metadata};
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, MakeWriter},
    prelude::*,
};

use self::queue::Queue;
use crate::{
    clock::Timestamps,
    output::{self, ERASE_LINE},
};

/// How long the exit waits for a standard error that is not being read.
pub(crate) const FLUSH_LIMIT: Duration = Duration::from_secs(1);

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

/// Writes what is left when it is dropped.
pub(crate) struct Logs(Option<Arc<Queue>>);

impl Drop for Logs {
    fn drop(&mut self) {
        if let Some(queue) = &self.0 {
            queue.flush(FLUSH_LIMIT);
        }
    }
}

/// Installs no subscriber, and starts no thread, unless logs are asked for.
pub(crate) fn init(verbosity: u8, json: bool) -> io::Result<Logs> {
    let flags = FILTERS[usize::from(verbosity).min(FILTERS.len() - 1)];
    let variable = env::var_os("RUST_LOG").unwrap_or_default();
    let variable = variable.to_string_lossy();
    // Of two directives for one target, the later counts.
    let directives = flags.split(',').chain(variable.split(',')).map(str::trim);
    // `Targets` takes a span filter for part of a target's name, which then matches nothing.
    let is_valid = |it: &&str| !it.contains(['[', ']']) && it.parse::<Targets>().is_ok();
    let (valid, invalid): (Vec<_>, Vec<_>) =
        directives.filter(|it| !it.is_empty()).partition(is_valid);
    if valid.is_empty() && invalid.is_empty() {
        return Ok(Logs(None));
    }
    let format = Format { json, has_status: output::can_redraw() };
    // These bypass the subscriber, which stamps the other lines.
    let timestamps = Timestamps(!json);
    let warning =
        move |text: String| format.line(Level::WARN, module_path!(), &timestamps.stamp(&text));
    let queue = Queue::start(
        // In one write, so that no event lands inside it. `Output` notices a closed stream.
        |line| drop(io::stderr().write_all(line.as_bytes())),
        move |count| {
            warning(format!("{count} log lines dropped: standard error is read too slowly"))
        },
    )?;
    // It may be meant for another program, so it does not stop this one.
    for directive in invalid {
        queue.push(warning(format!(
            "ignoring {directive:?} in RUST_LOG, which is not TARGET=LEVEL"
        )));
    }
    if valid.is_empty() {
        return Ok(Logs(Some(queue)));
    }
    let filter: Targets = valid.join(",").parse().expect("each directive parses");
    let layer = fmt::layer().with_writer(Stderr { format, queue: queue.clone() });
    let layer = match json {
        true => layer.without_time().with_level(false).with_target(false).boxed(),
        false => layer.boxed(),
    };
    // The filter is the whole subscriber's and not the layer's, so that `tracing::enabled!` is exact.
    // closecode-libp2p asks it whether a wiring warning would be seen, and prints one that would not.
    tracing_subscriber::registry().with(layer).with(filter).init();
    Ok(Logs(Some(queue)))
}

#[derive(Clone, Copy)]
struct Format {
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

impl Format {
    fn line(self, level: Level, target: &str, text: &str) -> String {
        let line = if self.json {
            let level = level.as_str().to_ascii_lowercase();
            output::to_json(&Json { time: output::unix_time(), level, target, text })
        } else {
            // Libraries may log a peer's text as it came.
            format!("{}{}", if self.has_status { ERASE_LINE } else { "" }, output::escape(text))
        };
        line + "\n"
    }
}

struct Stderr {
    format: Format,
    queue: Arc<Queue>,
}

impl<'a> MakeWriter<'a> for Stderr {
    type Writer = Record<'a>;

    fn make_writer(&'a self) -> Record<'a> {
        Record { stderr: self, level: Level::INFO, target: String::new() }
    }

    fn make_writer_for(&'a self, metadata: &Metadata<'_>) -> Record<'a> {
        Record { stderr: self, level: *metadata.level(), target: metadata.target().to_owned() }
    }
}

/// Takes one formatted event, which the subscriber writes in one call.
struct Record<'a> {
    stderr: &'a Stderr,
    level: Level,
    target: String,
}

impl Write for Record<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let Stderr { format, queue } = self.stderr;
        queue.push(format.line(self.level, &self.target, String::from_utf8_lossy(text).trim()));
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_v_covers_the_quic_adapters_and_not_quinn() {
        let filter: Targets = FILTERS[1].parse().unwrap();
        assert!(filter.would_enable("closecode_quinn_shared", &Level::DEBUG));
        assert!(!filter.would_enable("quinn", &Level::DEBUG));
    }
}
