//! The JSON events with their fields and types, and the columns of the CSV.

use serde_json::Value;

use super::samples;

/// Each kind of event, and its fields as `path:type`. A `?` allows null, which some sample must
/// replace with a value. A `??` is for a field that no sample can fill.
const EVENTS: [(&str, &[&str]); 17] = [
    ("listening", &["addr:string transport:string certificate_sha256:string?"]),
    ("metrics", &["url:string"]),
    ("connected", &["transport:string peer:string peer_id:string? stream_id:string?"]),
    (
        "user_data",
        &["transport:string peer:string peer_id:string?? kind:integer timestamp:integer \
           text:string? hex:string"],
    ),
    (
        "reset",
        &["transport:string peer:string peer_id:string? by:string code:integer name:string? \
           raw:integer? authenticated:boolean advice:string"],
    ),
    ("closed", &[ENDING, "peer_id:string? message:string?"]),
    ("refused", &[ENDING, "peer_id:string?? message:string??"]),
    ("reconnecting", &["side:string pause_ms:integer reason:string"]),
    ("warning", &["text:string"]),
    (
        "link",
        &["side:string link:integer peer:string? weight:integer state:string by:string? \
           code:integer? name:string? raw:integer? transport_reason:string? message:string? \
           authenticated:boolean? reason:string?"],
    ),
    (
        "stats",
        &[
            STATISTICS,
            "packet_filter:string? cipher:string? sealed:boolean link:integer?? \
             link_state:string?? weight:integer??",
        ],
    ),
    ("link_stats", &[STATISTICS, OF_A_LINK]),
    (
        "ended",
        &["ok:boolean by:string side:string? code:integer? name:string? raw:integer? \
           reason:string bytes:integer packets_dropped:integer cut_off:boolean"],
    ),
    (
        "explain",
        &[
            "kind:string code:integer name:string? alias:string? range:string meaning:string \
             advice:string",
            "wire:object? wire/quic:object wire/yamux:object wire/srt:object \
             wire/webtransport:object wire/srt_rejection:object? wire/webtransport_refusal:object?",
            "wire/quic/raw:integer wire/quic/text:string wire/yamux/raw:integer \
             wire/yamux/text:string wire/srt/raw:integer wire/srt/text:string \
             wire/srt_rejection/raw:integer wire/srt_rejection/text:string \
             wire/webtransport/raw:integer wire/webtransport/text:string \
             wire/webtransport_refusal/raw:integer wire/webtransport_refusal/text:string",
            "from:object? from/transport:string from/carrier:string from/raw:integer \
             from/name:string? from/note:string?",
        ],
    ),
    (
        "demo",
        &["transport:string kind:string sent:string received:string? raw:integer? \
           problem:string??"],
    ),
    (
        "delivery",
        &["transport:string loss:number? within_ms:integer sent:integer arrived:integer \
           misread:integer share:number datagrams:integer? dropped:integer? note:string?"],
    ),
    ("completions", &["shell:string script:string"]),
];

const ENDING: &str = "transport:string peer:string? by:string code:integer name:string? \
    raw:integer? authenticated:boolean advice:string transport_reason:string?";

/// In the order of the CSV's columns, which `OF_A_LINK` continues.
const STATISTICS: &str = "time:number side:string peer:string rtt_ms:number? latency_ms:number? \
    key_bits:integer? packets_sent:integer bytes_sent:integer packets_retransmitted:integer \
    bytes_retransmitted:integer packets_reported_lost:integer packets_expired:integer \
    bytes_acknowledged:integer packets_received:integer bytes_received:integer \
    packets_received_again:integer packets_lost:integer packets_dropped:integer \
    packets_duplicate:integer packets_undecryptable:integer naks_sent:integer \
    naks_received:integer link_capacity:integer pacing_rate:integer packets_in_flight:integer \
    peer_window:integer send_buffer_bytes:integer receive_buffer_bytes:integer \
    parity_packets_sent:integer parity_packets_received:integer packets_rebuilt:integer \
    packets_unauthentic:integer";
const OF_A_LINK: &str = "packet_filter:string?? cipher:string? sealed:boolean link:integer \
    link_state:string weight:integer";

fn fields<'a>(lists: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    let all = lists.iter().flat_map(|list| list.split_whitespace());
    all.map(|field| field.split_once(':').unwrap()).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// What is wrong with one field, over all events of its kind.
fn fault(events: &[&Value], path: &str, pinned: &str) -> Option<String> {
    let expected = pinned.trim_end_matches('?');
    let pointer = format!("/{path}");
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let mut is_filled = false;
    // A parent that is null or missing is judged by its own entry.
    for object in events.iter().filter_map(|event| event.pointer(parent)?.as_object()) {
        match object.get(name).map_or("missing", type_of) {
            found if found == expected => is_filled = true,
            "null" if pinned.ends_with('?') => {}
            found => return Some(format!("is {found}, not {pinned}")),
        }
    }
    (!is_filled && !pinned.ends_with("??")).then(|| "has a value in no sample".to_owned())
}

#[tokio::test]
async fn every_event_keeps_its_fields_and_their_types() {
    let samples = samples::events().await;
    let mut faults = Vec::from_iter(fault(&Vec::from_iter(&samples), "time", "number"));
    for (kind, lists) in EVENTS {
        let events: Vec<_> = samples.iter().filter(|event| event["event"] == kind).collect();
        for (path, pinned) in fields(lists) {
            faults.extend(fault(&events, path, pinned).map(|it| format!("{kind}: {path} {it}")));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn the_csv_keeps_its_columns_in_their_places() {
    let csv = samples::csv().await;
    let mut rows = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let (heading, of_a_link) = (rows.next().unwrap(), rows.next_back().unwrap());
    for (column, (name, pinned)) in fields(&[STATISTICS, OF_A_LINK]).into_iter().enumerate() {
        assert_eq!(heading.get(column), Some(&name), "column {column}");
        let found = match of_a_link[column] {
            "" if pinned.ends_with('?') => continue,
            "" => "null",
            cell => serde_json::from_str(cell).map_or("string", |value| type_of(&value)),
        };
        assert_eq!(found, pinned.trim_end_matches('?'), "{name} in {csv}");
    }
}
