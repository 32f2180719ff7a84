//! The forms of `udp://` and `rtp://`, and MPEG-TS in datagrams.

use serde_json::json;
use srt_socket::Config;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UdpSocket,
};

use super::{Pipe, listener, next_message};
use crate::support::{in_time, run};

async fn assert_hears(pipe: &mut Pipe, expected: &[u8]) {
    let mut heard = vec![0; expected.len()];
    in_time(pipe.child.stdout.as_mut().unwrap().read_exact(&mut heard)).await.unwrap();
    assert_eq!(heard, expected);
}

async fn send(to: &str, data: &[u8]) {
    let mut sender = Pipe::start(&["-", to]);
    sender.child.stdin.take().unwrap().write_all(data).await.unwrap();
    sender.ends(0, json!({"bytes": data.len()})).await;
}

#[tokio::test]
async fn ffmpegs_datagrams_cross_srt_as_whole_packets() {
    for size in [188, 204] {
        let stream: Vec<u8> =
            (0..20 * size).map(|at| if at % size == 0 { 0x47 } else { 9 }).collect();
        let (listener, url) = listener(Config::live());
        let mut pipe = Pipe::start(&["udp://127.0.0.1:0", &url]);
        let inlet = pipe.bound().await;
        let receiver = in_time(listener.accept()).await.unwrap();
        pipe.until("connected").await;
        let encoder = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        for datagram in stream.chunks(1472) {
            encoder.send_to(datagram, inlet).await.unwrap();
        }
        let mut received = Vec::new();
        while received.len() < stream.len() {
            received.extend(next_message(&receiver).await);
            assert_eq!(received.len() % size, 0);
        }
        assert!(received == stream);
        pipe.child.start_kill().unwrap();
        while let Some(event) = pipe.next().await {
            assert_ne!(event["event"], "warning", "{event}");
        }
    }
}

#[tokio::test]
async fn an_rtp_source_is_announced_with_its_scheme() {
    let event = Pipe::start(&["rtp://127.0.0.1:0", "-"]).until("listening").await;
    assert!(event["addr"].as_str().unwrap().starts_with("rtp://127.0.0.1:"), "{event}");
    assert_eq!(event["transport"], "udp");
}

#[tokio::test]
async fn an_rtp_source_passes_on_the_payloads() {
    let with_csrc_and_padding = b"\xa1!sstimessrccsrcdata\0\x02";
    for (options, expected) in [("", &b"data"[..]), ("?rtpheadersize=14", b"rcdata\0\x02")] {
        let mut pipe = Pipe::start(&[&format!("rtp://127.0.0.1:0{options}"), "-"]);
        let (encoder, inlet) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), pipe.bound().await);
        for datagram in [&b"stray"[..], with_csrc_and_padding, with_csrc_and_padding] {
            encoder.send_to(datagram, inlet).await.unwrap();
        }
        assert_hears(&mut pipe, &expected.repeat(2)).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_broadcast_reaches_every_pipe_on_its_port() {
    for (host, options) in
        [("127.255.255.255", "broadcast=1"), ("255.255.255.255", "adapter=127.0.0.1")]
    {
        let mut first = Pipe::start(&[&format!("udp://{host}:0?{options}"), "-"]);
        let url = format!("udp://{}?{options}", first.bound().await);
        let mut second = Pipe::start(&[&url, "-"]);
        second.bound().await;
        send(&url, b"to all").await;
        assert_hears(&mut first, b"to all").await;
        assert_hears(&mut second, b"to all").await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_source_before_the_group_keeps_out_other_senders() {
    let mut pipe = Pipe::start(&["udp://127.0.0.2@232.1.77.2:0?adapter=127.0.0.1", "-"]);
    let group = pipe.bound().await;
    send(&format!("udp://{group}?adapter=127.0.0.1&ttl=0"), b"others").await;
    send(&format!("udp://{group}?adapter=127.0.0.2&ttl=0"), b"chosen").await;
    assert_hears(&mut pipe, b"chosen").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_port_is_shared_only_with_reuse() {
    // An address of its own, since the port could go to another test's socket that is shared too.
    let mut first =
        Pipe::start(&["udp://127.0.77.3:0?reuse=1&fifo_size=50000&overrun_nonfatal=1", "-"]);
    let url = format!("udp://{}", first.bound().await);
    run(&["pipe", &url, "-"]).await.assert_failure(1, "in use");
    Pipe::start(&[&format!("{url}?reuse_socket=1"), "-"]).bound().await;
}

#[tokio::test]
async fn each_mistake_is_named() {
    for (from, to, cause) in [
        ("-", "rtp://127.0.0.1:1", "rtp:// is only a source"),
        ("rtp://127.0.0.1:0?rtpheadersize=11", "-", "rtpheadersize: it must be from 12"),
        ("udp://127.0.0.1:0?rtpheadersize=12", "-", "it needs an rtp:// source"),
        ("-", "udp://127.0.0.1@127.0.0.1:1", "SOURCE@GROUP is for receiving"),
        ("udp://camera@127.0.0.1:0", "-", "must be one IPv4 address"),
        ("udp://127.0.0.2@127.0.0.1:0?source=127.0.0.3", "-", "another sender"),
        ("udp://127.0.0.1:0?fifo_size=1M", "-", "a number of 188-byte packets"),
        ("udp://127.0.0.1:0?overrun_nonfatal=0", "-", "never ends the stream"),
        ("udp://127.0.0.1:0?reuse=2", "-", "1 or 0"),
    ] {
        run(&["pipe", from, to]).await.assert_failure(2, cause);
    }
}
