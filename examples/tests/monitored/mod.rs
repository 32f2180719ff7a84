//! The `metrics` example as a running process, and peers that give it something to count.

use std::{process::Stdio, time::Duration};

use closecode_libp2p::{CloseCode, Event, quic, yamux};
use futures::StreamExt;
use libp2p::{
    Multiaddr, Swarm, SwarmBuilder, identify, noise, ping,
    swarm::{NetworkBehaviour, SwarmEvent, behaviour::toggle::Toggle},
    tcp,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines},
    net::TcpStream,
    process::{Child, ChildStdout, Command},
};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const NETWORK: &str = "/example/1.0.0";

#[derive(NetworkBehaviour)]
struct Peer {
    codes: closecode_libp2p::Behaviour,
    identify: identify::Behaviour,
    ping: Toggle<ping::Behaviour>,
}

/// Dropping it kills the process.
pub(crate) struct Node {
    /// Where it serves its metrics, as `HOST:PORT`.
    pub(crate) host: String,
    addresses: Vec<Multiaddr>,
    lines: Lines<BufReader<ChildStdout>>,
    _process: Child,
}

impl Node {
    pub(crate) async fn start() -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_metrics"));
        command.arg("127.0.0.1:0").stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut node =
            Self { host: String::new(), addresses: Vec::new(), lines, _process: process };
        node.host = node.line().await.split('/').nth(2).unwrap().into();
        while node.addresses.len() < 2 {
            let line = node.line().await;
            node.addresses.push(line.strip_prefix("listening on ").unwrap().parse().unwrap());
        }
        node
    }

    async fn line(&mut self) -> String {
        self.lines.next_line().await.unwrap().expect("the node has exited")
    }

    /// Returns once the node has counted six closes and a reset:
    ///
    /// - a peer on each transport leaves with `SHUTDOWN`,
    /// - one on each leaves with a different code of its application's,
    /// - one asks for ping, which the node lacks, and leaves with `GARBAGE_COLLECTED`,
    /// - and one of another network is blocked.
    pub(crate) async fn receive_visitors(&mut self) {
        for (address, own) in self.addresses.clone().iter().zip([0x1_0000, 0x1_0001]) {
            for code in [CloseCode::SHUTDOWN, CloseCode::new(own)] {
                let is_identified =
                    |e: &_| matches!(e, PeerEvent::Identify(identify::Event::Received { .. }));
                self.visit(peer(address, NETWORK, None), is_identified, code).await;
            }
        }

        let address =
            self.addresses.iter().find(|a| a.to_string().contains("/tcp/")).unwrap().clone();
        let pinger = peer(&address, NETWORK, Some(ping::Behaviour::default()));
        let is_refused = |event: &_| matches!(event, PeerEvent::Ping(_));
        self.visit(pinger, is_refused, CloseCode::GARBAGE_COLLECTED).await;

        let mut stranger = peer(&address, "/other/1.0.0", None);
        until(&mut stranger, |event| {
            matches!(event, PeerEvent::Codes(Event::Closed { info, .. }) if info.code() == CloseCode::GATED)
        })
        .await;
        assert!(self.line().await.ends_with("closed by this end with GATED"));
    }

    async fn visit(
        &mut self,
        mut peer: Swarm<Peer>,
        is_done: fn(&PeerEvent) -> bool,
        code: CloseCode,
    ) {
        until(&mut peer, is_done).await;
        let node = *peer.connected_peers().next().unwrap();
        peer.behaviour().codes.handle().close_peer(node, code, "").unwrap();
        assert_eq!(
            self.line().await,
            format!("{}: closed by the peer with {code}", peer.local_peer_id())
        );
    }
}

fn peer(address: &Multiaddr, network: &str, ping: Option<ping::Behaviour>) -> Swarm<Peer> {
    let mut swarm = SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::default(), noise::Config::new, yamux::Config::default)
        .unwrap()
        .with_other_transport(quic::Transport::new)
        .unwrap()
        .with_behaviour(|key| Peer {
            codes: closecode_libp2p::Behaviour::default(),
            identify: identify::Behaviour::new(identify::Config::new(network.into(), key.public())),
            ping: ping.into(),
        })
        .unwrap()
        .with_swarm_config(|_| {
            closecode_libp2p::swarm_config().with_idle_connection_timeout(PATIENCE)
        })
        .build();
    swarm.dial(address.clone()).unwrap();
    swarm
}

async fn until(peer: &mut Swarm<Peer>, is_it: fn(&PeerEvent) -> bool) {
    while !matches!(peer.select_next_some().await, SwarmEvent::Behaviour(event) if is_it(&event)) {}
}

/// The body of the answer to a GET. HTTP/1.0 has it sent whole, and ends it with the connection.
pub(crate) async fn fetch(host: &str, path: &str) -> String {
    let (mut socket, mut response) = (TcpStream::connect(host).await.unwrap(), String::new());
    socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    socket.read_to_string(&mut response).await.unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("HTTP/1.0 200"), "{response}");
    body.into()
}
