//! Statistics, the status line, and the last line for people.

use std::fs;

use serde_json::json;
use srt_socket::{CloseNotice, Config};
use tempfile::tempdir;

use super::{LISTEN, Pipe, call, listener, path_in, sample};
use crate::support::{assert_has, in_time, run};

#[tokio::test]
async fn statistics_come_again_and_again_as_json() {
    let mut pipe = Pipe::start(&[&format!("{LISTEN}&latency=50"), "-", "--stats", "20ms"]);
    let encoder =
        call(pipe.bound().await, Config::live().with_latency(Default::default()).unwrap()).await;
    let idle = json!({"side": "source", "latency_ms": 50.0, "key_bits": null, "bytes_received": 0});
    assert_has(&pipe.until("stats").await, &idle);
    encoder.send(b"frame").await.unwrap();
    in_time(async { while pipe.until("stats").await["bytes_received"] != 5 {} }).await;
}

#[tokio::test]
async fn a_csv_file_has_one_heading_and_ends_with_the_totals() {
    let folder = tempdir().unwrap();
    let log = path_in(&folder, "log.csv");
    let mut pipe = Pipe::start(&[LISTEN, "-", "--stats", "20ms", "--stats-file", &log]);
    let encoder = call(pipe.bound().await, Config::live()).await;
    encoder.send(b"frame").await.unwrap();
    in_time(encoder.close(CloseNotice::plain())).await.unwrap();
    pipe.ends(0, json!({})).await;

    let log = fs::read_to_string(log).unwrap();
    let rows: Vec<Vec<_>> = log.lines().map(|line| line.split(',').collect()).collect();
    assert!(rows[1..].iter().all(|row| row.len() == rows[0].len() && row[1] == "source"), "{log}");
    let column = rows[0].iter().position(|&name| name == "bytes_received").unwrap();
    assert_eq!(rows.last().unwrap()[column], "5");
}

#[tokio::test]
async fn fec_the_cipher_and_the_seal_are_in_the_statistics() {
    let folder = tempdir().unwrap();
    let (input, output, log) =
        (path_in(&folder, "in"), path_in(&folder, "out"), path_in(&folder, "a.csv"));
    fs::write(&input, sample(20 * 1316)).unwrap();
    let options = "passphrase=open-sesame&cryptomode=aes-gcm&sealing=required";
    let mut far = Pipe::start(&[&format!("{LISTEN}&{options}"), &output, "--stats=1h"]);
    let url = format!("srt://{}?{options}&packetfilter=fec,cols:5", far.bound().await);
    Pipe::start(&[&input, &url, "--stats=1h", "--stats-file", &log]).ends(0, json!({})).await;

    let filter = "fec,arq:onreq,cols:5,layout:staircase,rows:1";
    let totals = json!({
        "packet_filter": filter, "parity_packets_received": 4, "packets_rebuilt": 0,
        "cipher": "aes-gcm", "sealed": true, "link": null,
    });
    assert_has(&far.until("stats").await, &totals);
    assert_has(&far.until("closed").await, &json!({"authenticated": true}));
    far.ends(0, json!({})).await;
    assert!(fs::read(output).unwrap() == sample(20 * 1316));
    let log = fs::read_to_string(log).unwrap();
    assert!(log.ends_with(&format!(",4,0,0,0,\"{filter}\",aes-gcm,true,,,,\n")), "{log}");
}

#[tokio::test]
async fn people_get_a_progress_bar_and_a_last_line() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, sample(100_000)).unwrap();
    let (_listener, url) = listener(Config::live());
    let sent = run(&["pipe", &input, &url, "--rate=700kbps", "--status=always"]).await;

    assert_eq!((sent.status, &*sent.stdout), (Some(0), ""), "{sent:?}");
    let parts = ["[#", "% of 100.0 kB", "Mbit/s", "RTT", "loss", "drops"];
    assert!(sent.stderr.lines().any(|line| parts.iter().all(|p| line.contains(p))), "{sent:?}");
    assert!(sent.stderr.ends_with("\nended by this end after 100.0 kB: the input has ended\n"));

    let refused = run(&["pipe", &input, &format!("{url}?transtype=file")]).await;
    let last = refused.stderr.lines().last().unwrap();
    assert!(last.starts_with("error: ended by the target") && last.contains("stream (file) mode"));
}
