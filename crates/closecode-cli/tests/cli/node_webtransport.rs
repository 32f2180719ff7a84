//! What only a multiaddr with `/webtransport` has. The rest is in `node`.

use serde_json::json;

use crate::{
    metrics::{Scraper, ending},
    node::{SAMPLE_KEY, WEBTRANSPORT, dial, listen},
    support::{Running, assert_has, in_time, run},
};

const QUIC: &str = "/ip4/127.0.0.1/udp/0/quic-v1";

/// The address without its hashes and id, and the hashes.
fn parts(address: &str) -> (&str, Vec<&str>) {
    let mut parts = address.split("/p2p/").next().unwrap().split("/certhash/");
    (parts.next().unwrap(), parts.collect())
}

#[tokio::test]
async fn quic_shares_the_port_in_either_order() {
    let both = [("quic", QUIC), ("webtransport", WEBTRANSPORT)];
    for order in [both, [both[1], both[0]]] {
        let mut listener =
            Running::start(&["listen", order[0].1, order[1].1, "--json", "--close", "gated"]);
        let mut peers = Vec::new();
        let mut addresses = Vec::new();
        for (transport, _) in order {
            let event =
                listener.expect(json!({"event": "listening", "transport": transport})).await;
            addresses.push((transport, event["addr"].as_str().unwrap().to_owned()));
        }
        let port = |index: usize| addresses[index].1.split('/').nth(4).unwrap();
        assert_eq!(port(0), port(1));
        for (transport, address) in addresses {
            let closed = dial(&address, &[]).await.expect_closed("remote", "GATED").await;
            assert_has(&closed, &json!({"transport": transport}));
            listener.expect(json!({"event": "connected", "transport": transport})).await;
            listener.expect_closed("local", "GATED").await;
            peers.push(closed["peer"].clone());
        }
        assert_eq!(peers[0], peers[1]);
    }
}

#[tokio::test]
async fn a_key_keeps_the_address_over_a_restart() {
    let (mut listener, before) = listen(WEBTRANSPORT, &["--key", SAMPLE_KEY]).await;
    let mut dialer = dial(&before, &[]).await;
    listener.expect_connected().await;
    in_time(listener.child.kill()).await.unwrap();

    let (place, hashes) = parts(&before);
    let (_listener, after) = listen(place, &["--key", SAMPLE_KEY]).await;
    // Once in 13 days, the second hash has just become the first.
    assert!(after == before || parts(&after).1[0] == hashes[1], "{before} and {after}");
    dial(&before, &[]).await;
    dialer.expect(json!({"event": "closed", "by": "network"})).await;
}

#[tokio::test]
async fn a_missing_or_wrong_certhash_is_named() {
    let (mut listener, address) = listen(WEBTRANSPORT, &[]).await;
    let (_other, other) = listen(WEBTRANSPORT, &[]).await;
    let (place, wrong) = (parts(&address).0, parts(&other).1[0]);
    for (address, cause) in [
        (place.to_owned(), "the address has no certhash"),
        (place.replace("/ip4/127.0.0.1", "/dns4/localhost"), "the address has no certhash"),
        (format!("{place}/certhash/{wrong}"), "none of the address's certhashes"),
    ] {
        let finished = run(&["dial", &address, "--json"]).await;
        finished.assert_failure(1, cause);
        let refused = |by| json!({"event": "refused", "transport": "webtransport", "by": by});
        assert_has(&finished.events()[0], &refused("local"));
        listener.expect(refused("remote")).await;
    }
}

#[tokio::test]
async fn a_session_at_another_path_is_refused_and_both_endings_are_counted() {
    let (mut listener, address) = listen(WEBTRANSPORT, &["--metrics", "127.0.0.1:0"]).await;
    let scraper = Scraper::of(&mut listener).await;
    let _dialer = dial(&address, &["--close", "gated"]).await;
    listener.expect_connected().await;
    listener.expect_closed("remote", "GATED").await;

    let name = "PROTOCOL_NEGOTIATION_FAILED";
    let url = format!("webtransport://127.0.0.1:{}/chat", address.split('/').nth(4).unwrap());
    run(&["dial", &url, "--insecure"]).await.assert_failure(1, name);
    listener.expect(json!({"event": "refused", "by": "local", "name": name})).await;

    let page = scraper.scrape().await;
    assert_eq!(page[&ending("connections_closed", "webtransport", "remote", "GATED")], 1.0);
    assert_eq!(page[&ending("connections_refused", "webtransport", "local", name)], 1.0);
}
