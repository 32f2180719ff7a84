//! Live streams among UDP, SRT and the standard streams.

use serde_json::json;
use srt_socket::{CloseNotice, Config, ConnectError, Connection, Error, RejectCode};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UdpSocket,
};

use super::{LISTEN, Pipe, call, listener, next_message, sample};
use crate::support::{assert_has, in_time};

#[tokio::test]
async fn datagrams_keep_their_bounds_from_udp_through_srt_to_udp() {
    for (options, limit) in [("", 1456), ("?pkt_size=1328", 1328)] {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let player = format!("udp://:{}", socket.local_addr().unwrap().port());
        let mut far = Pipe::start(&[LISTEN, &player]);
        let url = format!("srt://{}{options}", far.bound().await);
        let mut near = Pipe::start(&["udp://@127.0.0.1:0", &url]);
        let inlet = near.bound().await;
        near.until("connected").await;

        for length in [1, 188, 1316, 1328, 1500] {
            socket.send_to(&sample(length), inlet).await.unwrap();
            for expected in sample(length).chunks(limit) {
                let mut datagram = [0; 2000];
                let length = in_time(socket.recv(&mut datagram)).await.unwrap();
                assert_eq!(&datagram[..length], expected);
            }
        }
        let warning = near.until("warning").await;
        assert!(warning["text"].as_str().unwrap().contains("1500 bytes is split"));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn multicast_reaches_every_member_on_the_loopback_interface() {
    let mut first = Pipe::start(&["udp://239.255.77.1:0?adapter=127.0.0.1", "-"]);
    let group = format!("udp://{}?adapter=127.0.0.1", first.bound().await);
    let mut second = Pipe::start(&[&format!("{group}&source=127.0.0.1"), "file://con"]);
    second.bound().await;

    let mut sender = Pipe::start(&["-", &format!("{group}&ttl=0&multicast&mcloop=1")]);
    sender.child.stdin.take().unwrap().write_all(b"to all").await.unwrap();
    sender.ends(0, json!({"bytes": 6})).await;
    for member in [&mut first, &mut second] {
        let mut heard = [0; 6];
        in_time(member.child.stdout.as_mut().unwrap().read_exact(&mut heard)).await.unwrap();
        assert_eq!(&heard, b"to all");
    }
}

#[tokio::test]
async fn a_transport_stream_on_standard_input_is_cut_between_its_packets() {
    let stream: Vec<u8> = (0..20 * 188).map(|at| if at % 188 == 0 { 0x47 } else { 9 }).collect();
    let (listener, url) = listener(Config::live());
    let mut pipe = Pipe::start(&["-", &url]);
    let receiver = in_time(listener.accept()).await.unwrap();
    let mut input = pipe.child.stdin.take().unwrap();

    input.write_all(&stream[..1000]).await.unwrap();
    assert_eq!(next_message(&receiver).await, stream[..940]);
    input.write_all(&stream[1000..]).await.unwrap();
    drop(input);
    for expected in stream[940..].chunks(1316) {
        assert_eq!(next_message(&receiver).await, expected);
    }
    assert_eq!(in_time(receiver.recv(&mut Vec::new())).await.unwrap(), None);
    pipe.ends(0, json!({"by": "local", "bytes": stream.len()})).await;
}

#[tokio::test]
async fn two_listeners_relay_a_stream_to_its_last_message_and_turn_others_away() {
    let mut pipe = Pipe::start(&[LISTEN, LISTEN]);
    let (inlet, outlet) = (pipe.bound().await, pipe.bound().await);
    let player = call(outlet, Config::live()).await;
    let encoder = call(inlet, Config::live()).await;
    pipe.until("connected").await;
    pipe.until("connected").await;

    let rival = in_time(Connection::connect(inlet, Config::live())).await;
    assert!(matches!(rival, Err(Error::Connect(ConnectError::Rejected(RejectCode::OVERLOAD)))));
    assert_has(&pipe.until("refused").await, &json!({"by": "local", "name": "REJECTED"}));

    for number in 0..50 {
        encoder.send(&[number; 100]).await.unwrap();
    }
    in_time(encoder.close(CloseNotice::plain())).await.unwrap();
    for number in 0..50 {
        assert_eq!(next_message(&player).await, [number; 100]);
    }
    assert_eq!(in_time(player.recv(&mut Vec::new())).await.unwrap(), None);
    pipe.ends(0, json!({"by": "remote", "side": "source", "bytes": 5000})).await;
}

#[tokio::test]
async fn two_pipes_meet_in_a_rendezvous() {
    let sockets = [(); 2].map(|()| std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
    let [a, b] = sockets.map(|socket| socket.local_addr().unwrap().port());
    let url = |own, other| format!("srt://127.0.0.1:{other}?adapter=127.0.0.1&port={own}");
    let mut sender = Pipe::start(&["-", &url(a, b)]);
    let mut receiver = Pipe::start(&[&url(b, a), "-"]);
    sender.child.stdin.take().unwrap().write_all(b"hello").await.unwrap();

    let mut heard = Vec::new();
    in_time(receiver.child.stdout.take().unwrap().read_to_end(&mut heard)).await.unwrap();
    assert_eq!(heard, b"hello");
    receiver.ends(0, json!({"name": "CLOSE"})).await;
}
