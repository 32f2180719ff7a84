//! Text for people, help, and outputs that cannot be written.

use crate::support::{Finished, Running, command, run};

#[tokio::test]
async fn a_quic_listener_shows_the_hash_to_pin() {
    let mut listener = Running::start(&["listen", "quic://127.0.0.1:0"]);
    let line = listener.line().await;
    let words: Vec<_> = line.split(' ').collect();
    run(&["dial", words[2], "--pin", words[6], "--close", "none"]).await.assert_success();
}

#[tokio::test]
async fn every_help_has_examples() {
    for name in ["", "demo", "explain", "listen", "dial", "pipe", "completions"] {
        let args: Vec<_> = name.split_terminator(' ').chain(["--help"]).collect();
        let help = run(&args).await;
        let examples = format!("Examples:\n  closecode {name}");
        assert!(help.assert_success().stdout.contains(&examples), "{help:?}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_fails_the_job() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let finished = Finished::of(command(&["explain"]).stdout(full).spawn().unwrap()).await;
    finished.assert_failure(1, "cannot write to standard output");
}
