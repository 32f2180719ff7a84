//! A node with a registry of the application's codes.

use closecode_libp2p::{Advice, RedialPolicy};
use futures::future::{pending, poll_fn};
use libp2p::{StreamProtocol, Transport, core::muxing::StreamMuxerExt, metrics::Registry};
use tokio::sync::mpsc;

use crate::{
    relayed::through_relay,
    reporting::samples,
    requests::{failure, pending_request, respond},
    support::*,
};

on!([tcp, tls, websocket, quic, srt, webtransport]:
    wrong_fork_is_named_counted_and_not_redialed,
    resets_are_named_and_counted_by_protocol,
);
on!([tcp, quic, srt, webtransport]:
    wrong_fork_crosses_a_relay,
    a_peer_without_the_registry_reads_the_number,
    a_code_that_advises_to_back_off_is_redialed,
    a_stream_that_is_opened_too_late_fails_with_the_name,
);
on!([tcp]: a_name_that_the_peer_proposes_is_no_label);

const REQUESTS: &str = "/requests/1";

closecode_libp2p::codes! {
    pub(crate) fn codes();
    close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
    close SYNCING = 0x1_0002, BackOff, "the node is catching up";
    reset NO_SUCH_BLOCK = 130, DoNotRetry, "the node lacks the block", for REQUESTS;
    reset NO_SUCH_TOPIC = 130, BackOff, "the node has left the topic", for PROTOCOL;
    wide PRUNED = 0x2_0000, DoNotRetry, "the node has discarded that state";
}

fn with_codes(over: Over) -> Setup {
    let config = Config::default().with_codes(codes().unwrap());
    Setup { config: config.with_redial(RedialPolicy::default()), ..Setup::new(over) }
}

pub(crate) async fn metrics_of(node: &mut Node) -> Registry {
    let mut registry = Registry::default();
    node.with(|swarm| {
        swarm.behaviour().codes.register_metrics(&mut registry);
        registry
    })
    .await
}

/// The series of one family that are not at zero, without their quotes.
pub(crate) fn counted(registry: &Registry, family: &str) -> Vec<String> {
    let lines = samples(registry).into_iter().filter(|line| !line.ends_with(" 0"));
    let of_family = |line: String| Some(line.strip_prefix(family)?.replace('"', ""));
    let mut lines = Vec::from_iter(lines.filter_map(of_family));
    lines.sort_unstable();
    lines
}

