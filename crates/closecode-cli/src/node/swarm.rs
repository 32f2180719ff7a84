//! What a node is made of. It has no discovery, and dials only what it is told to.

use std::error::Error;

use closecode::CodeRegistry;
use closecode_libp2p::{Config, quic, srt, webtransport};
use libp2p::{
    StreamProtocol, Swarm, SwarmBuilder, identify, identity::Keypair, ping, swarm::NetworkBehaviour,
};

use super::{handler::Streams, tcp::Tcp};

const AGENT: &str = concat!("closecode/", env!("CARGO_PKG_VERSION"));

#[derive(NetworkBehaviour)]
pub(super) struct Behaviour {
    pub(super) codes: closecode_libp2p::Behaviour,
    identify: identify::Behaviour,
    ping: ping::Behaviour,
    /// Last, so that it makes no channels for a connection that another part denies.
    pub(super) streams: Streams,
}

pub(super) fn build(
    key: Keypair,
    protocol: StreamProtocol,
    codes: Option<CodeRegistry>,
    share: usize,
) -> Result<Swarm<Behaviour>, Box<dyn Error>> {
    let identify = identify::Config::new("ipfs/0.1.0".to_owned(), key.public());
    let config = codes.into_iter().fold(Config::default(), Config::with_codes);
    let codes = closecode_libp2p::Behaviour::new(config.with_max_closing(share));
    // A series that starts with its first reset hides that one from `rate`.
    let others = [identify::PROTOCOL_NAME, identify::PUSH_PROTOCOL_NAME, ping::PROTOCOL_NAME];
    for spoken in others.iter().chain([&protocol]) {
        codes.recorder().add_protocol(spoken.as_ref());
    }
    let behaviour = Behaviour {
        codes,
        identify: identify::Behaviour::new(identify.with_agent_version(AGENT.to_owned())),
        ping: ping::Behaviour::default(),
        streams: Streams::new(protocol),
    };
    let tcp = Tcp::new(&key, share)?;
    Ok(SwarmBuilder::with_existing_identity(key)
        .with_tokio()
        .with_other_transport(|_| tcp)?
        .with_other_transport(quic::Transport::new)?
        .with_other_transport(webtransport::Transport::new)?
        .with_other_transport(srt::Transport::new)?
        .with_behaviour(|_| behaviour)?
        .with_swarm_config(|_| closecode_libp2p::swarm_config())
        .build())
}
