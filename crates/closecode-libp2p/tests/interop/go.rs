//! go-libp2p reads our codes and we read its, over QUIC and TCP, whoever dials.

use std::io;

use closecode_libp2p::{
    CloseCode, CloseInfo, Origin, ResetCode, ResetExt, ResetInfo, WideCode, quic, yamux,
};
use closecode_tests::peer::Peer;
use futures::{AsyncRead, AsyncReadExt, AsyncWriteExt, future::poll_fn};
use libp2p::{
    PeerId, Stream, Transport,
    core::{
        Endpoint,
        muxing::StreamMuxerExt,
        transport::{DialOpts, PortUse},
        upgrade::Version,
    },
    identity::Keypair,
    metrics::Registry,
    noise,
    request_response::{Event, Message},
    swarm::SwarmEvent,
    tcp,
};

use crate::{
    node::{Node, PartsEvent, Wire, in_time},
    pair::{self, App, AppEvent, Dialer, Pair},
};

const CASES: [(Wire, Dialer); 4] = [
    (Wire::Quic, Dialer::Us),
    (Wire::Quic, Dialer::Them),
    (Wire::Tcp, Dialer::Us),
    (Wire::Tcp, Dialer::Them),
];

const ORDERS: &str = "/closecode/test/1";

closecode_libp2p::codes! {
    fn codes();
    close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
    reset NO_SUCH_BLOCK = 130, NoneGiven, "the node lacks the block", for ORDERS;
}

async fn start(case: (Wire, Dialer), flags: &[&str]) -> Pair {
    start_with(pair::node(), case, flags).await
}

async fn start_with(node: Node<App>, (wire, dialer): (Wire, Dialer), flags: &[&str]) -> Pair {
    let program = std::env::var("CLOSECODE_GO_PEER").expect("run tests/interop.sh");
    let listen = wire.any_port().to_string();
    let spawn =
        |ours: &str| Peer::spawn(program, &[&["-listen", &listen, "-dial", ours], flags].concat());
    Pair::start(node, wire, dialer, spawn).await
}

async fn connected(case: (Wire, Dialer)) -> Pair {
    let mut pair = start(case, &[]).await;
    pair.connect().await;
    pair
}

pub(crate) async fn order(node: &Node<App>, go: PeerId, verb: &str, number: u32) -> Stream {
    let mut stream = pair::open(node, go, ORDERS).await;
    stream.write_all(format!("{verb} {number}\n").as_bytes()).await.unwrap();
    stream
}

/// A stream on which Go is reading, and whose end it will print.
pub(crate) async fn watched(node: &Node<App>, go: PeerId) -> Stream {
    let mut stream = order(node, go, "watch", 0).await;
    in_time(stream.read_exact(&mut [0])).await.unwrap();
    stream
}

pub(crate) async fn failure(mut stream: impl AsyncRead + Unpin) -> io::Error {
    in_time(stream.read_to_end(&mut Vec::new())).await.expect_err("end-of-file hides the reason")
}

fn close_codes() -> Vec<CloseCode> {
    let numbers = [0].into_iter().chain(0x1000..=0x1007).chain([0x10ff, 0x1_0000, u32::MAX]);
    numbers.map(CloseCode::new).collect()
}

/// Each code with Go's number for it, worked out here so that the library's table is checked.
fn reset_codes() -> impl Iterator<Item = (ResetCode, u32)> {
    let numbered = (0..=u8::MAX).map(|value| match u32::from(value) {
        0 => (ResetCode::NONE, 0),
        number @ ..128 => (ResetCode::new(value), 0x1000 + number),
        number => (ResetCode::new(value), 0x1_0000 + number),
    });
    numbered.filter(|(code, _)| *code != ResetCode::CODE_OUT_OF_RANGE)
}

#[tokio::test]
async fn go_reads_every_close_code() {
    for case in CASES {
        let mut pair = start(case, &[]).await;
        for code in close_codes() {
            pair.connect().await;
            let _stream = watched(&pair.node, pair.peer_id).await;
            pair.node.handle().close_peer(pair.peer_id, code, "a message that Go skips").unwrap();

            let is_plain = code == CloseCode::CLOSE && case.0 == Wire::Tcp;
            let number = if is_plain { 0 } else { code.value() };
            assert_eq!(pair.peer.expect("ended").await, format!("close {number}"));
            assert_eq!(pair.node.ending().await.code(), code);
        }
    }
}

