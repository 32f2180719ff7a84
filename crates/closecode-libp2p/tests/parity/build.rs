//! One node, as the README builds it without the plug-in and with it.

use std::time::Duration;

use closecode_libp2p::{AfterHandshake, Gate};
use libp2p::{
    PeerId, StreamProtocol, Swarm, SwarmBuilder,
    allow_block_list::{self, BlockedPeers},
    connection_limits::{self, ConnectionLimits},
    noise, relay,
    request_response::{self, ProtocolSupport},
    swarm::{NetworkBehaviour, behaviour::toggle::Toggle},
    tcp, tls,
};

use crate::codec::Bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Build {
    Stock,
    CodesFirst,
    CodesLast,
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) limits: ConnectionLimits,
    /// A limit that denies before the handshake.
    pub(crate) max_pending: Option<u32>,
    pub(crate) is_relay: bool,
}

type BlockList = allow_block_list::Behaviour<BlockedPeers>;

/// What denies established connections comes before request-response, as libp2p requires.
#[derive(NetworkBehaviour)]
pub(crate) struct App {
    first: Toggle<closecode_libp2p::Behaviour>,
    list: Toggle<BlockList>,
    gated_list: Toggle<Gate<BlockList>>,
    limits: connection_limits::Behaviour,
    pub(crate) requests: request_response::Behaviour<Bytes>,
    pub(crate) streams: libp2p_stream::Behaviour,
    relay: Toggle<relay::Behaviour>,
    relay_client: relay::client::Behaviour,
    pending_limit: Toggle<connection_limits::Behaviour>,
    late_pending_limit: Toggle<AfterHandshake<connection_limits::Behaviour>>,
    last: Toggle<closecode_libp2p::Behaviour>,
}

impl App {
    fn new(build: Build, own: PeerId, client: relay::client::Behaviour, set: &Settings) -> Self {
        let is_stock = build == Build::Stock;
        let protocols = [(StreamProtocol::new("/requests/1"), ProtocolSupport::Full)];
        let relay = relay::Config { max_circuit_bytes: 1 << 30, ..Default::default() };
        let pending_limit = || {
            let limits = ConnectionLimits::default().with_max_pending_incoming(set.max_pending);
            connection_limits::Behaviour::new(limits)
        };
        Self {
            first: (build == Build::CodesFirst).then(Default::default).into(),
            list: is_stock.then(Default::default).into(),
            gated_list: (!is_stock).then(Default::default).into(),
            limits: connection_limits::Behaviour::new(set.limits.clone()),
            requests: request_response::Behaviour::new(protocols, Default::default()),
            streams: libp2p_stream::Behaviour::new(),
            relay: set.is_relay.then(|| relay::Behaviour::new(own, relay)).into(),
            relay_client: client,
            pending_limit: is_stock.then(pending_limit).into(),
            late_pending_limit: (!is_stock).then(|| AfterHandshake::new(pending_limit())).into(),
            last: (build == Build::CodesLast).then(Default::default).into(),
        }
    }

    pub(crate) fn handle(&self) -> Option<closecode_libp2p::Handle> {
        self.first.as_ref().or(self.last.as_ref()).map(|codes| codes.handle())
    }

    pub(crate) fn list(&mut self) -> &mut BlockList {
        self.list.as_mut().or(self.gated_list.as_mut().map(|gate| &mut **gate)).unwrap()
    }

    pub(crate) fn lift_pending_limit(&mut self) {
        let late = self.late_pending_limit.as_mut().map(|limit| &mut **limit);
        *self.pending_limit.as_mut().or(late).unwrap().limits_mut() = Default::default();
    }
}

pub(crate) fn swarm(build: Build, has_tls: bool, settings: &Settings) -> Swarm<App> {
    macro_rules! finish {
        ($builder:expr, $security:expr, $muxer:expr, $config:expr) => {
            $builder
                .with_relay_client($security, $muxer)
                .unwrap()
                .with_behaviour(|key, client| {
                    App::new(build, key.public().into(), client, settings)
                })
                .unwrap()
                .with_swarm_config($config)
                .build()
        };
    }
    let idle = settings.idle_timeout.unwrap_or(Duration::from_secs(60));
    macro_rules! secured_by {
        ($security:expr) => {{
            let builder = SwarmBuilder::with_new_identity().with_tokio();
            if build == Build::Stock {
                let muxer = libp2p::yamux::Config::default;
                let builder = builder.with_tcp(tcp::Config::new(), $security, muxer).unwrap();
                finish!(builder.with_quic(), $security, muxer, |config| {
                    config.with_idle_connection_timeout(idle)
                })
            } else {
                let muxer = closecode_libp2p::yamux::Config::default;
                let builder = builder.with_tcp(tcp::Config::new(), $security, muxer).unwrap();
                let builder = builder.with_other_transport(closecode_libp2p::quic::Transport::new);
                let builder = builder
                    .unwrap()
                    .with_other_transport(closecode_libp2p::webtransport::Transport::new);
                finish!(builder.unwrap(), $security, muxer, |_| {
                    closecode_libp2p::swarm_config().with_idle_connection_timeout(idle)
                })
            }
        }};
    }
    if has_tls { secured_by!(tls::Config::new) } else { secured_by!(noise::Config::new) }
}
