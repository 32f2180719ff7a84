//! The redial policy in a swarm. Its timing is tested beside its code, on a paused clock.

use std::time::Duration;

use closecode_libp2p::{RedialPolicy, yamux};
use libp2p::connection_limits::ConnectionLimits;

use crate::support::*;

on!([tcp, quic, srt, webtransport]: a_gated_node_stops_dialing, a_node_backs_off_until_there_is_room);
on!([tcp]: an_unauthenticated_reason_is_not_followed, without_the_policy_dials_are_left_alone);

fn obedient(over: Over) -> Setup {
    let (first, longest) = (Duration::from_millis(20), Duration::from_millis(200));
    let policy = RedialPolicy::default().with_backoff(first, longest).with_max_attempts(100);
    Setup { config: Config::default().with_redial(policy), ..Setup::new(over) }
}

/// Has the server send `GATED`, and returns what becomes of the client's next dial.
async fn dial_after_gated(client: &mut Node, server: &mut Node) -> Option<Reason> {
    let address = server.listen().await;
    server.handle.close_peer(client.peer, CloseCode::GATED, "").unwrap();
    assert_eq!(client.closed().await.info.code(), CloseCode::GATED);
    let error = client.with(|swarm| swarm.dial(address)).await.err()?;
    Some(client.handle.reason(&error).unwrap())
}

async fn a_gated_node_stops_dialing(over: Over) {
    let (mut client, mut server) = connected(obedient(over), Setup::new(over)).await;
    assert_told(&close_of(dial_after_gated(&mut client, &mut server).await), CloseCode::GATED);
    client.report(|event| matches!(event, Event::RedialAbandoned { .. }).then_some(())).await;

    let peer = server.peer;
    assert!(client.with(move |swarm| swarm.behaviour_mut().codes.forget_peer(peer)).await);
    client.connect(&server.listen().await, &mut server).await;
}

async fn a_node_backs_off_until_there_is_room(over: Over) {
    let limits = ConnectionLimits::default().with_max_established(Some(0));
    let mut server = Setup { limits, ..Setup::new(over) }.start().await;
    let mut client = obedient(over).start().await;
    client.dial(&server.listen().await).await;
    for expected in 1..=3 {
        let attempt = client.report(|event| match event {
            Event::RedialScheduled { attempt, .. } => Some(attempt),
            _ => None,
        });
        assert_eq!(attempt.await, expected);
    }
    server.with(|swarm| *swarm.behaviour_mut().limits.limits_mut() = Default::default()).await;
    server.established(client.peer).await;
}

async fn an_unauthenticated_reason_is_not_followed(over: Over) {
    let yamux = yamux::Config::default().with_secure_channel(false);
    let (mut client, mut server) =
        connected(Setup { yamux, ..obedient(over) }, Setup::new(over)).await;
    assert_eq!(dial_after_gated(&mut client, &mut server).await, None);
}

async fn without_the_policy_dials_are_left_alone(over: Over) {
    let (mut client, mut server) = pair(over).await;
    assert_eq!(dial_after_gated(&mut client, &mut server).await, None);
}
