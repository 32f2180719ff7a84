//! `closecode explain`

use closecode::{CloseCode, Connection as _, ResetCode};
use closecode_yamux::{Config, Connection, Role};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::compat::TokioAsyncReadCompatExt;

use crate::support::{assert_has, in_time, run};

async fn explain(line: &str) -> Vec<Value> {
    let args: Vec<_> = ["explain", "--json"].into_iter().chain(line.split_whitespace()).collect();
    run(&args).await.assert_success().events()
}

#[tokio::test]
async fn every_spelling_gives_the_same_card() {
    let expected = json!({
        "event": "explain", "kind": "close", "code": 4098, "name": "REJECTED",
        "alias": "RATE_LIMITED", "range": "libp2p", "advice": "back_off",
        "meaning": CloseCode::REJECTED.description(), "from": null,
    });
    for spelling in ["REJECTED", "Rate-Limited", "4098", "0x1002"] {
        assert_has(&explain(spelling).await[0], &expected);
    }
}

#[tokio::test]
async fn a_card_for_people_has_the_wire_forms() {
    let card = run(&["explain", "gated"]).await;
    for text in [
        "close code GATED",
        "do not retry",
        "CONNECTION_CLOSE 0x1007 (4103)",
        "GoAway 0x1007",
        "SHUTDOWN 0x1007",
        "handshake rejection 1403 (FORBIDDEN)",
        "CLOSE_WEBTRANSPORT_SESSION 0x1007",
        "HTTP status 403",
    ] {
        assert!(card.assert_success().stdout.contains(text), "no {text:?} in {card:?}");
    }
}

#[tokio::test]
async fn numbers_without_a_name_get_their_range() {
    let unsendable = json!({"name": null, "range": "transport", "wire": null});
    assert_has(&explain("7").await[0], &unsendable);
    let own = &explain("200 --stream").await[0];
    assert_has(own, &json!({"kind": "reset", "name": null, "range": "application"}));
    assert_eq!(own["wire"]["quic"]["raw"], 0x100C8);
}

#[tokio::test]
async fn without_a_code_it_lists_the_space() {
    let closes: Vec<_> = CloseCode::NAMED.iter().map(ToString::to_string).collect();
    let resets: Vec<_> = ResetCode::NAMED.iter().map(ToString::to_string).collect();
    for (args, names) in [(&["explain"][..], closes), (&["explain", "--stream"], resets)] {
        let list = run(args).await;
        let rows: Vec<_> = list.assert_success().stdout.lines().skip(1).collect();
        assert_eq!(rows.len(), names.len());
        assert!(rows.iter().zip(&names).all(|(row, name)| row.contains(name)), "{list:?}");
    }
}

#[tokio::test]
async fn raw_numbers_read_as_shared_codes() {
    for (line, name, note) in [
        ("0 --from quic", json!("NONE"), "rust-libp2p"),
        ("1 --from quic", json!(null), "go-libp2p"),
        ("2 --from quic", json!(null), "CONNECTION_REFUSED"),
        ("100 --from srt", json!(null), "transmission interrupted"),
        ("101 --from srt", json!(null), "configuration error"),
        ("102 --from srt", json!(null), "the application defines"),
        ("0x47415445 --from quic", json!(null), "gated"),
        ("0x100000000 --from quic", json!("CODE_OUT_OF_RANGE"), ""),
        ("1 --from yamux", json!("PROTOCOL_VIOLATION"), "protocol error"),
        ("2 --from yamux", json!(null), "internal error"),
        ("4099 --from yamux", json!("PROTOCOL_VIOLATION"), ""),
        ("4099 --from yamux --stream", json!("REJECTED"), ""),
        ("0x1000 --from srt --stream", json!("PROTOCOL_NEGOTIATION_FAILED"), ""),
        ("8 --from webtransport --stream", json!("GATED"), ""),
        ("256 --from webtransport --stream", json!("CODE_OUT_OF_RANGE"), ""),
        ("0x52e4a40fa8e3 --from webtransport --stream", json!("GATED"), ""),
        ("0x1007 --from webtransport", json!("GATED"), ""),
        ("403 --from webtransport", json!("GATED"), ""),
        ("0x10100 --from quic --stream", json!("CODE_OUT_OF_RANGE"), "wide code"),
    ] {
        let card = &explain(line).await[0];
        assert_eq!(card["name"], name, "{line}");
        assert!(card["from"]["note"].as_str().unwrap_or_default().contains(note), "{card}");
    }
}

#[tokio::test]
async fn a_go_away_is_explained_as_the_adapter_reads_it() {
    for raw in [0_u32, 1, 2, 3, 0x1007, u32::MAX] {
        let (near, mut far) = tokio::io::duplex(64);
        let adapter = Connection::new(near.compat(), Role::Client, Config::default());
        far.write_all(&[&[0, 3, 0, 0, 0, 0, 0, 0], &raw.to_be_bytes()[..]].concat()).await.unwrap();
        let read = in_time(adapter.closed()).await.code();
        assert_eq!(explain(&format!("{raw} --from yamux")).await[0]["code"], read.value());
    }
}

#[tokio::test]
async fn srt_has_two_sets_of_numbers_and_names() {
    for (typed, expected) in [
        ("5", &["SHUTDOWN 5 RESOURCE_ALLOCATION_FAILED", "handshake rejection 5 REJECTED"][..]),
        ("1403", &["SHUTDOWN 1403 -", "handshake rejection 1403 GATED"]),
        ("0xffffffff", &["SHUTDOWN 4294967295 -"]),
        ("api", &["SHUTDOWN 7 CLOSE"]),
        ("forbidden", &["handshake rejection 1403 GATED"]),
        ("rogue", &["SHUTDOWN 4 PROTOCOL_VIOLATION", "handshake rejection 4 PROTOCOL_VIOLATION"]),
        ("SRT_CLS_ROGUE", &["SHUTDOWN 4 PROTOCOL_VIOLATION"]),
        ("SRT_REJ_BADSECRET", &["handshake rejection 10 NONE"]),
        ("SRT_REJX_FALLBACK", &["handshake rejection 1000 NONE"]),
    ] {
        let cards = explain(&format!("{typed} --from srt")).await;
        let readings = cards.iter().map(|card| {
            let (from, name) = (&card["from"], card["name"].as_str().unwrap_or("-"));
            format!("{} {} {name}", from["carrier"].as_str().unwrap(), from["raw"])
        });
        assert_eq!(readings.collect::<Vec<_>>(), expected);
    }
}
