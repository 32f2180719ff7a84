//! What an application's own peer manager needs: closing from inside the swarm, and the codes for denials
//! and for streams that it has no room for.

use std::{
    convert::Infallible,
    fmt,
    task::{Context, Poll},
    time::Duration,
};

use closecode_libp2p::{AfterHandshake, Gate, Handle, RedialPolicy, swarm_test};
use libp2p::{
    Multiaddr, PeerId, Swarm,
    allow_block_list::{self, Blocked, BlockedPeers},
    connection_limits::{self, ConnectionLimits},
    core::{
        Endpoint,
        transport::PortUse,
        upgrade::{DeniedUpgrade, Version},
    },
    request_response::{self, Message},
    swarm::{
        ConnectionDenied, ConnectionHandler, ConnectionHandlerEvent, ConnectionId, FromSwarm,
        ListenError, NetworkBehaviour, SubstreamProtocol, ToSwarm, handler::ConnectionEvent,
    },
};
use libp2p_swarm_test::SwarmExt;

use crate::{
    own_codes::{SYNCING, WRONG_FORK, codes, counted, metrics_of},
    requests::{ask, failure, next, pending_request},
    support::*,
};

on!([tcp, quic, srt, webtransport]:
    a_denial_hook_gives_a_message,
    a_second_connection_is_canceled_on_request,
    a_second_connection_to_a_full_node_still_reads_the_limit,
    a_restarted_peer_that_has_no_other_connection_redials,
    the_request_beyond_a_hundred_is_rejected_on_request,
    a_lazy_opener_reads_the_rejection_too,
    a_stream_that_was_used_is_not_rejected,
);

#[derive(NetworkBehaviour)]
struct Managed<B: NetworkBehaviour> {
    manager: B,
    codes: closecode_libp2p::Behaviour,
}

fn named() -> closecode_libp2p::Behaviour {
    closecode_libp2p::Behaviour::new(Config::default().with_codes(codes().unwrap()))
}

/// A server that listens, and its address.
async fn managed<B>(manager: B) -> (Swarm<Managed<B>>, Multiaddr)
where
    B: NetworkBehaviour<ToSwarm: fmt::Debug> + Send,
{
    let mut server = swarm_test::new_ephemeral_tokio(|_| Managed { manager, codes: named() });
    let (address, _) = server.listen().with_memory_addr_external().await;
    (server, address)
}

async fn next_close(client: &mut Swarm<closecode_libp2p::Behaviour>) -> String {
    match client.next_behaviour_event().await {
        Event::Closed { info, .. } => info.to_string(),
        other => panic!("{other}"),
    }
}

/// Sends every peer away. It is a library's, so nobody gave it a handle.
#[derive(Clone, Copy)]
enum Dismisser {
    AtOnce,
    WhenEstablished,
    ByHandler,
}

impl NetworkBehaviour for Dismisser {
    type ConnectionHandler = Handler;
    type ToSwarm = Infallible;

    fn handle_established_inbound_connection(
        &mut self,
        id: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<Handler, ConnectionDenied> {
        if let Self::AtOnce = self {
            dismiss(id);
        }
        Ok(Handler(matches!(self, Self::ByHandler).then_some(id)))
    }

    fn handle_established_outbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<Handler, ConnectionDenied> {
        Ok(Handler(None))
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        if let (Self::WhenEstablished, FromSwarm::ConnectionEstablished(it)) = (self, event) {
            let handle = Handle::for_connection(it.connection_id).unwrap();
            assert!(handle.close_peer(it.peer_id, WRONG_FORK, "fork 7").unwrap());
        }
    }

    fn on_connection_handler_event(&mut self, _: PeerId, _: ConnectionId, _: Infallible) {}

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<Infallible, Infallible>> {
        Poll::Pending
    }
}

fn dismiss(id: ConnectionId) {
    assert!(
        Handle::for_connection(id).unwrap().close_connection(id, WRONG_FORK, "fork 7").unwrap()
    );
}

struct Handler(Option<ConnectionId>);

impl ConnectionHandler for Handler {
    type FromBehaviour = Infallible;
    type ToBehaviour = Infallible;
    type InboundProtocol = DeniedUpgrade;
    type OutboundProtocol = DeniedUpgrade;
    type InboundOpenInfo = ();
    type OutboundOpenInfo = ();

