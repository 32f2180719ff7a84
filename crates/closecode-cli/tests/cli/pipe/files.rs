//! Transfers of files, and what becomes of the output file.

use std::{fs, net::UdpSocket, time::Instant};

use closecode_tests::relay::{Link, Relay};
use serde_json::json;
use srt_socket::{CloseNotice, Config};
use tempfile::tempdir;
use tokio::io::AsyncWriteExt;

use super::{LISTEN, LISTEN_FOR_FILE, Pipe, call, listener, path_in, sample};
use crate::support::in_time;

#[tokio::test]
async fn a_file_arrives_whole_in_each_mode_over_a_lossy_link() {
    let folder = tempdir().unwrap();
    let (input, output) = (path_in(&folder, "in"), path_in(&folder, "out"));
    for (options, length) in [
        ("transtype=file&passphrase=open-sesame", 400_000),
        ("transtype=file&messageapi=1", 200_000),
        ("latency=1s", 100_000),
        ("transtype=file", 0),
    ] {
        fs::write(&input, sample(length)).unwrap();
        let mut receiver = Pipe::start(&[&format!("{LISTEN}&{options}"), &output]);
        let link = Link { loss: 0.02, seed: 1, ..Link::default() };
        let relay = Relay::start(receiver.bound().await, link).unwrap();
        let url = format!("srt://{}?{options}", relay.addr());
        let mut sender = Pipe::start(&[&format!("file://{input}"), &url]);

        sender.ends(0, json!({"by": "local", "bytes": length})).await;
        receiver.ends(0, json!({"by": "remote", "bytes": length, "packets_dropped": 0})).await;
        assert!(fs::read(&output).unwrap() == sample(length), "{options}");
    }
}

#[tokio::test]
async fn a_file_waits_for_its_caller_and_keeps_to_the_rate() {
    let folder = tempdir().unwrap();
    let (input, output) = (path_in(&folder, "in"), path_in(&folder, "out"));
    fs::write(&input, sample(50_000)).unwrap();
    let mut sender = Pipe::start(&[&input, LISTEN_FOR_FILE, "--rate", "800kbps"]);
    let url = format!("srt://{}?transtype=file", sender.bound().await);
    let start = Instant::now();
    Pipe::start(&[&url, &output]).ends(0, json!({"bytes": 50_000})).await;
    assert!(start.elapsed().as_millis() >= 450);
    assert!(fs::read(&output).unwrap() == sample(50_000));
}

#[tokio::test]
async fn an_output_file_is_kept_until_a_connection_stands() {
    let folder = tempdir().unwrap();
    let output = path_in(&folder, "out");
    fs::write(&output, "yesterday").unwrap();

    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let unanswered = format!("srt://{}?conntimeo=100", silent.local_addr().unwrap());
    Pipe::start(&[&unanswered, &output]).ends(1, json!({"by": "network", "side": "source"})).await;
    let (_listener, refusing) = listener(Config::stream());
    Pipe::start(&[&refusing, &output]).ends(1, json!({"by": "remote", "raw": 12})).await;
    Pipe::start(&[&format!("{LISTEN}&listen_timeout=50ms"), &output]).ends(1, json!({})).await;
    Pipe::start(&[&path_in(&folder, "missing"), &output]).ends(1, json!({"by": "local"})).await;
    assert_eq!(fs::read(&output).unwrap(), b"yesterday");
}

#[tokio::test]
async fn a_receiver_fails_if_the_transfer_is_cut_off() {
    let folder = tempdir().unwrap();
    let output = path_in(&folder, "out");
    let mut receiver = Pipe::start(&[LISTEN_FOR_FILE, &output]);
    let mut sender = call(receiver.bound().await, Config::stream()).await;
    sender.write_all(b"the first half").await.unwrap();
    in_time(sender.close(CloseNotice::user(0x1006))).await.unwrap();
    receiver.ends(1, json!({"by": "remote", "name": "SHUTDOWN", "cut_off": true})).await;
    assert_eq!(fs::read(&output).unwrap(), b"the first half");
}

#[tokio::test]
async fn a_sender_fails_if_its_peer_leaves_early_even_with_a_plain_close() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, sample(1_000_000)).unwrap();
    let (listener, url) = listener(Config::stream().with_receive_buffer(65_536).unwrap());
    let mut sender = Pipe::start(&[&input, &format!("{url}?transtype=file")]);
    let receiver = in_time(listener.accept()).await.unwrap();
    in_time(receiver.close(CloseNotice::plain())).await.unwrap();
    sender.ends(1, json!({"by": "remote", "side": "target", "name": "CLOSE"})).await;
}
