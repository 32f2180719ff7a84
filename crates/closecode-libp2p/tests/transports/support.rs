//! What the tests of the transports share.

use std::{future::poll_fn, net::SocketAddr, pin::Pin};

use closecode_libp2p::{quic, srt};
use libp2p::{
    Multiaddr, Transport,
    core::transport::{Boxed, ListenerId, TransportEvent},
    identity::Keypair,
    multiaddr::Protocol,
    swarm::{SwarmEvent, dial_opts::DialOpts, dummy},
};
use tokio::net::UdpSocket;

use crate::node::{Make, Node, Wire, in_time};

pub(crate) const UDP: [Wire; 2] = [Wire::Quic, Wire::Srt];

/// A node with no protocols.
pub(crate) type Bare = Node<dummy::Behaviour>;

impl Bare {
    pub(crate) fn bare(make: Make) -> Self {
        Self::start(make, |_, _| dummy::Behaviour)
    }

    pub(crate) fn ours() -> Self {
        Self::bare(Make::ours())
    }

    pub(crate) fn with_quic(config: quic::Config) -> Self {
        Self::bare(Make::Ours(Box::new((config, srt::Config::default(), Default::default()))))
    }

    pub(crate) async fn dial_error(&mut self) -> String {
        self.until(|event| match event {
            SwarmEvent::OutgoingConnectionError { error, .. } => Some(error.to_string()),
            _ => None,
        })
        .await
    }
}

pub(crate) fn socket_address(address: &Multiaddr) -> SocketAddr {
    match address.iter().collect::<Vec<_>>()[..] {
        [Protocol::Ip4(ip), Protocol::Udp(port), ..] => (ip, port).into(),
        [Protocol::Ip6(ip), Protocol::Udp(port), ..] => (ip, port).into(),
        _ => panic!("{address} is not on UDP"),
    }
}

pub(crate) fn punch(address: Multiaddr) -> DialOpts {
    DialOpts::unknown_peer_id().address(address).override_role().allocate_new_port().build()
}

pub(crate) async fn silent_peer(wire: Wire) -> (UdpSocket, Multiaddr) {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = wire.address("127.0.0.1", socket.local_addr().unwrap().port());
    (socket, address)
}

/// A listener with no swarm, so that a test decides what becomes of each caller.
pub(crate) struct Unattended {
    pub(crate) transport: Boxed<()>,
    pub(crate) id: ListenerId,
    pub(crate) address: Multiaddr,
}

impl Unattended {
    pub(crate) async fn listen(wire: Wire, backlog: usize) -> Self {
        let key = Keypair::generate_ed25519();
        let quic =
            quic::Transport::with_config(&key, quic::Config::default().with_backlog(backlog));
        let srt = srt::Transport::with_config(&key, srt::Config::default().with_backlog(backlog));
        let transport = quic.or_transport(srt).map(|_, _| ()).boxed();
        let mut this = Self { transport, id: ListenerId::next(), address: wire.any_port() };
        this.transport.listen_on(this.id, wire.any_port()).unwrap();
        this.address = this.event().await.into_new_address().unwrap();
        this
    }

    /// The next caller's handshake, not yet started.
    pub(crate) async fn caller(&mut self) -> Upgrade {
        self.event().await.into_incoming().unwrap().0
    }

    async fn event(&mut self) -> TransportEvent<Upgrade, std::io::Error> {
        in_time(poll_fn(|cx| Pin::new(&mut self.transport).poll(cx))).await
    }
}

type Upgrade = <Boxed<()> as Transport>::ListenerUpgrade;
