//! A pipe as a service: many callers, a standby, and whom it lets in.

use std::{fs, time::Duration};

use serde_json::json;
use srt_socket::{CloseNotice, Config, ConnectError, Connection, Error, RejectCode};
use tempfile::tempdir;
use tokio::{io::AsyncReadExt, net::UdpSocket};

use super::{LISTEN, Pipe, call, next_message, path_in, sample};
use crate::support::{assert_has, fill_receive_buffer, in_time, run};

async fn refusal(address: std::net::SocketAddr, config: Config) -> RejectCode {
    match in_time(Connection::connect(address, config)).await {
        Err(Error::Connect(ConnectError::Rejected(code))) => code,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_viewer_that_reads_nothing_or_leaves_changes_nothing_for_the_others() {
    let encoder = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let mut pipe = Pipe::start(&["udp://127.0.0.1:0", LISTEN, "--max-callers=3"]);
    let (inlet, outlet) = (pipe.bound().await, pipe.bound().await);
    let config = || Config::live().with_latency(Duration::from_secs(1)).unwrap();
    let viewer = call(outlet, config()).await;
    let _asleep = call(outlet, config().with_receive_buffer(65_536).unwrap()).await;
    let leaver = call(outlet, config()).await;
    for _ in 0..3 {
        pipe.until("connected").await;
    }
    assert_eq!(refusal(outlet, config()).await, RejectCode::OVERLOAD);

    let packet = |number: u32| [&number.to_be_bytes()[..], &[0; 1312]].concat();
    let carry = async |numbers: std::ops::Range<u32>| {
        for number in numbers.clone() {
            encoder.send_to(&packet(number), inlet).await.unwrap();
        }
        for number in numbers {
            assert!(next_message(&viewer).await == packet(number), "{number}");
        }
    };
    carry(0..60).await;
    leaver.abort(CloseNotice::user(70_000));
    assert_has(&pipe.until("closed").await, &json!({"code": 70_000}));
    let newcomer = call(outlet, config()).await;
    pipe.until("connected").await;
    carry(60..120).await;
    assert!(next_message(&newcomer).await == packet(60));
    carry(120..180).await;
}

#[tokio::test]
async fn what_a_viewer_sends_does_not_grow_its_buffer() {
    let mut pipe = Pipe::start(&["-", LISTEN, "--max-callers=2"]);
    fill_receive_buffer(pipe.bound().await).await;
}

#[tokio::test]
async fn a_paced_file_waits_for_its_first_viewer_and_ends_in_good_order() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, sample(200_000)).unwrap();
    let mut pipe = Pipe::start(&[&input, LISTEN, "--max-callers=2", "--rate=4Mbps"]);
    let config = Config::live().with_latency(Duration::from_secs(1)).unwrap();
    let (mut viewer, mut heard) = (call(pipe.bound().await, config).await, Vec::new());
    in_time(viewer.read_to_end(&mut heard)).await.unwrap();
    assert!(heard == sample(200_000));
    pipe.ends(0, json!({"bytes": 200_000, "packets_dropped": 0})).await;
}

#[tokio::test]
async fn a_standby_never_pauses_for_more_than_a_second_and_takes_over() {
    let mut server = Pipe::start(&[LISTEN, "-", "--reconnect"]);
    let inlet = server.bound().await;
    let main = call(inlet, Config::live()).await;
    server.until("connected").await;
    let mut standby = Pipe::start(&["udp://127.0.0.1:0", &format!("srt://{inlet}"), "--reconnect"]);
    for pause in [250, 500, 1000, 1000] {
        assert_has(&standby.until("reconnecting").await, &json!({"pause_ms": pause}));
    }
    in_time(main.close(CloseNotice::plain())).await.unwrap();
    standby.until("connected").await;
}

#[tokio::test]
async fn a_caller_can_keep_trying_while_a_passphrase_is_changed() {
    let endpoint = srt_socket::Endpoint::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let with = |passphrase| Config::live().with_passphrase(passphrase).unwrap();
    let old = endpoint.listen(with("the old passphrase")).unwrap();
    let url = format!("srt://{}?passphrase=the-new-passphrase", endpoint.local_addr());
    let mut pipe = Pipe::start(&[&url, "-", "--reconnect", "--keep-trying", "--max-pause=300ms"]);
    for _ in 0..3 {
        assert_has(&pipe.until("refused").await, &json!({"transport_reason": "BADSECRET"}));
        assert_has(&pipe.until("reconnecting").await, &json!({"pause_ms": 300}));
    }
    drop(old);
    let _new = endpoint.listen(with("the-new-passphrase")).unwrap();
    pipe.until("connected").await;
}

#[tokio::test]
async fn each_listener_lets_in_only_its_own_stream_ids() {
    let ids = ["--from-streamid=cam1", "--from-streamid=cam2", "--to-streamid=watch"];
    let mut pipe = Pipe::start(&[&[LISTEN, LISTEN], &ids[..]].concat());
    let (inlet, outlet) = (pipe.bound().await, pipe.bound().await);
    let with = |id| Config::live().with_stream_id(id).unwrap();
    for (address, id) in [(inlet, ""), (inlet, "watch"), (inlet, "cam"), (outlet, "cam1")] {
        assert_eq!(refusal(address, with(id)).await, RejectCode::FORBIDDEN);
        assert_has(&pipe.until("refused").await, &json!({"name": "GATED"}));
    }
    let (player, encoder) = (call(outlet, with("watch")).await, call(inlet, with("cam2")).await);
    pipe.until("connected").await;
    pipe.until("connected").await;
    encoder.send(b"frame").await.unwrap();
    assert_eq!(next_message(&player).await, b"frame");
}

#[tokio::test]
async fn a_listeners_stream_id_is_said_to_do_nothing() {
    Pipe::start(&[&format!("{LISTEN}&streamid=cam1"), "-"]).warning("--from-streamid").await;
}

#[tokio::test]
async fn a_recording_can_be_appended_to() {
    let folder = tempdir().unwrap();
    let output = path_in(&folder, "out");
    for part in ["one ", "two"] {
        let mut pipe = Pipe::start(&[LISTEN, &output, "--append"]);
        let encoder = call(pipe.bound().await, Config::live()).await;
        encoder.send(part.as_bytes()).await.unwrap();
        in_time(encoder.close(CloseNotice::plain())).await.unwrap();
        pipe.ends(0, json!({})).await;
    }
    assert_eq!(fs::read(output).unwrap(), b"one two");
}

#[tokio::test]
async fn flags_that_do_not_fit_the_addresses_are_named() {
    let (caller, file) = ("srt://127.0.0.1:9", "srt://127.0.0.1:0?mode=listener&transtype=file");
    for (args, cause) in [
        (["-", caller, "--max-callers=2"], "--max-callers"),
        (["-", file, "--max-callers=2"], "--max-callers"),
        (["-", LISTEN, "--max-callers=0"], "--max-callers"),
        (["Cargo.toml", caller, "--live"], "--live"),
        ([caller, "-", "--from-streamid=a"], "--from-streamid"),
        ([LISTEN, "-", "--to-streamid=a"], "--to-streamid"),
        ([caller, "-", "--keep-trying"], "--reconnect"),
        ([caller, "-", "--max-pause=1s"], "--reconnect"),
    ] {
        let finished = run(&[&["pipe"], &args[..]].concat()).await;
        assert!(finished.status == Some(2) && finished.stderr.contains(cause), "{finished:?}");
    }
}
