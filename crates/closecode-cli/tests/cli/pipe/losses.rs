//! Whatever a pipe drops is counted, and its user is told what to change.

use std::{fs, time::Duration};

use closecode_tests::relay::{Link, Relay};
use serde_json::{Value, json};
use srt_socket::{CloseNotice, Config};
use tempfile::tempdir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UdpSocket,
    time::interval,
};

use super::{LISTEN, LISTEN_FOR_FILE, Pipe, call, listener, next_message, path_in, sample};
use crate::support::{assert_has, in_time};

const PAYLOAD: usize = 1316;

fn numbered(number: u64) -> Vec<u8> {
    let mut packet = vec![0; PAYLOAD];
    packet[..8].copy_from_slice(&number.to_be_bytes());
    packet
}

fn number_of(packet: &[u8]) -> u64 {
    u64::from_be_bytes(packet[..8].try_into().unwrap())
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// Sends 500 numbered packets a second until `until` is done, and returns the next number.
async fn stream_until<T>(
    mut next: u64,
    send: impl AsyncFn(Vec<u8>),
    until: impl Future<Output = T>,
) -> (u64, T) {
    let (mut ticks, mut until) = (interval(Duration::from_millis(2)), Box::pin(until));
    loop {
        tokio::select! {
            done = &mut until => return (next, done),
            _ = ticks.tick() => send(numbered(next)).await,
        }
        next += 1;
    }
}

#[tokio::test]
async fn an_output_that_is_not_read_is_named_counted_and_resumed_at_the_present() {
    let mut pipe = Pipe::start(&[&format!("{LISTEN}&latency=1s"), "-"]);
    let encoder = call(pipe.bound().await, Config::live()).await;
    let send = async |packet: Vec<u8>| encoder.send(&packet).await.unwrap();
    let (sent, _) = stream_until(0, send, pipe.warning("the output is not being read")).await;

    let mut output = pipe.child.stdout.take().unwrap();
    let mut heard = Vec::new();
    let go_on = async {
        let (sent, ()) = stream_until(sent, send, tokio::time::sleep(Duration::from_secs(1))).await;
        in_time(encoder.close(CloseNotice::plain())).await.unwrap();
        sent
    };
    let (sent, _) = tokio::join!(go_on, in_time(output.read_to_end(&mut heard)));
    let numbers: Vec<_> = heard.chunks(PAYLOAD).map(number_of).collect();
    // What the system's pipe and the write that waited for it hold, with pages of up to 64 kB.
    let stale = numbers.iter().zip(0..).take_while(|&(&number, at)| number == at).count();
    assert!(stale < 900 && numbers.last() == Some(&(sent - 1)), "{stale} of {}", numbers.len());

    pipe.warning("the recording has holes").await;
    let last = pipe.ends(0, json!({"packets_dropped": sent - numbers.len() as u64})).await;
    assert!(count(&last["drops"]["output_blocked"]) > 100, "{last}");
}

#[cfg(unix)]
#[tokio::test]
async fn what_is_on_its_way_at_a_stop_is_neither_lost_nor_a_hole() {
    let folder = tempdir().unwrap();
    let from = format!("{LISTEN}&latency=60s");
    let mut pipe = Pipe::start(&[&from, &path_in(&folder, "out"), "--stats=10ms"]);
    let link = Link { delay: Duration::from_millis(100), ..Link::default() };
    let relay = Relay::start(pipe.bound().await, link).unwrap();
    // A gap that there would still have been time to fill.
    relay.drop_if(|_, datagram| datagram.ends_with(&numbered(5)));
    let encoder = call(relay.addr(), Config::live()).await;
    let send = async |packet: Vec<u8>| _ = encoder.send(&packet).await;
    let stop = async {
        in_time(async { while count(&pipe.until("stats").await["packets_received"]) < 50 {} })
            .await;
        pipe.interrupt();
        pipe.last_without_a_warning().await
    };
    let (sent, last) = stream_until(0, send, stop).await;
    let unread = count(&last["drops"]["unread"]);
    assert!((50..sent).contains(&unread) && last["packets_dropped"] == unread, "{last}");
}

#[tokio::test]
async fn a_transfer_that_is_cut_off_tells_of_no_live_drops() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, sample(1_000_000)).unwrap();
    let (listener, url) = listener(Config::stream());
    let mut pipe = Pipe::start(&[&input, &format!("{url}?transtype=file"), "--rate=100kbps"]);
    let mut receiver = in_time(listener.accept()).await.unwrap();
    in_time(receiver.read_u8()).await.unwrap();
    receiver.abort(CloseNotice::user(70_000));
    let last = pipe.last_without_a_warning().await;
    assert_has(&last, &json!({"ok": false, "cut_off": true, "packets_dropped": 0}));
}

