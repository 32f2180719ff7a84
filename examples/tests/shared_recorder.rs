//! A program with a libp2p node and a bare adapter counts the endings of both in the same families.

use std::time::Duration;

use closecode::{CloseCode, Connection as _};
use closecode_libp2p::{Behaviour, Config, Event, quic};
use closecode_yamux::{Connection, Role};
use futures::StreamExt;
use libp2p::{Swarm, SwarmBuilder, swarm::SwarmEvent};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::{io::duplex, time::timeout};
use tokio_util::compat::TokioAsyncReadCompatExt;

closecode::codes! {
    fn codes();
    close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
}

fn swarm(config: Config) -> Swarm<Behaviour> {
    SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_other_transport(quic::Transport::new)
        .unwrap()
        .with_behaviour(|_| Behaviour::new(config))
        .unwrap()
        .with_swarm_config(|_| closecode_libp2p::swarm_config())
        .build()
}

async fn be_dismissed_by_a_peer(node: &mut Swarm<Behaviour>, code: CloseCode) {
    let mut peer = swarm(Config::default());
    peer.listen_on("/ip4/127.0.0.1/udp/0/quic-v1".parse().unwrap()).unwrap();
    loop {
        tokio::select! {
            event = peer.select_next_some() => match event {
                SwarmEvent::NewListenAddr { address, .. } => node.dial(address).unwrap(),
                SwarmEvent::ConnectionEstablished { peer_id, .. } => {
                    peer.behaviour().handle().close_peer(peer_id, code, "").unwrap();
                }
                _ => {}
            },
            event = node.select_next_some() => {
                if let SwarmEvent::Behaviour(Event::Closed { .. }) = event {
                    return;
                }
            }
        }
    }
}

#[tokio::test]
async fn a_bare_adapters_ending_and_a_nodes_are_in_one_family() {
    let mut node = swarm(Config::default().with_codes(codes().unwrap()));
    let mut registry = Registry::default();
    node.behaviour().register_metrics(&mut registry);
    let recorder = node.behaviour().recorder();
    recorder.add_transport("yamux");

    let (near, far) = duplex(4096);
    let ours = Connection::new(near.compat(), Role::Client, Default::default());
    let theirs = Connection::new(far.compat(), Role::Server, Default::default());
    let endings = async {
        be_dismissed_by_a_peer(&mut node, WRONG_FORK).await;
        theirs.close(WRONG_FORK, "").await.unwrap();
        recorder.record_close("yamux", &ours.closed().await);
    };
    timeout(Duration::from_secs(30), endings).await.expect("it hangs");

    let mut page = String::new();
    encode(&mut page, &registry).unwrap();
    assert_eq!(page.matches("# TYPE libp2p_closecode_connections_closed ").count(), 1);
    let samples = page.lines().filter(|line| !line.starts_with('#'));
    let mut counted = Vec::from_iter(samples.filter(|sample| !sample.ends_with(" 0")));
    counted.sort_unstable();
    let expected = [
        r#"libp2p_closecode_connections_closed_total{transport="quic",side="remote",code="WRONG_FORK"} 1"#,
        r#"libp2p_closecode_connections_closed_total{transport="yamux",side="remote",code="WRONG_FORK"} 1"#,
    ];
    assert_eq!(counted, expected);
}