#[tokio::test]
async fn a_registered_code_is_a_number_to_go_and_a_name_to_us() {
    for case in CASES {
        let config = closecode_libp2p::Config::default().with_codes(codes().unwrap());
        let mut pair = start_with(pair::node_with(config), case, &[]).await;
        pair.connect().await;
        let _stream = watched(&pair.node, pair.peer_id).await;
        pair.node.handle().close_peer(pair.peer_id, WRONG_FORK, "").unwrap();
        assert_eq!(pair.peer.expect("ended").await, format!("close {}", 0x1_0001));
        assert_eq!(pair.node.ending().await.name(), Some("WRONG_FORK"));

        pair.connect().await;
        let error = failure(order(&pair.node, pair.peer_id, "reset", 0x1_0082).await).await;
        assert_eq!(error.to_string(), "stream reset by the peer with NO_SUCH_BLOCK");
        let _stream = order(&pair.node, pair.peer_id, "close", 0x1_0001).await;
        assert_eq!(pair.node.ending().await.to_string(), "closed by the peer with WRONG_FORK");
    }
}

#[tokio::test]
async fn go_reads_shutdown_once_it_has_read_what_was_sent() {
    for case in CASES {
        let mut pair = connected(case).await;
        let (mut upload, _other) =
            (watched(&pair.node, pair.peer_id).await, watched(&pair.node, pair.peer_id).await);
        upload.write_all(&vec![0; 200_000]).await.unwrap();
        upload.close().await.unwrap();
        assert_eq!(pair.peer.expect("ended").await, "eof");
        pair.node.handle().shutdown("").await;
        assert_eq!(pair.peer.expect("ended").await, format!("close {}", 0x1006));
    }
}

/// Go's close stops the stream's other direction, which must not fail the empty response.
#[tokio::test]
async fn its_one_way_request_is_no_failure() {
    for case in CASES {
        let mut pair = connected(case).await;
        let _order = order(&pair.node, pair.peer_id, "notify", 0).await;
        let Event::Message { message: Message::Request { request, channel, .. }, .. } =
            notice(&mut pair.node).await
        else {
            panic!("no request");
        };
        assert_eq!(request, b"notice");
        // These round trips follow Go's close through the same connection.
        let _later = watched(&pair.node, pair.peer_id).await;
        let sent = pair
            .node
            .with(|swarm| swarm.behaviour_mut().app.notices.send_response(channel, Vec::new()));
        sent.await.unwrap();
        let outcome = notice(&mut pair.node).await;
        assert!(matches!(outcome, Event::ResponseSent { .. }), "{outcome:?}");
    }
}

async fn notice(node: &mut Node<App>) -> Event<Vec<u8>, Vec<u8>> {
    let event = node.take(|event| {
        matches!(event, SwarmEvent::Behaviour(PartsEvent::App(AppEvent::Notices(_))))
    });
    let SwarmEvent::Behaviour(PartsEvent::App(AppEvent::Notices(event))) = event.await else {
        unreachable!()
    };
    event
}

#[tokio::test]
async fn we_read_every_close_code() {
    for case in CASES {
        let mut pair = start(case, &[]).await;
        for code in close_codes() {
            pair.connect().await;
            let error = failure(order(&pair.node, pair.peer_id, "close", code.value()).await).await;
            let info = pair.node.ending().await;
            // Without a code, Go sends no GoAway and resets the socket, as a failing network might.
            let is_silent = code == CloseCode::NONE && case.0 == Wire::Tcp;
            let by = if is_silent { Origin::Network } else { Origin::Remote };
            assert_eq!((info.by(), info.code()), (by, code), "{info}");
            assert_eq!(CloseInfo::find(&error), Some(&info));
        }
    }
}

