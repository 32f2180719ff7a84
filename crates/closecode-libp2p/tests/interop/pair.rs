//! One of our nodes and an outside peer, either of which may be the dialer.

use closecode_tests::peer::Peer;
use libp2p::{
    Multiaddr, PeerId, Stream, StreamProtocol, identify,
    multiaddr::Protocol,
    ping,
    request_response::{self, ProtocolSupport},
    swarm::{NetworkBehaviour, behaviour::toggle::Toggle},
};

use crate::{
    codec::Bytes,
    node::{Make, Node, Wire, in_time},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dialer {
    Us,
    Them,
}

#[derive(NetworkBehaviour)]
pub(crate) struct App {
    streams: libp2p_stream::Behaviour,
    identify: identify::Behaviour,
    /// Off, unless a test turns it on before it connects.
    pub(crate) ping: Toggle<ping::Behaviour>,
    pub(crate) notices: request_response::Behaviour<Bytes>,
}

pub(crate) fn node() -> Node<App> {
    node_with(Default::default())
}

pub(crate) fn node_with(config: closecode_libp2p::Config) -> Node<App> {
    Node::start(Make::Ours(Box::new((Default::default(), Default::default(), config))), |key, _| {
        App {
            streams: libp2p_stream::Behaviour::new(),
            identify: identify::Behaviour::new(identify::Config::new("/test".into(), key.public())),
            ping: None.into(),
            notices: request_response::Behaviour::new(
                [(StreamProtocol::new("/closecode/notice/1"), ProtocolSupport::Inbound)],
                Default::default(),
            ),
        }
    })
}

pub(crate) async fn open(node: &Node<App>, peer: PeerId, protocol: &'static str) -> Stream {
    let mut control = node.with(|swarm| swarm.behaviour().app.streams.new_control()).await;
    in_time(control.open_stream(peer, StreamProtocol::new(protocol))).await.unwrap()
}

pub(crate) struct Pair {
    pub(crate) node: Node<App>,
    pub(crate) peer: Peer,
    pub(crate) peer_id: PeerId,
    pub(crate) peer_address: Multiaddr,
    dialer: Dialer,
}

impl Pair {
    /// `spawn` starts the peer, given our address.
    pub(crate) async fn start(
        mut node: Node<App>,
        wire: Wire,
        dialer: Dialer,
        spawn: impl FnOnce(&str) -> Peer,
    ) -> Self {
        println!("{wire:?}, dialed by {dialer:?}");
        let address = node.listen(wire.any_port()).await.with(Protocol::P2p(node.id));
        let mut peer = spawn(&address.to_string());
        let peer_address: Multiaddr = peer.expect("ready").await.parse().unwrap();
        let Some(Protocol::P2p(peer_id)) = peer_address.iter().last() else {
            panic!("{peer_address} names no peer");
        };
        Self { node, peer, peer_id, peer_address, dialer }
    }

    pub(crate) async fn dial(&mut self) {
        match self.dialer {
            Dialer::Them => self.peer.nudge().await,
            // On TCP, the pair of ports that the last connection had may still be taken.
            Dialer::Us => {
                let options = libp2p::swarm::dial_opts::DialOpts::unknown_peer_id();
                self.node
                    .dial(options.address(self.peer_address.clone()).allocate_new_port().build())
                    .await;
            }
        }
    }

    pub(crate) async fn connect(&mut self) {
        self.dial().await;
        let (_, endpoint) = self.node.connected(self.peer_id).await;
        assert_eq!(endpoint.is_dialer(), self.dialer == Dialer::Us);
    }
}
