//! The events of connections that are made, refused and ended.

use std::time::Duration;

use closecode_libp2p::CloseCode;
use libp2p::connection_limits::ConnectionLimits;

use crate::{
    build::Settings,
    node::{Seen::*, UNANSWERED},
    run::*,
};

scenarios!(
    either_end_disconnects_and_a_pending_request_fails,
    a_dial_that_is_given_up_fails_its_requests_and_no_others,
    a_caller_that_is_denied_early_leaves_no_trace,
    a_blocked_peer_is_sent_away_until_it_is_unblocked,
    a_limit_denies_one_caller_and_admits_it_once_there_is_room,
    an_idle_connection_is_closed,
    a_dropped_swarm_closes_its_connections,
);

async fn either_end_disconnects_and_a_pending_request_fails(run: Run) {
    let (mut node, mut peer, listening) = run.pair().await;
    for node_closes in [true, false] {
        node.request(&peer, UNANSWERED);
        peer.sees(node.id, [Request(UNANSWERED.into())]).await;
        if node_closes {
            node.swarm().disconnect_peer_id(peer.id).unwrap();
            node.sees(peer.id, [ClosedOnRequest, RequestLost]).await;
            peer.sees(node.id, [ClosedWithError]).await;
        } else {
            peer.swarm().disconnect_peer_id(node.id).unwrap();
            node.sees(peer.id, [ClosedWithError, RequestLost]).await;
            peer.sees(node.id, [ClosedOnRequest]).await;
        }
        connect(&mut node, &listening.address, &mut peer).await;
        assert_answered(&mut node, &mut peer).await;
    }
}

async fn a_dial_that_is_given_up_fails_its_requests_and_no_others(run: Run) {
    let (mut node, mut peer) = (run.node(Settings::default()), run.peer(Settings::default()));
    let listening = run.listen(&mut peer).await;
    {
        // A listener that is not polled keeps the dial pending.
        let (_busy, mut swarm) = (peer.swarm(), node.swarm());
        let dial = libp2p::swarm::dial_opts::DialOpts::peer_id(peer.id);
        swarm.behaviour_mut().requests.send_request(&peer.id, b"first".into());
        swarm.dial(dial.addresses(vec![listening.address.clone()]).build()).unwrap();
        match swarm.behaviour().handle() {
            Some(handle) => assert!(handle.close_peer(peer.id, CloseCode::GATED, "").unwrap()),
            None => drop(swarm.disconnect_peer_id(peer.id)),
        }
        swarm.behaviour_mut().requests.send_request(&peer.id, b"second".into());
    }
    node.sees(peer.id, [DialFailed, RequestUndialed, RequestUndialed]).await;

    dial(&node, &listening.address, &peer);
    node.sees(peer.id, [Established]).await;
    for number in 0..4 {
        node.request(&peer, &[number]);
        node.sees(peer.id, [Response(vec![number])]).await;
    }
    node.swarm().disconnect_peer_id(peer.id).unwrap();
    node.sees(peer.id, [ClosedOnRequest]).await;
}

/// A dialer that is denied sees a failed dial, or a connection that closes at once.
async fn until_turned_away(dialer: &mut crate::node::Node, listener: &mut crate::node::Node) {
    listener.take(|_, seen| *seen == CallerFailed).await;
    match dialer.take(|about, _| about == Some(listener.id)).await {
        Established => dialer.sees(listener.id, [ClosedWithError]).await,
        other => assert_eq!(other, DialFailed),
    }
}

async fn a_caller_that_is_denied_early_leaves_no_trace(run: Run) {
    let mut node = run.node(Settings { max_pending: Some(0), ..Settings::default() });
    let (mut peer, listening) = (run.peer(Settings::default()), run.listen(&mut node).await);
    dial(&peer, &listening.address, &node);
    until_turned_away(&mut peer, &mut node).await;

    node.swarm().behaviour_mut().lift_pending_limit();
    connect(&mut peer, &listening.address, &mut node).await;
    assert_answered(&mut node, &mut peer).await;
    disconnect(&mut node, &mut peer).await;
}

async fn a_blocked_peer_is_sent_away_until_it_is_unblocked(run: Run) {
    let (mut node, mut peer) = (run.node(Settings::default()), run.peer(Settings::default()));
    let listening = run.listen(&mut node).await;
    connect(&mut peer, &listening.address, &mut node).await;
    node.swarm().behaviour_mut().list().block_peer(peer.id);
    node.sees(peer.id, [ClosedOnRequest]).await;
    peer.sees(node.id, [ClosedWithError]).await;
    dial(&peer, &listening.address, &node);
    until_turned_away(&mut peer, &mut node).await;

    node.swarm().behaviour_mut().list().unblock_peer(peer.id);
    connect(&mut peer, &listening.address, &mut node).await;
    assert_answered(&mut node, &mut peer).await;
}

async fn a_limit_denies_one_caller_and_admits_it_once_there_is_room(run: Run) {
    let limits = ConnectionLimits::default().with_max_established_incoming(Some(1));
    let mut node = run.node(Settings { limits, ..Settings::default() });
    let listening = run.listen(&mut node).await;
    let [mut early, mut late] = [(); 2].map(|()| run.peer(Settings::default()));
    connect(&mut early, &listening.address, &mut node).await;
    dial(&late, &listening.address, &node);
    until_turned_away(&mut late, &mut node).await;
    assert_answered(&mut early, &mut node).await;

    disconnect(&mut node, &mut early).await;
    connect(&mut late, &listening.address, &mut node).await;
    assert_answered(&mut late, &mut node).await;
}

async fn an_idle_connection_is_closed(run: Run) {
    let idle_timeout = Some(Duration::from_secs(1));
    let mut node = run.node(Settings { idle_timeout, ..Settings::default() });
    let mut peer = run.peer(Settings::default());
    let listening = run.listen(&mut peer).await;
    connect(&mut node, &listening.address, &mut peer).await;
    node.sees(peer.id, [ClosedIdle]).await;
    peer.sees(node.id, [ClosedWithError]).await;
}

async fn a_dropped_swarm_closes_its_connections(run: Run) {
    let (node, mut peer, _listening) = run.pair().await;
    let id = node.id;
    drop(node);
    peer.sees(id, [ClosedWithError]).await;
}