#[tokio::test]
async fn go_reads_every_reset_code() {
    for case in CASES {
        let mut pair = connected(case).await;
        for (code, number) in reset_codes() {
            watched(&pair.node, pair.peer_id).await.reset(code).unwrap();
            assert_eq!(pair.peer.expect("ended").await, format!("reset {number}"));
        }
        let wide = WideCode::new(u32::MAX).unwrap();
        watched(&pair.node, pair.peer_id).await.reset_wide(wide).unwrap();
        assert_eq!(pair.peer.expect("ended").await, format!("reset {}", u32::MAX));
    }
}

#[tokio::test]
async fn we_read_every_reset_code() {
    for case in CASES {
        let pair = connected(case).await;
        let reset = async |number| {
            let error = failure(order(&pair.node, pair.peer_id, "reset", number).await).await;
            ResetInfo::find(&error).unwrap_or_else(|| panic!("{number}: {error}")).clone()
        };
        for (code, number) in reset_codes() {
            let info = reset(number).await;
            assert_eq!((info.by(), info.code()), (Origin::Remote, code));
        }
        assert_eq!(reset(u32::MAX).await.wide(), WideCode::new(u32::MAX));
    }
}

/// On TCP, Go confirms the muxer, sends the code and resets the socket, all before our first write.
#[tokio::test]
async fn its_gater_reads_as_gated() {
    for case in CASES {
        let mut pair = start(case, &["-refuse", "upgraded"]).await;
        pair.dial().await;
        let info = pair.node.ending().await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::GATED), "{info}");
    }
}

#[tokio::test]
async fn its_connection_manager_reads_as_garbage_collected() {
    for case in CASES {
        let (mut pair, mut favourite) = (connected(case).await, pair::node());
        favourite.dial(pair.peer_address.clone()).await;
        favourite.connected(pair.peer_id).await;
        let _kept = watched(&favourite, pair.peer_id).await;

        let _stream = order(&pair.node, pair.peer_id, "trim", 0).await;
        let info = pair.node.ending().await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::GARBAGE_COLLECTED));
    }
}

/// No handler hears of a proposal that was turned down, so the code shows only in the counters.
#[tokio::test]
async fn its_failed_proposal_reads_as_a_failed_negotiation() {
    for case in CASES {
        let mut pair = connected(case).await;
        let registry = pair.node.with(|swarm| {
            let mut registry = Registry::default();
            swarm.behaviour().codes.as_ref().unwrap().register_metrics(&mut registry);
            registry
        });
        let registry = registry.await;
        let _stream = order(&pair.node, pair.peer_id, "propose", 0).await;
        assert!(pair.peer.expect("proposed").await.contains("protocols not supported"));
        // These round trips follow the reset through the same connection.
        let _later = watched(&pair.node, pair.peer_id).await;

        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        let series = r#"side="remote",code="PROTOCOL_NEGOTIATION_FAILED"}"#;
        assert!(text.lines().any(|line| line.contains(series) && !line.ends_with(" 0")), "{text}");
    }
}

/// A swarm would reset the stream itself at Go's `na`, so this goes without one.
#[tokio::test]
async fn its_answer_to_an_unknown_protocol_reads_as_a_failed_negotiation() {
    for wire in [Wire::Quic, Wire::Tcp] {
        let (pair, key) = (start((wire, Dialer::Us), &[]).await, Keypair::generate_ed25519());
        let tcp = tcp::tokio::Transport::default()
            .upgrade(Version::V1)
            .authenticate(noise::Config::new(&key).unwrap())
            .multiplex(yamux::Config::default());
        let options = DialOpts { role: Endpoint::Dialer, port_use: PortUse::New };
        let dial = quic::Transport::new(&key).or_transport(tcp).dial(pair.peer_address, options);
        let (_, mut muxer) = in_time(dial.unwrap()).await.unwrap().into_inner();

        let mut stream = in_time(poll_fn(|cx| muxer.poll_outbound_unpin(cx))).await.unwrap();
        stream.write_all(b"\x13/multistream/1.0.0\n\x09/unknown\n").await.unwrap();
        stream.close().await.unwrap();
        let error = failure(stream).await;
        let info = ResetInfo::find(&error).unwrap();
        assert_eq!(
            (info.by(), info.code()),
            (Origin::Remote, ResetCode::PROTOCOL_NEGOTIATION_FAILED)
        );
    }
}
