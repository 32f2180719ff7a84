//! js-libp2p in Chromium dials a node over WebTransport.
//!
//! QUIC listens on the same port throughout, so the node must find the ALPN in a ClientHello that
//! Chromium has split and shuffled.

use std::{process::Stdio, time::Duration};

use closecode_libp2p::{CloseCode, quic, webtransport};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt, future::try_join};
use libp2p::{
    Multiaddr, PeerId, Stream, StreamProtocol, Swarm, SwarmBuilder,
    multiaddr::Protocol,
    multihash::Multihash,
    ping,
    swarm::{NetworkBehaviour, SwarmEvent},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::Command,
    time::timeout,
};

use crate::{MARKUP, chromium::Chromium, web};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const EXCHANGE: StreamProtocol = StreamProtocol::new("/test/exchange/1");
const SIZE: usize = 8 << 20;

#[derive(Default, NetworkBehaviour)]
struct Behaviour {
    ping: ping::Behaviour,
    streams: libp2p_stream::Behaviour,
    codes: closecode_libp2p::Behaviour,
}

struct Node {
    swarm: Swarm<Behaviour>,
    /// For WebTransport, with the peer id.
    address: Multiaddr,
}

impl Node {
    async fn start() -> Self {
        let swarm = SwarmBuilder::with_new_identity()
            .with_tokio()
            .with_other_transport(quic::Transport::new)
            .unwrap()
            .with_other_transport(webtransport::Transport::new)
            .unwrap()
            .with_behaviour(|_| Behaviour::default())
            .unwrap()
            .with_swarm_config(|_| {
                closecode_libp2p::swarm_config().with_idle_connection_timeout(TIME_LIMIT)
            })
            .build();
        let mut this = Self { swarm, address: Multiaddr::empty() };
        let quic = this.listen("/ip4/127.0.0.1/udp/0/quic-v1").await;
        let address = this.listen("/ip4/127.0.0.1/udp/0/quic-v1/webtransport").await;
        assert!(address.starts_with(&quic), "{quic} and {address} share no port");
        this.address = address.with(Protocol::P2p(*this.swarm.local_peer_id()));
        this
    }

    async fn listen(&mut self, address: &str) -> Multiaddr {
        self.swarm.listen_on(address.parse().unwrap()).unwrap();
        self.until(|event| match event {
            SwarmEvent::NewListenAddr { address, .. } => Some(address),
            _ => None,
        })
        .await
    }

    async fn until<T>(
        &mut self,
        mut pick: impl FnMut(SwarmEvent<BehaviourEvent>) -> Option<T>,
    ) -> T {
        let search = async {
            loop {
                if let Some(found) = pick(self.swarm.select_next_some().await) {
                    return found;
                }
            }
        };
        timeout(TIME_LIMIT, search).await.expect("the event does not come")
    }

    fn run_in_background(self) {
        tokio::spawn(self.swarm.for_each(async |_| {}));
    }
}

/// A tab with the functions of `js-libp2p/tests/peer.js`.
async fn open_peer() -> Chromium {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/js-libp2p");
    let mut esbuild = Command::new(format!("{folder}/node_modules/.bin/esbuild"));
    let bundle = esbuild.current_dir(folder).args(["--bundle", "tests/peer.js"]).output().await;
    let bundle = bundle.expect("esbuild is missing: run tests/interop.sh");
    assert!(bundle.status.success(), "{}", String::from_utf8_lossy(&bundle.stderr));
    let script = String::from_utf8(bundle.stdout).unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let page = r#"<script src="peer.js"></script>"#;
        web::serve(listener, &[("/", "text/html", page), ("/peer.js", "text/javascript", &script)])
            .await;
    });
    Chromium::open(&url).await
}

/// Writes `data` while it reads, and returns what it has read.
async fn exchange(stream: Stream, data: &[u8]) -> Vec<u8> {
    let ((mut reader, mut writer), mut received) = (stream.split(), Vec::new());
    let write = async {
        writer.write_all(data).await?;
        writer.close().await
    };
    try_join(write, reader.read_to_end(&mut received)).await.unwrap();
    received
}

#[tokio::test]
async fn a_page_connects_and_each_end_pings_the_other() {
    let (mut node, mut page) = (Node::start().await, open_peer().await);
    let (address, id) = (node.address.clone(), *node.swarm.local_peer_id());
    let dial = format!("dial('{address}')");
    let pinged = node.until(|event| match event {
        SwarmEvent::Behaviour(BehaviourEvent::Ping(ping::Event { peer, result, .. })) => {
            Some(result.map(|_| peer))
        }
        SwarmEvent::IncomingConnectionError { error, .. } => panic!("{error:?}"),
        _ => None,
    });
    let (peers, pinged) = tokio::join!(page.eval(&dial), pinged);
    let pinged: PeerId = pinged.unwrap();
    assert_eq!(peers, json!({ "local": pinged.to_string(), "remote": id.to_string() }));

    node.run_in_background();
    for _ in 0..5 {
        assert!(page.eval(&format!("ping('{address}')")).await.is_number());
    }
    page.quit().await;
}

