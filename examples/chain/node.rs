//! The chain node: a swarm with a peer manager, on the node's own executor.

use closecode_libp2p::{Config, quic, swarm_config_with_executor};
use futures::StreamExt;
use libp2p::{
    Multiaddr, Swarm, SwarmBuilder, identify,
    multiaddr::Protocol,
    swarm::{NetworkBehaviour, SwarmEvent},
};
use tokio::sync::oneshot;

use crate::{
    peer_manager::{Goodbye, PeerManager},
    protocol::{NEW_FORK, OLD_FORK, SLOT_EXPIRED, STILL_SYNCING, chain_codes, status},
    tasks::Spawner,
};

#[derive(NetworkBehaviour)]
struct Behaviour {
    peers: PeerManager,
    status: identify::Behaviour,
    codes: closecode_libp2p::Behaviour,
}

pub(crate) struct Node(Swarm<Behaviour>);

impl Node {
    pub(crate) async fn listen(spawner: Spawner) -> crate::Result<(Self, Multiaddr)> {
        let config = Config::default().with_codes(chain_codes()?);
        let mut swarm = SwarmBuilder::with_new_identity()
            .with_tokio()
            .with_other_transport(quic::Transport::new)?
            .with_behaviour(|key| Behaviour {
                peers: PeerManager::default(),
                status: status(key, OLD_FORK),
                codes: closecode_libp2p::Behaviour::new(config),
            })?
            .with_swarm_config(|_| swarm_config_with_executor(spawner))
            .build();
        swarm.listen_on("/ip4/127.0.0.1/udp/0/quic-v1".parse()?)?;
        loop {
            if let SwarmEvent::NewListenAddr { address, .. } = swarm.select_next_some().await {
                let address = address.with(Protocol::P2p(*swarm.local_peer_id()));
                return Ok((Self(swarm), address));
            }
        }
    }

    pub(crate) async fn run(mut self, mut stop: oneshot::Receiver<()>) {
        loop {
            tokio::select! {
                event = self.0.select_next_some() => {
                    if let SwarmEvent::Behaviour(event) = event {
                        self.on_event(event);
                    }
                }
                _ = &mut stop => break,
            }
        }
        self.0.behaviour().codes.handle().shutdown("").await;
    }

    fn on_event(&mut self, event: BehaviourEvent) {
        let peers = &mut self.0.behaviour_mut().peers;
        match event {
            BehaviourEvent::Status(identify::Event::Received { connection_id, info, .. }) => {
                peers.on_status(connection_id, &info.protocol_version);
            }
            // There are no blocks here, so each goodbye moves the chain on: it syncs, and then it forks.
            BehaviourEvent::Peers(Goodbye(STILL_SYNCING)) => peers.follow(OLD_FORK),
            BehaviourEvent::Peers(Goodbye(SLOT_EXPIRED)) => peers.follow(NEW_FORK),
            _ => {}
        }
    }
}
