//! The time on each line.

use std::{fs, time::UNIX_EPOCH};

use serde_json::Value;

use crate::support::{Finished, command, listen, listen_on, run};

/// What follows the time at the start of `line`.
#[track_caller]
pub(crate) fn after_time(line: &str) -> &str {
    let (time, rest) = line.split_once(' ').unwrap();
    let shape = time.replace(|c: char| c.is_ascii_digit(), "0");
    assert_eq!(shape, "0000-00-00T00:00:00.000000Z", "{line}");
    rest
}

/// What `pipe` prints while it sends a small file.
async fn pipe(options: &[&str]) -> String {
    let (_listener, target) = listen_on("srt://127.0.0.1:0?transtype=file", &[]).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "frame").unwrap();
    let (from, to) = (file.path().to_str().unwrap(), target.address());
    let mut pipe = command(&[&["pipe", "-v", from, &to], options].concat());
    Finished::of(pipe.env("RUST_LOG", "other=loud").spawn().unwrap()).await.stderr
}

#[tokio::test]
async fn a_json_event_has_the_present_time_once() {
    let start = UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let lines = pipe(&["--json", "--timestamps", "--stats", "1h"]).await;
    for kind in ["log", "connected", "stats", "closed", "ended"] {
        assert!(lines.contains(&format!(r#"{{"event":"{kind}","#)), "{kind} in {lines}");
    }
    for line in lines.lines() {
        assert_eq!(line.matches(r#""time":"#).count(), 1, "{line}");
        let time = serde_json::from_str::<Value>(line).unwrap()["time"].as_f64().unwrap();
        assert!((time - start).abs() < 600.0, "{line}");
    }
}

#[tokio::test]
async fn timestamps_start_every_event_log_and_error() {
    let lines = pipe(&["--timestamps"]).await;
    let lines: Vec<_> = lines.lines().map(after_time).collect();
    for start in ["ignoring", "DEBUG", "srt 127.0.0.1:", "ended by"] {
        assert!(lines.iter().any(|line| line.starts_with(start)), "{start} in {lines:?}");
    }

    let (_listener, target) = listen("tcp+yamux", &["--close", "gated"]).await;
    let plain = run(&["dial", &target.address()]).await.stdout;
    let stamped = run(&["--timestamps", "dial", &target.address()]).await.stdout;
    assert!(plain.starts_with("yamux ") && stamped.lines().map(after_time).eq(plain.lines()));

    let failed = run(&["listen", "nowhere", "--timestamps"]).await;
    assert!(after_time(&failed.stderr).starts_with("error: bad address"), "{failed:?}");
}

#[tokio::test]
async fn a_script_or_table_gets_no_timestamp() {
    for [name, argument] in [["completions", "bash"], ["explain", "gated"]] {
        let stamped = run(&[name, argument, "--timestamps"]).await;
        assert_eq!(stamped.assert_success().stdout, run(&[name, argument]).await.stdout);
    }
}