#[tokio::test]
async fn a_source_without_too_late_drop_waits_for_its_output() {
    let mut pipe = Pipe::start(&[&format!("{LISTEN}&tlpktdrop=0"), "-"]);
    let encoder = call(pipe.bound().await, Config::live()).await;
    let send = async |packet: Vec<u8>| encoder.send(&packet).await.unwrap();
    let (sent, _) = stream_until(0, send, pipe.warning("held up")).await;
    let (sent, _) = stream_until(sent, send, tokio::time::sleep(Duration::from_millis(1500))).await;

    let (mut output, mut heard) = (pipe.child.stdout.take().unwrap(), Vec::new());
    let close = in_time(encoder.close(CloseNotice::plain()));
    tokio::join!(close, in_time(output.read_to_end(&mut heard))).0.unwrap();
    assert!(heard.chunks(PAYLOAD).map(number_of).eq(0..sent));
    pipe.ends(0, json!({"packets_dropped": 0})).await;
}

#[tokio::test]
async fn the_sender_of_an_empty_file_waits_to_hear_of_a_failure() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, "").unwrap();
    let (listener, url) = listener(Config::stream());
    // The wait has a limit, which a busy machine may pass.
    for _ in 0..10 {
        let mut pipe = Pipe::start(&[&input, &format!("{url}?transtype=file")]);
        let receiver = in_time(listener.accept()).await.unwrap();
        pipe.until("connected").await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        receiver.abort(CloseNotice::user(101));
        let last = pipe.until("ended").await;
        if last["ok"] == false {
            return assert_has(&last, &json!({"by": "remote", "raw": 101}));
        }
    }
    panic!("it succeeded each time");
}

