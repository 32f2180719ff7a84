//! A swarm that runs in a task of its own, with the plug-in or without.

use std::{fmt::Debug, time::Duration};

use closecode_libp2p::{CloseInfo, Event, Handle, quic, srt, webtransport};
use futures::StreamExt;
use libp2p::{
    Multiaddr, PeerId, Swarm, SwarmBuilder,
    core::{ConnectedPoint, transport::ListenerId},
    identity::Keypair,
    noise, relay,
    swarm::{
        self, ConnectionId, NetworkBehaviour, SwarmEvent, behaviour::toggle::Toggle,
        dial_opts::DialOpts,
    },
    tcp,
};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIME_LIMIT, work).await.expect("timed out")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    Quic,
    Tcp,
    Srt,
    WebTransport,
}

impl Wire {
    pub(crate) fn address(self, ip: &str, port: u16) -> Multiaddr {
        let version = if ip.contains(':') { "ip6" } else { "ip4" };
        let rest = match self {
            Self::Quic => format!("udp/{port}/quic-v1"),
            Self::Tcp => format!("tcp/{port}"),
            Self::Srt => format!("udp/{port}/udt"),
            Self::WebTransport => format!("udp/{port}/quic-v1/webtransport"),
        };
        format!("/{version}/{ip}/{rest}").parse().unwrap()
    }

