//! Jobs that fail: refusals, dead peers and busy ports.

use serde_json::json;
use srt_socket::{Endpoint, RejectCode};
use tokio::net::{TcpSocket, UdpSocket};

use crate::support::{ALL_SCHEMES, Running, assert_has, listen, listen_on, run};

#[tokio::test]
async fn an_srt_rejection_is_a_refusal() {
    let endpoint = Endpoint::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let _listener = endpoint.listen_with(|_| async { Err(RejectCode::FORBIDDEN) }).unwrap();
    let dial = run(&["dial", &format!("srt+yamux://{}", endpoint.local_addr()), "--json"]).await;
    dial.assert_failure(1, "refused by the peer with GATED (FORBIDDEN)");
    let refused =
        json!({"event": "refused", "transport": "srt", "code": 4103, "name": "GATED", "raw": 1403});
    assert_has(&dial.events()[0], &refused);
}

#[tokio::test]
async fn the_wrong_alpn_is_a_refusal() {
    let (mut listener, target) = listen("quic", &[]).await;
    let mut dialer = target.dial(&["--alpn", "other"]);
    let name = "PROTOCOL_NEGOTIATION_FAILED";
    listener.expect(json!({"event": "refused", "by": "local", "name": name})).await;
    dialer.expect(json!({"event": "refused", "name": "PROTOCOL_NEGOTIATION_FAILED"})).await;
    dialer.finish().await.assert_failure(1, "no common ALPN protocol");
}

#[tokio::test]
async fn the_wrong_pin_is_a_refusal_by_the_dialer() {
    for scheme in ["quic", "webtransport"] {
        let (mut listener, mut target) = listen(scheme, &[]).await;
        target.pin = Some("00".repeat(32));
        let mut dialer = target.dial(&[]);
        dialer.expect(json!({"event": "refused", "transport": scheme, "by": "local"})).await;
        dialer.finish().await.assert_failure(1, "certificate not trusted");
        listener.expect(json!({"event": "refused", "transport": scheme, "by": "remote"})).await;
    }
}

#[tokio::test]
async fn nobody_listens() {
    // Both stay bound, so that no other test can be given their ports.
    let silent = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (udp, tcp) = (silent.local_addr().unwrap(), deaf.local_addr().unwrap());

    for (address, cause) in [
        (format!("quic://{udp}"), "timed out"),
        (format!("/ip4/127.0.0.1/udp/{}/quic-v1", udp.port()), "the handshake with"),
        (format!("/ip4/127.0.0.1/udp/{}/quic-v1/webtransport", udp.port()), "timed out"),
        (format!("srt://{udp}?transtype=file&conntimeo=200"), "no answer from an SRT peer"),
        (format!("tcp+yamux://{tcp}"), "cannot connect to tcp+yamux://127.0.0.1:"),
    ] {
        run(&["dial", &address, "--insecure"]).await.assert_failure(1, cause);
    }
}

#[tokio::test]
async fn a_peer_that_dies_is_an_ending_by_the_network() {
    let url = |place: &str| format!("srt://{place}?transtype=file&peeridletimeo=1500");
    let (mut listener, target) = listen_on(&url("127.0.0.1:0"), &[]).await;
    let mut dialer = Running::start(&["dial", &url(&target.bound.to_string()), "--json"]);
    dialer.expect_connected().await;
    listener.child.kill().await.unwrap();

    dialer.expect(json!({"event": "closed", "by": "network", "code": 0, "raw": null})).await;
    dialer.finish().await.assert_failure(1, "closed by the network (timed out)");
}

#[tokio::test]
async fn a_busy_port_is_named_and_no_address_is_announced() {
    for scheme in ALL_SCHEMES {
        let (_holder, target) = listen(scheme, &[]).await;
        let second = run(&["listen", "tcp+yamux://127.0.0.1:0", &target.address()]).await;
        second.assert_failure(1, &format!("cannot listen on {scheme}://{}", target.bound));
        assert!(second.stderr.contains("in use") && second.stdout.is_empty(), "{second:?}");
    }
}