#[tokio::test]
async fn what_has_no_connection_to_go_on_is_counted() {
    let encoder = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    // An ACK that a busy machine holds up would make the one packet that is sent count as expired.
    let to = format!("{LISTEN}&snddropdelay=-1");
    let mut pipe = Pipe::start(&["udp://127.0.0.1:0", &to, "--stats=10ms"]);
    let (inlet, outlet) = (pipe.bound().await, pipe.bound().await);
    for number in 0..20 {
        encoder.send_to(&numbered(number), inlet).await.unwrap();
    }
    pipe.warning("no connection").await;
    while pipe.until("totals").await["drops"]["unconnected"] != 20 {}

    let player = call(outlet, Config::live()).await;
    pipe.until("connected").await;
    encoder.send_to(&numbered(20), inlet).await.unwrap();
    assert_eq!(number_of(&next_message(&player).await), 20);
    in_time(player.close(CloseNotice::plain())).await.unwrap();
    pipe.ends(0, json!({"packets_read": 21, "packets_written": 1, "packets_dropped": 20})).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_kernels_drops_are_counted_to_the_last() {
    use rustix::process::Signal;

    let encoder = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (_player, url) = listener(Config::live());
    let mut pipe = Pipe::start(&["udp://127.0.0.1:0?rcvbuf=20000", &url, "--stats=10ms"]);
    let inlet = pipe.bound().await;
    pipe.signal(Signal::STOP);
    for number in 0..2000 {
        encoder.send_to(&numbered(number), inlet).await.unwrap();
    }
    pipe.signal(Signal::CONT);

    pipe.warning("raise rcvbuf").await;
    in_time(async {
        loop {
            let totals = pipe.until("totals").await;
            if count(&totals["packets_read"]) + count(&totals["drops"]["input_overflow"]) == 2000 {
                break;
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_live_source_is_read_although_the_send_buffer_that_the_user_set_is_full() {
    let encoder = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (_player, url) = listener(Config::live());
    let url = format!("{url}?sndbuf=65536&maxbw=20000&latency=8000");
    let mut pipe = Pipe::start(&["udp://127.0.0.1:0", &url, "--stats=100ms"]);
    let inlet = pipe.bound().await;
    pipe.until("connected").await;

    let send = async |packet: Vec<u8>| _ = encoder.send_to(&packet, inlet).await.unwrap();
    let (sent, _) = stream_until(0, send, pipe.warning("raise sndbuf")).await;
    in_time(async {
        loop {
            let totals = pipe.until("totals").await;
            let drops =
                ["send_buffer_full", "input_overflow"].map(|it| count(&totals["drops"][it]));
            if count(&totals["packets_written"]) + drops[0] + drops[1] == sent {
                break assert!(drops[0] > 0, "{totals}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_receive_buffer_too_small_for_the_latency_is_named_at_both_ends() {
    let encoder = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let mut far = Pipe::start(&[&format!("{LISTEN}&latency=2s&rcvbuf=100000"), "udp://:9"]);
    let mut near = Pipe::start(&["udp://127.0.0.1:0", &format!("srt://{}", far.bound().await)]);
    let inlet = near.bound().await;
    near.until("connected").await;
    let send = async |packet: Vec<u8>| _ = encoder.send_to(&packet, inlet).await.unwrap();
    let warnings = async { tokio::join!(far.warning("raise rcvbuf"), near.warning("its rcvbuf")) };
    stream_until(0, send, warnings).await;
}

#[tokio::test]
async fn a_sender_never_succeeds_with_a_receiver_that_cannot_create_its_output() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, sample(1000)).unwrap();
    let output = path_in(&folder, "missing/out");
    for options in ["transtype=file", "transtype=file&messageapi=1", "latency=0"].repeat(7) {
        let mut receiver = Pipe::start(&[&format!("{LISTEN}&{options}"), &output]);
        let url = format!("srt://{}?{options}", receiver.bound().await);
        let told = Pipe::start(&[&input, &url]).ends(1, json!({"by": "remote", "raw": 101})).await;
        let own = receiver.ends(1, json!({"by": "local"})).await;
        for end in [told, own] {
            assert!(end["reason"].as_str().unwrap().contains("(os error "), "{options}: {end}");
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_sender_learns_of_a_full_disk() {
    for length in [1000, 5_000_000] {
        let mut receiver = Pipe::start(&[LISTEN_FOR_FILE, "/dev/full"]);
        let url = format!("srt://{}?transtype=file", receiver.bound().await);
        let folder = tempdir().unwrap();
        let input = path_in(&folder, "in");
        fs::write(&input, sample(length)).unwrap();
        let told = Pipe::start(&[&input, &url]).ends(1, json!({"by": "remote", "raw": 100})).await;
        assert!(told["reason"].as_str().unwrap().contains("No space left"), "{told}");
        receiver.ends(1, json!({"by": "local"})).await;
    }
}

#[tokio::test]
async fn both_ends_fail_and_say_why_if_the_receiver_cannot_decrypt() {
    let folder = tempdir().unwrap();
    let (input, output) = (path_in(&folder, "in"), path_in(&folder, "out"));
    fs::write(&input, sample(1000)).unwrap();
    fs::write(&output, "yesterday").unwrap();
    for (receivers, cause) in
        [("", "only one end has a passphrase"), ("&passphrase=shut-sesame", "passphrases differ")]
    {
        for (mode, receiver_listens) in [("live", true), ("file", true), ("live", false)] {
            let options = format!("enforcedencryption=0&transtype={mode}");
            let sender =
                |url: &str| Pipe::start(&[&input, &format!("{url}&passphrase=open-sesame")]);
            let receiver = |url: &str| Pipe::start(&[&format!("{url}{receivers}"), &output]);
            let starts: [&dyn Fn(&str) -> Pipe; 2] =
                if receiver_listens { [&receiver, &sender] } else { [&sender, &receiver] };
            let mut listener = starts[0](&format!("{LISTEN}&{options}"));
            let caller = starts[1](&format!("srt://{}?{options}", listener.bound().await));
            for mut end in [listener, caller] {
                let last = end.ends(1, json!({"bytes": 0})).await;
                assert!(last["reason"].as_str().unwrap().contains(cause), "{last}");
            }
        }
    }
    assert_eq!(fs::read(output).unwrap(), b"yesterday");
}

#[tokio::test]
async fn a_file_without_a_rate_gets_a_warning_in_live_mode() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, sample(1000)).unwrap();
    let (_player, url) = listener(Config::live());
    Pipe::start(&[&input, &url]).warning("--rate").await;

    Pipe::start(&[&input, &url, "--rate=1Mbps"]).last_without_a_warning().await;
}

#[tokio::test]
async fn a_recording_with_holes_ends_with_a_warning() {
    let folder = tempdir().unwrap();
    let mut pipe = Pipe::start(&[LISTEN, &path_in(&folder, "out")]);
    let relay = Relay::start(pipe.bound().await, Link::default()).unwrap();
    relay.drop_if(|_, datagram| datagram.ends_with(b"lost"));
    let encoder = call(relay.addr(), Config::live()).await;
    for message in ["one", "lost", "three"] {
        encoder.send(message.as_bytes()).await.unwrap();
    }
    let _ = in_time(encoder.close(CloseNotice::plain())).await;
    pipe.warning("the recording has holes: 1 packets").await;
    pipe.ends(0, json!({"packets_dropped": 1})).await;
}

#[tokio::test]
async fn an_encoder_that_is_held_up_is_told_of_live() {
    let mut pipe = Pipe::start(&["-", LISTEN, "--reconnect"]);
    let mut input = pipe.child.stdin.take().unwrap();
    let encode = async {
        loop {
            input.write_all(&numbered(0)).await.unwrap();
        }
    };
    tokio::select! {
        _ = pipe.warning("--live") => {}
        () = encode => {}
    }
}

#[tokio::test]
async fn a_live_input_never_blocks_its_encoder_and_a_late_player_starts_at_the_present() {
    let mut pipe = Pipe::start(&["-", LISTEN, "--reconnect", "--live", "--stats=10ms"]);
    let (outlet, mut input) = (pipe.bound().await, pipe.child.stdin.take().unwrap());
    in_time(input.write_all(&vec![1; 5_000_000])).await.unwrap();
    loop {
        let totals = pipe.until("totals").await;
        let read = count(&totals["packets_read"]);
        if read >= 5_000_000 / PAYLOAD as u64 && totals["drops"]["unconnected"] == read {
            break;
        }
    }
    let player = call(outlet, Config::live()).await;
    pipe.until("connected").await;
    input.write_all(b"now").await.unwrap();
    drop(input);
    let mut heard = Vec::new();
    in_time((&player).read_to_end(&mut heard)).await.unwrap();
    // Packets are counted by the read, so the system's pipe may have held a little more.
    assert!(heard.ends_with(b"now") && heard.len() < 200_000, "{}", heard.len());
}
