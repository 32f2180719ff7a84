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

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(60);
const NETWORK: &str = "/example/1.0.0";

#[derive(NetworkBehaviour)]
struct Peer {
    codes: closecode_libp2p::Behaviour,
    identify: Toggle<identify::Behaviour>,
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

    /// Returns once the node has counted seven closes, a refusal and two resets:
    ///
    /// - a peer on each transport leaves with `SHUTDOWN`,
    /// - one on QUIC leaves with `WRONG_FORK`, and one on TCP with a code that the node has no name for,
    /// - one asks for ping, which the node lacks, and leaves with `GARBAGE_COLLECTED`,
    /// - one of another network is blocked on QUIC, and is refused when it dials again,
    /// - and one that lacks identify is blocked on TCP.
    pub(crate) async fn receive_visitors(&mut self) {
        let [tcp, quic] = ["/tcp/", "/quic-v1"].map(|part| {
            self.addresses.iter().find(|it| it.to_string().contains(part)).unwrap().clone()
        });
        for (address, code, name) in [
            (&tcp, CloseCode::SHUTDOWN, "SHUTDOWN"),
            (&quic, CloseCode::SHUTDOWN, "SHUTDOWN"),
            (&tcp, CloseCode::new(0x1_0000), "0x10000"),
            (&quic, CloseCode::new(0x1_0001), "WRONG_FORK"),
        ] {
            let is_identified =
                |e: &_| matches!(e, PeerEvent::Identify(identify::Event::Received { .. }));
            self.visit(peer(address, Some(NETWORK), None), is_identified, code, name).await;
        }

        let pinger = peer(&tcp, Some(NETWORK), Some(ping::Behaviour::default()));
        let is_refused = |event: &_| matches!(event, PeerEvent::Ping(_));
        self.visit(pinger, is_refused, CloseCode::GARBAGE_COLLECTED, "GARBAGE_COLLECTED").await;

        let mut stranger = peer(&quic, Some("/other/1.0.0"), None);
        self.block(&mut stranger, "closed").await;
        stranger.dial(quic).unwrap();
        self.block(&mut stranger, "refused").await;
        self.block(&mut peer(&tcp, None, None), "closed").await;
    }

    async fn block(&mut self, peer: &mut Swarm<Peer>, how: &str) {
        until(peer, |event| {
            matches!(event, PeerEvent::Codes(Event::Closed { info, .. }) if info.code() == CloseCode::GATED)
        })
        .await;
        let expected = format!("{}: connection {how} by this end with GATED", peer.local_peer_id());
        assert_eq!(self.line().await, expected);
    }

    async fn visit(
        &mut self,
        mut peer: Swarm<Peer>,
        is_done: fn(&PeerEvent) -> bool,
        code: CloseCode,
        name: &str,
    ) {
        until(&mut peer, is_done).await;
        let node = *peer.connected_peers().next().unwrap();
        peer.behaviour().codes.handle().close_peer(node, code, "").unwrap();
        assert_eq!(
            self.line().await,
            format!("{}: connection closed by the peer with {name}", peer.local_peer_id())
        );
    }
}

fn peer(address: &Multiaddr, network: Option<&str>, ping: Option<ping::Behaviour>) -> Swarm<Peer> {
    let mut swarm = SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::default(), noise::Config::new, yamux::Config::default)
        .unwrap()
        .with_other_transport(quic::Transport::new)
        .unwrap()
        .with_behaviour(|key| Peer {
            codes: closecode_libp2p::Behaviour::default(),
            identify: network
                .map(|name| identify::Config::new(name.into(), key.public()))
                .map(identify::Behaviour::new)
                .into(),
            ping: ping.into(),
        })
        .unwrap()
        .with_swarm_config(|_| {
            closecode_libp2p::swarm_config().with_idle_connection_timeout(TIME_LIMIT)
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
