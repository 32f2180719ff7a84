//! `listen` and `dial` on multiaddrs.

use serde_json::json;
use tokio::net::TcpStream;

use crate::{
    metrics::fetch,
    support::{Running, assert_has, run},
};

const TCP: &str = "/ip4/127.0.0.1/tcp/0";
pub(crate) const WEBTRANSPORT: &str = "/ip4/127.0.0.1/udp/0/quic-v1/webtransport";
const ADDRESSES: [(&str, &str); 4] = [
    ("yamux", TCP),
    ("webtransport", WEBTRANSPORT),
    ("quic", "/ip4/127.0.0.1/udp/0/quic-v1"),
    ("srt", "/ip4/127.0.0.1/udp/0/srt"),
];

/// go-libp2p wrote this key and worked out its id. It protects nothing.
pub(crate) const SAMPLE_KEY: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/identity.key");
pub(crate) const SAMPLE_ID: &str = "12D3KooWDvAHi6Bk3HDnUx13sXoyDhURgZELFVqmUKfUKnyBjoPM";

pub(crate) async fn listen(address: &str, options: &[&str]) -> (Running, String) {
    let mut listener = Running::start(&[&["listen", address, "--json"], options].concat());
    let event = listener.expect(json!({"event": "listening"})).await;
    (listener, event["addr"].as_str().unwrap().to_owned())
}

pub(crate) async fn dial(address: &str, options: &[&str]) -> Running {
    let mut dialer = Running::start(&[&["dial", address, "--json"], options].concat());
    dialer.expect_connected().await;
    dialer
}

#[tokio::test]
async fn a_close_crosses_each_transport_in_both_directions() {
    let end = ["--close", "gated", "--message", "members only"];
    for (transport, address) in ADDRESSES {
        for (listening, dialing) in [(&end[..], &[][..]), (&[], &end)] {
            let (mut listener, address) = listen(address, &[&["--once"], listening].concat()).await;
            let mut dialer = dial(&address, &[&["--key", SAMPLE_KEY], dialing].concat()).await;
            listener.expect(json!({"event": "connected", "peer_id": SAMPLE_ID})).await;

            let (closer, reader) = match dialing {
                [] => (&mut listener, &mut dialer),
                _ => (&mut dialer, &mut listener),
            };
            closer.expect_closed("local", "GATED").await;
            let read = reader.expect_closed("remote", "GATED").await;
            let fields = json!({"transport": transport, "message": end[3], "authenticated": true});
            assert_has(&read, &fields);
            listener.finish().await.assert_success();
            dialer.finish().await.assert_success();
        }
    }
}

#[tokio::test]
async fn a_reset_crosses_each_transport_in_both_directions() {
    let reset = |by| json!({"event": "reset", "by": by, "code": 200});
    for (_, address) in ADDRESSES {
        let (mut listener, bound) = listen(address, &["--reset", "200"]).await;
        let mut dialer = dial(&bound, &[]).await;
        dialer.expect(reset("remote")).await;
        listener.expect_connected().await;
        listener.expect(reset("local")).await;

        let (mut listener, bound) = listen(address, &[]).await;
        let mut dialer = dial(&bound, &["--reset", "200"]).await;
        dialer.expect(reset("local")).await;
        listener.expect_connected().await;
        listener.expect(reset("remote")).await;
        listener.expect_closed("remote", "CLOSE").await;
    }
}

#[tokio::test]
async fn only_the_listeners_protocol_gets_a_stream() {
    let (_listener, address) = listen(TCP, &["--protocol", "/ours/1", "--reset", "gated"]).await;
    let reset = |name| json!({"event": "reset", "by": "remote", "name": name});
    dial(&address, &["--protocol", "/ours/1"]).await.expect(reset("GATED")).await;
    dial(&address, &[]).await.expect(reset("PROTOCOL_NEGOTIATION_FAILED")).await;
}

