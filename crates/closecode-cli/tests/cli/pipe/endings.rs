//! What the peer is told, and what the last line says.

use serde_json::json;
use srt_socket::{CloseNotice, Config};
use tempfile::tempdir;

use super::{LISTEN, Pipe, call, listener, path_in};
use crate::support::{assert_has, in_time};

const SHUTDOWN: u32 = 0x1006;

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_reaches_both_peers_of_a_live_stream_as_shutdown() {
    let ((near, from), (far, to)) = (listener(Config::live()), listener(Config::live()));
    let mut pipe = Pipe::start(&[&from, &to]);
    pipe.until("connected").await;
    pipe.until("connected").await;
    pipe.interrupt();
    for listener in [near, far] {
        let peer = in_time(listener.accept()).await.unwrap();
        assert_eq!(in_time(peer.closed()).await.code, Some(SHUTDOWN));
    }
    pipe.ends(0, json!({"by": "local", "reason": "interrupted by a signal"})).await;
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_cuts_off_a_file_that_is_all_in_the_send_buffer() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    std::fs::write(&input, super::sample(500_000)).unwrap();
    let (listener, url) = listener(Config::stream().with_receive_buffer(65_536).unwrap());
    let mut pipe = Pipe::start(&[&input, &format!("{url}?transtype=file"), "--stats=10ms"]);
    let peer = in_time(listener.accept()).await.unwrap();
    while pipe.until("stats").await["bytes_acknowledged"] == 0 {}
    pipe.interrupt();
    pipe.ends(1, json!({"by": "local", "cut_off": true})).await;
    assert_eq!(in_time(peer.closed()).await.code, Some(SHUTDOWN));
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_stops_a_listener_that_nobody_called_and_leaves_no_file() {
    let folder = tempdir().unwrap();
    let mut pipe = Pipe::start(&[LISTEN, &path_in(&folder, "out")]);
    pipe.bound().await;
    pipe.interrupt();
    pipe.ends(0, json!({"by": "local", "bytes": 0})).await;
    assert!(!folder.path().join("out").exists());
}

#[tokio::test]
async fn an_output_that_cannot_be_created_is_code_101_for_the_peer() {
    let folder = tempdir().unwrap();
    let mut receiver = Pipe::start(&[LISTEN, &path_in(&folder, "missing/out")]);
    let mut sender = Pipe::start(&["-", &format!("srt://{}", receiver.bound().await)]);

    let told = sender.ends(1, json!({"by": "remote", "side": "target", "raw": 101})).await;
    assert!(told["reason"].as_str().unwrap().contains("configuration error"), "{told}");
    assert!(!told.to_string().contains("missing"), "{told}");
    let own = receiver.ends(1, json!({"by": "local"})).await;
    assert!(own["reason"].as_str().unwrap().contains("missing/out"), "{own}");
}

#[tokio::test]
async fn a_source_that_fails_is_code_100_for_the_target() {
    let (listener, url) = listener(Config::live());
    let mut pipe = Pipe::start(&[LISTEN, &url]);
    let encoder = call(pipe.bound().await, Config::live()).await;
    pipe.until("connected").await;
    pipe.until("connected").await;
    encoder.abort(CloseNotice::user(70_000).with_message("no signal"));

    assert_has(&pipe.until("closed").await, &json!({"code": 70_000, "message": "no signal"}));
    let player = in_time(listener.accept()).await.unwrap();
    assert_eq!(in_time(player.closed()).await.code, Some(100));
    pipe.ends(1, json!({"by": "remote", "side": "source", "code": 70_000})).await;
}

#[tokio::test]
async fn a_player_that_quits_ends_the_stream_in_good_order() {
    let mut pipe = Pipe::start(&[LISTEN, "-"]);
    drop(pipe.child.stdout.take());
    let encoder = call(pipe.bound().await, Config::live()).await;
    encoder.send(b"frame").await.unwrap();
    assert_eq!(in_time(encoder.closed()).await.code, Some(SHUTDOWN));
    pipe.ends(0, json!({"by": "local", "reason": "the output's reader has left"})).await;
}

#[tokio::test]
async fn a_peer_that_vanishes_is_the_networks_doing() {
    let mut receiver = Pipe::start(&[&format!("{LISTEN}&peeridletimeo=1500"), "-"]);
    let mut sender = Pipe::start(&["-", &format!("srt://{}", receiver.bound().await)]);
    receiver.until("connected").await;
    sender.child.kill().await.unwrap();
    receiver.ends(1, json!({"by": "network", "side": "source"})).await;
}

#[tokio::test]
async fn a_wrong_passphrase_is_named_on_both_sides_and_the_listener_goes_on() {
    let mut receiver = Pipe::start(&[&format!("{LISTEN}&passphrase=open-sesame"), "-"]);
    let url = format!("srt://{}?passphrase=", receiver.bound().await);
    let mut wrong = Pipe::start(&["-", &format!("{url}shut-sesame"), "--reconnect"]);
    let last = wrong.ends(1, json!({"by": "remote", "raw": 10})).await;
    assert!(last["reason"].as_str().unwrap().contains("the passphrases differ"), "{last}");
    assert_has(&receiver.until("refused").await, &json!({"transport_reason": "BADSECRET"}));

    let _right = Pipe::start(&["-", &format!("{url}open-sesame")]);
    receiver.until("connected").await;
}
