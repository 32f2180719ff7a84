//! Connections through a circuit relay, which the nodes reach over each transport.

use std::time::Duration;

use libp2p::{PeerId, multiaddr::Protocol, relay};

use crate::support::*;

on!([tcp, quic, srt, webtransport]:
    an_idle_circuit_is_garbage_collected,
    a_circuit_carries_resets_and_denials,
    shutdown_crosses_the_circuit_before_the_relay_is_left,
    a_dropped_swarm_says_so_across_the_circuit,
    the_relays_reason_is_not_taken_for_the_peers,
    a_circuit_that_the_relay_cuts_is_the_networks_doing,
    a_relays_ban_is_found_behind_a_reservation_and_a_dial,
);

/// Returns the relay and a client that has reached `server` through it.
pub(crate) async fn through_relay(
    over: Over,
    server: &mut Node,
) -> (Node, Node, libp2p::Multiaddr) {
    through(Setup { relay: Some(Default::default()), ..Setup::new(over) }, server).await
}

async fn through(relay: Setup, server: &mut Node) -> (Node, Node, libp2p::Multiaddr) {
    let (over, mut relay) = (relay.over, relay.start().await);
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
    assert!(circuit.to_string().contains("closed by the relay with GATED"), "{circuit}");
}

async fn a_circuit_that_the_relay_cuts_is_the_networks_doing(over: Over) {
    let short =
        relay::Config { max_circuit_duration: Duration::from_secs(2), ..Default::default() };
    for (config, upload) in [(short, 0), (relay::Config::default(), 200_000)] {
        let mut server = Setup::new(over).start().await;
        let relay = Setup { relay: Some(config), ..Setup::new(over) };
        let (_relay, mut client, _) = through(relay, &mut server).await;
        let (mut near, _far) = stream_between(&mut client, &mut server).await;
        // The cut may come in the middle of this.
        let _ = near.write_all(&vec![0; upload]).await;

        let of_stream = close_of(Reason::find(&read_error(&mut near).await));
        let of_client = closed_by(&mut client, server.peer).await;
        assert_eq!(of_stream, of_client);
        for info in [of_client, closed_by(&mut server, client.peer).await] {
            assert_eq!((info.by(), info.code()), (Origin::Network, CloseCode::NONE), "{info}");
            assert!(info.transport_reason().unwrap().contains("relay"), "{info}");
        }
    }
}

async fn a_relays_ban_is_found_behind_a_reservation_and_a_dial(over: Over) {
    let mut relay = Setup { relay: Some(Default::default()), ..Setup::new(over) }.start().await;
    let circuit = relay.listen().await.with(Protocol::P2pCircuit);
    for is_dial in [false, true, false, true] {
        let mut node = Setup::new(over).start().await;
        let (banned, circuit) = (node.peer, circuit.clone());
        relay.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(banned)).await;
        let event = if is_dial {
            node.dial(&circuit.with(Protocol::P2p(PeerId::random()))).await;
            node.take(|event| matches!(event, SwarmEvent::OutgoingConnectionError { .. })).await
        } else {
            node.with(|swarm| swarm.listen_on(circuit)).await.unwrap();
            node.take(|event| matches!(event, SwarmEvent::ListenerClosed { .. })).await
        };
        let info = close_of(node.handle.reason(&event));
        assert_told(&info, CloseCode::GATED);
        let reason = node.handle.reason(&event).unwrap();
        assert!(reason.is_from_relay() && reason.to_string().contains("relay"), "{reason}");
        assert_eq!(reason.advice(), closecode_libp2p::Advice::NoneGiven);
        if let SwarmEvent::OutgoingConnectionError { error, .. } = event {
            assert_eq!(close_of(node.handle.reason(&error)), info);
        }
        let first = node.report(Some).await;
        assert!(
            matches!(first, Event::Closed { peer_id, .. } if peer_id == relay.peer),
            "{first:?}"
        );
    }
}
