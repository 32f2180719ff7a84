//! `listen --metrics`.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};
use srt_socket::{CloseNotice, Config, Connection};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};

use crate::support::{
    ALL_SCHEMES, Running, STREAM_SCHEMES, Target, in_time, listen, listen_on, run, transport_of,
};

pub(crate) const METRICS: [&str; 2] = ["--metrics", "127.0.0.1:0"];

pub(crate) async fn fetch(host: &str, request: &str) -> String {
    let mut socket = TcpStream::connect(host).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    in_time(socket.read_to_string(&mut response)).await.unwrap();
    response
}

/// Reads a page as Prometheus does.
pub(crate) struct Scraper {
    pub(crate) host: String,
}

impl Scraper {
    pub(crate) fn announced_in(event: &Value) -> Self {
        Self { host: event["url"].as_str().unwrap().split('/').nth(2).unwrap().to_owned() }
    }

    pub(crate) async fn of(listener: &mut Running) -> Self {
        Self::announced_in(&listener.expect(json!({"event": "metrics"})).await)
    }

    /// Each series and its value. No series or family may come twice.
    pub(crate) async fn scrape(&self) -> BTreeMap<String, f64> {
        let response = fetch(&self.host, "GET /metrics HTTP/1.1\r\n\r\n").await;
        let (_, page) = response.split_once("\r\n\r\n").unwrap();
        let (mut series, mut comments) = (BTreeMap::new(), Vec::new());
        for line in page.lines() {
            if line.starts_with('#') {
                assert!(!comments.contains(&line), "{line}");
                comments.push(line);
            } else {
                let (name, value) = line.rsplit_once(' ').unwrap();
                assert_eq!(series.insert(name.to_owned(), value.parse().unwrap()), None, "{line}");
            }
        }
        series
    }
}

