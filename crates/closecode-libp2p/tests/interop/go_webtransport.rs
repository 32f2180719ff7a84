//! go-libp2p over WebTransport, where it sends no codes of libp2p's and reads none.

use closecode_libp2p::{CloseCode, CloseInfo, Origin, ResetCode, ResetExt, ResetInfo};
use closecode_tests::peer::Peer;
use futures::{AsyncReadExt, AsyncWriteExt};
use libp2p::{Multiaddr, identify, multiaddr::Protocol, ping, swarm::SwarmEvent};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use sha2::{Digest, Sha256};

use crate::{
    go::{failure, order, watched},
    node::{PartsEvent, Wire, in_time},
    pair::{self, AppEvent, Dialer, Pair},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Go {
    V0_48,
    /// It dials only a server that has RESET_STREAM_AT.
    Current,
}

const CASES: [(Go, Dialer); 3] =
    [(Go::V0_48, Dialer::Them), (Go::V0_48, Dialer::Us), (Go::Current, Dialer::Us)];

impl Go {
    fn spawn(self, ours: &str, flags: &[&str]) -> Peer {
        println!("{self:?}");
        let variable = match self {
            Self::V0_48 => "CLOSECODE_GO_0_48_PEER",
            Self::Current => "CLOSECODE_GO_PEER",
        };
        let program = std::env::var(variable).expect("run tests/interop.sh");
        let listen = Wire::WebTransport.any_port().to_string();
        Peer::spawn(program, &[&["-listen", &listen, "-dial", ours], flags].concat())
    }
}

async fn start((go, dialer): (Go, Dialer), flags: &[&str]) -> Pair {
    Pair::start(pair::node(), Wire::WebTransport, dialer, |ours| go.spawn(ours, flags)).await
}

async fn connected(case: (Go, Dialer)) -> Pair {
    let mut pair = start(case, &[]).await;
    pair.connect().await;
    pair
}

/// What we read of a Go node that turns us down at this stage.
async fn refusal(case: (Go, Dialer), stage: &str) -> CloseInfo {
    let mut pair = start(case, &["-refuse", stage]).await;
    pair.dial().await;
    pair.node.ending().await
}

#[track_caller]
fn assert_told(info: &CloseInfo, code: CloseCode, raw: u64) {
    assert_eq!((info.by(), info.code(), info.raw()), (Origin::Remote, code, Some(raw)), "{info:?}");
}

#[tokio::test]
async fn ping_and_identify_run_both_ways() {
    for case in CASES {
        let mut pair = start(case, &[]).await;
        let ping = Some(ping::Behaviour::default()).into();
        pair.node.with(|swarm| swarm.behaviour_mut().app.ping = ping).await;
        pair.connect().await;

        let pinged = pair.node.until(|event| match event {
            SwarmEvent::Behaviour(PartsEvent::App(AppEvent::Ping(ping))) => {
                Some(ping.result.as_ref().copied().map_err(ToString::to_string))
            }
            _ => None,
        });
        pinged.await.unwrap();
        let _order = order(&pair.node, pair.peer_id, "ping", 0).await;
        assert_eq!(pair.peer.expect("pinged").await, "<nil>");

        let identified = pair.node.until(|event| match event {
            SwarmEvent::Behaviour(PartsEvent::App(AppEvent::Identify(
                identify::Event::Received { info, .. },
            ))) => Some(info.clone()),
            _ => None,
        });
        let theirs = identified.await;
        assert_eq!(theirs.agent_version, "go-peer");
        let addresses = theirs.listen_addrs.into_iter().flat_map(|it| it.with_p2p(pair.peer_id));
        assert_eq!(Vec::from_iter(addresses), [pair.peer_address.clone()]);

        let ours = pair.node.with(|swarm| swarm.listeners().next().unwrap().to_string()).await;
        let _order = order(&pair.node, pair.peer_id, "identify", 0).await;
        let known = pair.peer.expect("identified").await;
        assert!(known.starts_with("/test [") && known.contains(&ours), "{known}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stream_carries_50_mb_each_way() {
    let mut sent = vec![0; 50_000_000];
    SmallRng::seed_from_u64(1).fill_bytes(&mut sent);
    let hash: String = Sha256::digest(&sent).iter().map(|byte| format!("{byte:02x}")).collect();
    for case in CASES {
        let mut pair = connected(case).await;
        let (mut reader, mut writer) = order(&pair.node, pair.peer_id, "echo", 0).await.split();
        let write = async {
            writer.write_all(&sent).await.unwrap();
            writer.close().await.unwrap();
        };
        // The time limit is on progress, so that it holds on a loaded machine.
        let read = async {
            let mut buffer = vec![0; 1_000_000];
            for expected in sent.chunks(buffer.len()) {
                in_time(reader.read_exact(&mut buffer)).await.unwrap();
                assert!(buffer == expected);
            }
            assert_eq!(in_time(reader.read(&mut buffer)).await.unwrap(), 0);
        };
        tokio::join!(write, read);
        assert_eq!(pair.peer.expect("echoed").await, hash);
    }
}

/// Go can lose the code: it gives its capsule 10 ms to be written, and as a dialer it races its own
/// H3_NO_ERROR against it. What is left then is a plain close.
#[tokio::test]
async fn its_gater_after_the_handshake_reads_as_gated() {
    for case in CASES {
        let mut info = refusal(case, "secured").await;
        for _ in 0..4 {
            if (info.by(), info.code()) == (Origin::Remote, CloseCode::NONE) {
                println!("the code was lost: {info:?}");
                info = refusal(case, "secured").await;
            }
        }
        assert_told(&info, CloseCode::GATED, 0x4741_5445);
    }
}

#[tokio::test]
async fn its_gater_before_the_handshake_reads_as_gated() {
    for go in [Go::V0_48, Go::Current] {
        assert_told(&refusal((go, Dialer::Us), "accept").await, CloseCode::GATED, 403);
    }
}

/// Its swarm closes with a code, which its transport drops.
#[tokio::test]
async fn its_gater_after_the_upgrade_reads_as_none() {
    for case in CASES {
        let info = refusal(case, "upgraded").await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::NONE), "{info:?}");
    }
}

#[tokio::test]
async fn its_resource_manager_reads_as_a_limit_at_the_request_and_as_rejected_before_it() {
    for go in [Go::V0_48, Go::Current] {
        let info = refusal((go, Dialer::Us), "request").await;
        assert_told(&info, CloseCode::RESOURCE_ALLOCATION_FAILED, 503);
        // QUIC's CONNECTION_REFUSED.
        assert_told(&refusal((go, Dialer::Us), "initial").await, CloseCode::REJECTED, 2);
    }
}

/// Its capsule, its streams' resets and its QUIC close race, so one try would prove little.
#[tokio::test]
async fn its_close_reads_as_none_by_the_peer_every_time() {
    for case in CASES {
        let mut pair = start(case, &[]).await;
        for number in [0, CloseCode::GATED.value()].repeat(10) {
            pair.connect().await;
            let error = failure(order(&pair.node, pair.peer_id, "close", number).await).await;
            let info = pair.node.ending().await;
            assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::NONE), "{info:?}");
            assert_eq!(CloseInfo::find(&error), Some(&info), "{error}");
        }
    }
}

