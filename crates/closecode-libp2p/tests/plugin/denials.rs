//! The code for each way in which a node turns a connection down.

use std::{fmt, io};

use libp2p::connection_limits::ConnectionLimits;

use crate::support::*;

on!([tcp, quic, srt, webtransport]:
    a_blocked_peer_reads_gated_before_and_after_it_connects,
    an_allow_list_gates_strangers_and_those_it_drops,
    a_dialer_gates_a_listener_that_turns_out_to_be_blocked,
    dialers_to_a_full_listener_read_the_limit,
    a_memory_limit_is_a_resource_failure,
    a_cross_dial_loses_only_the_denied_connection,
    an_applications_denial_gets_the_code_it_chooses,
);
on!([tcp]: only_so_many_denials_wait_for_their_handshake);
on!([quic, srt, webtransport]: a_full_accept_queue_rejects, a_denial_before_the_handshake_rejects);

const LIMIT: CloseCode = CloseCode::RESOURCE_ALLOCATION_FAILED;

async fn a_blocked_peer_reads_gated_before_and_after_it_connects(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (address, peer) = (server.listen().await, client.peer);
    server.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(peer)).await;
    assert_told(&client.closed().await.info, CloseCode::GATED);

    client.dial(&address).await;
    assert_told(&client.closed().await.info, CloseCode::GATED);
    let refused = server.refused().await;
    assert_eq!((refused.peer, refused.transport), (Some(peer), over.kind()));
    assert_eq!((refused.info.by(), refused.info.code()), (Origin::Local, CloseCode::GATED));
    let event = server.take(|e| matches!(e, SwarmEvent::IncomingConnectionError { .. })).await;
    assert_eq!(close_of(server.handle.reason(&event)), refused.info);
}

async fn an_allow_list_gates_strangers_and_those_it_drops(over: Over) {
    let mut client = Setup::new(over).start().await;
    let mut server = Setup { has_allow_list: true, ..Setup::new(over) }.start().await;
    let (address, peer) = (server.listen().await, client.peer);
    client.dial(&address).await;
    assert_told(&client.closed().await.info, CloseCode::GATED);

    server.with(move |s| s.behaviour_mut().allowed.as_mut().unwrap().allow_peer(peer)).await;
    client.connect(&address, &mut server).await;
    server.with(move |s| s.behaviour_mut().allowed.as_mut().unwrap().disallow_peer(peer)).await;
    assert_told(&client.closed().await.info, CloseCode::GATED);
}

async fn a_dialer_gates_a_listener_that_turns_out_to_be_blocked(over: Over) {
    let (mut client, mut server) = (Setup::new(over).start().await, Setup::new(over).start().await);
    let (mut address, peer) = (server.listen().await, server.peer);
    client.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(peer)).await;
    let error = client.with(move |swarm| swarm.dial(peer)).await.unwrap_err();
    assert_eq!(close_of(client.handle.reason(&error)).code(), CloseCode::GATED);

    address.pop();
    let id = client.dial(&address).await;
    assert_told(&server.closed().await.info, CloseCode::GATED);
    assert_eq!(client.refused().await.id, id, "a dial that never started is no refusal");
}

async fn dialers_to_a_full_listener_read_the_limit(over: Over) {
    let limits = ConnectionLimits::default().with_max_established_incoming(Some(1));
    let (mut first, mut server) =
        connected(Setup::new(over), Setup { limits, ..Setup::new(over) }).await;
    let address = server.listen().await;
    for _ in 0..2 {
        let mut late = Setup::new(over).start().await;
        late.dial(&address).await;
        assert_told(&late.closed().await.info, LIMIT);
    }
    stream_between(&mut first, &mut server).await;
}

async fn a_memory_limit_is_a_resource_failure(over: Over) {
    let mut client = Setup::new(over).start().await;
    let mut server = Setup { max_memory: Some(1), ..Setup::new(over) }.start().await;
    let address = server.listen().await;
    // There is room for one handshake, which must be free again each time.
    for _ in 0..2 {
        client.dial(&address).await;
        assert_eq!(server.refused().await.info.code(), LIMIT);
        assert_told(&client.closed().await.info, LIMIT);
    }
}