pub(crate) fn ending(family: &str, transport: &str, side: &str, code: &str) -> String {
    let labels = format!(r#"transport="{transport}",side="{side}",code="{code}""#);
    format!("libp2p_closecode_{family}_total{{{labels}}}")
}

#[tokio::test]
async fn a_close_is_counted_on_every_transport_in_a_series_that_was_there_at_zero() {
    for scheme in ALL_SCHEMES {
        let (mut listener, target) = listen(scheme, &METRICS).await;
        let scraper = Scraper::of(&mut listener).await;
        let (before, transport) = (scraper.scrape().await, transport_of(scheme));
        assert!(before.values().all(|value| *value == 0.0), "{before:?}");

        let _stays = target.dial(&[]);
        listener.expect_connected().await;
        for (code, label) in [("gated", "GATED"), ("0x12345", "application")] {
            let _dialer = target.dial(&["--close", code, "--message", "a peer's text"]);
            listener.expect_connected().await;
            listener.expect(json!({"event": "closed"})).await;
            let closes = ending("connections_closed", transport, "remote", label);
            assert_eq!(scraper.scrape().await[&closes], 1.0, "{closes}");
        }
        let after = scraper.scrape().await;
        assert_eq!(after[&format!(r#"closecode_connections{{transport="{transport}"}}"#)], 1.0);
        let is_old = |name: &String| before.contains_key(name) || name.contains("rtt_seconds");
        assert!(after.keys().all(is_old), "{after:?}");
    }
}

#[tokio::test]
async fn a_reset_is_counted() {
    for scheme in STREAM_SCHEMES {
        let (mut listener, target) =
            listen(scheme, &[&METRICS[..], &["--reset=gated"]].concat()).await;
        let scraper = Scraper::of(&mut listener).await;
        let _dialer = target.dial(&[]);
        listener.expect_connected().await;
        listener.expect(json!({"event": "reset"})).await;
        let resets = ending("streams_reset", transport_of(scheme), "local", "GATED");
        assert_eq!(scraper.scrape().await[&resets], 1.0);
    }
}

#[tokio::test]
async fn a_node_and_a_bare_address_share_the_families_and_count_each_ending_once() {
    let addresses = ["listen", "--json", "quic://127.0.0.1:0", "/ip4/127.0.0.1/udp/0/quic-v1"];
    let mut listener = Running::start(&[&addresses[..], &METRICS].concat());
    let bare = Target::announced_in(&listener.expect(json!({"event": "listening"})).await);
    let node = listener.expect(json!({"event": "listening"})).await;
    let scraper = Scraper::of(&mut listener).await;
    for address in [&bare.address(), node["addr"].as_str().unwrap()] {
        let _dialer = Running::start(&["dial", address, "--insecure", "--close", "gated"]);
        listener.expect_connected().await;
        listener.expect_closed("remote", "GATED").await;
    }
    run(&["dial", &bare.address(), "--insecure", "--alpn", "other"]).await;
    listener.expect(json!({"event": "refused"})).await;

    let page = scraper.scrape().await;
    assert_eq!(page[&ending("connections_closed", "quic", "remote", "GATED")], 2.0);
    let refusals = ending("connections_refused", "quic", "local", "PROTOCOL_NEGOTIATION_FAILED");
    // A repeated first packet may be refused again.
    assert!(page[&refusals] >= 1.0);
}

/// Identify tells a node the address that its peer saw, and libp2p makes a label of its protocols.
#[tokio::test]
async fn an_address_that_a_peer_makes_up_adds_no_series() {
    use futures::StreamExt;
    use libp2p::{Multiaddr, SwarmBuilder, identify, noise, swarm::SwarmEvent, tcp};

    let (mut listener, address) = crate::node::listen("/ip4/127.0.0.1/tcp/0", &METRICS).await;
    let scraper = Scraper::of(&mut listener).await;
    let config = |key: &libp2p::identity::Keypair| identify::Config::new("a".into(), key.public());
    let mut peer = SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::new(), noise::Config::new, closecode_libp2p::yamux::Config::default)
        .unwrap()
        .with_behaviour(|key| identify::Behaviour::new(config(key)))
        .unwrap()
        .with_swarm_config(|config| config.with_idle_connection_timeout(Duration::from_secs(60)))
        .build();
    // TCP reads an address from its end, and identify reports all of it.
    for address in [format!("/http/tls/http{address}"), address] {
        peer.dial(address.parse::<Multiaddr>().unwrap()).unwrap();
        let is_sent = |event| matches!(event, SwarmEvent::Behaviour(identify::Event::Sent { .. }));
        in_time(async { while !is_sent(peer.select_next_some().await) {} }).await;
    }
    let candidates = async || {
        let series = scraper.scrape().await.into_keys();
        series.filter(|name| name.contains("external_addr_candidates")).collect::<Vec<_>>()
    };
    in_time(async {
        while !candidates().await.iter().any(|name| name.contains(r#""/ip4/tcp"#)) {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    let candidates = candidates().await;
    assert_eq!(candidates.len(), 1, "{candidates:?}");
}

#[tokio::test]
async fn srts_counters_outlast_their_connections() {
    let (mut listener, target) = listen_on("srt://127.0.0.1:0?transtype=file", &METRICS).await;
    let scraper = Scraper::of(&mut listener).await;
    let received = r#"closecode_srt_bytes_received_total{side="listener"}"#;
    for total in [5.0, 10.0] {
        let peer = in_time(Connection::connect(target.bound, Config::stream())).await.unwrap();
        (&peer).write_all(b"frame").await.unwrap();
        in_time((&peer).read_exact(&mut [0; 5])).await.unwrap();
        assert_eq!(scraper.scrape().await[received], total);
        peer.abort(CloseNotice::plain());
        listener.expect_connected().await;
        listener.expect(json!({"event": "closed"})).await;
    }
}

#[tokio::test]
async fn a_busy_port_fails_the_job_before_any_address_is_announced() {
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = busy.local_addr().unwrap().to_string();
    let finished = run(&["listen", "quic://127.0.0.1:0", "--metrics", &host]).await;
    finished.assert_failure(1, "cannot serve metrics");
    assert_eq!(finished.stdout, "");
}
