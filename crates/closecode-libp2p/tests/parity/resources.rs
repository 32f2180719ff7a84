//! What a node lets go of, and when.

use std::time::{Duration, Instant};

use libp2p::connection_limits::ConnectionLimits;
use tokio::{runtime::Handle, time::interval};

use crate::{
    build::Settings,
    link::Link,
    node::{Seen::*, UNANSWERED},
    run::{Run, assert_answered, connect, disconnect},
};

scenarios!(
    a_disconnect_on_a_dead_link_frees_the_peers_place_at_once,
    closed_connections_and_dropped_swarms_leave_no_tasks,
    a_port_can_be_listened_on_again,
);

/// Far above what a busy machine needs, and far below the deadline of a close.
const AT_ONCE: Duration = Duration::from_secs(2);

/// For what announces itself by no event.
async fn until(mut is_done: impl FnMut() -> bool) {
    let mut ticks = interval(Duration::from_millis(10));
    while !is_done() {
        ticks.tick().await;
    }
}

async fn a_disconnect_on_a_dead_link_frees_the_peers_place_at_once(run: Run) {
    let limits = ConnectionLimits::default().with_max_established_per_peer(Some(1));
    let mut node = run.node(Settings { limits, ..Settings::default() });
    let mut peer = run.peer(Settings::default());
    let listening = run.listen(&mut peer).await;
    let (_, other_way) = peer.listen_on(run.any_port()).await;
    let (link, address) = Link::to(&listening.address, Duration::ZERO).await;
    connect(&mut node, &address, &mut peer).await;
    node.request(&peer, UNANSWERED);
    peer.sees(node.id, [Request(UNANSWERED.into())]).await;
    link.cut();
    node.request(&peer, b"into the void");
    // A round trip elsewhere gives that request the time to be written.
    drop(run.pair().await);

    let start = Instant::now();
    node.swarm().disconnect_peer_id(peer.id).unwrap();
    node.sees(peer.id, [ClosedOnRequest, RequestLost, RequestLost]).await;
    assert!(start.elapsed() < AT_ONCE, "{:?}", start.elapsed());
    connect(&mut node, &other_way, &mut peer).await;
    assert_answered(&mut node, &mut peer).await;
}

async fn closed_connections_and_dropped_swarms_leave_no_tasks(run: Run) {
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let (mut node, mut peer, listening) = run.pair().await;
    assert_answered(&mut node, &mut peer).await;
    let with_one_connection = tasks();
    for _ in 0..3 {
        disconnect(&mut node, &mut peer).await;
        connect(&mut node, &listening.address, &mut peer).await;
    }
    assert_answered(&mut node, &mut peer).await;
    until(|| tasks() <= with_one_connection).await;
    drop((node, peer, listening));
    until(|| tasks() == 0).await;
}

async fn a_port_can_be_listened_on_again(run: Run) {
    let (mut node, mut peer) = (run.node(Settings::default()), run.peer(Settings::default()));
    let (listener, mut address) = node.listen_on(run.any_port()).await;
    connect(&mut peer, &address, &mut node).await;
    address.pop();
    assert!(node.swarm().remove_listener(listener));
    node.take(|_, seen| *seen == ListenerClosed).await;
    // libp2p-tcp would share the port with an old socket that is not gone yet, and resets what it gets.
    let is_tcp_port_free = || match address.iter().last() {
        Some(libp2p::multiaddr::Protocol::Tcp(port)) => {
            std::net::TcpListener::bind(("127.0.0.1", port)).is_ok()
        }
        _ => true,
    };
    let start = Instant::now();
    until(|| {
        assert!(start.elapsed() < 2 * AT_ONCE, "the port stays taken");
        is_tcp_port_free() && node.swarm().listen_on(address.clone()).is_ok()
    })
    .await;
    node.take(|_, seen| matches!(seen, Listening(_))).await;
    let mut newcomer = run.peer(Settings::default());
    connect(&mut newcomer, &address, &mut node).await;
    assert_answered(&mut newcomer, &mut node).await;
}
