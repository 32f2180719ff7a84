//! `closecode dial` with a multiaddr.

use closecode::Error;
use libp2p::{
    Multiaddr,
    metrics::Registry,
    swarm::{DialError, SwarmEvent},
};

use super::{Node, NodeAddress, Options, refusal, root_cause};
use crate::{
    codes::Codes,
    event::{Event, Subject},
    failure::Failure,
    metrics,
    open_files::LARGEST_SHARE,
    output::Output,
    session::{End, Session, UserData},
    shutdown,
};

/// `dial` has `--metrics` only for a node.
pub(crate) type DialMetrics = metrics::Options;

pub(crate) async fn dial(
    address: &NodeAddress,
    options: &Options,
    metrics: &DialMetrics,
    end: End,
    codes: &Codes,
    output: &Output,
) -> Result<(), Failure> {
    shutdown::supervise(output, async |shutdown| {
        let mut registry = Registry::default();
        let (mut node, mut queues) = Node::new(options, codes, LARGEST_SHARE, &mut registry)?;
        node.announcements.extend(metrics.serve(registry).await?);
        node.announce(output).await;
        let connected = shutdown.run_until_cancelled(node.connect(address, codes, output)).await;

        let handle = node.start(output).await;
        let outcome = async {
            let established = match connected.transpose()? {
                Some(()) => queues.connections.recv().await,
                None => None,
            };
            let Some(established) = established else {
                return shutdown::interrupted_dial(address, output);
            };
            Session::dialed(end, UserData::default(), &codes.registry, output, shutdown)
                .run(established)
                .await
        };
        let outcome = outcome.await;
        // A peer that turned out to be the wrong one is still being told.
        handle.shutdown("").await;
        outcome
    })
    .await
}

impl Node {
    /// Tries the host's addresses in turn, until one of them answers.
    async fn connect(
        &mut self,
        address: &NodeAddress,
        codes: &Codes,
        output: &Output,
    ) -> Result<(), Failure> {
        let failure = |cause| Failure::job(format!("cannot connect to {address}: {cause}"));
        let mut causes = Vec::new();
        for peer in address.resolve().await.map_err(|error| failure(error.to_string()))? {
            let Err(error) = self.attempt(address.at(peer)).await else { return Ok(()) };
            if let Some(info) = refusal(&error).map(|info| codes.registry.name_close(info)) {
                let NodeAddress { transport, peer_id, .. } = *address;
                output.event(&Event::Refused(Subject { transport, peer, peer_id }, &info)).await;
                return Err(failure(Error::Refused(info).to_string()));
            }
            causes.push(explain(&error));
        }
        causes.dedup();
        Err(failure(causes.join("; ")))
    }

    async fn attempt(&mut self, address: Multiaddr) -> Result<(), DialError> {
        self.swarm.dial(address)?;
        loop {
            match self.step().await {
                SwarmEvent::ConnectionEstablished { .. } => return Ok(()),
                SwarmEvent::OutgoingConnectionError { error, .. } => return Err(error),
                _ => {}
            }
        }
    }
}

fn explain(error: &DialError) -> String {
    match error {
        DialError::WrongPeerId { obtained, .. } => format!("the peer there is {obtained}"),
        DialError::LocalPeerId { .. } => "the peer there has this node's own key".to_owned(),
        DialError::Transport(errors) => errors.iter().map(|(_, error)| root_cause(error)).collect(),
        other => other.to_string(),
    }
}
