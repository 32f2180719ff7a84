use std::{
    convert::Infallible,
    error::Error,
    mem,
    str::FromStr,
    task::{Context, Poll},
    time::Duration,
};

use closecode_libp2p::{
    AfterHandshake, Config, Gate, TransportKind, quic, srt, webtransport, yamux,
};
use libp2p::{
    Multiaddr, PeerId, StreamProtocol, Swarm, SwarmBuilder, Transport,
    allow_block_list::{self, AllowedPeers, BlockedPeers},
    connection_limits::{self, ConnectionLimits},
    core::{
        Endpoint,
        muxing::StreamMuxerBox,
        transport::{Boxed, PortUse},
        upgrade::Version,
    },
    identify,
    identity::Keypair,
    memory_connection_limits, noise, relay,
    request_response::{self, ProtocolSupport},
    swarm::{
        self, ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, ToSwarm,
        behaviour::toggle::Toggle, dummy,
    },
    tcp, tls, websocket,
};

use super::{Codec, Node};

/// Forty handshakes take seconds in a debug build on a busy machine.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(25);

pub(crate) type AnyTransport = Boxed<(PeerId, StreamMuxerBox)>;
pub(crate) type Denial = fn() -> Box<dyn Error + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Over {
    Tcp,
    Quic,
    Srt,
    /// TCP with TLS in place of Noise.
    Tls,
    /// With TLS in place of Noise.
    WebSocket,
    WebTransport,
}

impl FromStr for Over {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        let all =
            [Self::Tcp, Self::Quic, Self::Srt, Self::Tls, Self::WebSocket, Self::WebTransport];
        all.into_iter().find(|over| format!("{over:?}").eq_ignore_ascii_case(name)).ok_or(())
    }
}

impl Over {
    pub(crate) fn kind(self) -> TransportKind {
        match self {
            Self::Tcp | Self::Tls | Self::WebSocket => TransportKind::Yamux,
            Self::Quic => TransportKind::Quic,
            Self::Srt => TransportKind::Srt,
            Self::WebTransport => TransportKind::WebTransport,
        }
    }

    pub(crate) fn is_on_quic(self) -> bool {
        matches!(self, Self::Quic | Self::WebTransport)
    }

    pub(crate) fn any_port(self) -> Multiaddr {
        let rest = match self {
            Self::Tcp | Self::Tls => "tcp/0",
            Self::Quic => "udp/0/quic-v1",
            Self::Srt => "udp/0/udt",
            Self::WebSocket => "tcp/0/ws",
            Self::WebTransport => "udp/0/quic-v1/webtransport",
        };
        format!("/ip4/127.0.0.1/{rest}").parse().unwrap()
    }
}

/// Lists come before the plug-in's behaviour and limits after it, so that both orders are covered.
#[derive(NetworkBehaviour)]
pub(crate) struct Parts {
    pub(crate) blocked: Gate<allow_block_list::Behaviour<BlockedPeers>>,
    pub(crate) allowed: Toggle<Gate<allow_block_list::Behaviour<AllowedPeers>>>,
    pub(crate) codes: closecode_libp2p::Behaviour,
    pub(crate) limits: connection_limits::Behaviour,
    memory: Toggle<AfterHandshake<memory_connection_limits::Behaviour>>,
    bouncer: Bouncer,
    pub(crate) streams: libp2p_stream::Behaviour,
    pub(crate) requests: request_response::Behaviour<Codec>,
    identify: Toggle<identify::Behaviour>,
    relay: Toggle<relay::Behaviour>,
    relay_client: relay::client::Behaviour,
}

pub(crate) struct Setup {
    pub(crate) over: Over,
    pub(crate) key: Keypair,
    pub(crate) config: Config,
    pub(crate) swarm: swarm::Config,
    pub(crate) yamux: yamux::Config,
    pub(crate) quic: quic::Config,
    pub(crate) backlog: usize,
    /// When QUIC and SRT take a silent peer for lost.
    pub(crate) silence: Duration,
    /// Puts libp2p's own TCP and QUIC in front of ours, for whichever this names.
    pub(crate) stock: Option<Over>,
    pub(crate) wrap: Box<dyn FnOnce(AnyTransport) -> AnyTransport + Send>,
    pub(crate) limits: ConnectionLimits,
    pub(crate) max_memory: Option<usize>,
    pub(crate) denial: Option<Denial>,
    pub(crate) has_allow_list: bool,
    pub(crate) has_identify: bool,
    pub(crate) relay: Option<relay::Config>,
    pub(crate) request_protocol: &'static str,
    pub(crate) requests: request_response::Config,
}

pub(crate) fn swarm_config() -> swarm::Config {
    closecode_libp2p::swarm_config().with_idle_connection_timeout(Duration::from_secs(60))
}

macro_rules! boxed {
    ($transport:expr) => {
        $transport.map(|(peer, muxer), _| (peer, StreamMuxerBox::new(muxer))).boxed()
    };
    ($base:expr, $security:expr, $muxer:expr) => {
        boxed!($base.upgrade(Version::V1Lazy).authenticate($security.unwrap()).multiplex($muxer))
    };
}

fn either(first: AnyTransport, second: AnyTransport) -> AnyTransport {
    first.or_transport(second).map(|output, _| output.into_inner()).boxed()
}

impl Setup {
    pub(crate) fn new(over: Over) -> Self {
        Self {
            over,
            key: Keypair::generate_ed25519(),
            config: Config::default(),
            swarm: swarm_config(),
            yamux: yamux::Config::default(),
            quic: quic::Config::default(),
            backlog: 128,
            silence: Duration::from_secs(20),
            stock: None,
            wrap: Box::new(|transport| transport),
            limits: ConnectionLimits::default(),
            max_memory: None,
            denial: None,
            has_allow_list: false,
            has_identify: false,
            relay: None,
            request_protocol: "/requests/1",
            requests: request_response::Config::default(),
        }
    }

