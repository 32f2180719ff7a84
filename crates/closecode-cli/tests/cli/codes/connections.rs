//! An application's codes between `listen` and `dial`.

use serde_json::json;
use srt_socket::{Config, Endpoint, RejectCode};

use super::{CODES, with_codes};
use crate::{
    metrics::{Scraper, ending},
    support::{Running, assert_has, run},
};

/// Those with streams come first.
const ADDRESSES: [(&str, &str); 9] = [
    ("yamux", "/ip4/127.0.0.1/tcp/0"),
    ("quic", "/ip4/127.0.0.1/udp/0/quic-v1"),
    ("srt", "/ip4/127.0.0.1/udp/0/srt"),
    ("webtransport", "/ip4/127.0.0.1/udp/0/quic-v1/webtransport"),
    ("quic", "quic://127.0.0.1:0"),
    ("yamux", "tcp+yamux://127.0.0.1:0"),
    ("srt", "srt+yamux://127.0.0.1:0"),
    ("webtransport", "webtransport://127.0.0.1:0"),
    ("srt", "srt://127.0.0.1:0"),
];
const WITH_STREAMS: usize = 8;

async fn listen(address: &str, options: &str) -> (Running, String) {
    crate::node::listen(address, &with_codes(options)).await
}

async fn dial(address: &str, options: &[&str]) -> Running {
    let mut dialer =
        Running::start(&[&["dial", address, "--json", "--insecure"], options].concat());
    dialer.expect_connected().await;
    dialer
}

#[tokio::test]
async fn a_close_is_read_and_counted_by_name_and_without_the_file_it_is_a_number() {
    for (transport, address) in ADDRESSES {
        let (mut listener, bound) =
            listen(address, "--close Wrong-Fork --metrics 127.0.0.1:0").await;
        let scraper = Scraper::of(&mut listener).await;
        let closes = ending("connections_closed", transport, "local", "WRONG_FORK");
        assert_eq!(scraper.scrape().await[&closes], 0.0, "{address}");

        let named = json!({"code": 0x10001, "name": "WRONG_FORK", "advice": "do_not_retry"});
        let unnamed = json!({"code": 0x10001, "name": null, "advice": "none_given"});
        for (options, expected) in [(&CODES[..], &named), (&[], &unnamed)] {
            let mut dialer = dial(&bound, options).await;
            assert_has(&dialer.expect(json!({"event": "closed", "by": "remote"})).await, expected);
            dialer.finish().await.assert_success();
            listener.expect_connected().await;
            assert_has(&listener.expect_closed("local", "WRONG_FORK").await, &named);
        }
        assert_eq!(scraper.scrape().await[&closes], 2.0, "{address}");

        let told = run(&with_codes(&format!("dial {bound} --insecure"))).await;
        let words = "closed by the peer with WRONG_FORK; advice: do not retry\n";
        assert!(told.assert_success().stdout.ends_with(words), "{told:?}");
    }
}

#[tokio::test]
async fn a_dialer_closes_by_name() {
    for (_, address) in ADDRESSES {
        let (mut listener, bound) = listen(address, "--once").await;
        let mut dialer = dial(&bound, &with_codes("--close syncing")).await;
        dialer.expect_closed("local", "SYNCING").await;
        listener.expect_connected().await;
        assert_has(
            &listener.expect_closed("remote", "SYNCING").await,
            &json!({"advice": "back_off"}),
        );
    }
}

#[tokio::test]
async fn reset_and_wide_codes_are_read_and_counted_by_name() {
    let reset = json!({"name": "BAD_REQUEST", "code": 128, "advice": "do_not_retry"});
    let wide = json!({"name": "PRUNED", "code": 9, "raw": 0x20000, "advice": "do_not_retry"});
    for (transport, address) in &ADDRESSES[..WITH_STREAMS] {
        for (expected, unnamed) in [(&reset, None), (&wide, Some("CODE_OUT_OF_RANGE"))] {
            let name = expected["name"].as_str().unwrap();
            let options = format!("--reset {name} --metrics 127.0.0.1:0");
            let (mut listener, bound) = listen(address, &options).await;
            let scraper = Scraper::of(&mut listener).await;
            let resets = ending("streams_reset", transport, "local", name);
            assert_eq!(scraper.scrape().await[&resets], 0.0, "{address}");

            let mut dialer = dial(&bound, &CODES).await;
            assert_has(&dialer.expect(json!({"event": "reset", "by": "remote"})).await, expected);
            listener.expect_connected().await;
            listener.expect(json!({"event": "reset", "by": "local", "name": name})).await;
            assert_eq!(scraper.scrape().await[&resets], 1.0, "{address}");
            dial(&bound, &[]).await.expect(json!({"event": "reset", "name": unnamed})).await;
        }
    }
}

