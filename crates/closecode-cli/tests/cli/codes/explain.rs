//! `explain --codes`

use std::fs;

use serde_json::{Value, json};

use super::with_codes;
use crate::support::{assert_has, run};

async fn explain(line: &str) -> Vec<Value> {
    run(&with_codes(&format!("explain --json {line}"))).await.assert_success().events()
}

#[tokio::test]
async fn a_code_is_found_by_name_number_and_wire_value() {
    let close = json!({
        "kind": "close", "code": 0x10001, "name": "WRONG_FORK", "range": "application",
        "meaning": "the peer follows another chain", "advice": "do_not_retry",
    });
    let reset = json!({"kind": "reset", "code": 128, "name": "BAD_REQUEST"});
    let wide = json!({"kind": "wide", "code": 0x20000, "name": "PRUNED", "advice": "do_not_retry"});
    for (line, count, expected) in [
        ("wrong-fork", 1, &close),
        ("65537", 1, &close),
        ("0x10001 --from quic", 1, &close),
        ("0x10001 --from srt", 2, &close),
        ("bad_request --stream", 1, &reset),
        ("0x10080 --stream --from yamux", 1, &reset),
        ("128 --stream --from webtransport", 1, &reset),
        ("Pruned --stream", 1, &wide),
        ("0x20000 --stream", 1, &wide),
        ("0x20000 --stream --from quic", 1, &wide),
        ("0x20000 --stream --from webtransport", 1, &wide),
    ] {
        let cards = explain(line).await;
        assert_eq!(cards.len(), count, "{line}");
        cards.iter().for_each(|card| assert_has(card, expected));
    }
}

#[tokio::test]
async fn each_protocol_of_a_number_or_a_name_has_a_card() {
    let by_number = json!([[130, "NOT_FOUND", "/blocks/1"], [130, "STALE", "/state/1"]]);
    let by_name = json!([[130, "NOT_FOUND", "/blocks/1"], [131, "NOT_FOUND", "/state/1"]]);
    for (code, expected) in
        [("130", &by_number), ("0x10082 --from quic", &by_number), ("not-found", &by_name)]
    {
        let cards = explain(&format!("--stream {code}")).await.into_iter();
        let found: Value =
            cards.map(|it| json!([it["code"], it["name"], it["protocol"]])).collect();
        assert_eq!(found, *expected);
    }
}

#[tokio::test]
async fn people_get_them_in_the_lists_and_on_cards() {
    for (line, words) in [
        ("explain", "0x10001 (65537) WRONG_FORK do not retry the peer follows another chain"),
        ("explain --stream", "130 STALE /state/1 none given"),
        ("explain --stream", "0x20000 (131072) PRUNED any do not retry"),
        (
            "explain --stream stale",
            "reset code STALE number 130 range application protocol /state/1",
        ),
    ] {
        let text = run(&with_codes(line)).await.assert_success().stdout.clone();
        assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains(words), "{text}");
    }
}

#[tokio::test]
async fn a_name_in_the_wrong_place_gets_directions() {
    for (line, cause) in [
        ("explain wrong-frok", "did you mean WRONG_FORK?"),
        ("explain wrong-fork --stream", "leave out --stream"),
        ("explain pruned", "add --stream"),
        ("explain wrong-fork --from srt", "leave out --from"),
        ("explain pruned --stream --from quic", "leave out --from"),
    ] {
        run(&with_codes(line)).await.assert_failure(2, cause);
    }
}

#[tokio::test]
async fn a_name_that_srt_has_too_comes_with_a_warning() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "[[close]]\ncode = 0x10403\nname = 'FORBIDDEN'").unwrap();
    let start = ["explain", "forbidden", "--json", "--codes", file.path().to_str().unwrap()];
    for (from, name, hint) in
        [(&[][..], "FORBIDDEN", "add --from srt"), (&["--from=srt"], "GATED", "leave out --from")]
    {
        let events = run(&[&start[..], from].concat()).await.assert_success().events();
        assert_eq!([&events[0]["name"], &events[1]["event"]], [name, "warning"]);
        assert!(events[1]["text"].as_str().unwrap().ends_with(hint), "{events:?}");
    }
}