    fn listen_protocol(&self) -> SubstreamProtocol<DeniedUpgrade> {
        SubstreamProtocol::new(DeniedUpgrade, ())
    }

    fn poll(
        &mut self,
        _: &mut Context<'_>,
    ) -> Poll<ConnectionHandlerEvent<DeniedUpgrade, (), Infallible>> {
        self.0.take().into_iter().for_each(dismiss);
        Poll::Pending
    }

    fn on_behaviour_event(&mut self, _: Infallible) {}

    fn on_connection_event(&mut self, _: ConnectionEvent<DeniedUpgrade, DeniedUpgrade>) {}
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_behaviour_closes_without_being_handed_a_handle_and_so_does_its_handler() {
    for dismisser in [Dismisser::AtOnce, Dismisser::WhenEstablished, Dismisser::ByHandler] {
        let (mut server, address) = managed(dismisser).await;
        let mut client = swarm_test::new_ephemeral_tokio(|_| named());
        client.dial(address).unwrap();
        let closed = server.wait(|event| match event {
            SwarmEvent::ConnectionClosed { connection_id, cause, .. } => {
                Some((connection_id, cause))
            }
            _ => None,
        });
        let (told, (id, cause)) = tokio::join!(next_close(&mut client), closed);
        assert_eq!(told, r#"closed by the peer with WRONG_FORK: "fork 7""#);
        assert!(cause.is_none() && Handle::for_connection(id).is_none());
    }
}

#[tokio::test]
async fn a_stock_test_swarm_connects_to_ours_and_has_no_handle() {
    let (mut ours, address) = managed(libp2p::swarm::dummy::Behaviour).await;
    let mut stock = Swarm::new_ephemeral_tokio(|_| libp2p::swarm::dummy::Behaviour);
    stock.connect(&mut ours).await;
    tokio::spawn(ours.loop_on_next());
    stock.dial(address).unwrap();
    let established = stock.wait(|event| match event {
        SwarmEvent::ConnectionEstablished { connection_id, .. } => Some(connection_id),
        _ => None,
    });
    assert!(Handle::for_connection(established.await).is_none());
}

#[tokio::test]
async fn a_gate_sends_its_own_code_and_keeps_the_denials_cause() {
    let gate = || Gate::<allow_block_list::Behaviour<BlockedPeers>>::default();
    assert!(gate().with_code(CloseCode::CODE_OUT_OF_RANGE, "").is_err());
    let (mut server, address) = managed(gate().with_code(WRONG_FORK, "fork 7").unwrap()).await;
    let mut client = swarm_test::new_ephemeral_tokio(|_| named());
    client.connect(&mut server).await;
    let told = r#"closed by the peer with WRONG_FORK: "fork 7""#;

    server.behaviour_mut().manager.block_peer(*client.local_peer_id());
    assert_eq!(tokio::join!(next_close(&mut client), server.next_behaviour_event()).0, told);

    client.dial(address).unwrap();
    let denied = server.wait(|event| match event {
        SwarmEvent::IncomingConnectionError { error: ListenError::Denied { cause }, .. } => {
            Some(cause.downcast::<Blocked>().is_ok())
        }
        _ => None,
    });
    assert_eq!(tokio::join!(next_close(&mut client), denied), (told.to_owned(), true));
    let ManagedEvent::Codes(refused) = server.next_behaviour_event().await;
    let shown = r#"connection refused by this end with WRONG_FORK: "fork 7""#;
    assert_eq!(refused.to_string(), format!("{}: {shown}", client.local_peer_id()));
}

#[tokio::test]
async fn a_gates_code_waits_for_the_handshake() {
    let limits = ConnectionLimits::default().with_max_pending_incoming(Some(0));
    let gate = Gate::new(connection_limits::Behaviour::new(limits)).with_code(SYNCING, "").unwrap();
    let (server, address) = managed(AfterHandshake::new(gate)).await;
    tokio::spawn(server.loop_on_next());
    let mut client = swarm_test::new_ephemeral_tokio(|_| named());
    client.dial(address).unwrap();
    assert_eq!(next_close(&mut client).await, "closed by the peer with SYNCING");
}

#[tokio::test]
async fn of_two_gates_the_inner_ones_code_stands() {
    let list = Gate::<allow_block_list::Behaviour<BlockedPeers>>::default();
    let gates = Gate::new(list.with_code(WRONG_FORK, "").unwrap()).with_code(SYNCING, "").unwrap();
    let (mut server, address) = managed(gates).await;
    let mut client = swarm_test::new_ephemeral_tokio(|_| named());
    client.connect(&mut server).await;
    server.behaviour_mut().manager.block_peer(*client.local_peer_id());
    tokio::spawn(server.loop_on_next());
    assert_eq!(next_close(&mut client).await, "closed by the peer with WRONG_FORK");
    client.dial(address).unwrap();
    assert_eq!(next_close(&mut client).await, "closed by the peer with WRONG_FORK");
}

async fn a_denial_hook_gives_a_message(over: Over) {
    let config = Config::default().with_denial_reason(|cause| {
        cause.downcast_ref::<fmt::Error>().map(|error| (WRONG_FORK, error.to_string()))
    });
    let server = Setup { config, denial: Some(|| fmt::Error.into()), ..Setup::new(over) };
    let (mut client, mut server) = (Setup::new(over).start().await, server.start().await);
    client.dial(&server.listen().await).await;
    let info = client.closed().await.info;
    assert_told(&info, WRONG_FORK);
    assert_eq!(message_of(&info), Some(&*fmt::Error.to_string()));
}

/// What a client that follows advice reads when it connects `earlier` times, and then once more.
async fn one_more(over: Over, limits: ConnectionLimits, earlier: usize) -> CloseInfo {
    let config = Config::default().with_cancel_duplicate_connections(true);
    let mut server = Setup { config, limits, ..Setup::new(over) }.start().await;
    let config = Config::default().with_redial(RedialPolicy::default());
    let mut client = Setup { config, ..Setup::new(over) }.start().await;
    let address = server.listen().await;
    for _ in 0..earlier {
        client.connect(&address, &mut server).await;
    }
    let id = client.dial(&address).await;
    let (closed, refused) = (client.closed().await, server.refused().await);
    assert_eq!((closed.id, closed.info.code()), (id, refused.info.code()));
    if earlier > 0 {
        stream_between(&mut client, &mut server).await;
    }
    closed.info
}

async fn a_second_connection_is_canceled_on_request(over: Over) {
    let limits = ConnectionLimits::default().with_max_established_per_peer(Some(1));
    assert_told(&one_more(over, limits, 1).await, CloseCode::DIAL_CANCELED);
}

async fn a_second_connection_to_a_full_node_still_reads_the_limit(over: Over) {
    let full = ConnectionLimits::default().with_max_established(Some(1));
    assert_told(&one_more(over, full, 1).await, CloseCode::RESOURCE_ALLOCATION_FAILED);
    // There is no other connection to use.
    let none_at_all = ConnectionLimits::default().with_max_established_per_peer(Some(0));
    assert_told(&one_more(over, none_at_all, 0).await, CloseCode::RESOURCE_ALLOCATION_FAILED);
}

async fn a_restarted_peer_that_has_no_other_connection_redials(over: Over) {
    let config = Config::default().with_cancel_duplicate_connections(true);
    let limits = ConnectionLimits::default().with_max_established_per_peer(Some(1));
    let server = Setup { config: config.clone(), limits, ..Setup::new(over) };
    // The server cannot tell this one's connection from one that has yet to time out.
    let former = Setup::new(over);
    let key = former.key.clone();
    let (former, mut server) = connected(former, server).await;
    let config = config.with_redial(RedialPolicy::default());
    let mut client = Setup { key, config, ..Setup::new(over) }.start().await;
    client.dial(&server.listen().await).await;
    assert_told(&client.closed().await.info, CloseCode::DIAL_CANCELED);

    former.stop().await;
    client.report(|event| matches!(event, Event::RedialScheduled { .. }).then_some(())).await;
    server.established(client.peer).await;
}

fn rejecting(over: Over, reject: bool) -> Setup {
    Setup { config: Config::default().with_reject_unread_streams(reject), ..Setup::new(over) }
}

async fn the_request_beyond_a_hundred_is_rejected_on_request(over: Over) {
    for reject in [false, true] {
        // On a busy machine, the first requests would time out and make room.
        let requests =
            request_response::Config::default().with_request_timeout(Duration::from_secs(600));
        let server = Setup { requests: requests.clone(), ..rejecting(over, reject) };
        // With the default, the client would hold this one back itself.
        let requests = requests.with_max_concurrent_streams(200);
        let (mut client, mut server) =
            connected(Setup { requests, ..Setup::new(over) }, server).await;
        let registry = metrics_of(&mut server).await;
        let mut unanswered = Vec::new();
        for _ in 0..100 {
            unanswered.push(pending_request(&mut client, &mut server).await);
        }
        ask(&mut client, &server, "one too many").await;
        let event = next(&mut client).await;
        let reason = client.handle.reason(&event);
        let resets = counted(&registry, "streams_reset_total");
        if reject {
            assert_eq!(reset_of(reason), (Origin::Remote, ResetCode::REJECTED));
            stream_between(&mut client, &mut server).await;
            let expected = format!("{{transport={},side=local,code=REJECTED}} 1", over.kind());
            assert_eq!(counted(&registry, "streams_reset_total"), [expected]);
        } else if let request_response::Event::Message { message, .. } = event {
            assert!(
                matches!(message, Message::Response { response, .. } if response == Ok("".into()))
            );
        } else {
            assert_eq!((reset_of(reason).1, resets), (ResetCode::NONE, Vec::new()));
        }
    }
}

async fn a_lazy_opener_reads_the_rejection_too(over: Over) {
    let swarm = swarm_config().with_substream_upgrade_protocol_override(Version::V1Lazy);
    let requests = request_response::Config::default().with_max_concurrent_streams(1);
    let server = Setup { requests, ..rejecting(over, true) };
    let (mut client, mut server) = connected(Setup { swarm, ..Setup::new(over) }, server).await;
    // Its request arrives with the proposal, before the server has confirmed.
    let _unanswered = pending_request(&mut client, &mut server).await;
    ask(&mut client, &server, "one too many").await;
    assert_eq!(reset_of(failure(&mut client).await), (Origin::Remote, ResetCode::REJECTED));
}

async fn a_stream_that_was_used_is_not_rejected(over: Over) {
    let (mut client, mut server) = connected(Setup::new(over), rejecting(over, true)).await;
    for usage in ["read", "write", "close", "none"] {
        let (mut near, mut far) = (client.open(server.peer).await, server.accept().await);
        match usage {
            "read" => assert!(futures::poll!(far.read(&mut [0])).is_pending()),
            "write" => far.write_all(b"hello").await.unwrap(),
            "close" => far.close().await.unwrap(),
            _ => {}
        }
        drop(far);
        let reason = near.read_to_end(&mut Vec::new()).await.err().map(|e| Reason::find(&e));
        let expected = (usage == "none").then_some((Origin::Remote, ResetCode::REJECTED));
        assert_eq!(reason.map(reset_of), expected, "{usage}");
    }

    // Nor is one that this node opened, or one that ends with its connection.
    let (opened, mut accepted) = (server.open(client.peer).await, client.accept().await);
    drop(opened);
    assert_eq!(accepted.read(&mut [0]).await.unwrap(), 0);
    let (mut near, far) = (client.open(server.peer).await, server.accept().await);
    server.handle.close_peer(client.peer, WRONG_FORK, "").unwrap();
    drop(far);
    assert_told(&close_of(Reason::find(&read_error(&mut near).await)), WRONG_FORK);
}