/// `client` has dialed `server`, which sends it away.
async fn assert_dismissed(client: &mut Node, server: &mut Node, transport: TransportKind) {
    let (registry, peer) = (metrics_of(client).await, server.peer);
    let series = format!(r#"{{transport="{transport}",side="remote",code="WRONG_FORK"}}"#);
    assert!(samples(&registry).contains(&format!("connections_closed_total{series} 0")));
    let (mut stream, _far) = stream_between(client, server).await;
    server.handle.close_peer(client.peer, WRONG_FORK, "fork 7").unwrap();

    let told = r#"connection closed by the peer with WRONG_FORK: "fork 7""#;
    let event = client.report(|event| matches!(event, Event::Closed { .. }).then_some(event)).await;
    assert_eq!(event.to_string(), format!("{peer}: {told}"));
    let closed = client.take(|event| matches!(event, SwarmEvent::ConnectionClosed { .. })).await;
    let refused = client.with(move |swarm| swarm.dial(peer)).await.unwrap_err();
    let of_stream = Reason::find(&read_error(&mut stream).await);
    for reason in [client.handle.reason(&closed), Reason::find(&refused), of_stream] {
        let reason = reason.unwrap();
        assert_eq!((&*reason.to_string(), reason.advice()), (told, Advice::DoNotRetry));
    }

    let next = client.report(Some).await;
    assert_eq!(next.to_string(), format!("{peer}: no redial"));
    assert!(samples(&registry).contains(&format!("connections_closed_total{series} 1")));
    assert_eq!(counted(&registry, "connections_closed_total").len(), 1);
    assert_eq!(server.closed().await.info.name(), Some("WRONG_FORK"));
}

async fn wrong_fork_is_named_counted_and_not_redialed(over: Over) {
    let (mut client, mut server) = connected(with_codes(over), with_codes(over)).await;
    assert_dismissed(&mut client, &mut server, over.kind()).await;
}

async fn wrong_fork_crosses_a_relay(over: Over) {
    let mut server = with_codes(over).start().await;
    let (_relay, _, circuit) = through_relay(over, &mut server).await;
    server.closed().await;
    let mut client = with_codes(over).start().await;
    client.connect(&circuit, &mut server).await;
    assert_dismissed(&mut client, &mut server, TransportKind::Yamux).await;
}

async fn a_peer_without_the_registry_reads_the_number(over: Over) {
    let (mut client, mut server) = connected(Setup::new(over), with_codes(over)).await;
    let registry = metrics_of(&mut client).await;
    let (mut near, mut far) = stream_between(&mut client, &mut server).await;
    far.reset(NO_SUCH_TOPIC).unwrap();
    assert_eq!(read_error(&mut near).await.to_string(), "stream reset by the peer with 130");

    server.handle.close_peer(client.peer, WRONG_FORK, "").unwrap();
    let info = client.closed().await.info;
    assert_eq!(info.to_string(), "closed by the peer with 0x10001");
    assert_eq!(info.advice(), Advice::NoneGiven);
    let counted = format!("{{transport={},side=remote,code=application}} 1", over.kind());
    assert_eq!(self::counted(&registry, "connections_closed_total"), [counted]);
    assert!(!samples(&registry).concat().contains("protocol_streams"));
}

async fn a_code_that_advises_to_back_off_is_redialed(over: Over) {
    let (mut client, mut server) = connected(with_codes(over), with_codes(over)).await;
    server.handle.close_peer(client.peer, SYNCING, "").unwrap();
    client.report(|event| matches!(event, Event::RedialScheduled { .. }).then_some(())).await;
    server.established(client.peer).await;
}

async fn resets_are_named_and_counted_by_protocol(over: Over) {
    let (mut client, mut server) = connected(with_codes(over), with_codes(over)).await;
    let (at_client, at_server) = (metrics_of(&mut client).await, metrics_of(&mut server).await);
    let at_first = samples(&at_server).len();
    let shown = |reason: Option<Reason>| reason.map(|it| (it.to_string(), it.advice())).unwrap();
    let told = |name, advice| (format!("stream reset by the peer with {name}"), advice);

    let channel = pending_request(&mut client, &mut server).await;
    respond(&mut server, channel, Err(NO_SUCH_BLOCK)).await;
    assert_eq!(shown(failure(&mut client).await), told("NO_SUCH_BLOCK", Advice::DoNotRetry));

    let (mut near, mut far) = stream_between(&mut client, &mut server).await;
    near.reset(NO_SUCH_TOPIC).unwrap();
    let error = read_error(&mut far).await;
    assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    assert_eq!(shown(Reason::find(&error)), told("NO_SUCH_TOPIC", Advice::BackOff));

    let (mut near, mut far) = stream_between(&mut client, &mut server).await;
    far.reset_wide(PRUNED).unwrap();
    let error = read_error(&mut near).await;
    assert_eq!(shown(Reason::find(&error)), told("PRUNED", Advice::DoNotRetry));

    for (registry, by_client, by_server) in
        [(&at_client, "local", "remote"), (&at_server, "remote", "local")]
    {
        let mut expected = [
            format!("{{protocol={REQUESTS},side={by_server},code=NO_SUCH_BLOCK}} 1"),
            format!("{{protocol={PROTOCOL},side={by_client},code=NO_SUCH_TOPIC}} 1"),
            format!("{{protocol={PROTOCOL},side={by_server},code=PRUNED}} 1"),
        ];
        expected.sort_unstable();
        assert_eq!(counted(registry, "protocol_streams_reset_total"), expected);
    }
    assert_eq!(samples(&at_server).len(), at_first, "a series did not start at zero");
}

async fn a_name_that_the_peer_proposes_is_no_label(over: Over) {
    let speaking = || Setup { request_protocol: "/unlisted/1", ..with_codes(over) };
    let (mut client, mut server) = connected(speaking(), speaking()).await;
    let (at_client, at_server) = (metrics_of(&mut client).await, metrics_of(&mut server).await);
    client.control.open_stream(server.peer, StreamProtocol::new("/made-up")).await.unwrap_err();
    // This round trip follows the reset through the same connection.
    let _channel = pending_request(&mut client, &mut server).await;

    let page = samples(&at_server).join("\n");
    assert!(page.contains(r#"{protocol="/unlisted/1",side="local",code="REJECTED"} 0"#));
    assert!(!page.contains("made-up"));
    let refused = "code=PROTOCOL_NEGOTIATION_FAILED} 1";
    let family = "protocol_streams_reset_total";
    assert_eq!(counted(&at_client, family), [format!("{{protocol=/made-up,side=local,{refused}")]);
}

async fn a_stream_that_is_opened_too_late_fails_with_the_name(over: Over) {
    // The test takes the muxer, since a swarm gets here only by winning a race.
    let (hand_over, mut muxers) = mpsc::channel(1);
    let wrap = Box::new(|transport: AnyTransport| {
        let taken = transport.and_then(move |(_, muxer), _| {
            hand_over.try_send(muxer).unwrap();
            pending::<std::io::Result<_>>()
        });
        taken.boxed()
    });
    let mut client = Setup { wrap, ..with_codes(over) }.start().await;
    let mut server = Setup::new(over).start().await;
    client.dial(&server.listen().await).await;
    let mut muxer = muxers.recv().await.unwrap();
    server.established(client.peer).await;
    server.handle.close_peer(client.peer, WRONG_FORK, "").unwrap();
    poll_fn(|cx| muxer.poll_unpin(cx)).await.unwrap_err();

    let mut stream = poll_fn(|cx| muxer.poll_outbound_unpin(cx)).await.unwrap();
    let info = close_of(Reason::find(&read_error(&mut stream).await));
    assert_eq!((info.name(), info.advice()), (Some("WRONG_FORK"), Advice::DoNotRetry));
}

/// It compiles for those who deny warnings, and who use none of the constants.
#[deny(warnings)]
#[test]
fn codes_are_declared_in_a_function_body() {
    closecode_libp2p::codes! {
        fn none();
    }
    closecode_libp2p::codes! {
        fn local();
        close UNUSED = 0x1_0003, NoneGiven, "nothing sends it";
        wide ALSO_UNUSED = 0x1_0100, BackOff, "nor this", for PROTOCOL, REQUESTS;
    }
    assert_eq!(local().unwrap().merge(&none().unwrap()).unwrap().iter().count(), 2);
}
