//! The forms of an address.

use serde_json::json;

use crate::support::{ALL_SCHEMES, Running, Target, address, listen, listen_on, run};

async fn assert_reaches(listen_place: &str, dial_host: &str, peer_prefix: &str) {
    for scheme in ALL_SCHEMES {
        let (mut listener, target) = listen_on(&address(scheme, listen_place), &[]).await;
        let place = format!("{dial_host}:{}", target.bound.port());
        let _dialer = target.dial_as(&place, &["--close", "close"]);
        let connected = listener.expect_connected().await;
        assert!(connected["peer"].as_str().unwrap().starts_with(peer_prefix), "{connected}");
        listener.expect_closed("remote", "CLOSE").await;
    }
}

#[tokio::test]
async fn host_names_resolve() {
    assert_reaches("localhost:0", "localhost", "127.0.0.1:").await;
}

#[tokio::test]
async fn ipv6_goes_in_brackets() {
    assert_reaches("[::1]:0", "[::1]", "[::1]:").await;
}

#[tokio::test]
async fn an_empty_host_listens_on_both_families() {
    assert_reaches(":0", "127.0.0.1", "127.0.0.1:").await;
    assert_reaches(":0", "[::1]", "[::1]:").await;
}

#[tokio::test]
async fn one_listener_serves_several_addresses() {
    let addresses = ALL_SCHEMES.map(|scheme| address(scheme, "127.0.0.1:0"));
    let addresses = addresses.each_ref().map(String::as_str);
    let mut listener =
        Running::start(&[&["--json", "listen", "--close=gated"], &addresses[..]].concat());
    for scheme in ALL_SCHEMES {
        let target = Target::announced_in(&listener.expect(json!({"event": "listening"})).await);
        assert!(target.address().starts_with(&format!("{scheme}://127.0.0.1:")));
        let mut dialer = target.dial(&[]);
        dialer.expect_connected().await;
        dialer.expect_closed("remote", "GATED").await;
    }
}

#[tokio::test]
async fn a_stream_id_keeps_its_hash_sign_and_options_go_on_after_it() {
    let (mut listener, target) =
        listen_on("srt://127.0.0.1:0?mode=listener&transtype=file", &[]).await;
    let url = format!("srt://{}/?streamid=#!::r=a+b%2Fc,m=publish&transtype=file", target.bound);
    run(&["dial", &url, "--close", "close"]).await.assert_success();
    listener.expect(json!({"event": "connected", "stream_id": "#!::r=a+b/c,m=publish"})).await;
}

#[tokio::test]
async fn quic_takes_another_alpn_and_any_certificate() {
    let (_listener, target) = listen("quic", &["--alpn", "other", "--close", "close"]).await;
    let dial = run(&["dial", &target.address(), "--insecure", "--alpn", "other"]).await;
    assert!(dial.assert_success().stdout.contains("closed by the peer with CLOSE"), "{dial:?}");
}
