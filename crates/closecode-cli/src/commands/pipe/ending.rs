//! Why a pipe stopped: what its peers are told, its last line, and its exit status.

use std::fmt;

use closecode::{CloseCode, CloseInfo, Error, Origin};
use serde::Serialize;
use srt_socket::CloseNotice;

use super::{Pipe, side::Side, status::size};
use crate::{
    colour::{self, Style},
    failure::Failure,
    output::{Line, Output},
    secrets,
    srt_reasons::{self, INTERRUPTED, MISCONFIGURED},
};

pub(super) enum Ending {
    /// A file or standard input was read to its end.
    EndOfInput,
    /// Ctrl-C or SIGTERM.
    Interrupted,
    /// The program that read our output has left.
    ReaderLeft,
    /// An SRT source sent all that it had.
    SourceFinished(CloseInfo),
    /// An SRT connection was refused, could not be made, or ended before its data did.
    Srt(Side, Error),
    /// A file or socket could not be opened.
    Misconfigured(String),
    /// One that was open has failed.
    Failed(String),
}

impl Ending {
    pub(super) fn is_complete(&self) -> bool {
        matches!(self, Self::EndOfInput | Self::SourceFinished(_))
    }

    /// For the SRT peers that are still connected. Paths and addresses are none of their business,
    /// and one peer's advice is not meant for the other.
    pub(super) fn notice(&self) -> CloseNotice {
        let (code, message) = match self {
            Self::EndOfInput | Self::SourceFinished(_) => return CloseNotice::plain(),
            Self::Interrupted => (CloseCode::SHUTDOWN.value(), ""),
            Self::ReaderLeft => (CloseCode::SHUTDOWN.value(), "the pipe's reader has left"),
            Self::Misconfigured(_) => (MISCONFIGURED, "the pipe cannot open its other end"),
            Self::Failed(_) => (INTERRUPTED, "the pipe's other end has failed"),
            Self::Srt(_, Error::Closed(_)) => {
                (INTERRUPTED, "the pipe's other connection has ended")
            }
            Self::Srt(_, Error::Refused(_)) => (MISCONFIGURED, "the pipe's other peer refused it"),
            Self::Srt(..) => (INTERRUPTED, "the pipe cannot reach its other peer"),
        };
        CloseNotice::user(code).with_message(message)
    }

    /// Whether a live stream may end this way without anything being wrong.
    fn is_orderly(&self) -> bool {
        match self {
            Self::Srt(_, Error::Closed(info)) => {
                let codes = [CloseCode::NONE, CloseCode::CLOSE, CloseCode::SHUTDOWN];
                info.by() == Origin::Remote && codes.contains(&info.code())
            }
            Self::Srt(..) | Self::Misconfigured(_) | Self::Failed(_) => false,
            _ => true,
        }
    }

    fn record(&self) -> Option<&CloseInfo> {
        match self {
            Self::SourceFinished(info)
            | Self::Srt(_, Error::Closed(info) | Error::Refused(info)) => Some(info),
            _ => None,
        }
    }

    fn reason(&self) -> String {
        match self {
            Self::EndOfInput => "the input has ended".to_owned(),
            Self::Interrupted => "interrupted by a signal".to_owned(),
            Self::ReaderLeft => "the output's reader has left".to_owned(),
            Self::SourceFinished(info) => format!("connection {info}"),
            Self::Srt(_, error) => srt_reasons::in_words(error),
            Self::Misconfigured(problem) | Self::Failed(problem) => secrets::hide_own(problem),
        }
    }
}

/// The last line.
#[derive(Serialize)]
#[serde(tag = "event", rename = "ended")]
pub(super) struct Report {
    ok: bool,
    by: Origin,
    side: Option<Side>,
    code: Option<u32>,
    name: Option<&'static str>,
    raw: Option<u64>,
    reason: String,
    bytes: u64,
    packets_dropped: u64,
    cut_off: bool,
    /// Whether people are spared the line, as after `| head`.
    #[serde(skip)]
    is_quiet: bool,
}

impl Report {
    pub(super) fn new(ending: &Ending, pipe: &Pipe) -> Self {
        let record = ending.record();
        let (side, unrecorded) = match *ending {
            Ending::SourceFinished(_) => (Some(Side::Source), Origin::Remote),
            Ending::Srt(side, _) => (Some(side), Origin::Network),
            _ => (None, Origin::Local),
        };
        let is_unfinished = pipe.is_transfer && !ending.is_complete();
        let mut report = Self {
            ok: ending.is_orderly() && !is_unfinished,
            by: record.map_or(unrecorded, CloseInfo::by),
            side,
            code: record.map(|info| info.code().value()),
            name: record.and_then(|info| info.code().name()),
            raw: record.and_then(CloseInfo::raw),
            reason: ending.reason(),
            bytes: pipe.carried.get(),
            packets_dropped: pipe.dropped.get(),
            cut_off: is_unfinished && pipe.carried.get() > 0,
            is_quiet: matches!(ending, Ending::ReaderLeft),
        };
        if let Some(problem) = pipe.recorder.problem() {
            (report.ok, report.is_quiet) = (false, false);
            report.reason += &format!("; {problem}");
        }
        report
    }

    pub(super) async fn tell(&self, output: &Output) -> Result<(), Failure> {
        output.clear_status().await;
        if !self.ok && !self.is_quiet && !output.is_json() {
            return Err(Failure::job(self.to_string()));
        }
        output.event(self).await;
        if self.ok { Ok(()) } else { Err(Failure::already_told()) }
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
        write!(f, " after {}", size(self.bytes))?;
        if self.packets_dropped > 0 {
            write!(f, " with {} packets dropped", self.packets_dropped)?;
        }
        write!(f, ": {}", self.reason)
    }
}
