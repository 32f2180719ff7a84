//! The options that only a libp2p node has.

use std::path::PathBuf;

use libp2p::StreamProtocol;

use crate::{address::is_multiaddr, failure::Failure};

const ECHO: StreamProtocol = StreamProtocol::new("/closecode/echo/1.0.0");
const LONGEST_PROTOCOL: usize = 255;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "libp2p")]
pub(crate) struct Options {
    /// The protocol of the streams [default: /closecode/echo/1.0.0]
    #[arg(long, value_name = "NAME", value_parser = protocol)]
    protocol: Option<StreamProtocol>,

    /// Keep the node's identity in this file, which is created if it is missing
    #[arg(long, value_name = "FILE")]
    pub(super) key: Option<PathBuf>,
}

impl Options {
    pub(super) fn protocol(&self) -> StreamProtocol {
        self.protocol.clone().unwrap_or(ECHO)
    }

    /// The protocol of the streams, if one of `addresses` makes a node.
    pub(crate) fn protocol_for(&self, addresses: &[String]) -> Option<String> {
        addresses.iter().any(|text| is_multiaddr(text)).then(|| self.protocol().to_string())
    }

    /// For a command line without a multiaddr.
    pub(crate) fn check_unused(&self) -> Result<(), Failure> {
        let given = [("--protocol", self.protocol.is_some()), ("--key", self.key.is_some())];
        match given.iter().find(|(_, is_given)| *is_given) {
            Some((option, _)) => Err(Failure::usage(format!("{option} needs a multiaddr"))),
            None => Ok(()),
        }
    }
}

fn protocol(text: &str) -> Result<StreamProtocol, String> {
    let fits = text.len() <= LONGEST_PROTOCOL && !text.contains(char::is_control);
    StreamProtocol::try_from_owned(text.to_owned()).ok().filter(|_| fits).ok_or(format!(
        "a protocol is one line of at most {LONGEST_PROTOCOL} bytes that starts with /"
    ))
}
