//! Swarms with codes, for tests that use `libp2p-swarm-test`.

use std::time::Duration;

use libp2p_core::{Transport, transport::MemoryTransport, upgrade::Version};
use libp2p_identity::Keypair;
use libp2p_swarm::{NetworkBehaviour, Swarm};

use crate::{swarm_config, yamux};

const UPGRADE_TIMEOUT: Duration = Duration::from_secs(20);

/// In place of `Swarm::new_ephemeral_tokio`: the same swarm, with this crate's muxer and executor. All
/// of `SwarmExt` works on it, and it connects to the stock ones.
///
/// The behaviour has to include a [`Behaviour`](crate::Behaviour). Nothing is encrypted, yet reasons
/// count as authenticated, so that a [`RedialPolicy`](crate::RedialPolicy) acts as it does over Noise.
///
/// ```
/// use closecode_libp2p::{Behaviour, CloseCode, Event, swarm_test};
/// use libp2p_swarm_test::SwarmExt;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), closecode_libp2p::Error> {
/// let mut server = swarm_test::new_ephemeral_tokio(|_| Behaviour::default());
/// let mut client = swarm_test::new_ephemeral_tokio(|_| Behaviour::default());
/// server.listen().with_memory_addr_external().await;
/// client.connect(&mut server).await;
///
/// server.behaviour().handle().close_peer(*client.local_peer_id(), CloseCode::GATED, "")?;
/// let event = client.next_behaviour_event().await;
/// assert!(matches!(event, Event::Closed { info, .. } if info.code() == CloseCode::GATED));
/// # Ok(())
/// # }
/// ```
pub fn new_ephemeral_tokio<B: NetworkBehaviour>(behaviour: impl FnOnce(Keypair) -> B) -> Swarm<B> {
    let key = Keypair::generate_ed25519();
    let peer_id = key.public().to_peer_id();
    // `SwarmExt::listen` takes an address of each kind.
    let base = MemoryTransport::new().or_transport(libp2p_tcp::tokio::Transport::default());
    let secured = base.upgrade(Version::V1).authenticate(libp2p_plaintext::Config::new(&key));
    let transport = secured.multiplex(yamux::Config::default()).timeout(UPGRADE_TIMEOUT).boxed();
    Swarm::new(transport, behaviour(key), peer_id, swarm_config())
}
