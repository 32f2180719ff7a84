//! Text for people, help, and outputs that cannot be written.

use crate::support::{Finished, Running, command, listen, run};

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
