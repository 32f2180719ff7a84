//! `closecode demo`

use serde_json::json;

use crate::support::{assert_has, run};

const IN_BOTH_SPACES: [&str; 9] = [
    "NONE",
    "PROTOCOL_NEGOTIATION_FAILED",
    "RESOURCE_ALLOCATION_FAILED",
    "REJECTED",
    "PROTOCOL_VIOLATION",
    "DIAL_CANCELED",
    "GARBAGE_COLLECTED",
    "SHUTDOWN",
    "GATED",
];

fn every_code() -> impl Iterator<Item = (&'static str, &'static str)> {
    let closes = IN_BOTH_SPACES.into_iter().chain(["CLOSE"]).map(|name| ("close", name));
    closes.chain(IN_BOTH_SPACES.map(|name| ("reset", name)))
}

#[tokio::test]
async fn every_code_arrives_on_every_transport_as_the_number_that_explain_gives() {
    let mut explained = run(&["explain", "--json"]).await.events();
    explained.extend(run(&["explain", "--stream", "--json"]).await.events());
    let mut events = run(&["demo", "--json"]).await.assert_success().events().into_iter();

    for (kind, name) in every_code() {
        let card = explained.iter().find(|card| card["kind"] == kind && card["name"] == name);
        for transport in ["quic", "yamux", "srt", "webtransport"] {
            let raw = card.unwrap()["wire"][transport]["raw"].as_u64().unwrap();
            let expected = json!({
                "event": "demo", "transport": transport, "kind": kind,
                "sent": name, "received": name, "raw": raw,
            });
            assert_has(&events.next().unwrap(), &expected);
        }
    }
    assert_eq!(events.next(), None);
}

#[tokio::test]
async fn the_table_has_a_row_for_every_code() {
    let demo = run(&["demo"]).await;
    let table = &demo.assert_success().stdout;
    let rows: Vec<Vec<_>> = table
        .lines()
        .filter(|line| line.starts_with(char::is_uppercase))
        .map(|line| line.split_whitespace().collect())
        .collect();

    let names: Vec<_> = rows.iter().map(|row| (row[0], row[1])).collect();
    assert_eq!(names, every_code().map(|(_, name)| (name, "same")).collect::<Vec<_>>());
    assert_eq!(rows[9], ["CLOSE", "same", "0x10ff", "0x10ff", "0x7", "0x10ff"]);
    assert!(table.contains("76 of 76 codes were read as sent"), "{table}");
    assert!(table.lines().all(|line| line.len() <= 80), "{table}");

    let readme = std::fs::read_to_string("../../README.md").unwrap();
    let excerpt = readme.split("```").find_map(|block| block.strip_prefix("text\n")).unwrap();
    for quoted in excerpt.lines().filter(|&line| line != "...") {
        assert!(table.lines().any(|line| line == quoted), "the README shows {quoted:?}");
    }
}

#[tokio::test]
async fn under_loss_the_relay_drops_and_tcp_is_said_to_have_had_none() {
    let demo = run(&["demo", "--json", "--loss", "30%", "--trials", "25"]).await;
    let [quic, yamux, srt, webtransport] = &demo.assert_success().events()[..] else {
        panic!("{demo:?}");
    };
    assert_has(yamux, &json!({"transport": "yamux", "loss": null, "dropped": null, "share": 1.0}));
    assert!(yamux["note"].as_str().unwrap().contains("no loss"), "{yamux}");

    let mut dropped = 0;
    for tally in [quic, srt, webtransport] {
        assert_has(tally, &json!({"event": "delivery", "loss": 0.3, "sent": 25, "misread": 0}));
        let arrived = tally["arrived"].as_f64().unwrap();
        assert!(arrived > 0.0 && tally["share"] == arrived / 25.0, "{tally}");
        dropped += tally["dropped"].as_u64().unwrap();
    }
    // At least 75 datagrams were sent, so chance alone fails this once in 10^11 runs.
    assert!(dropped > 0, "{demo:?}");
}

#[tokio::test]
async fn with_no_loss_all_arrive_and_with_total_loss_none() {
    for (loss, over_udp) in [("0", "2 of 2"), ("100%", "0 of 2")] {
        let demo = run(&["demo", "--loss", loss, "--trials", "2"]).await;
        let table = &demo.assert_success().stdout;
        let arrived: Vec<_> = (table.lines().skip(1).take(4))
            .map(|row| row.split("  ").filter(|cell| !cell.is_empty()).nth(3).unwrap().trim())
            .collect();
        assert_eq!(arrived, [over_udp, "2 of 2", over_udp, over_udp], "{table}");
        assert!(table.contains("yamux ran on TCP with no loss"), "{table}");
        assert!(table.lines().all(|line| line.len() <= 80), "{table}");
    }
}
