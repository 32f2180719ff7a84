//! The options that say how this side ends things.

use std::time::Duration;

use closecode::{CloseCode, ResetCode};

use crate::{address::Address, failure::Failure, values};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Ending")]
pub(crate) struct End {
    /// Close each connection with this code: a name, an alias or a number
    #[arg(long, value_name = "CODE", value_parser = values::sendable_close_code)]
    #[arg(allow_negative_numbers = true)]
    pub(crate) close: Option<CloseCode>,

    /// Send this text with the code, cut to 256 bytes
    #[arg(long, value_name = "TEXT", requires = "close", conflicts_with = "reset")]
    pub(crate) message: Option<String>,

    /// Close this long after the connection opens, such as 200ms, 3s or 2m [default: at once]
    #[arg(long, value_name = "D", value_parser = values::duration, allow_hyphen_values = true)]
    #[arg(requires = "close", conflicts_with = "reset")]
    pub(crate) after: Option<Duration>,

    /// Reset each stream with this code after its first bytes
    #[arg(long, value_name = "CODE", value_parser = values::sendable_reset_code)]
    #[arg(allow_negative_numbers = true, conflicts_with = "close")]
    pub(crate) reset: Option<ResetCode>,
}

impl End {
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
