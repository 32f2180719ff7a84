//! Everything that there is to say about one code.

use closecode::{Advice, CloseCode, CodeRange, ResetCode};
use serde::Serialize;

use super::{raw_code::RawCode, wire::Wire};
use crate::{
    colour::{self, Palette},
    columns,
};

#[derive(Serialize)]
#[serde(tag = "event", rename = "explain")]
pub(super) struct Card {
    kind: &'static str,
    code: u32,
    name: Option<&'static str>,
    alias: Option<&'static str>,
    range: &'static str,
    meaning: &'static str,
    advice: Advice,
    /// Absent for a code that is only ever read.
    wire: Option<Wire>,
    from: Option<RawCode>,
}

impl Card {
    pub(super) fn close(code: CloseCode) -> Self {
        Self {
            kind: "close",
            code: code.value(),
            name: code.name(),
            alias: code.alias(),
            range: range_name(code.range()),
            meaning: code.description(),
            advice: code.advice(),
            wire: Wire::of_close(code),
            from: None,
        }
    }

    pub(super) fn reset(code: ResetCode) -> Self {
        Self {
            kind: "reset",
            code: code.value().into(),
            name: code.name(),
            alias: code.alias(),
            range: range_name(code.range()),
            meaning: code.description(),
            advice: code.advice(),
            wire: Wire::of_reset(code),
            from: None,
        }
    }

    pub(super) fn read_from(self, raw_code: RawCode) -> Self {
        Self { from: Some(raw_code), ..self }
    }

    pub(super) fn summary_heading(palette: Palette) -> Vec<String> {
        columns::heading(["number", "name", "advice", "meaning"], palette)
    }

    pub(super) fn summary(&self) -> Vec<String> {
        let name = self.name.unwrap_or_default().to_owned();
        vec![number(self.code.into()), name, self.advice.to_string(), self.meaning.to_owned()]
    }

    pub(super) fn render(&self, palette: Palette) -> String {
        let title = match self.name {
            Some(name) => format!("{} code {name}", self.kind),
            None => format!("unnamed {} code {}", self.kind, number(self.code.into())),
        };
        let title = match &self.from {
            Some(raw_code) => format!("{raw_code} reads as {title}"),
            None => title,
        };

        let mut rows = Vec::new();
        let mut row = |label: &str, text: &str| rows.push(vec![format!("  {label}"), text.into()]);
        if let Some(note) = self.from.as_ref().and_then(RawCode::note) {
            row("note", note);
        }
        if let Some(alias) = self.alias {
            row("alias", alias);
        }
        row("number", &number(self.code.into()));
        row("range", self.range);
        row("meaning", self.meaning);
        row("advice", &self.advice.to_string());
        match &self.wire {
            Some(wire) => {
                wire.forms().for_each(|(over, form)| row(&format!("sent on {over}"), form));
            }
            None if self.name.is_none() && self.from.is_none() => {
                row("wire", "only ever read; add --from to see what it means on one transport");
            }
            None => row("wire", "only ever read"),
        }
        format!("{}\n{}", palette.paint(colour::HEADING, title), columns::align(&rows))
    }
}

fn range_name(range: CodeRange) -> &'static str {
    match range {
        CodeRange::Transport => "transport",
        CodeRange::Libp2p => "libp2p",
        CodeRange::Application => "application",
    }
}

/// Specifications write the large numbers in hexadecimal, and logs write them in decimal.
pub(super) fn number(value: u64) -> String {
    if value < 0x1000 { value.to_string() } else { format!("{value:#x} ({value})") }
}
