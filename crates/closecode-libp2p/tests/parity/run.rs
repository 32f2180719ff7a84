//! One run of a scenario: which builds, and how they reach each other.

use std::time::Duration;

use libp2p::{Multiaddr, multiaddr::Protocol, swarm::dial_opts::DialOpts};

use crate::{
    build::{self, Build, Settings},
    node::{Node, Seen},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Route {
    Noise,
    Tls,
    Quic,
    /// Stock libp2p cannot listen on it, so a run with a stock node is on QUIC.
    WebTransport,
    /// Through a relay that both ends reach over TCP.
    Circuit,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub(crate) route: Route,
    /// The node under test.
    pub(crate) node: Build,
    /// Its peers, and the relay.
    pub(crate) peer: Build,
}

pub(crate) async fn on_every_build(route: Route, scenario: impl AsyncFn(Run)) {
    use Build::{CodesFirst, CodesLast, Stock};
    for (node, peer) in [
        (Stock, Stock),
        (CodesFirst, Stock),
        (CodesLast, Stock),
        (CodesFirst, CodesLast),
        (CodesLast, CodesFirst),
    ] {
        let route = match (route, node, peer) {
            (Route::WebTransport, Stock, _) => Route::Quic,
            (Route::WebTransport, _, Stock) => continue,
            _ => route,
        };
        let run = Run { route, node, peer };
        println!("{run:?}");
        tokio::time::timeout(Duration::from_secs(40), scenario(run)).await.expect("it hangs");
    }
}

/// Where a node listens, with the relay that this needs.
pub(crate) struct Listening {
    pub(crate) address: Multiaddr,
    _relay: Option<Node>,
}

impl Run {
    pub(crate) fn node(self, settings: Settings) -> Node {
        Node::start(build::swarm(self.node, self.route == Route::Tls, &settings))
    }

    pub(crate) fn peer(self, settings: Settings) -> Node {
        Node::start(build::swarm(self.peer, self.route == Route::Tls, &settings))
    }

    pub(crate) fn any_port(self) -> Multiaddr {
        let port = match self.route {
            Route::Quic => "udp/0/quic-v1",
            Route::WebTransport => "udp/0/quic-v1/webtransport",
            _ => "tcp/0",
        };
        format!("/ip4/127.0.0.1/{port}").parse().unwrap()
    }

    pub(crate) async fn listen(self, node: &mut Node) -> Listening {
        if self.route != Route::Circuit {
            return Listening { address: node.listen_on(self.any_port()).await.1, _relay: None };
        }
        let mut relay = self.peer(Settings { is_relay: true, ..Settings::default() });
        let (_, direct) = relay.listen_on(self.any_port()).await;
        relay.swarm().add_external_address(direct.clone());
        let (_, address) = node.listen_on(direct.with(Protocol::P2pCircuit)).await;
        Listening { address, _relay: Some(relay) }
    }

    /// The node under test, and a peer that it has dialed.
    pub(crate) async fn pair(self) -> (Node, Node, Listening) {
        let (mut node, mut peer) = (self.node(Settings::default()), self.peer(Settings::default()));
        let listening = self.listen(&mut peer).await;
        connect(&mut node, &listening.address, &mut peer).await;
        (node, peer, listening)
    }
}

pub(crate) fn dial(dialer: &Node, address: &Multiaddr, listener: &Node) {
    dialer
        .swarm()
        .dial(DialOpts::peer_id(listener.id).addresses(vec![address.clone()]).build())
        .unwrap();
}

pub(crate) async fn connect(dialer: &mut Node, address: &Multiaddr, listener: &mut Node) {
    dial(dialer, address, listener);
    dialer.sees(listener.id, [Seen::Established]).await;
    listener.sees(dialer.id, [Seen::Established]).await;
}

/// Several requests, since request-response takes turns among the connections that it knows of.
pub(crate) async fn assert_answered(requester: &mut Node, responder: &mut Node) {
    for number in 0..4 {
        requester.request(responder, &[number]);
        requester.sees(responder.id, [Seen::Response(vec![number])]).await;
        responder.sees(requester.id, [Seen::Request(vec![number])]).await;
    }
}

pub(crate) async fn disconnect(closer: &mut Node, other: &mut Node) {
    closer.swarm().disconnect_peer_id(other.id).unwrap();
    closer.sees(other.id, [Seen::ClosedOnRequest]).await;
    other.sees(closer.id, [Seen::ClosedWithError]).await;
}
