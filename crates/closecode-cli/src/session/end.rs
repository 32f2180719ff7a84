//! The options that say how this side ends things.

use std::{convert::Infallible, time::Duration};

use clap::Command;
use closecode::{CloseCode, Code, CodeRegistry, ResetCode};

use crate::{address::Address, failure::Failure, values};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Ending")]
pub(crate) struct End {
    /// Close each connection with this code: a name, an alias or a number
    #[arg(value_parser = |text: &str| values::sendable_close_code(text, &CodeRegistry::default()))]
    #[arg(long, value_name = "CODE", allow_negative_numbers = true)]
    pub(crate) close: Option<CloseCode>,

    /// Send this text with the code, cut to 256 bytes
    #[arg(long, value_name = "TEXT", requires = "close", conflicts_with = "reset")]
    pub(crate) message: Option<String>,

    /// Close this long after the connection opens, such as 200ms, 3s or 2m [default: at once]
    #[arg(long, value_name = "D", value_parser = values::duration, allow_hyphen_values = true)]
    #[arg(requires = "close", conflicts_with = "reset")]
    pub(crate) after: Option<Duration>,

    /// Reset each stream with this code after its first bytes
    #[arg(value_parser = |text: &str| values::sendable_reset_code(text, &CodeRegistry::default(), None))]
    #[arg(long, value_name = "CODE", allow_negative_numbers = true, conflicts_with = "close")]
    pub(crate) reset: Option<Code>,
}

impl End {
    /// For a pass over the command line that has no use for the codes.
    pub(crate) fn taking_any_code(command: Command) -> Command {
        let close = |_: &str| Ok::<_, Infallible>(CloseCode::NONE);
        let reset = |_: &str| Ok::<_, Infallible>(Code::Reset(ResetCode::NONE));
        command
            .mut_arg("close", |arg| arg.value_parser(close))
            .mut_arg("reset", |arg| arg.value_parser(reset))
    }

    /// Lets `--close` and `--reset` take the names in `codes` too. `protocol` is that of the streams.
    pub(crate) fn taking_names(
        command: Command,
        codes: &CodeRegistry,
        protocol: Option<String>,
    ) -> Command {
        let (closes, resets) = (codes.clone(), codes.clone());
        let close = move |text: &str| values::sendable_close_code(text, &closes);
        let reset =
            move |text: &str| values::sendable_reset_code(text, &resets, protocol.as_deref());
        command
            .mut_arg("close", |arg| arg.value_parser(close))
            .mut_arg("reset", |arg| arg.value_parser(reset))
    }

    pub(crate) fn at_once(code: CloseCode) -> Self {
        Self { close: Some(code), ..Self::default() }
    }

    pub(crate) fn check_possible_on(&self, address: &Address) -> Result<(), Failure> {
        if self.reset.is_some() && !address.stack.has_streams() {
            let host_port = &address.host_port;
            return Err(Failure::usage(format!(
                "--reset needs streams, and {address} has none; use srt+yamux://{host_port}"
            )));
        }
        Ok(())
    }
}
