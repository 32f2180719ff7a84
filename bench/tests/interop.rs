//! Every role of the benchmark starts and verifies what it receives. Nothing here is timed.

use std::process::{Command, Output};

fn smoke(arguments: &str) -> Output {
    // The wire's namespaces need root, or a user namespace.
    let mut command = Command::new("unshare");
    command.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
    command.arg(env!("CARGO_BIN_EXE_closecode-bench"));
    command.arg("--smoke").args(arguments.split(' ')).output().unwrap()
}

/// A trial in which nothing was verified fails the run, so a peer with a row has done its work.
#[track_caller]
fn assert_runs(arguments: &str, peers: &[&str]) {
    let output = smoke(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tables = String::from_utf8(output.stdout).unwrap();
    for peer in peers {
        assert!(tables.contains(&format!("\n| {peer} ")), "no row for {peer} in:\n{tables}");
    }
}

/// Needs the `closecode` command, which testing the whole workspace builds.
#[test]
fn bulk() {
    let ours = ["ours", "ours-c", "ours-aes", "ours-unbatched", "ours-pipe", "ours-to-libsrt"];
    let others = ["libsrt", "libsrt-large", "libsrt-to-ours", "udp"];
    assert_runs("bulk", &[&ours[..], &others].concat());
}

#[test]
fn wire() {
    let pipes = ["ours-pipe", "ours-pipe-aes"];
    assert_runs("wire", &[&["ours", "ours-aes", "ours-c", "libsrt", "udp"][..], &pipes].concat());
}

#[test]
fn fan_out() {
    assert_runs("fan-out", &["ours", "ours-aes", "ours-c", "ours-pipe", "libsrt", "udp"]);
}

#[test]
fn live() {
    assert_runs("live", &["ours", "ours-c", "libsrt", "libsrt-large", "srt-tokio"]);
}

#[test]
fn crowd() {
    assert_runs("crowd", &["ours", "libsrt", "libsrt-small", "srt-tokio"]);
    assert_runs("crowd --connections 3 --only ours", &["ours"]);
}

#[test]
fn workers() {
    assert_runs("workers", &["ours", "ours-2-workers"]);
}

#[test]
fn idle() {
    assert_runs("idle", &["ours", "libsrt", "libsrt-small"]);
}

#[test]
fn ping() {
    assert_runs("ping", &["ours", "libsrt", "libsrt-large", "quinn"]);
}

#[test]
fn lossy() {
    assert_runs("lossy", &["ours", "libsrt", "libsrt-large", "libsrt-eager"]);
}

#[test]
fn adapters() {
    let mut peers = vec!["quinn", "ours-quic", "yamux", "ours-yamux"];
    if cfg!(feature = "libp2p") {
        peers.extend(["libp2p-tcp", "ours-libp2p-tcp", "libp2p-quic", "ours-libp2p-quic"]);
    }
    assert_runs("adapters", &peers);
}

#[test]
fn an_unknown_peer_fails_with_the_known_ones() {
    let output = smoke("ping --only nobody");
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success());
    assert!(complaint.contains("\"nobody\"") && complaint.contains("\"quinn\""), "{complaint}");
}
