//! The time of a line, for people and in JSON.

use std::time::UNIX_EPOCH;

use tracing_subscriber::fmt::{
    format::Writer,
    time::{FormatTime, SystemTime},
};

/// Puts the time before a line of text, if `--timestamps` asks for it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timestamps(pub(crate) bool);

impl Timestamps {
    /// In the form that the lines of `-v` have, so that the two sort together.
    pub(crate) fn stamp(self, line: &str) -> String {
        let mut stamped = String::new();
        if self.0 && SystemTime.format_time(&mut Writer::new(&mut stamped)).is_ok() {
            stamped.push(' ');
        }
        stamped + line
    }
}

/// In seconds, to the millisecond.
pub(crate) fn unix_time() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64 / 1e3
}