async fn only_so_many_denials_wait_for_their_handshake(over: Over) {
    let mut client = Setup::new(over).start().await;
    let mut server = Setup { max_memory: Some(1), ..Setup::new(over) }.start().await;
    let address = server.listen().await;
    let _silent = tokio::net::TcpStream::connect(socket_of(&address)).await.unwrap();
    server.take(|event| matches!(event, SwarmEvent::IncomingConnection { .. })).await;

    client.dial(&address).await;
    let refused = server.refused().await;
    assert_eq!((refused.peer, refused.info.code()), (None, LIMIT));
}

async fn a_cross_dial_loses_only_the_denied_connection(over: Over) {
    let limits = ConnectionLimits::default().with_max_established_per_peer(Some(1));
    let mut picky = Setup { limits, ..Setup::new(over) }.start().await;
    let mut other = Setup::new(over).start().await;
    let (picky_address, other_address) = (picky.listen().await, other.listen().await);
    let (by_picky, by_other) = tokio::join!(picky.dial(&other_address), other.dial(&picky_address));

    let (denied, heard) = (picky.refused().await, other.closed().await);
    assert_told(&heard.info, LIMIT);
    assert_ne!(denied.id == by_picky, heard.id == by_other, "two ends of different connections");
    picky.established(other.peer).await;
    stream_between(&mut picky, &mut other).await;
}

async fn an_applications_denial_gets_the_code_it_chooses(over: Over) {
    const OWN: CloseCode = CloseCode::new(0x1_0007);
    let cases: [(Denial, _, _); 4] = [
        (|| fmt::Error.into(), OWN, None),
        (|| CloseInfo::local(LIMIT).with_message("full").into(), LIMIT, Some("full")),
        (|| io::Error::other("unknown to the hook").into(), CloseCode::REJECTED, None),
        (|| CloseInfo::local(CloseCode::new(1)).into(), CloseCode::REJECTED, None),
    ];
    let mut client = Setup::new(over).start().await;
    for (denial, code, message) in cases {
        let config = Config::default()
            .with_denial_code(|cause| cause.downcast_ref::<fmt::Error>().map(|_| OWN));
        let mut server = Setup { config, denial: Some(denial), ..Setup::new(over) }.start().await;
        client.dial(&server.listen().await).await;
        let info = client.closed().await.info;
        assert_told(&info, code);
        assert_eq!(message_of(&info), message);
    }
}

async fn assert_rejected(client: &mut Node, over: Over) {
    let refused = client.refused().await;
    assert_eq!((refused.info.by(), refused.info.code()), (Origin::Remote, CloseCode::REJECTED));
    assert_eq!((refused.transport, refused.info.is_authenticated()), (over.kind(), false));

    let event = client.take(|e| matches!(e, SwarmEvent::OutgoingConnectionError { .. })).await;
    assert_eq!(close_of(client.handle.reason(&event)), refused.info);
    let SwarmEvent::OutgoingConnectionError { error, .. } = event else { unreachable!() };
    assert_eq!(close_of(client.handle.reason(&error)), refused.info);
}

async fn a_full_accept_queue_rejects(over: Over) {
    let mut client = Setup::new(over).start().await;
    let mut server = Setup { backlog: 1, ..Setup::new(over) }.start().await;
    let address = server.listen().await;
    let _paused = server.pause().await;
    for _ in 0..3 {
        client.dial(&address).await;
    }
    assert_rejected(&mut client, over).await;
}

async fn a_denial_before_the_handshake_rejects(over: Over) {
    let limits = ConnectionLimits::default().with_max_pending_incoming(Some(0));
    let mut client = Setup::new(over).start().await;
    let mut server = Setup { limits, ..Setup::new(over) }.start().await;
    client.dial(&server.listen().await).await;
    assert_rejected(&mut client, over).await;
    let refused = server.refused().await;
    assert_eq!((refused.peer, refused.transport, refused.info.code()), (None, over.kind(), LIMIT));
}
