//! The last line of a pipe, and its exit status.

use std::fmt;

use closecode::{CloseInfo, Origin};
use serde::Serialize;
use srt_pipe::{Ending, Side};

use super::{side_name, status::size, totals::Totals};
use crate::{
    colour::{self, Style},
    failure::Failure,
    output::{Line, Output},
    secrets, srt_reasons,
};

#[derive(Serialize)]
#[serde(tag = "event", rename = "ended")]
pub(super) struct Report {
    ok: bool,
    by: Origin,
    side: Option<&'static str>,
    code: Option<u32>,
    name: Option<String>,
    raw: Option<u64>,
    reason: String,
    #[serde(flatten)]
    totals: Totals,
    cut_off: bool,
    /// Whether people are spared the line, as after `| head`.
    #[serde(skip)]
    is_quiet: bool,
}

impl Report {
    pub(super) fn new(outcome: &srt_pipe::Report, stats_problem: Option<String>) -> Self {
        let (ending, record) = (&outcome.ending, outcome.ending.close_info());
        let side = match *ending {
            Ending::SourceFinished(_) => Some(Side::Source),
            Ending::Srt { side, .. } => Some(side),
            Ending::PeerError(_) => Some(Side::Sink),
            _ => None,
        };
        let mut report = Self {
            ok: outcome.is_ok,
            by: ending.by(),
            side: side.map(side_name),
            code: record.map(|info| info.code().value()),
            name: record.and_then(CloseInfo::name).map(str::to_owned),
            raw: record.and_then(CloseInfo::raw),
            reason: reason(ending),
            totals: Totals::of(&outcome.progress),
            cut_off: outcome.is_cut_off,
            is_quiet: matches!(ending, Ending::ReaderLeft),
        };
        if let Some(problem) = stats_problem {
            (report.ok, report.is_quiet) = (false, false);
            report.reason += &format!("; {problem}");
        }
        report
    }

    pub(super) async fn print(&self, output: &Output) -> Result<(), Failure> {
        output.clear_status().await;
        if !self.ok && !self.is_quiet && !output.is_json() {
            return Err(Failure::job(self.to_string()));
        }
        output.event(self).await;
        if self.ok { Ok(()) } else { Err(Failure::already_told()) }
    }
}

fn reason(ending: &Ending) -> String {
    match ending {
        Ending::Stopped => "interrupted by a signal".to_owned(),
        Ending::Srt { error, .. } => srt_reasons::in_words(error),
        Ending::CannotOpen { .. } | Ending::Failed { .. } => secrets::hide_own(&ending.to_string()),
        Ending::TooLate { .. } => format!("{ending}; set --rate, or transtype=file"),
        _ => ending.to_string(),
    }
}

impl Line for Report {
    fn style(&self) -> Style {
        colour::PLAIN
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.cut_off { "transfer cut off by " } else { "ended by " })?;
        match (self.by, self.side) {
            (Origin::Remote, Some(side)) => write!(f, "the {side}")?,
            (Origin::Network, Some(side)) => write!(f, "the network, at the {side},")?,
            _ => f.write_str("this end")?,
        }
        write!(f, " after {}", size(self.totals.bytes))?;
        if self.totals.packets_dropped > 0 {
            write!(f, " with {} packets dropped", self.totals.packets_dropped)?;
        }
        write!(f, ": {}", self.reason)
    }
}
