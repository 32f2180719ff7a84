//! What a peer writes stays plain text wherever it is printed.

use std::fs;

use serde_json::{Value, json};
use srt_socket::{CloseNotice, Config, Listener};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::{ALL_SCHEMES, Finished, Running, command, in_time, listen, run};

/// A formula, quotes, a forged line, terminal commands in 7 and 8 bits, and a change of direction.
const TEXT: &str = "=SUM(1),\"a\"\\\r\nerror: b\x1b]0;c\x07\u{9b}2J\x7f\u{2028}\u{202e}\u{2066}";
const QUOTED: &str =
    r#""=SUM(1),\"a\"\\\r\nerror: b\u{1b}]0;c\u{7}\u{9b}2J\u{7f}\u{2028}\u{202e}\u{2066}""#;

#[track_caller]
fn assert_plain(printed: &str) {
    assert!(printed.chars().all(|c| matches!(c, ' '..='~' | '\n')), "{printed:?}");
    assert!(!printed.lines().any(|line| line.starts_with("error: b")), "{printed:?}");
}

#[track_caller]
fn assert_field(line: &str, field: &str) {
    assert_plain(line);
    assert_eq!(serde_json::from_str::<Value>(line).unwrap()[field], TEXT, "{line}");
}

#[tokio::test]
async fn a_message_on_any_transport() {
    for scheme in ALL_SCHEMES {
        let (_listener, target) = listen(scheme, &["--close", "gated", "--message", TEXT]).await;
        let mut dialer = target.dial(&[]);
        dialer.expect_connected().await;
        assert_field(&dialer.line().await, "message");

        let for_people = run(&["dial", &target.address(), "--insecure"]).await.stdout;
        assert_plain(&for_people);
        assert!(for_people.ends_with(&format!("GATED: {QUOTED}; advice: do not retry\n")));
    }
}

#[tokio::test]
async fn a_stream_id_and_user_data() {
    let call = async |address: &str| {
        let url = format!("{address}?streamid={TEXT}");
        run(&["dial", &url, "--user-data", TEXT, "--close", "close"]).await.assert_success();
    };

    let (mut listener, target) = listen("srt+yamux", &[]).await;
    call(&target.address()).await;
    assert_field(&listener.line().await, "stream_id");
    assert_field(&listener.line().await, "text");

    let mut listener = Running::start(&["listen", "srt+yamux://127.0.0.1:0"]);
    call(listener.line().await.strip_prefix("listening on ").unwrap()).await;
    for _ in 0..2 {
        let line = listener.line().await;
        assert!(line.ends_with(QUOTED), "{line}");
        assert_plain(&line);
    }
}

#[tokio::test]
async fn a_pipes_log_and_statistics() {
    for (statistics, as_json) in [("log.csv", &[][..]), ("log.json", &["--json"])] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(statistics);
        let args = ["pipe", "srt://127.0.0.1:0?mode=listener", "-", "--stats=1h", "--stats-file"];
        let mut pipe = command(&args).arg(&file).args(as_json).spawn().unwrap();
        let (mut stderr, mut log) = (BufReader::new(pipe.stderr.take().unwrap()), String::new());
        in_time(stderr.read_line(&mut log)).await.unwrap();
        let place = log.split("srt://").nth(1).unwrap().split(['"', '\n']).next().unwrap();

        let url = format!("srt://{place}?streamid={TEXT}");
        run(&["dial", &url, "--close", "gated", "--message", TEXT]).await.assert_success();
        in_time(stderr.read_to_string(&mut log)).await.unwrap();
        assert_plain(&log);
        // The stream id, the close, and the last line.
        assert_eq!(log.lines().filter(|line| line.contains("=SUM")).count(), 3, "{log}");

        let rows = fs::read_to_string(file).unwrap();
        if as_json.is_empty() {
            // A spreadsheet would run a cell that starts with `=`.
            let row = csv::Reader::from_reader(rows.as_bytes()).records().last().unwrap().unwrap();
            let id =
                r#"'=SUM(1),"a"\\r\nerror: b\u{1b}]0;c\u{7}\u{9b}2J\u{7f}\u{2028}\u{202e}\u{2066}"#;
            assert_eq!((&row[1], &row[row.len() - 1]), ("source", id));
            assert!(!row.iter().any(|cell| cell.starts_with('=')), "{rows}");
        } else {
            assert_field(rows.lines().last().unwrap(), "stream_id");
        }
        assert_plain(&rows);
    }
}

#[tokio::test]
async fn a_pipe_that_reconnects() {
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), Config::live()).unwrap();
    let url = format!("srt://{}", listener.local_addr());
    let pipe = command(&["pipe", &url, "-", "--reconnect"]).spawn().unwrap();
    // One code that is worth another call, and GATED.
    for code in [100, 0x1007] {
        let connection = in_time(listener.accept()).await.unwrap();
        in_time(connection.close(CloseNotice::user(code).with_message(TEXT))).await.unwrap();
    }
    let log = Finished::of(pipe).await.stderr;
    assert_plain(&log);
    assert!(log.lines().any(|line| line.starts_with("reconnecting") && line.contains(QUOTED)));
}

#[tokio::test]
async fn metrics() {
    let mut listener =
        Running::start(&["--json", "listen", "/ip4/127.0.0.1/tcp/0", "--metrics", "127.0.0.1:0"]);
    let address = listener.expect(json!({"event": "listening"})).await;
    let metrics = listener.expect(json!({"event": "metrics"})).await;
    let address = address["addr"].as_str().unwrap();
    run(&["dial", address, "--close", "0x10001", "--message", TEXT]).await.assert_success();
    listener.expect_connected().await;
    assert_field(&listener.line().await, "message");

    let host = metrics["url"].as_str().unwrap().split('/').nth(2).unwrap();
    let (mut client, mut page) = (TcpStream::connect(host).await.unwrap(), String::new());
    client.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").await.unwrap();
    in_time(client.read_to_string(&mut page)).await.unwrap();
    let (_, body) = page.split_once("\r\n\r\n").unwrap();
    assert!(body.contains(r#"side="remote",code="application"} 1"#), "{body}");
    assert!(!body.contains("SUM"), "{body}");
    assert_plain(body);
}