#[tokio::test]
async fn a_scoped_code_is_that_of_the_streams_protocol() {
    for (protocol, typed, code, name) in [
        ("/blocks/1", "not-found", 130, Some("NOT_FOUND")),
        ("/state/1", "not-found", 131, Some("NOT_FOUND")),
        ("/state/1", "130", 130, Some("STALE")),
        ("/state/1", "0x20000", 9, Some("PRUNED")),
        ("/other/1", "130", 130, None),
    ] {
        let options = format!("--reset {typed} --protocol {protocol}");
        let (_listener, bound) = listen(ADDRESSES[0].1, &options).await;
        let mut dialer = dial(&bound, &with_codes(&format!("--protocol {protocol}"))).await;
        dialer.expect(json!({"event": "reset", "code": code, "name": name})).await;
    }

    let (_listener, bound) = listen("tcp+yamux://127.0.0.1:0", "--reset stale").await;
    dial(&bound, &CODES).await.expect(json!({"event": "reset", "code": 130, "name": null})).await;
}

#[tokio::test]
async fn the_resets_of_a_nodes_protocols_start_at_zero() {
    let options = "--protocol /other/1 --metrics 127.0.0.1:0";
    let (mut listener, _) = listen(ADDRESSES[0].1, options).await;
    let page = Scraper::of(&mut listener).await.scrape().await;
    for protocol in ["/other/1", "/ipfs/id/1.0.0", "/ipfs/id/push/1.0.0", "/ipfs/ping/1.0.0"] {
        let labels = format!(r#"protocol="{protocol}",side="remote",code="BAD_REQUEST""#);
        let series = format!("libp2p_closecode_protocol_streams_reset_total{{{labels}}}");
        assert_eq!(page.get(&series), Some(&0.0), "{series}");
    }
}

#[tokio::test]
async fn a_name_that_cannot_be_sent_is_bad_usage() {
    for (line, cause) in [
        ("quic://127.0.0.1:0 --close wrong-frok", "did you mean WRONG_FORK?"),
        ("quic://127.0.0.1:0 --reset prunned", "did you mean PRUNED?"),
        ("quic://127.0.0.1:0 --close gatd", "did you mean GATED?"),
        ("quic://127.0.0.1:0 --close pruned", "PRUNED (wide code 0x20000, line 33) needs --reset"),
        (
            "quic://127.0.0.1:0 --reset syncing",
            "SYNCING (close code 0x10002, line 8) needs --close",
        ),
        ("quic://127.0.0.1:0 --close 7", "is only ever read"),
        ("quic://127.0.0.1:0 --reset 0x20001", "from 0 to 255"),
        ("quic://127.0.0.1:0 --reset not-found", "have the same name; give the number"),
        ("quic://127.0.0.1:0 --close wrong-fork --nonesuch", "'--nonesuch'"),
        ("/ip4/127.0.0.1/tcp/0 --reset stale --protocol /blocks/1", "is no code of /blocks/1"),
    ] {
        run(&with_codes(&format!("listen {line}"))).await.assert_failure(2, cause);
    }
}

#[tokio::test]
async fn a_rejected_srt_handshake_has_the_name_and_the_meaning() {
    let endpoint = Endpoint::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let reject = |_| async { Err::<Config, _>(RejectCode::new(0x10001)) };
    let listener = endpoint.listen_with(reject).unwrap();
    let url = format!("srt://{}", listener.local_addr());
    let words =
        r#"refused by the peer with WRONG_FORK; WRONG_FORK is "the peer follows another chain""#;

    let refused = run(&with_codes(&format!("dial {url} --json"))).await;
    refused.assert_failure(1, words);
    let fields = json!({"event": "refused", "name": "WRONG_FORK", "advice": "do_not_retry"});
    assert_has(&refused.events()[0], &fields);

    let gave_up = run(&with_codes(&format!("pipe {url} - --reconnect"))).await;
    assert_eq!(gave_up.status, Some(1));
    assert!(gave_up.stderr.trim_end().ends_with(words), "{gave_up:?}");
}
