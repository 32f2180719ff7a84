//! Connections through a circuit relay, which the nodes reach over each transport.

use std::time::Duration;

use libp2p::multiaddr::Protocol;

use crate::support::*;

on!([tcp, quic, srt]:
    an_idle_circuit_is_garbage_collected,
    a_circuit_carries_resets_and_denials,
    shutdown_crosses_the_circuit_before_the_relay_is_left,
    a_dropped_swarm_says_so_across_the_circuit,
    the_relays_reason_is_not_taken_for_the_peers,
);

/// Returns the relay and a client that has reached `server` through it.
async fn through_relay(over: Over, server: &mut Node) -> (Node, Node, libp2p::Multiaddr) {
    let mut relay = Setup { is_relay: true, ..Setup::new(over) }.start().await;
    let direct = relay.listen().await;
    let external = direct.clone();
    relay.with(|swarm| swarm.add_external_address(external)).await;
    let circuit = server.listen_on(direct.with(Protocol::P2pCircuit)).await;
    let mut client = Setup::new(over).start().await;
    client.connect(&circuit, server).await;
    (relay, client, circuit)
}

async fn closed_by(client: &mut Node, peer: libp2p::PeerId) -> CloseInfo {
    let ended = client.closed().await;
    assert_eq!((ended.peer, ended.transport), (Some(peer), TransportKind::Yamux));
    ended.info
}

async fn an_idle_circuit_is_garbage_collected(over: Over) {
    // The connection to the relay is idle too until the reservation starts, which must come in time.
    let swarm = swarm_config().with_idle_connection_timeout(Duration::from_secs(3));
    let mut server = Setup { swarm, ..Setup::new(over) }.start().await;
    let (_relay, mut client, _) = through_relay(over, &mut server).await;
    assert_told(&closed_by(&mut client, server.peer).await, CloseCode::GARBAGE_COLLECTED);
}

async fn a_circuit_carries_resets_and_denials(over: Over) {
    let mut server = Setup::new(over).start().await;
    let (_relay, mut client, circuit) = through_relay(over, &mut server).await;
    let (mut near, mut far) = stream_between(&mut client, &mut server).await;
    far.reset(APPLICATION).unwrap();
    assert_eq!(reset_of(Reason::find(&read_error(&mut near).await)), (Origin::Remote, APPLICATION));

    let peer = client.peer;
    server.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(peer)).await;
    assert_told(&closed_by(&mut client, server.peer).await, CloseCode::GATED);
    client.dial(&circuit).await;
    assert_told(&closed_by(&mut client, server.peer).await, CloseCode::GATED);
}

async fn shutdown_crosses_the_circuit_before_the_relay_is_left(over: Over) {
    let goodbye = async |handle: closecode_libp2p::Handle| handle.shutdown("").await;
    let (mut server, exit) = Node::process(Setup::new(over), goodbye).await;
    let (mut relay, mut client, _) = through_relay(over, &mut server).await;
    drop(exit);
    assert_told(&closed_by(&mut client, server.peer).await, CloseCode::SHUTDOWN);
    assert_told(&relay.closed().await.info, CloseCode::SHUTDOWN);
}

async fn a_dropped_swarm_says_so_across_the_circuit(over: Over) {
    let mut server = Setup::new(over).start().await;
    let (mut relay, mut client, _) = through_relay(over, &mut server).await;
    let peer = server.peer;
    server.stop().await;
    assert_told(&closed_by(&mut client, peer).await, CloseCode::SHUTDOWN);
    assert_told(&relay.closed().await.info, CloseCode::SHUTDOWN);
}

async fn the_relays_reason_is_not_taken_for_the_peers(over: Over) {
    let mut server = Setup::new(over).start().await;
    let (relay, mut client, _) = through_relay(over, &mut server).await;
    relay.handle.close_peer(client.peer, CloseCode::GATED, "chosen by the relay").unwrap();
    let ended = [client.closed().await, client.closed().await];
    let circuit = &ended.iter().find(|ended| ended.peer == Some(server.peer)).unwrap().info;
    assert_eq!((circuit.by(), circuit.code()), (Origin::Network, CloseCode::NONE));
    assert!(!circuit.to_string().contains("chosen by the relay"), "{circuit}");
}
