//! `node` in a build without the feature `libp2p`: it has no flags, and no multiaddr parses. So there
//! is never a node, which its empty types prove.

use std::{fmt, str::FromStr};

use closecode::CloseInfo;
use closecode_metrics::Recorder;
use prometheus_client::registry::Registry;
use tokio::sync::mpsc;

use crate::{
    address::Side,
    codes::Codes,
    event::Subject,
    failure::Failure,
    features::LIBP2P,
    output::Output,
    session::End,
    transport::{Established, Transport},
};

#[derive(Debug, clap::Args)]
#[group(id = "node")]
pub(crate) struct Options;

impl Options {
    pub(crate) fn protocol_for(&self, _: &[String]) -> Option<String> {
        None
    }

    pub(crate) fn check_unused(&self) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PeerId {}

impl FromStr for PeerId {
    type Err = ();

    fn from_str(_: &str) -> Result<Self, ()> {
        Err(())
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

pub(crate) enum NodeAddress {}

impl NodeAddress {
    pub(crate) fn parse(text: &str, _: Side) -> Result<Self, Failure> {
        Err(Failure::usage(format!("bad address '{text}': {}", LIBP2P.needed_for("a multiaddr"))))
    }

    pub(crate) fn transport(&self) -> Transport {
        match *self {}
    }
}

pub(crate) enum Node {}

pub(crate) struct Queues {
    pub(crate) connections: mpsc::Receiver<Established>,
    pub(crate) refusals: mpsc::Receiver<(Subject, CloseInfo)>,
}

impl Node {
    pub(crate) async fn listening(
        _: &[NodeAddress],
        _: &Options,
        _: &Codes,
        _: usize,
        _: &mut Registry,
    ) -> Result<Option<(Self, Queues)>, Failure> {
        Ok(None)
    }

    pub(crate) fn recorder(&self) -> Recorder {
        match *self {}
    }

    pub(crate) async fn start(self, _: &Output) -> Handle {
        match self {}
    }
}

pub(crate) struct Handle(Node);

impl Handle {
    pub(crate) async fn shutdown(self, _: &str) {
        match self.0 {}
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct DialMetrics;

impl DialMetrics {
    pub(crate) fn is_on(&self) -> bool {
        false
    }
}

pub(crate) async fn dial(
    address: &NodeAddress,
    _: &Options,
    _: &DialMetrics,
    _: End,
    _: &Codes,
    _: &Output,
) -> Result<(), Failure> {
    match *address {}
}
