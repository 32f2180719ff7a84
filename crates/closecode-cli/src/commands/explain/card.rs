//! Everything that there is to say about one code.

use closecode::{
    Advice, CloseCode, Code, CodeRange, CodeRegistry, Definition, ResetCode, WideCode,
};
use serde::Serialize;

use super::{raw_code::RawCode, wire::Wire};
use crate::{
    colour::{self, Palette},
    columns,
};

#[derive(Serialize)]
#[serde(tag = "event", rename = "explain")]
pub(super) struct Card<'a> {
    kind: &'static str,
    code: u32,
    name: Option<&'a str>,
    alias: Option<&'static str>,
    range: &'static str,
    meaning: &'a str,
    advice: Advice,
    /// Only for a code that `--codes` scopes to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    protocol: Option<&'a str>,
    /// Absent for a code that is only ever read.
    wire: Option<Wire>,
    from: Option<RawCode>,
}

impl<'a> Card<'a> {
    /// One card, or one for each protocol that defines the code.
    pub(super) fn all(code: impl Into<Code>, codes: &'a CodeRegistry) -> Vec<Self> {
        let code = code.into();
        let defined = codes.iter().filter(|definition| definition.code() == code);
        let cards: Vec<_> = defined.map(Self::defined).collect();
        if cards.is_empty() { vec![Self::new(code)] } else { cards }
    }

    pub(super) fn defined(definition: &'a Definition) -> Self {
        let unnamed = Self::new(definition.code());
        Self {
            name: Some(definition.name()),
            meaning: definition.meaning().unwrap_or(unnamed.meaning),
            advice: definition.advice(),
            // A file gives each definition one at most.
            protocol: definition.protocols().first().map(String::as_str),
            ..unnamed
        }
    }

    fn new(code: Code) -> Self {
        match code {
            Code::Close(code) => Self::close(code),
            Code::Reset(code) => Self::reset(code),
            Code::Wide(code) => Self::wide(code),
        }
    }

    pub(super) fn close(code: CloseCode) -> Self {
        Self {
            kind: "close",
            code: code.value(),
            name: code.name(),
            alias: code.alias(),
            range: range_name(code.range()),
            meaning: code.description(),
            advice: code.advice(),
            protocol: None,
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
            protocol: None,
            wire: Wire::of_reset(code),
            from: None,
        }
    }

    fn wide(code: WideCode) -> Self {
        Self {
            kind: "wide",
            code: code.value(),
            name: None,
            alias: None,
            range: range_name(CodeRange::Application),
            meaning: "A wide code that the application defines.",
            advice: Advice::NoneGiven,
            protocol: None,
            wire: Some(Wire::of_wide(code)),
            from: None,
        }
    }

    pub(super) fn read_from(cards: Vec<Self>, raw_code: RawCode) -> Vec<Self> {
        cards.into_iter().map(|card| Self { from: Some(raw_code), ..card }).collect()
    }

    /// A line for each.
    pub(super) fn list(cards: &[Self], palette: Palette) -> String {
        const PROTOCOL: usize = 2;
        let mut rows =
            vec![columns::heading(["number", "name", "protocol", "advice", "meaning"], palette)];
        rows.extend(cards.iter().map(Self::summary));
        if cards.iter().all(|card| card.protocol.is_none()) {
            rows.iter_mut().for_each(|row| drop(row.remove(PROTOCOL)));
        }
        columns::align(&rows)
    }

    fn summary(&self) -> Vec<String> {
        let (name, protocol) = (self.name.unwrap_or_default(), self.protocol.unwrap_or("any"));
        let (number, advice) = (number(self.code.into()), self.advice.to_string());
        vec![number, name.into(), protocol.into(), advice, self.meaning.into()]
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
        if let Some(protocol) = self.protocol {
            row("protocol", protocol);
        }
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
