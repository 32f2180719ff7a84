//! A reader that leaves, as `head` does, ends every command quietly, and peers still get a code.

use std::{io::PipeWriter, process::Stdio};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::{ALL_SCHEMES, Finished, command, in_time, listen, listen_on, pair};

fn closed_pipe() -> PipeWriter {
    std::io::pipe().unwrap().1
}

#[tokio::test]
async fn before_the_first_line() {
    for line in [
        "explain",
        "demo",
        "demo --json",
        "demo --json --loss 0 --trials 1",
        "listen quic://127.0.0.1:0",
        "listen /ip4/127.0.0.1/tcp/0",
        "completions bash",
        "--help",
        "pipe --help",
        "--version",
    ] {
        let mut command = command(&line.split(' ').collect::<Vec<_>>());
        Finished::of(command.stdout(closed_pipe()).spawn().unwrap()).await.assert_success();
    }
}

#[tokio::test]
async fn a_dialer_that_cannot_print_its_first_line_tells_its_peer() {
    let (mut listener, target) = listen("tcp+yamux", &[]).await;
    let dialer = command(&["dial", &target.address()]).stdout(closed_pipe()).spawn().unwrap();
    listener.expect_connected().await;
    listener.expect_closed("remote", "SHUTDOWN").await;
    Finished::of(dialer).await.assert_success();
}

#[tokio::test]
async fn a_node_that_loses_its_output_while_dialing_has_not_failed() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("/ip4/127.0.0.1/tcp/{}", silent.local_addr().unwrap().port());
    let mut dial = command(&["dial", &address, "--metrics", "127.0.0.1:0"]);
    Finished::of(dial.stdout(closed_pipe()).spawn().unwrap()).await.assert_success();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn either_end_notices_while_it_has_nothing_to_print() {
    let ends = async |scheme, is_listener| {
        let (listener, dialer) = pair(scheme, &[], &[]).await;
        let (leaver, mut peer) = if is_listener { (listener, dialer) } else { (dialer, listener) };
        let leaver = leaver.close_output();
        peer.expect_closed("remote", "SHUTDOWN").await;
        Finished::of(leaver).await.assert_success();
    };
    let all = ALL_SCHEMES.iter().flat_map(|scheme| [ends(scheme, true), ends(scheme, false)]);
    futures::future::join_all(all).await;
}

#[tokio::test]
async fn a_pipe_to_standard_output_says_no_more() {
    for (options, status) in [("latency=20", 0), ("transtype=file", 1)] {
        let mut pipe =
            command(&["pipe", &format!("srt://127.0.0.1:0?mode=listener&{options}"), "-"]);
        let mut pipe = pipe.stdout(closed_pipe()).spawn().unwrap();
        let mut lines = BufReader::new(pipe.stderr.take().unwrap()).lines();
        let mut line = async || in_time(lines.next_line()).await.unwrap();
        let url =
            format!("{}?{options}", line().await.unwrap().trim_start_matches("listening on "));
        let peer = url.parse::<srt_socket::Url>().unwrap().open().await.unwrap();
        assert!(line().await.unwrap().ends_with(": connected"));

        (&peer).write_all(b"frame").await.unwrap();
        assert_eq!(in_time(peer.closed()).await.code, Some(0x1006));
        assert_eq!((line().await, Finished::of(pipe).await.status), (None, Some(status)));
    }
}

#[tokio::test]
async fn a_pipe_without_standard_error_tells_its_peer() {
    let (mut listener, target) = listen_on("srt://127.0.0.1:0", &[]).await;
    let mut pipe = command(&["pipe", "-", &format!("srt://{}", target.bound)]);
    let mut pipe = pipe.stdin(Stdio::piped()).stderr(closed_pipe()).spawn().unwrap();
    let _open_input = pipe.stdin.take();
    listener.expect_connected().await;
    listener.expect(json!({"event": "closed", "by": "remote", "name": "SHUTDOWN"})).await;
    Finished::of(pipe).await.assert_success();
}

#[tokio::test]
async fn a_failure_without_standard_error_keeps_its_status() {
    for (args, status) in [(&[][..], 2), (&["explain", "gatd"], 2), (&["pipe", "missing", "-"], 1)]
    {
        let finished = Finished::of(command(args).stderr(closed_pipe()).spawn().unwrap()).await;
        assert_eq!((finished.status, &*finished.stdout), (Some(status), ""));
    }
}