    pub(crate) fn stock(over: Over) -> Self {
        Self { stock: Some(over), ..Self::new(over) }
    }

    pub(crate) async fn start(self) -> Node {
        Node::spawn(self.over, self.build())
    }

    pub(crate) fn transport(&self) -> AnyTransport {
        let (key, yamux) = (&self.key, self.yamux.clone());
        let tcp = || tcp::tokio::Transport::default();
        let quic = self
            .quic
            .clone()
            .with_handshake_timeout(HANDSHAKE_TIMEOUT)
            .with_backlog(self.backlog)
            .with_max_idle_timeout(self.silence)
            .with_keep_alive_interval(self.silence / 4);
        let ours = match self.over {
            Over::Tcp => boxed!(tcp(), noise::Config::new(key), yamux),
            Over::Tls => boxed!(tcp(), tls::Config::new(key), yamux),
            Over::WebSocket => boxed!(websocket::Config::new(tcp()), tls::Config::new(key), yamux),
            Over::Quic => boxed!(quic::Transport::with_config(key, quic)),
            Over::WebTransport => {
                let config = webtransport::Config::default().with_quic(quic);
                boxed!(webtransport::Transport::with_config(key, config))
            }
            Over::Srt => {
                let socket = closecode_srt::srt_socket::Config::stream();
                let config = srt::Config::default()
                    .with_handshake_timeout(HANDSHAKE_TIMEOUT)
                    .with_backlog(self.backlog)
                    .with_srt(socket.with_peer_idle_timeout(self.silence).unwrap())
                    .with_yamux(yamux);
                boxed!(srt::Transport::with_config(key, config))
            }
        };
        let stock = match self.stock {
            Some(Over::Quic) => {
                boxed!(libp2p::quic::tokio::Transport::new(libp2p::quic::Config::new(key)))
            }
            Some(Over::Tls) => {
                boxed!(tcp(), tls::Config::new(key), libp2p::yamux::Config::default())
            }
            Some(Over::WebSocket) => boxed!(
                websocket::Config::new(tcp()),
                tls::Config::new(key),
                libp2p::yamux::Config::default()
            ),
            Some(_) => boxed!(tcp(), noise::Config::new(key), libp2p::yamux::Config::default()),
            None => return ours,
        };
        either(stock, ours)
    }

    /// With TCP, QUIC and WebTransport at their defaults.
    pub(crate) fn build_as_readme(self) -> Swarm<Parts> {
        SwarmBuilder::with_existing_identity(self.key.clone())
            .with_tokio()
            .with_tcp(tcp::Config::default(), noise::Config::new, yamux::Config::default)
            .unwrap()
            .with_other_transport(quic::Transport::new)
            .unwrap()
            .with_other_transport(webtransport::Transport::new)
            .unwrap()
            .with_relay_client(noise::Config::new, yamux::Config::default)
            .unwrap()
            .with_behaviour(|_, relay_client| self.parts(relay_client).0)
            .unwrap()
            .with_swarm_config(|_| swarm_config())
            .build()
    }

    pub(crate) fn build(mut self) -> Swarm<Parts> {
        let peer = self.key.public().to_peer_id();
        let (circuits, relay_client) = relay::client::new(peer);
        let circuits = boxed!(circuits, noise::Config::new(&self.key), self.yamux.clone());
        let transport = either(circuits, self.transport());
        let wrap = mem::replace(&mut self.wrap, Box::new(|transport| transport));
        let (parts, config) = self.parts(relay_client);
        Swarm::new(wrap(transport), parts, peer, config)
    }

    pub(crate) fn parts(self, relay_client: relay::client::Behaviour) -> (Parts, swarm::Config) {
        let peer = self.key.public().to_peer_id();
        let identity = identify::Config::new("/test".into(), self.key.public());
        let requests = [(StreamProtocol::new(self.request_protocol), ProtocolSupport::Full)];
        let memory = self.max_memory.map(memory_connection_limits::Behaviour::with_max_bytes);
        let parts = Parts {
            blocked: Gate::default(),
            allowed: self.has_allow_list.then(Gate::default).into(),
            codes: closecode_libp2p::Behaviour::new(self.config),
            limits: connection_limits::Behaviour::new(self.limits),
            memory: memory.map(|limit| AfterHandshake::new(limit).with_max_handshakes(1)).into(),
            bouncer: Bouncer(self.denial),
            streams: libp2p_stream::Behaviour::new(),
            requests: request_response::Behaviour::new(requests, self.requests),
            identify: self.has_identify.then(|| identify::Behaviour::new(identity)).into(),
            relay: self.relay.map(|config| relay::Behaviour::new(peer, config)).into(),
            relay_client,
        };
        (parts, self.swarm)
    }
}

/// An application's own behaviour, which denies every inbound connection if it has a cause.
pub(crate) struct Bouncer(Option<Denial>);

impl NetworkBehaviour for Bouncer {
    type ConnectionHandler = dummy::ConnectionHandler;
    type ToSwarm = Infallible;

    fn handle_established_inbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<dummy::ConnectionHandler, ConnectionDenied> {
        self.0.map_or(Ok(dummy::ConnectionHandler), |cause| Err(ConnectionDenied::new(cause())))
    }

    fn handle_established_outbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<dummy::ConnectionHandler, ConnectionDenied> {
        Ok(dummy::ConnectionHandler)
    }

    fn on_swarm_event(&mut self, _: FromSwarm) {}

    fn on_connection_handler_event(&mut self, _: PeerId, _: ConnectionId, _: Infallible) {}

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<Infallible, Infallible>> {
        Poll::Pending
    }
}