#[tokio::test]
async fn its_reset_reads_as_none() {
    for case in CASES {
        let pair = connected(case).await;
        let error = failure(order(&pair.node, pair.peer_id, "reset", 0x1002).await).await;
        let info = ResetInfo::find(&error).unwrap_or_else(|| panic!("{error}"));
        assert_eq!(
            (info.by(), info.code(), info.raw()),
            (Origin::Remote, ResetCode::NONE, Some(0))
        );
    }
}

#[tokio::test]
async fn our_close_code_and_message_reach_its_session() {
    for case in CASES {
        let mut pair = start(case, &[]).await;
        for code in [CloseCode::GATED, CloseCode::SHUTDOWN, CloseCode::new(u32::MAX)] {
            pair.connect().await;
            let mut stream = order(&pair.node, pair.peer_id, "session", 0).await;
            in_time(stream.read_exact(&mut [0])).await.unwrap();
            pair.node.handle().close_peer(pair.peer_id, code, "not today").unwrap();
            let expected = format!("webtransport {} \"not today\"", code.value());
            assert_eq!(pair.peer.expect("session").await, expected);
            assert_eq!(pair.node.ending().await.code(), code);

            pair.connect().await;
            let _stream = watched(&pair.node, pair.peer_id).await;
            pair.node.handle().close_peer(pair.peer_id, code, "not today").unwrap();
            // Go closes its QUIC connection at the capsule, and a reader may hear of that first.
            let ended = pair.peer.expect("ended").await;
            assert!(ended == expected || ended.contains("(local)"), "{ended}");
            assert_eq!(pair.node.ending().await.code(), code);
        }
    }
}

#[tokio::test]
async fn our_reset_code_is_0_to_it_and_kept_in_the_error_beneath() {
    for case in CASES {
        let mut pair = connected(case).await;
        for number in [0, 1, 127, 128, 255] {
            watched(&pair.node, pair.peer_id).await.reset(ResetCode::new(number)).unwrap();
            assert_eq!(pair.peer.expect("ended").await, format!("reset 0, webtransport {number}"));
        }
    }
}

#[tokio::test]
async fn the_current_release_cannot_dial_our_webtransport() {
    let mut pair = start((Go::Current, Dialer::Them), &[]).await;
    pair.dial().await;
    let error = pair.peer.expect("undialed").await;
    assert!(error.contains("server didn't enable QUIC stream reset partial delivery"), "{error}");
    let info = pair.node.ending().await;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::NONE), "{info:?}");
}

#[tokio::test]
async fn it_reaches_a_port_that_has_both() {
    use Wire::{Quic, WebTransport};
    for (go, given, used) in [
        (Go::Current, &[WebTransport, Quic][..], Quic),
        (Go::V0_48, &[Quic], Quic),
        (Go::V0_48, &[WebTransport], WebTransport),
    ] {
        let mut node = pair::node();
        let quic = node.listen(Quic.any_port()).await;
        let webtransport = node.listen(quic.clone().with(Protocol::WebTransport)).await;
        assert!(webtransport.to_string().starts_with(&format!("{quic}/webtransport/")));
        let address = |wire| if wire == Quic { &quic } else { &webtransport };
        let given = given.iter().map(|&wire| format!("{}/p2p/{}", address(wire), node.id));

        let mut peer = go.spawn(&Vec::from_iter(given).join(","), &[]);
        let theirs: Multiaddr = peer.expect("ready").await.parse().unwrap();
        let Some(Protocol::P2p(id)) = theirs.iter().last() else { panic!("{theirs}") };
        peer.nudge().await;
        let (_, endpoint) = node.connected(id).await;
        let is_webtransport =
            endpoint.get_remote_address().iter().any(|it| it == Protocol::WebTransport);
        assert_eq!(is_webtransport, used == WebTransport, "{endpoint:?}");
        let _answered = watched(&node, id).await;
    }
}
