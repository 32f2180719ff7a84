//! `--close` and `--reset`, from either side, on every transport.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{ALL_SCHEMES, Running, STREAM_SCHEMES, pair, transport_of};

const GATED: &[&str] = &["--close", "gated", "--message", "not on the list"];

async fn expect_gated(scheme: &str, closer: Running, reader: Running) {
    for (mut end, by) in [(closer, "local"), (reader, "remote")] {
        end.expect(json!({
            "event": "closed", "transport": transport_of(scheme), "by": by, "code": 4103,
            "name": "GATED", "raw": 4103, "message": "not on the list",
            "authenticated": matches!(scheme, "quic" | "webtransport"), "advice": "do_not_retry",
        }))
        .await;
        end.finish().await.assert_success();
    }
}

async fn expect_rejected(scheme: &str, resetter: &mut Running, reader: &mut Running) {
    for (end, by) in [(resetter, "local"), (reader, "remote")] {
        end.expect(json!({
            "event": "reset", "transport": transport_of(scheme), "by": by, "code": 3,
            "name": "REJECTED", "raw": if scheme == "webtransport" { 3 } else { 4099 },
        }))
        .await;
    }
}

#[tokio::test]
async fn the_listener_closes_with_a_message() {
    for scheme in ALL_SCHEMES {
        let (listener, dialer) = pair(scheme, GATED, &[]).await;
        expect_gated(scheme, listener, dialer).await;
    }
}

#[tokio::test]
async fn the_dialer_closes_with_a_message() {
    for scheme in ALL_SCHEMES {
        let (listener, dialer) = pair(scheme, &[], GATED).await;
        expect_gated(scheme, dialer, listener).await;
    }
}

#[tokio::test]
async fn after_delays_the_close() {
    for scheme in ALL_SCHEMES {
        let start = Instant::now();
        let (mut listener, _dialer) = pair(scheme, &[], &["--close=close", "--after=300ms"]).await;
        listener.expect_closed("remote", "CLOSE").await;
        assert!(start.elapsed() >= Duration::from_millis(300));
    }
}

#[tokio::test]
async fn what_is_unknown_is_null_and_not_missing() {
    for scheme in ALL_SCHEMES {
        let (_listener, mut dialer) = pair(scheme, &["--close", "0x10001"], &[]).await;
        dialer
            .expect(json!({"event": "closed", "code": 65537, "name": null, "message": null}))
            .await;
    }
}

#[tokio::test]
async fn the_listener_resets_and_the_connection_stays() {
    for scheme in STREAM_SCHEMES {
        let listening = ["--reset", "rate-limited", "--idle-timeout", "1s"];
        let (mut listener, mut dialer) = pair(scheme, &listening, &[]).await;
        expect_rejected(scheme, &mut listener, &mut dialer).await;
        dialer.expect_closed("remote", "GARBAGE_COLLECTED").await;
    }
}

#[tokio::test]
async fn the_dialer_resets_and_leaves() {
    for scheme in STREAM_SCHEMES {
        let (mut listener, mut dialer) = pair(scheme, &[], &["--reset", "3"]).await;
        expect_rejected(scheme, &mut dialer, &mut listener).await;
        for (mut end, by) in [(dialer, "local"), (listener, "remote")] {
            end.expect_closed(by, "CLOSE").await;
            end.finish().await.assert_success();
        }
    }
}
