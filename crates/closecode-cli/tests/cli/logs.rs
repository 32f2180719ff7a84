//! `-v` and `RUST_LOG`.

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    join,
};

use crate::support::{Finished, command, in_time, listen, run};

/// The yamux adapter logs this at the debug level.
const ENDED: &str = "yamux connection ended";

async fn dial(before: &[&str], after: &[&str], rust_log: &str) -> Finished {
    let (_listener, target) = listen("tcp+yamux", &["--close", "gated"]).await;
    let mut dial = command(&[before, &["dial", &target.address()], after].concat());
    let finished = Finished::of(dial.env("RUST_LOG", rust_log).spawn().unwrap()).await;
    assert_eq!((finished.status, finished.stdout.lines().count()), (Some(0), 2), "{finished:?}");
    finished
}

#[tokio::test]
async fn logs_go_to_standard_error_only_when_asked_for() {
    dial(&[], &[], "").await.assert_success();
    dial(&[], &[], "off").await.assert_success();
    for (before, after, rust_log, is_shown) in [
        (&["-v"][..], &[][..], "", true),
        (&[], &["--verbose"], "", true),
        (&["-vv"], &["-vvv"], "", true),
        (&[], &[], "closecode_yamux=debug", true),
        (&["-v"], &[], "closecode=info", false),
    ] {
        let finished = dial(before, after, rust_log).await;
        assert_eq!(finished.stderr.contains(ENDED), is_shown, "{rust_log}: {finished:?}");
    }
}

#[tokio::test]
async fn with_json_a_log_is_json_too_and_a_bad_directive_stops_nothing() {
    let finished = dial(&["--json"], &[], "closecode_yamux=debug,other=loud").await;
    assert_eq!(finished.events()[1]["event"], "closed");
    let logs: Vec<Value> =
        finished.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(logs.iter().all(|log| log["event"] == "log" && log["time"].is_number()), "{logs:?}");
    let has = |level: &str, text| {
        logs.iter().any(|log| log["level"] == level && log["text"].as_str().unwrap().contains(text))
    };
    assert!(has("warn", "other=loud") && has("debug", ENDED), "{logs:?}");
}

#[tokio::test]
async fn no_passphrase_shows_at_the_trace_level() {
    let pipe = |from: &str, to: &str| {
        let mut pipe = command(&["pipe", "-vvv", "--json", from, to]);
        pipe.env("RUST_LOG", "trace").stdin(std::process::Stdio::piped()).spawn().unwrap()
    };
    let options = "transtype=file&passphrase";
    let mut receiver = pipe(&format!("srt://127.0.0.1:0?mode=listener&{options}=open-sesame"), "-");
    let (mut stderr, mut logs) = (BufReader::new(receiver.stderr.take().unwrap()), String::new());
    let url = loop {
        let start = logs.len();
        in_time(stderr.read_line(&mut logs)).await.unwrap();
        let event: Value = serde_json::from_str(&logs[start..]).unwrap();
        if let Some(url) = event["addr"].as_str() {
            break url.to_owned();
        }
    };
    let send = async {
        let wrong = Finished::of(pipe("-", &format!("{url}?{options}=shut-sesame"))).await;
        let mut right = pipe("-", &format!("{url}?{options}=open-sesame"));
        right.stdin.take().unwrap().write_all(b"the data").await.unwrap();
        wrong.stderr + &Finished::of(right).await.stderr
    };
    let (senders_logs, read) = join!(send, in_time(stderr.read_to_string(&mut logs)));
    read.unwrap();
    assert_eq!(Finished::of(receiver).await.stdout, "the data");

    logs += &senders_logs;
    assert!(logs.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{logs}");
    assert!(logs.contains(r#""target":"srt_"#), "{logs}");
    // As text, as a slice's `Debug`, and in hexadecimal.
    for secret in ["sesame", "115, 101, 115, 97, 109, 101", "736573616d65"] {
        assert!(!logs.contains(secret), "{logs}");
    }
}

#[tokio::test]
async fn srt_live_transmits_log_flags_point_to_ours() {
    let answer = run(&["pipe", "-v", "-ll:debug", "-", "-"]).await;
    answer.assert_failure(2, "flags; for -ll, use -v, -vv or RUST_LOG\n");
}

#[tokio::test]
async fn a_span_filter_is_warned_of() {
    let finished = dial(&[], &[], "srt_proto[conn]=debug").await;
    let warning = crate::times::after_time(&finished.stderr);
    assert!(warning.starts_with(r#"ignoring "srt_proto[conn]=debug""#), "{finished:?}");
}

#[cfg(unix)]
mod full_standard_error {
    use std::os::{fd::OwnedFd, unix::net::UnixStream};

    use srt_socket::{Config, Connection};
    use tokio::net::UdpSocket;

    use super::*;
    use crate::support::fill;

    #[tokio::test]
    async fn does_not_stop_a_relay() {
        let player = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let to = format!("udp://{}", player.local_addr().unwrap());
        let (stderr, reader) = UnixStream::pair().unwrap();
        let mut pipe = command(&["pipe", "-vv", "srt://127.0.0.1:0?mode=listener", &to]);
        let _pipe = pipe.stderr(OwnedFd::from(stderr.try_clone().unwrap())).spawn().unwrap();
        reader.set_nonblocking(true).unwrap();
        let mut lines = BufReader::new(tokio::net::UnixStream::from_std(reader).unwrap()).lines();
        let address = loop {
            let line = in_time(lines.next_line()).await.unwrap().unwrap();
            if let Some(address) = line.strip_prefix("listening on srt://") {
                break address.parse().unwrap();
            }
        };
        let encoder = in_time(Connection::connect(address, Config::live())).await.unwrap();
        let relay = async || {
            encoder.send(b"frame").await.unwrap();
            assert_eq!(in_time(player.recv(&mut [0; 16])).await.unwrap(), 5);
        };
        relay().await;
        fill(&stderr);
        // Its rejection is logged.
        in_time(Connection::connect(address, Config::live())).await.unwrap_err();
        relay().await;
    }

    #[tokio::test]
    async fn does_not_stop_the_exit() {
        let (_listener, target) = listen("tcp+yamux", &["--close", "gated"]).await;
        let (stderr, _reader) = UnixStream::pair().unwrap();
        fill(&stderr);
        let mut dial = command(&["dial", "-v", &target.address()]);
        let finished = Finished::of(dial.stderr(OwnedFd::from(stderr)).spawn().unwrap()).await;
        assert_eq!((finished.status, finished.stdout.lines().count()), (Some(0), 2));
    }
}
