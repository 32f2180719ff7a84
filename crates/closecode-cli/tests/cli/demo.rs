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
        for transport in ["quic", "yamux", "srt"] {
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
    assert_eq!(names, every_code().map(|(_, name)| (name, name)).collect::<Vec<_>>());
    assert_eq!(rows[9], ["CLOSE", "CLOSE", "0x10ff", "0x10ff", "0x7"]);
    assert!(table.contains("57 of 57 codes were read as sent"), "{table}");
    assert!(table.lines().all(|line| line.len() <= 80), "{table}");
}
