//! A node that serves Prometheus the reasons why its peers leave. It blocks peers of other networks.
//!
//!     cargo run -p closecode-examples --bin metrics
//!
//! It serves them on 127.0.0.1:9464, or on the address given as its argument, until Ctrl-C.
//! `docs/monitoring.md` has a scrape config, queries, and commands that give it something to count.

use std::{env, error::Error, fmt, future::ready, io, sync::Arc, time::Duration};

use closecode_libp2p::{Config, Gate, quic, yamux};
use futures::StreamExt;
use hyper::{
    Response,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use libp2p::{
    PeerId, Swarm, SwarmBuilder,
    allow_block_list::{self, BlockedPeers},
    connection_limits::{self, ConnectionLimits},
    identify,
    metrics::{Metrics, Recorder, Registry},
    noise,
    swarm::{NetworkBehaviour, StreamUpgradeError, SwarmEvent},
    tcp,
};
use tokio::{net::TcpListener, signal::ctrl_c};

const NETWORK: &str = "/example/1.0.0";
const MAX_PEERS: u32 = 100;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

closecode_libp2p::codes! {
    /// Each gets a `code` label of its own. Any other code of an application's counts as `application`.
    fn network_codes();
    close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
}

#[derive(NetworkBehaviour)]
struct Behaviour {
    blocked: Gate<allow_block_list::Behaviour<BlockedPeers>>,
    limits: connection_limits::Behaviour,
    identify: identify::Behaviour,
    codes: closecode_libp2p::Behaviour,
}

fn node() -> Result<Swarm<Behaviour>, Box<dyn Error>> {
    let limits = ConnectionLimits::default().with_max_established(Some(MAX_PEERS));
    let config = Config::default().with_codes(network_codes()?);
    Ok(SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::default(), noise::Config::new, yamux::Config::default)?
        .with_other_transport(quic::Transport::new)?
        .with_behaviour(|key| Behaviour {
            blocked: Gate::default(),
            limits: connection_limits::Behaviour::new(limits),
            identify: identify::Behaviour::new(identify::Config::new(NETWORK.into(), key.public())),
            codes: closecode_libp2p::Behaviour::new(config),
        })?
        .with_swarm_config(|_| {
            closecode_libp2p::swarm_config().with_idle_connection_timeout(IDLE_TIMEOUT)
        })
        .build())
}

async fn run(swarm: &mut Swarm<Behaviour>, metrics: &Metrics) {
    loop {
        let event = swarm.select_next_some().await;
        // Only libp2p's own metrics need this. The plug-in counts by itself.
        metrics.record(&event);
        match event {
            SwarmEvent::NewListenAddr { address, .. } => println!("listening on {address}"),
            SwarmEvent::Behaviour(BehaviourEvent::Identify(event)) => {
                if let Some(peer_id) = stranger(event) {
                    swarm.behaviour_mut().blocked.block_peer(peer_id);
                }
            }
            SwarmEvent::Behaviour(BehaviourEvent::Codes(event)) => println!("{event}"),
            _ => {}
        }
    }
}

/// A peer that names another network, or does not speak identify.
fn stranger(event: identify::Event) -> Option<PeerId> {
    match event {
        identify::Event::Received { peer_id, info, .. } if info.protocol_version != NETWORK => {
            Some(peer_id)
        }
        identify::Event::Error {
            peer_id, error: StreamUpgradeError::NegotiationFailed, ..
        } => Some(peer_id),
        _ => None,
    }
}

fn page(registry: &Registry) -> Result<Response<String>, fmt::Error> {
    let mut page = Response::new(String::new());
    prometheus_client::encoding::text::encode(page.body_mut(), registry)?;
    page.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(OPEN_METRICS));
    Ok(page)
}

async fn serve(listener: TcpListener, registry: Arc<Registry>) -> io::Result<()> {
    loop {
        let (client, registry) = (TokioIo::new(listener.accept().await?.0), registry.clone());
        let service = service_fn(move |_| ready(page(&registry)));
        // The timer ends connections that send no request.
        let mut http = http1::Builder::new();
        tokio::spawn(http.timer(TokioTimer::new()).serve_connection(client, service));
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut swarm = node()?;
    let mut registry = Registry::default();
    let metrics = Metrics::new(&mut registry);
    swarm.behaviour().codes.register_metrics(&mut registry);
    // Otherwise its series would start with its first stream, too late for `rate` to see that one's reset.
    swarm.behaviour().codes.recorder().add_protocol(identify::PROTOCOL_NAME.as_ref());

    let listener =
        TcpListener::bind(env::args().nth(1).as_deref().unwrap_or("127.0.0.1:9464")).await?;
    println!("serving http://{}/metrics", listener.local_addr()?);
    swarm.listen_on("/ip4/127.0.0.1/tcp/0".parse()?)?;
    swarm.listen_on("/ip4/127.0.0.1/udp/0/quic-v1".parse()?)?;

    let outcome = tokio::select! {
        () = run(&mut swarm, &metrics) => Ok(()),
        outcome = serve(listener, registry.into()) => outcome,
        outcome = ctrl_c() => outcome,
    };
    swarm.behaviour().codes.handle().shutdown("").await;
    Ok(outcome?)
}