    pub(crate) fn any_port(self) -> Multiaddr {
        self.address("127.0.0.1", 0)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Make {
    Ours(Box<(quic::Config, srt::Config, closecode_libp2p::Config)>),
    /// Ours, with these settings for WebTransport and the defaults for all else.
    WebTransport(Box<webtransport::Config>),
    Stock,
    /// A stock node whose QUIC has this keep-alive interval.
    StockKeepingAlive(Duration),
}

impl Make {
    pub(crate) fn ours() -> Self {
        Self::Ours(Box::default())
    }
}

#[derive(NetworkBehaviour)]
pub(crate) struct Parts<B> {
    pub(crate) codes: Toggle<closecode_libp2p::Behaviour>,
    pub(crate) app: B,
}

pub(crate) type NodeEvent<B> = SwarmEvent<PartsEvent<B>>;
type Order<B> = Box<dyn FnOnce(&mut Swarm<Parts<B>>) + Send>;

pub(crate) struct Node<B: NetworkBehaviour> {
    pub(crate) id: PeerId,
    /// The events that nobody has asked for so far.
    unclaimed: Vec<NodeEvent<B>>,
    handle: Option<Handle>,
    events: mpsc::Receiver<NodeEvent<B>>,
    orders: mpsc::Sender<Order<B>>,
    task: JoinSet<()>,
}

fn build<B: NetworkBehaviour>(
    key: Keypair,
    make: Make,
    app: impl FnOnce(&Keypair, relay::client::Behaviour) -> B,
) -> Result<Swarm<Parts<B>>, Box<dyn std::error::Error>> {
    let builder = SwarmBuilder::with_existing_identity(key).with_tokio();
    let (make, own_webtransport) = match make {
        Make::WebTransport(config) => (Make::ours(), Some(*config)),
        make => (make, None),
    };
    let Make::Ours(configs) = make else {
        let yamux = libp2p::yamux::Config::default;
        return Ok(builder
            .with_tcp(tcp::Config::default(), noise::Config::new, yamux)?
            .with_quic_config(|mut config| {
                if let Make::StockKeepingAlive(interval) = make {
                    config.keep_alive_interval = interval;
                }
                config
            })
            .with_relay_client(noise::Config::new, yamux)?
            .with_behaviour(|key, relay| Parts { codes: None.into(), app: app(key, relay) })?
            .with_swarm_config(patient)
            .build());
    };
    let yamux = closecode_libp2p::yamux::Config::default;
    let codes = Some(closecode_libp2p::Behaviour::new(configs.2.clone())).into();
    Ok(builder
        .with_tcp(tcp::Config::default(), noise::Config::new, yamux)?
        .with_other_transport(|key| quic::Transport::with_config(key, configs.0.clone()))?
        .with_other_transport(|key| srt::Transport::with_config(key, configs.1.clone()))?
        .with_other_transport(|key| {
            let config = webtransport::Config::default().with_quic(configs.0.clone());
            webtransport::Transport::with_config(key, own_webtransport.clone().unwrap_or(config))
        })?
        .with_relay_client(noise::Config::new, yamux)?
        .with_behaviour(|key, relay| Parts { codes, app: app(key, relay) })?
        .with_swarm_config(|_| patient(closecode_libp2p::swarm_config()))
        .build())
}

fn patient(config: swarm::Config) -> swarm::Config {
    config.with_idle_connection_timeout(IDLE_TIMEOUT)
}

impl<B: NetworkBehaviour<ToSwarm: Debug> + Send> Node<B> {
    pub(crate) fn start(
        make: Make,
        app: impl FnOnce(&Keypair, relay::client::Behaviour) -> B,
    ) -> Self {
        Self::start_as(Keypair::generate_ed25519(), make, app)
    }

    pub(crate) fn start_as(
        key: Keypair,
        make: Make,
        app: impl FnOnce(&Keypair, relay::client::Behaviour) -> B,
    ) -> Self {
        let mut swarm = build(key, make, app).unwrap();
        let id = *swarm.local_peer_id();
        let handle = swarm.behaviour().codes.as_ref().map(|codes| codes.handle());
        let (report, events) = mpsc::channel(4096);
        let (orders, mut ordered) = mpsc::channel::<Order<B>>(1);
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                tokio::select! {
                    Some(order) = ordered.recv() => order(&mut swarm),
                    event = swarm.select_next_some() => drop(report.send(event).await),
                }
            }
        });
        Self { id, unclaimed: Vec::new(), handle, events, orders, task }
    }

    /// Returns once the swarm has been dropped.
    pub(crate) async fn stop(mut self) {
        self.task.shutdown().await;
    }

    pub(crate) fn handle(&self) -> &Handle {
        self.handle.as_ref().expect("a stock node has no handle")
    }

    pub(crate) async fn with<T: Send + 'static>(
        &self,
        action: impl FnOnce(&mut Swarm<Parts<B>>) -> T + Send + 'static,
    ) -> T {
        let (answer, answered) = oneshot::channel();
        let order: Order<B> = Box::new(move |swarm| drop(answer.send(action(swarm))));
        assert!(self.orders.send(order).await.is_ok(), "the swarm has panicked");
        in_time(answered).await.unwrap()
    }

    /// Claims the first such event, whether it has come already or not. Cancel-safe.
    pub(crate) async fn take(
        &mut self,
        mut wanted: impl FnMut(&NodeEvent<B>) -> bool,
    ) -> NodeEvent<B> {
        if let Some(index) = self.unclaimed.iter().position(&mut wanted) {
            return self.unclaimed.remove(index);
        }
        let deadline = tokio::time::Instant::now() + TIME_LIMIT;
        loop {
            match tokio::time::timeout_at(deadline, self.events.recv()).await {
                Ok(Some(event)) if wanted(&event) => return event,
                Ok(Some(event)) => self.unclaimed.push(event),
                _ => panic!("the event is not among {:#?}", self.unclaimed),
            }
        }
    }

    /// Claims the first event that `pick` makes something of.
    pub(crate) async fn until<T>(&mut self, mut pick: impl FnMut(&NodeEvent<B>) -> Option<T>) -> T {
        let mut picked = None;
        self.take(|event| {
            picked = pick(event);
            picked.is_some()
        })
        .await;
        picked.unwrap()
    }

    /// Returns the first address of the new listener.
    pub(crate) async fn listen(&mut self, address: Multiaddr) -> Multiaddr {
        self.listener(address).await.1
    }

    pub(crate) async fn listener(&mut self, address: Multiaddr) -> (ListenerId, Multiaddr) {
        let id = self.with(|swarm| swarm.listen_on(address)).await.unwrap();
        self.until(|event| match event {
            SwarmEvent::NewListenAddr { listener_id, address } if *listener_id == id => {
                Some((id, address.clone()))
            }
            _ => None,
        })
        .await
    }

    pub(crate) async fn dial(&self, options: impl Into<DialOpts>) -> ConnectionId {
        let options = options.into();
        let id = options.connection_id();
        self.with(|swarm| swarm.dial(options)).await.unwrap();
        id
    }

    pub(crate) async fn connected(&mut self, peer: PeerId) -> (ConnectionId, ConnectedPoint) {
        self.until(|event| match event {
            SwarmEvent::ConnectionEstablished { peer_id, connection_id, endpoint, .. }
                if *peer_id == peer =>
            {
                Some((*connection_id, endpoint.clone()))
            }
            _ => None,
        })
        .await
    }

    /// Why the next connection was closed or refused.
    pub(crate) async fn ending(&mut self) -> CloseInfo {
        self.until(|event| match event {
            SwarmEvent::Behaviour(PartsEvent::Codes(
                Event::Closed { info, .. } | Event::Refused { info, .. },
            )) => Some(info.clone()),
            _ => None,
        })
        .await
    }
}
