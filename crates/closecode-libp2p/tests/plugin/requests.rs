//! What request-response's failures say.

use closecode_libp2p::yamux;
use libp2p::{
    connection_limits::ConnectionLimits,
    request_response::{self, Message, ResponseChannel},
};

use crate::support::*;

on!([tcp, quic, srt, webtransport]:
    a_reset_in_mid_response_is_a_code_and_not_end_of_file,
    a_codec_resets_a_request_while_reading_it,
    a_trim_is_the_connections_code_and_a_limit_the_streams,
    a_response_just_before_a_close_is_read,
    refusing_closing_and_failing_to_dial_are_told_apart,
);
on!([tcp, srt]: a_full_stream_queue_rejects);

pub(crate) async fn ask(client: &mut Node, server: &Node, request: &'static str) {
    let peer = server.peer;
    client.with(move |s| s.behaviour_mut().requests.send_request(&peer, request.into())).await;
}

pub(crate) async fn next(node: &mut Node) -> request_response::Event<String, Response> {
    match node.take(|event| matches!(event, SwarmEvent::Behaviour(PartsEvent::Requests(_)))).await {
        SwarmEvent::Behaviour(PartsEvent::Requests(event)) => event,
        _ => unreachable!(),
    }
}

pub(crate) async fn pending_request(
    client: &mut Node,
    server: &mut Node,
) -> ResponseChannel<Response> {
    ask(client, server, "hello").await;
    loop {
        if let request_response::Event::Message { message, .. } = next(server).await
            && let Message::Request { channel, .. } = message
        {
            return channel;
        }
    }
}

pub(crate) async fn respond(
    server: &mut Node,
    channel: ResponseChannel<Response>,
    response: Response,
) {
    server.with(|s| s.behaviour_mut().requests.send_response(channel, response)).await.unwrap();
}

pub(crate) async fn failure(client: &mut Node) -> Option<Reason> {
    let event = next(client).await;
    assert!(matches!(event, request_response::Event::OutboundFailure { .. }), "{event:?}");
    client.handle.reason(&event)
}

async fn a_reset_in_mid_response_is_a_code_and_not_end_of_file(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let channel = pending_request(&mut client, &mut server).await;
    respond(&mut server, channel, Err(APPLICATION)).await;
    assert_eq!(reset_of(failure(&mut client).await), (Origin::Remote, APPLICATION));
}

async fn a_codec_resets_a_request_while_reading_it(over: Over) {
    let (mut client, server) = pair(over).await;
    ask(&mut client, &server, MALFORMED).await;
    let reset = reset_of(failure(&mut client).await);
    assert_eq!(reset, (Origin::Remote, ResetCode::PROTOCOL_VIOLATION));
}

async fn a_trim_is_the_connections_code_and_a_limit_the_streams(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let limit = ResetCode::RESOURCE_ALLOCATION_FAILED;
    let channel = pending_request(&mut client, &mut server).await;
    respond(&mut server, channel, Err(limit)).await;
    assert_eq!(reset_of(failure(&mut client).await), (Origin::Remote, limit));

    let _channel = pending_request(&mut client, &mut server).await;
    server.handle.close_peer(client.peer, CloseCode::GARBAGE_COLLECTED, "").unwrap();
    assert_told(&close_of(failure(&mut client).await), CloseCode::GARBAGE_COLLECTED);
}

async fn a_response_just_before_a_close_is_read(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let channel = pending_request(&mut client, &mut server).await;
    let text = "long ".repeat(20_000);
    respond(&mut server, channel, Ok(text.clone())).await;
    assert!(matches!(next(&mut server).await, request_response::Event::ResponseSent { .. }));
    server.handle.close_peer(client.peer, CloseCode::CLOSE, "").unwrap();
    match next(&mut client).await {
        request_response::Event::Message {
            message: Message::Response { response, .. }, ..
        } => {
            assert!(response == Ok(text));
        }
        other => panic!("{other:?}"),
    }
}

async fn refusing_closing_and_failing_to_dial_are_told_apart(over: Over) {
    let server = Setup { request_protocol: "/other", ..Setup::new(over) };
    let (mut client, stranger) = connected(Setup::new(over), server).await;
    ask(&mut client, &stranger, "hello").await;
    let refused = reset_of(failure(&mut client).await);
    assert_eq!(refused, (Origin::Remote, ResetCode::PROTOCOL_NEGOTIATION_FAILED));

    let mut server = Setup::new(over).start().await;
    client.connect(&server.listen().await, &mut server).await;
    let _channel = pending_request(&mut client, &mut server).await;
    server.handle.close_peer(client.peer, CloseCode::SHUTDOWN, "").unwrap();
    assert_told(&close_of(failure(&mut client).await), CloseCode::SHUTDOWN);

    let limits = ConnectionLimits::default().with_max_pending_incoming(Some(0));
    let mut full = Setup { limits, ..Setup::new(over) }.start().await;
    let (peer, address) = (full.peer, full.listen().await);
    client.with(move |swarm| swarm.add_peer_address(peer, address)).await;
    ask(&mut client, &full, "hello").await;
    match (over, failure(&mut client).await) {
        // TCP has no way to say why before there is a muxer.
        (Over::Tcp, reason) => assert_eq!(reason, None),
        (_, reason) => assert_eq!(close_of(reason).code(), CloseCode::REJECTED),
    }
}

async fn a_full_stream_queue_rejects(over: Over) {
    // The swarm takes no streams, as when too many are in the middle of their negotiation.
    let swarm = swarm_config().with_max_negotiating_inbound_streams(0);
    let yamux = yamux::Config::default().with_accept_backlog(1);
    let (mut client, server) =
        connected(Setup::new(over), Setup { swarm, yamux, ..Setup::new(over) }).await;
    ask(&mut client, &server, "queued").await;
    ask(&mut client, &server, "one too many").await;
    assert_eq!(reset_of(failure(&mut client).await), (Origin::Remote, ResetCode::REJECTED));
}

#[test]
fn a_reason_is_found_in_errors_that_have_no_source() {
    use libp2p::{request_response::OutboundFailure, swarm::StreamUpgradeError, tls::UpgradeError};

    let info = CloseInfo::remote(CloseCode::GATED);
    let cause = || std::io::Error::from(info.clone());
    let errors: [Box<dyn std::error::Error>; 4] = [
        OutboundFailure::Io(cause()).into(),
        StreamUpgradeError::<std::convert::Infallible>::Io(cause()).into(),
        StreamUpgradeError::Apply(cause()).into(),
        UpgradeError::ClientUpgrade(cause()).into(),
    ];
    for error in errors {
        assert_eq!(close_of(Reason::find(&*error)), info, "{error:?}");
    }
    let of_identify = StreamUpgradeError::<libp2p::identify::UpgradeError>::Io(cause());
    assert_eq!(
        close_of(closecode_libp2p::Behaviour::default().handle().reason(&of_identify)),
        info
    );
}