#[tokio::test]
async fn megabytes_arrive_whole_in_both_directions() {
    let (node, mut page) = (Node::start().await, open_peer().await);
    let mut streams = node.swarm.behaviour().streams.new_control().accept(EXCHANGE).unwrap();
    let call = format!("exchange('{}', '{EXCHANGE}', {SIZE})", node.address);
    node.run_in_background();

    // No two words are alike, so a piece out of place changes the hash.
    let sent: Vec<_> = (0..SIZE as u32 / 4).flat_map(u32::to_be_bytes).collect();
    let ours = async { exchange(streams.next().await.unwrap().1, &sent).await };
    let (hashes, received) = tokio::join!(page.eval(&call), timeout(TIME_LIMIT, ours));
    let received = received.unwrap();
    assert_eq!(received.len(), SIZE);
    let hash = |bytes| Sha256::digest(bytes).to_vec();
    assert_eq!(hashes, json!({ "sent": hash(&received), "received": hash(&sent) }));
    page.quit().await;
}

/// As identify and request-response do. The drop sends STOP_SENDING, since the page has not finished.
#[tokio::test]
async fn a_stream_that_is_answered_and_dropped_gives_the_page_its_whole_answer() {
    let (node, mut page) = (Node::start().await, open_peer().await);
    let mut streams = node.swarm.behaviour().streams.new_control().accept(EXCHANGE).unwrap();
    let address = node.address.clone();
    node.run_in_background();

    let cases = [("", 500), ("request", 0), ("request", 500), ("request", 200_000)];
    for (request, size) in cases.repeat(25) {
        let answer = async {
            let (_, mut stream) = streams.next().await.unwrap();
            stream.read_exact(&mut vec![0; request.len()]).await.unwrap();
            stream.write_all(&vec![7; size]).await.unwrap();
            stream.close().await.unwrap();
        };
        let call = format!("ask('{address}', '{EXCHANGE}', '{request}').catch(String)");
        let (length, answered) = tokio::join!(page.eval(&call), timeout(TIME_LIMIT, answer));
        assert_eq!((length, answered), (json!(size), Ok(())), "{request:?}");
    }
    page.quit().await;
}

#[tokio::test]
async fn a_wrong_certificate_hash_fails_the_dial_without_a_timeout() {
    let (mut node, mut page) = (Node::start().await, open_peer().await);
    let right = node.address.clone();
    let other = Protocol::Certhash(Multihash::wrap(0x12, &[7; 32]).unwrap());
    // The first is of the certificate that is shown. The second, of the next, only Noise confirms.
    let [shown, next] = [4, 5].map(|place| {
        assert!(matches!(right.iter().nth(place), Some(Protocol::Certhash(_))));
        format!("dial('{}')", right.replace(place, |_| Some(other.clone())).unwrap())
    });

    let refusal = node.until(|event| match event {
        SwarmEvent::IncomingConnectionError { error, .. } => Some(format!("{error:?}")),
        _ => None,
    });
    let (outcome, refusal) = tokio::join!(page.eval(&shown), refusal);
    assert_eq!(outcome, json!({ "error": "WebTransportError: Opening handshake failed." }));
    assert!(refusal.contains("certificate"), "{refusal}");

    node.run_in_background();
    let outcome = page.eval(&next).await;
    assert!(outcome["error"].as_str().is_some_and(|it| it.contains("certhashes")), "{outcome}");
    let outcome = page.eval(&format!("dial('{right}')")).await;
    assert!(outcome["remote"].is_string(), "{outcome}");
    page.quit().await;
}

/// The lines of the example's log once its visit is over. A close is its name and its facts.
async fn log_of_visit(page: &mut Chromium) -> Vec<Value> {
    let script = "new Promise((resolve) => {
        const texts = (item) => [...item.querySelectorAll('strong, dd')].map((it) => it.textContent);
        const line = (item) => (item.matches('.close') ? texts(item) : item.textContent);
        const look = () => dial.disabled || resolve([...log.children].map(line));
        new MutationObserver(look).observe(dial, { attributes: true });
        look();
    })";
    serde_json::from_value(page.eval(script).await).unwrap()
}

#[tokio::test]
async fn the_examples_page_shows_gated_when_it_is_blocked_and_when_it_dials_again() {
    let mut node = Command::new(env!("CARGO_BIN_EXE_js-libp2p"));
    let mut node = node.arg(MARKUP).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(node.stdout.take().unwrap()).lines();
    let mut printed = Vec::new();
    for _ in 0..3 {
        let line = timeout(TIME_LIMIT, lines.next_line()).await.unwrap();
        printed.push(line.unwrap().expect("the node has stopped"));
    }
    printed.sort();
    let [quic, webtransport, url] = &printed[..] else { unreachable!() };
    assert_eq!(quic.split_once("/p2p").unwrap().0, webtransport.split_once("/webt").unwrap().0);

    let mut page = Chromium::open(url.strip_prefix("open ").unwrap()).await;
    let gated = json!(["GATED", MARKUP, CloseCode::GATED.description(), "do not retry"]);
    let log = log_of_visit(&mut page).await;
    let is_ping = |line: &&Value| line.as_str().is_some_and(|it| it.starts_with("Ping answered"));
    assert_eq!((log.iter().filter(is_ping).count(), log.last()), (3, Some(&gated)), "{log:?}");

    // The close races the end of the page's handshake, so once would prove little.
    for _ in 0..5 {
        page.eval("log.replaceChildren(); dial.click()").await;
        assert_eq!(log_of_visit(&mut page).await, [json!("Dialing"), gated.clone()]);
    }
    assert_eq!(page.eval("document.querySelectorAll('img, b').length").await, 0);
    page.quit().await;
}
