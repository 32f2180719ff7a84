//! Runs each example, and reads what it prints.

mod monitored;

use std::time::Duration;

use tokio::{process::Command, time::timeout};

async fn output_of(program: &str) -> Vec<String> {
    let output = Command::new(program).kill_on_drop(true).output();
    let output = timeout(Duration::from_secs(30), output).await.expect("it hangs").unwrap();
    // A node that is wired up half-way would say so here.
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(Into::into).collect()
}

#[track_caller]
fn assert_each_contains(lines: &[String], expected: &[&str]) {
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    assert!(lines.iter().zip(expected).all(|(line, part)| line.contains(part)), "{lines:#?}");
}

#[tokio::test]
async fn before_gives_no_reason() {
    let lines = output_of(env!("CARGO_BIN_EXE_before")).await;
    assert_each_contains(&lines, &["/tcp/", "/quic-v1"]);
    assert!(!lines.concat().contains("GARBAGE_COLLECTED"));
}

#[tokio::test]
async fn after_gives_the_reason_on_both_transports() {
    let lines = output_of(env!("CARGO_BIN_EXE_after")).await;
    assert_each_contains(&lines, &["/tcp/", "/quic-v1"]);
    assert_each_contains(&lines, &["closed by the peer with GARBAGE_COLLECTED"; 2]);
}

#[test]
fn before_and_after_differ_in_five_lines() {
    let code = |source: &'static str| source.lines().filter(|line| !line.starts_with("//!"));
    let (before, after) = (include_str!("../before.rs"), include_str!("../after.rs"));
    let only_in = |one, other| code(one).filter(|line| code(other).all(|l| l != *line)).count();
    // Four are replaced, and one is added.
    assert_eq!((only_in(before, after), only_in(after, before)), (4, 5));
    assert_eq!(code(after).count(), code(before).count() + 1);
}

#[tokio::test]
async fn the_gatekeepers_client_backs_off_and_then_stays_away() {
    let full = "RESOURCE_ALLOCATION_FAILED; advice: back off";
    let gated = "GATED; advice: do not retry";
    let held = "not dialing again: connection closed by the peer with GATED";
    let lines = output_of(env!("CARGO_BIN_EXE_gatekeeper")).await;
    assert_each_contains(&lines, &[full, "attempt 1", full, "attempt 2", gated, held]);
}

#[tokio::test]
async fn the_services_codes_reach_its_client() {
    let lines = output_of(env!("CARGO_BIN_EXE_service")).await;
    assert_each_contains(&lines, &["peer: an equal", "pier: not in the dictionary", ": too long"]);
}

#[tokio::test]
async fn the_chain_nodes_peer_returns_then_redials_when_needed_and_then_stays_away() {
    let wrong_fork = r#"closed by the peer with WRONG_FORK: "this node follows /chain/2""#;
    let expected = [
        "connected",
        r#"closed by the peer with STILL_SYNCING: "catching up with the chain"; advice: back off"#,
        "coming back in ",
        "connected",
        r#"closed by the peer with SLOT_EXPIRED: "a slot lasts 500ms"; advice: redial when needed"#,
        "dialing, to submit a transaction",
        "connected",
        &format!("{wrong_fork}; advice: do not retry"),
        "staying away",
        "dialing, to submit a transaction",
        &format!("not dialed: connection {wrong_fork}"),
        "the node has stopped, and so have its tasks",
    ];
    assert_each_contains(&output_of(env!("CARGO_BIN_EXE_chain")).await, &expected);
}

#[tokio::test]
async fn the_metrics_node_serves_the_reasons_beside_libp2ps_own_metrics() {
    let page = timeout(monitored::TIME_LIMIT, async {
        let mut node = monitored::Node::start().await;
        node.receive_visitors().await;
        monitored::fetch(&node.host, "/metrics").await
    });
    let page = page.await.expect("it hangs");
    for sample in [
        r#"connections_closed_total{transport="quic",side="remote",code="SHUTDOWN"} 1"#,
        r#"connections_closed_total{transport="yamux",side="local",code="GATED"} 1"#,
        r#"connections_closed_total{transport="quic",side="remote",code="WRONG_FORK"} 1"#,
        "libp2p_swarm_connections_established_total{",
    ] {
        assert!(page.contains(sample), "{page}");
    }
}

#[tokio::test]
async fn the_js_libp2p_node_says_how_to_build_its_page() {
    let empty = tempfile::tempdir().unwrap();
    let mut node = Command::new(env!("CARGO_BIN_EXE_js-libp2p"));
    let output = node.env("CARGO_MANIFEST_DIR", empty.path()).kill_on_drop(true).output();
    let output = timeout(Duration::from_secs(30), output).await.expect("it hangs").unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert!(said.contains("npm ci") && said.contains("npm run build"), "{said}");
}
