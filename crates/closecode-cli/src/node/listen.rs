//! Binding a node's listeners.

use std::{io, net::SocketAddr, time::Duration};

use libp2p::{metrics::Registry, swarm::SwarmEvent};
use socket2::{Domain, Socket, Type};
use tokio::time::timeout;

use super::{Node, NodeAddress, Options, Queues, root_cause};
use crate::{codes::Codes, failure::Failure, transport::Transport};

/// A wildcard listener has no address for as long as no interface has one.
const ADDRESS_WAIT: Duration = Duration::from_secs(1);

impl Node {
    /// A node that listens on all of `addresses`, if there are any. It does not run yet.
    pub(crate) async fn listening(
        addresses: &[NodeAddress],
        options: &Options,
        codes: &Codes,
        share: usize,
        registry: &mut Registry,
    ) -> Result<Option<(Self, Queues)>, Failure> {
        if addresses.is_empty() {
            return Ok(None);
        }
        let (mut node, queues) = Self::new(options, codes, share, registry)?;
        for address in addresses {
            node.listen(address).await?;
        }
        Ok(Some((node, queues)))
    }

    /// Waits for the listener's first address, so that addresses are announced in the order given.
    async fn listen(&mut self, address: &NodeAddress) -> Result<(), Failure> {
        let failure = |cause| Failure::job(format!("cannot listen on {address}: {cause}"));
        let io_failure = |error: io::Error| failure(error.to_string());
        let local = address.resolve().await.map_err(io_failure)?[0];
        // libp2p's TCP would share a busy port with another node, and each would get some callers.
        if address.transport == Transport::Yamux {
            check_free(local).map_err(io_failure)?;
        }

        let id =
            self.swarm.listen_on(address.at(local)).map_err(|error| failure(root_cause(&error)))?;
        let announced = async {
            while !matches!(
                self.step().await,
                SwarmEvent::NewListenAddr { listener_id, .. } if listener_id == id
            ) {}
        };
        let _ = timeout(ADDRESS_WAIT, announced).await;
        Ok(())
    }
}

fn check_free(local: SocketAddr) -> io::Result<()> {
    let probe = Socket::new(Domain::for_address(local), Type::STREAM, None)?;
    if local.is_ipv6() {
        probe.set_only_v6(true)?;
    }
    // Connections that linger from an earlier run do not make the port busy.
    probe.set_reuse_address(cfg!(unix))?;
    probe.bind(&local.into())
}
