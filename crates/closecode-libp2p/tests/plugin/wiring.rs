//! A node that is wired up half-way says so. It does that once per process, so each test runs
//! itself again in a process of its own, and reads that one's standard error.

use std::{env, process::Command, thread};

use libp2p::{
    Swarm,
    allow_block_list::{self, BlockedPeers},
    swarm::{self, NetworkBehaviour, dummy},
};

use crate::{relayed::through_relay, support::*};

const IS_CHILD: &str = "CLOSECODE_WIRING_TEST";

fn assert_says(expected: &[&str], scenario: impl Future<Output = ()>) {
    if env::var_os(IS_CHILD).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(soon(scenario));
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args(["--exact", thread::current().name().unwrap()]).env(IS_CHILD, "1");
    let output = output.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(said.lines().count(), expected.len(), "{said}");
    assert!(expected.iter().all(|advice| said.contains(advice)), "{said}");
}

fn swarm_of<B: NetworkBehaviour>(behaviour: B) -> Swarm<B> {
    let setup = Setup::new(Over::Tcp);
    Swarm::new(setup.transport(), behaviour, setup.key.public().to_peer_id(), setup.swarm)
}

async fn until_established<B: NetworkBehaviour>(swarm: &mut Swarm<B>) {
    while !matches!(swarm.select_next_some().await, SwarmEvent::ConnectionEstablished { .. }) {}
}

#[test]
fn a_complete_node_says_nothing() {
    assert_says(&[], async {
        let (mut client, mut server) = pair(Over::Tcp).await;
        let (address, peer) = (server.listen().await, client.peer);
        server.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(peer)).await;
        server.closed().await;
        client.dial(&address).await;
        server.refused().await;
    });
}

#[test]
fn a_missing_executor_is_named() {
    assert_says(&["add `.with_swarm_config(", "needs both"], async {
        let (mut client, mut server) =
            connected(half_wired(Over::Tcp), Setup::new(Over::Tcp)).await;
        stream_between(&mut client, &mut server).await;
    });
}

fn half_wired(over: Over) -> Setup {
    Setup { swarm: swarm::Config::with_tokio_executor(), ..Setup::new(over) }
}

on!([tcp, quic, srt, webtransport]:
    without_the_executor_a_ban_has_no_code,
    without_the_executor_the_peers_code_is_still_read,
);

async fn without_the_executor_a_ban_has_no_code(over: Over) {
    let (mut peer, mut node) = connected(Setup::new(over), half_wired(over)).await;
    let banned = peer.peer;
    node.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(banned)).await;
    assert_told(&peer.closed().await.info, CloseCode::NONE);
    let said = node.closed().await.info;
    assert_eq!((said.by(), said.code()), (Origin::Local, CloseCode::NONE));
}

async fn without_the_executor_the_peers_code_is_still_read(over: Over) {
    let (mut node, peer) = connected(half_wired(over), Setup::new(over)).await;
    peer.handle.close_peer(node.peer, CloseCode::GATED, "").unwrap();
    let heard = node.closed().await;
    assert_told(&heard.info, CloseCode::GATED);
    assert_eq!(heard.transport, over.kind());

    let mut node = half_wired(over).start().await;
    let (_relay, client, _) = through_relay(over, &mut node).await;
    client.handle.close_peer(node.peer, CloseCode::GATED, "").unwrap();
    assert_told(&node.closed().await.info, CloseCode::GATED);
}

#[test]
fn a_missing_behaviour_is_named() {
    assert_says(&["needs both `closecode_libp2p::Behaviour`"], async {
        let (mut swarm, mut server) =
            (swarm_of(dummy::Behaviour), Setup::new(Over::Tcp).start().await);
        swarm.dial(server.listen().await).unwrap();
        until_established(&mut swarm).await;
        drop(swarm);
        assert_told(&server.closed().await.info, CloseCode::NONE);
    });
}

#[test]
fn a_missing_muxer_is_named() {
    assert_says(&["use `closecode_libp2p::yamux`"], async {
        connected(Setup::stock(Over::Tcp), Setup::new(Over::Tcp)).await;
    });
}

#[test]
fn a_block_list_without_a_gate_is_named() {
    #[derive(NetworkBehaviour, Default)]
    struct Ungated {
        list: allow_block_list::Behaviour<BlockedPeers>,
        codes: closecode_libp2p::Behaviour,
    }
    assert_says(&["`closecode_libp2p::Gate`"], async {
        let (mut swarm, mut peer) =
            (swarm_of(Ungated::default()), Setup::new(Over::Tcp).start().await);
        swarm.dial(peer.listen().await).unwrap();
        until_established(&mut swarm).await;
        swarm.behaviour_mut().list.block_peer(peer.peer);
        while !matches!(swarm.select_next_some().await, SwarmEvent::ConnectionClosed { .. }) {}
        swarm.dial(peer.peer).unwrap_err();
    });
}
