//! Text for people, help, and outputs that cannot be written.

use serde_json::json;

use crate::support::{Finished, Running, command, listen, run};

const UNRULY: &str = "a\x1b[2J\nb\u{85}\u{2028}c";
const ESCAPED: &str = r#""a\u{1b}[2J\nb\u{85}\u{2028}c""#;

#[tokio::test]
async fn a_peers_text_is_escaped_for_people() {
    let mut listener = Running::start(&["listen", "srt+yamux://127.0.0.1:0", "--once"]);
    let line = listener.line().await;
    let url = format!("{}?streamid={UNRULY}", line.strip_prefix("listening on ").unwrap());
    run(&["dial", &url, "--close", "gated", "--message", UNRULY]).await.assert_success();

    let connected = listener.line().await;
    assert!(connected.ends_with(&format!(": connected with stream id {ESCAPED}")), "{connected}");
    let closed = listener.line().await;
    let expected = format!("closed by the peer with GATED: {ESCAPED}; advice: do not retry");
    assert!(closed.starts_with("srt 127.0.0.1:") && closed.ends_with(&expected), "{closed}");
}

#[tokio::test]
async fn a_peers_text_stays_on_one_json_line_and_arrives_whole() {
    let (_listener, target) = listen("quic", &["--close", "none", "--message", UNRULY]).await;
    let mut dialer = target.dial(&[]);
    dialer.expect_connected().await;
    let line = dialer.line().await;
    assert!(line.chars().all(|c| c.is_ascii() && !c.is_control()), "{line:?}");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap()["message"], json!(UNRULY));
}

#[tokio::test]
async fn a_quic_listener_shows_the_hash_to_pin() {
    let mut listener = Running::start(&["listen", "quic://127.0.0.1:0"]);
    let line = listener.line().await;
    let words: Vec<_> = line.split(' ').collect();
    run(&["dial", words[2], "--pin", words[6], "--close", "none"]).await.assert_success();
}

#[tokio::test]
async fn every_help_has_examples() {
    for name in ["", "demo", "explain", "listen", "dial"] {
        let args: Vec<_> = name.split_terminator(' ').chain(["--help"]).collect();
        let help = run(&args).await;
        let examples = format!("Examples:\n  closecode {name}");
        assert!(help.assert_success().stdout.contains(&examples), "{help:?}");
    }
}

#[tokio::test]
async fn a_closed_pipe_ends_every_command_quietly() {
    for args in [&["explain"][..], &["demo", "--json"], &["listen", "quic://127.0.0.1:0"], &["-h"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Finished::of(command(args).stdout(writer).spawn().unwrap()).await.assert_success();
    }
}

#[tokio::test]
async fn a_listener_that_loses_its_output_tells_its_peers() {
    let (listener, target) = listen("tcp+yamux", &[]).await;
    let listener = listener.close_output();
    let mut dialer = target.dial(&[]);
    dialer.expect_connected().await;
    dialer.expect_closed("remote", "SHUTDOWN").await;
    Finished::of(listener).await.assert_success();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_fails_the_job() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let finished = Finished::of(command(&["explain"]).stdout(full).spawn().unwrap()).await;
    finished.assert_failure(1, "cannot write to standard output");
}
