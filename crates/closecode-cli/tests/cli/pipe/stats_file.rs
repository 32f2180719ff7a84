//! A statistics file that is appended to, or that fails.

use std::{fs, time::Duration};

use serde_json::json;
use srt_socket::{CloseNotice, Config, Connection};
use tempfile::tempdir;
use tokio::{io::AsyncReadExt, time::sleep};

use super::{LISTEN, Pipe, call, path_in};
use crate::support::{in_time, run};

async fn connect(pipe: &mut Pipe) -> Connection {
    call(pipe.bound().await, Config::live().with_stream_id("#!::r=cam,m=publish").unwrap()).await
}

async fn assert_carries(pipe: &mut Pipe, encoder: &Connection) {
    encoder.send(b"frame").await.unwrap();
    let mut frame = [0; 5];
    in_time(pipe.child.stdout.as_mut().unwrap().read_exact(&mut frame)).await.unwrap();
    assert_eq!(&frame, b"frame");
}

/// The file after one more connection.
async fn record(log: &str, options: &[&str]) -> String {
    let mut pipe =
        Pipe::start(&[&[LISTEN, "-", "--stats=1h", "--stats-file", log], options].concat());
    in_time(connect(&mut pipe).await.close(CloseNotice::plain())).await.unwrap();
    pipe.ends(0, json!({})).await;
    fs::read_to_string(log).unwrap()
}

/// The last cell of each line. All must have as many.
fn last_column(text: &str) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.records().map(|row| row.unwrap().iter().next_back().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn appended_rows_share_one_heading_and_end_with_the_stream_id() {
    let folder = tempdir().unwrap();
    let log = path_in(&folder, "log.csv");
    let first = record(&log, &["--append"]).await;
    let both = record(&log, &["--append"]).await;
    assert!(both.starts_with(&first) && both.len() > first.len(), "{both}");
    let mut column = last_column(&both);
    assert_eq!(column.remove(0), "stream_id");
    assert!(column.iter().all(|id| id == "#!::r=cam,m=publish"), "{both}");
    assert!(!record(&log, &[]).await.starts_with(&first));
}

#[tokio::test]
async fn a_file_with_fewer_columns_and_a_cut_row_keeps_its_shape() {
    let folder = tempdir().unwrap();
    let log = path_in(&folder, "log.csv");
    let heading = record(&log, &[]).await.split_once(",stream_id\n").unwrap().0.to_owned();
    let old = format!("{heading}\n1.5,source,127.0");
    fs::write(&log, &old).unwrap();
    let text = record(&log, &["--append"]).await;
    assert!(text.starts_with(&old) && last_column(&text).len() > 2, "{text}");
    assert_eq!(text.lines().last().unwrap().split(',').nth(1), Some("source"));
}

#[tokio::test]
async fn nothing_is_appended_to_another_kind_of_file() {
    let folder = tempdir().unwrap();
    for (name, text, cause) in
        [("a.csv", "{}\n", "other than CSV"), ("a", "time,side\n", "other than JSON")]
    {
        let log = path_in(&folder, name);
        fs::write(&log, text).unwrap();
        let args = ["pipe", LISTEN, "-", "--stats=1s", "--append", "--stats-file", &log];
        run(&args).await.assert_failure(1, cause);
        assert_eq!(fs::read_to_string(log).unwrap(), text);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_full_file_is_reported_once_and_used_again_when_it_has_room() {
    let folder = tempdir().unwrap();
    let log = path_in(&folder, "log.csv");
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -f 4; exec "$@""#, "sh", env!("CARGO_BIN_EXE_closecode")]);
    shell.args(["pipe", "--json", LISTEN, "-", "--stats=10ms", "--stats-file", &log]);
    let piped = std::process::Stdio::piped;
    shell.env_remove("RUST_LOG").stdout(piped()).stderr(piped()).kill_on_drop(true);
    let mut pipe = Pipe::spawn(&mut shell);
    let encoder = connect(&mut pipe).await;
    let warning = pipe.until("warning").await["text"].to_string();
    assert!(warning.contains(&log) && warning.contains("too large"), "{warning}");
    assert_carries(&mut pipe, &encoder).await;

    let full = path_in(&folder, "full.csv");
    fs::rename(&log, &full).unwrap();
    in_time(async {
        while fs::read_to_string(&log).unwrap_or_default().lines().count() < 2 {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    in_time(encoder.close(CloseNotice::plain())).await.unwrap();
    let mut last = json!(null);
    while let Some(event) = pipe.next().await {
        assert_ne!(event["event"], "warning", "{event}");
        last = event;
    }
    assert!(last["ok"] == false && last["reason"].as_str().unwrap().ends_with(" lost"), "{last}");
    for file in [full, log] {
        let text = fs::read_to_string(file).unwrap();
        assert!(text.ends_with('\n') && last_column(&text)[0] == "stream_id", "{text}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_fifo_that_nobody_opens_holds_up_neither_the_stream_nor_the_exit() {
    let folder = tempdir().unwrap();
    let fifo = path_in(&folder, "fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let mut pipe = Pipe::start(&[LISTEN, "-", "--stats=1h", "--stats-file", &fifo]);
    let encoder = connect(&mut pipe).await;
    assert_carries(&mut pipe, &encoder).await;
    in_time(encoder.close(CloseNotice::plain())).await.unwrap();
    let last = pipe.ends(1, json!({"by": "remote", "bytes": 5})).await;
    assert!(last["reason"].as_str().unwrap().contains("does not take them in time"), "{last}");
}
