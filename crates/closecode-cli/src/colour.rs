//! Colour for people, where the stream and the environment allow it.

use std::fmt::Display;

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use clap::builder::styling::AnsiColor;
pub(crate) use clap::builder::styling::Style;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const HEADING: Style = Style::new().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

/// Applies styles to the text for one stream. The default applies none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Palette {
    is_on: bool,
}

impl Palette {
    /// Decides as clap does for the help: by the terminal, `TERM`, `NO_COLOR` and `CLICOLOR_FORCE`.
    pub(crate) fn of(stream: impl RawStream, json: bool) -> Self {
        Self {
            is_on: !json && AutoStream::auto(stream).current_choice() == ColorChoice::AlwaysAnsi,
        }
    }

    pub(crate) fn paint(self, style: Style, text: impl Display) -> String {
        let style = if self.is_on { style } else { PLAIN };
        format!("{style}{text}{style:#}")
    }
}
