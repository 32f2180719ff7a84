//! `--deny`, `--max-connections` and `--idle-timeout`.

use crate::support::{ALL_SCHEMES, listen, pair};

#[tokio::test]
async fn a_denied_address_reads_gated() {
    for scheme in ALL_SCHEMES {
        let listening = ["--deny", "127.0.0.9", "--deny", "127.0.0.1", "--close", "none"];
        let (mut listener, mut dialer) = pair(scheme, &listening, &[]).await;
        listener.expect_closed("local", "GATED").await;
        dialer.expect_closed("remote", "GATED").await;
        dialer.finish().await.assert_success();
    }
}

#[tokio::test]
async fn other_addresses_and_ports_are_let_in() {
    let listening = ["--deny", "127.0.0.9", "--deny", "127.0.0.1:1", "--close", "close"];
    let (_listener, mut dialer) = pair("tcp+yamux", &listening, &[]).await;
    dialer.expect_closed("remote", "CLOSE").await;
}

#[tokio::test]
async fn one_connection_too_many_is_turned_away() {
    for scheme in ALL_SCHEMES {
        let (mut listener, target) = listen(scheme, &["--max-connections", "1"]).await;
        let _first = target.dial(&[]);
        listener.expect_connected().await;

        let mut second = target.dial(&[]);
        second.expect_connected().await;
        second.expect_closed("remote", "RESOURCE_ALLOCATION_FAILED").await;
        let peer = listener.expect_connected().await["peer"].take();
        let closed = listener.expect_closed("local", "RESOURCE_ALLOCATION_FAILED").await;
        assert_eq!(closed["peer"], peer);
    }
}

#[tokio::test]
async fn a_connection_that_has_ended_frees_its_place() {
    for scheme in ALL_SCHEMES {
        let (mut listener, target) = listen(scheme, &["--max-connections", "1"]).await;
        for _ in 0..2 {
            let _dialer = target.dial(&["--close", "close"]);
            listener.expect_connected().await;
            listener.expect_closed("remote", "CLOSE").await;
        }
    }
}

#[tokio::test]
async fn an_idle_connection_is_collected() {
    for scheme in ALL_SCHEMES {
        let (mut listener, mut dialer) = pair(scheme, &["--idle-timeout", "200ms"], &[]).await;
        listener.expect_closed("local", "GARBAGE_COLLECTED").await;
        dialer.expect_closed("remote", "GARBAGE_COLLECTED").await;
        dialer.finish().await.assert_success();
    }
}

#[tokio::test]
async fn an_srt_callers_latency_does_not_grow_its_buffer() {
    let (_listener, target) = crate::support::listen_on("srt://127.0.0.1:0", &[]).await;
    crate::support::fill_receive_buffer(target.bound).await;
}