#[tokio::test]
async fn the_limits_send_their_codes() {
    for (_, address) in ADDRESSES {
        let (mut listener, bound) =
            listen(address, &["--deny", SAMPLE_ID, "--max-connections", "1"]).await;
        dial(&bound, &["--key", SAMPLE_KEY]).await.expect_closed("remote", "GATED").await;
        listener.expect_connected().await;
        listener.expect_closed("local", "GATED").await;
        let _admitted = dial(&bound, &[]).await;
        listener.expect_connected().await;
        dial(&bound, &[]).await.expect_closed("remote", "RESOURCE_ALLOCATION_FAILED").await;

        let (_listener, bound) = listen(address, &["--idle-timeout", "200ms"]).await;
        dial(&bound, &[]).await.expect_closed("remote", "GARBAGE_COLLECTED").await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_closes_with_shutdown() {
    use rustix::process::{Pid, Signal, kill_process};
    for (_, address) in ADDRESSES {
        let (mut listener, address) = listen(address, &[]).await;
        let mut dialer = dial(&address, &[]).await;
        listener.expect_connected().await;
        let id = listener.child.id().and_then(|id| Pid::from_raw(id.try_into().unwrap()));
        kill_process(id.unwrap(), Signal::TERM).unwrap();

        dialer.expect_closed("remote", "SHUTDOWN").await;
        listener.expect_closed("local", "SHUTDOWN").await;
        listener.finish().await.assert_success();
    }
}

#[tokio::test]
async fn one_node_serves_several_addresses_beside_a_bare_transport() {
    let multiaddrs = ADDRESSES.map(|(_, address)| address);
    let options = ["--json", "--key", SAMPLE_KEY, "--close", "none"];
    let mut listener = Running::start(
        &[&["listen", "tcp+yamux://127.0.0.1:0"], &multiaddrs[..], &options].concat(),
    );
    listener.expect(json!({"event": "listening", "transport": "yamux"})).await;
    for (transport, _) in ADDRESSES {
        let event = listener.expect(json!({"event": "listening", "transport": transport})).await;
        let address = event["addr"].as_str().unwrap();
        assert!(address.ends_with(&format!("/p2p/{SAMPLE_ID}")), "{address}");
        let by_name = address.replace("/ip4/127.0.0.1", "/dns4/localhost");
        dial(&by_name, &[]).await.expect_closed("remote", "NONE").await;
    }
}

#[tokio::test]
async fn metrics_count_the_closes_while_another_client_stalls() {
    let (mut listener, address) = listen(TCP, &["--metrics", "127.0.0.1:0"]).await;
    let event = listener.expect(json!({"event": "metrics"})).await;
    let host = event["url"].as_str().unwrap().split('/').nth(2).unwrap();
    let _dialer = dial(&address, &["--close", "gated"]).await;
    listener.expect_connected().await;
    listener.expect_closed("remote", "GATED").await;

    let _stalled = TcpStream::connect(host).await.unwrap();
    let page = fetch(host, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
    let closes = r#"libp2p_closecode_connections_closed_total{transport="yamux",side="remote",code="GATED"} 1"#;
    assert!(page.starts_with("HTTP/1.1 200 OK") && page.contains(closes), "{page}");
    assert!(page.contains("libp2p_swarm_connections_established_total"), "{page}");
    assert!(fetch(host, "nonsense\r\n\r\n").await.starts_with("HTTP/1.1 404"));
}

#[tokio::test]
async fn a_busy_port_or_the_wrong_peer_fails_the_job() {
    for (_, address) in ADDRESSES {
        let (_listener, address) = listen(address, &[]).await;
        let (place, id) = address.split_once("/p2p/").unwrap();
        run(&["listen", place]).await.assert_failure(1, "in use");
        let wrong = format!("{place}/p2p/{SAMPLE_ID}");
        run(&["dial", &wrong]).await.assert_failure(1, &format!("the peer there is {id}"));
    }
}

#[tokio::test]
async fn a_rejected_handshake_is_a_refusal() {
    let endpoint = srt_socket::Endpoint::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let _listener =
        endpoint.listen_with(|_| async { Err(srt_socket::RejectCode::FORBIDDEN) }).unwrap();
    let address = format!("/ip4/127.0.0.1/udp/{}/udt", endpoint.local_addr().port());
    let finished = run(&["dial", &address, "--json"]).await;
    finished.assert_failure(1, "GATED");
    assert_has(
        &finished.events()[0],
        &json!({"event": "refused", "transport": "srt", "raw": 1403}),
    );
}

#[tokio::test]
async fn bad_usage_is_named() {
    for (line, cause) in [
        ("dial /ip4/127.0.0.1/tcp/1/p2p/nobody", "'nobody' is not a peer id"),
        ("dial /ip4/127.0.0.1/udp/1", "use /ip4/A/tcp/N"),
        ("dial /ip4/127.0.0.1/tcp/1/ws", "use /ip4/A/tcp/N"),
        ("dial /ip4/127.0.0.1/udp/1/webtransport", "/quic-v1/webtransport[/certhash/H...]"),
        ("dial /ip4/127.0.0.1/udp/1/quic-v1/webtransport/ws", "use /ip4/A/tcp/N"),
        ("dial /ip4/127.0.0.1/udp/1/quic-v1/webtransport/certhash", "bad address"),
        (
            "dial /ip4/127.0.0.1/udp/1/quic-v1/webtransport/certhash/uEiD",
            "'uEiD' is not a certhash",
        ),
        ("dial /ip4/localhost/tcp/1", "bad address"),
        ("dial /", "bad address"),
        ("dial /ip4/127.0.0.1/tcp/0", "port 0 cannot be dialed"),
        ("dial /ip4/127.0.0.1/tcp/1 --protocol echo", "starts with /"),
        ("dial /ip4/127.0.0.1/udp/1/quic-v1 --alpn h3", "--alpn needs a quic:// address"),
        ("dial tcp+yamux://127.0.0.1:1 --protocol /a", "--protocol needs a multiaddr"),
        ("dial tcp+yamux://127.0.0.1:1 --metrics 127.0.0.1:0", "--metrics needs a multiaddr"),
        (&format!("listen tcp+yamux://127.0.0.1:0 --deny {SAMPLE_ID}"), "needs a multiaddr"),
        (&format!("listen {TCP}/p2p/{SAMPLE_ID}"), "comes from --key"),
    ] {
        run(&line.split(' ').collect::<Vec<_>>()).await.assert_failure(2, cause);
    }
}

#[tokio::test]
async fn a_listening_node_prints_the_handshakes_that_fail_with_a_reason() {
    let (mut listener, address) = listen("/ip4/127.0.0.1/udp/0/quic-v1", &[]).await;
    let port = address.split('/').nth(4).unwrap();
    let stranger = run(&["dial", &format!("quic://127.0.0.1:{port}"), "--insecure"]).await;
    stranger.assert_failure(1, "PROTOCOL_NEGOTIATION_FAILED");
    let name = "PROTOCOL_NEGOTIATION_FAILED";
    listener
        .expect(json!({"event": "refused", "transport": "quic", "by": "local", "name": name}))
        .await;
}
