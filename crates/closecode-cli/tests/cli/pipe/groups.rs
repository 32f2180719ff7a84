//! Several links for one side.

use std::{fs, net::SocketAddr};

use serde_json::{Value, json};
use srt_socket::{
    CloseNotice, Config, ConnectError, Connection, Endpoint, Error, GroupKind, RejectCode,
};
use tempfile::tempdir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UdpSocket,
};

use super::{LISTEN, Pipe, listener, next_message, path_in, sample};
use crate::support::{assert_has, in_time, run};

impl Pipe {
    /// Skips to the next `link` event with these fields.
    async fn link_with(&mut self, fields: Value) -> Value {
        loop {
            let event = self.until("link").await;
            if fields.as_object().unwrap().iter().all(|(name, value)| event[name] == *value) {
                return event;
            }
        }
    }

    /// The first event of each of two links, in the links' order.
    async fn both_links(&mut self) -> [Value; 2] {
        let first = self.until("link").await;
        let other = self.link_with(json!({"link": 1 - first["link"].as_u64().unwrap()})).await;
        if first["link"] == 0 { [first, other] } else { [other, first] }
    }
}

fn group_listener() -> (srt_socket::Listener, String) {
    listener(Config::live().with_groups(true).unwrap())
}

#[tokio::test]
async fn a_broadcast_to_two_ports_arrives_once_with_statistics_for_each_link() {
    let mut far = Pipe::start(&[LISTEN, "-", "--from-link=srt://127.0.0.1:0"]);
    let ports = [far.bound().await, far.bound().await];
    let first = format!("srt://{}?grouptype=broadcast&latency=200", ports[0]);
    let second = format!("srt://{}?latency=200&adapter=127.0.0.1", ports[1]);
    let mut near = Pipe::start(&["-", &first, "--to-link", &second, "--stats=1h"]);
    for (event, port) in near.both_links().await.iter().zip(ports) {
        assert_has(event, &json!({"side": "target", "peer": port, "state": "active", "by": null}));
    }
    near.child.stdin.take().unwrap().write_all(&sample(13_160)).await.unwrap();

    let mut heard = Vec::new();
    in_time(far.child.stdout.take().unwrap().read_to_end(&mut heard)).await.unwrap();
    assert!(heard == sample(13_160));
    far.link_with(json!({"side": "source", "state": "down", "by": "remote", "name": "CLOSE"}))
        .await;
    far.ends(0, json!({"name": "CLOSE"})).await;

    assert_has(&near.until("stats").await, &json!({"link": null, "bytes_acknowledged": 13_160}));
    for (link, port) in ports.iter().enumerate() {
        let row = near.until("link_stats").await;
        assert_has(&row, &json!({"link": link, "peer": port, "link_state": "down"}));
        assert_eq!(row["latency_ms"], 200.0);
        assert!(row["bytes_sent"].as_u64().unwrap() >= 13_160, "{row}");
    }
    near.ends(0, json!({"bytes": 13_160})).await;
}

#[tokio::test]
async fn a_cut_main_link_falters_goes_down_and_comes_back() {
    let (listener, url) = group_listener();
    let path = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let options = "grouptype=backup&weight=5&latency=700&peeridletimeo=2500";
    let main = format!("srt://{}?{options}", path.local_addr().unwrap());
    let mut pipe = Pipe::start(&["-", &main, "--to-link", &url]);
    let forward = || forward(&path, listener.local_addr());
    tokio::select! {
        [main, spare] = pipe.both_links() => assert_eq!([&main["weight"], &spare["weight"]], [5, 0]),
        () = forward() => unreachable!(),
    }

    let receiver = listener.accept().await.unwrap();
    pipe.child.stdin.as_mut().unwrap().write_all(b"frame").await.unwrap();
    pipe.link_with(json!({"link": 0, "state": "unstable"})).await;
    assert_eq!(next_message(&receiver).await, b"frame");
    let down = pipe.link_with(json!({"link": 0, "state": "down"})).await;
    assert!(matches!(down["transport_reason"].as_str(), Some("PEERIDLE" | "UNSTABLE")), "{down}");
    tokio::select! {
        _ = pipe.link_with(json!({"link": 0, "state": "active"})) => {}
        () = forward() => unreachable!(),
    }
}

/// Passes datagrams on for as long as it is polled.
async fn forward(path: &UdpSocket, listener: SocketAddr) {
    let (mut datagram, mut caller) = ([0; 1500], None);
    loop {
        let (length, from) = path.recv_from(&mut datagram).await.unwrap();
        if from != listener {
            caller = Some(from);
        }
        let to = if from == listener { caller } else { Some(listener) };
        if let Some(to) = to {
            path.send_to(&datagram[..length], to).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_listener_takes_late_links_prints_their_reasons_and_turns_others_away() {
    let mut pipe = Pipe::start(&[&format!("{LISTEN}&groupconnect=1"), "-"]);
    let inlet = pipe.bound().await;
    let group = Connection::connect_group(GroupKind::Broadcast, [inlet], Config::live());
    let group = in_time(group).await.unwrap();
    pipe.link_with(json!({"link": 0, "state": "active"})).await;
    group.add_link(inlet).unwrap();
    pipe.link_with(json!({"link": 1, "state": "active"})).await;
    let mut links = group.links();
    while links[1].state != srt_socket::LinkState::Active {
        links = in_time(group.links_changed(&links)).await;
    }

    let single = in_time(Connection::connect(inlet, Config::live())).await;
    let bonded = Connection::connect_group(GroupKind::Broadcast, [inlet], Config::live());
    for rival in [single, in_time(bonded).await] {
        assert!(matches!(rival, Err(Error::Connect(ConnectError::Rejected(RejectCode::OVERLOAD)))));
        assert_has(&pipe.until("refused").await, &json!({"by": "local", "name": "REJECTED"}));
    }

    group.close_link(links[0].id, CloseNotice::user(4001).with_message("maintenance"));
    let down = json!({"link": 0, "by": "remote", "raw": 4001, "message": "maintenance"});
    assert_has(&pipe.link_with(json!({"state": "down"})).await, &down);
    group.send(b"frame").await.unwrap();
    in_time(group.close(CloseNotice::plain())).await.unwrap();
    pipe.ends(0, json!({"name": "CLOSE", "bytes": 5})).await;
}

#[tokio::test]
async fn people_see_each_link_and_why_one_is_refused() {
    let folder = tempdir().unwrap();
    let input = path_in(&folder, "in");
    fs::write(&input, sample(100_000)).unwrap();
    let ((_bonding, url), (_plain, other)) = (group_listener(), listener(Config::live()));
    let url = format!("{url}?grouptype=broadcast");
    let args = ["pipe", &input, &url, "--to-link", &other, "--rate=700kbps", "--status=always"];
    let sent = run(&args).await;

    assert_eq!(sent.status, Some(0), "{sent:?}");
    for parts in [["target link 1 is down", "GROUP"], ["[0 active, RTT", "[1 down]"]] {
        assert!(sent.stderr.lines().any(|line| parts.iter().all(|p| line.contains(p))), "{sent:?}");
    }
    let mut bonded = sent.stderr.lines().filter(|line| line.contains("[0 "));
    assert!(bonded.all(|line| line.len() <= 80), "{sent:?}");
    let mut refused = Pipe::start(&["-", &format!("{other}?grouptype=backup")]);
    assert_has(&refused.until("refused").await, &json!({"transport_reason": "GROUP"}));
    refused.ends(1, json!({"by": "remote"})).await;
}

#[tokio::test]
async fn a_group_starts_without_a_first_link_that_cannot_be_resolved() {
    const NOWHERE: &str = "srt://[fe80::1%nonesuch]:1?grouptype=broadcast";
    let (_listener, url) = group_listener();
    let mut pipe = Pipe::start(&["-", NOWHERE, "--to-link", &url]);
    let [first, second] = pipe.both_links().await;
    assert_eq!([&first["state"], &second["state"]], ["down", "active"]);
    assert_eq!(first["peer"], Value::Null);
    Pipe::start(&["-", NOWHERE]).ends(1, json!({"by": "network", "side": "target"})).await;
}

#[tokio::test]
async fn a_live_sources_large_datagram_crosses_a_group_of_ipv4_and_ipv6_whole() {
    let (listener, url) = group_listener();
    let ipv6 = Endpoint::builder().with_groups_of(listener.endpoint());
    let ipv6 = ipv6.bind("[::1]:0".parse().unwrap()).unwrap();
    let ipv6 = ipv6.listen(Config::live().with_groups(true).unwrap()).unwrap();
    let links = [format!("{url}?grouptype=broadcast"), format!("srt://{}", ipv6.local_addr())];
    let mut pipe = Pipe::start(&["udp://127.0.0.1:0", &links[0], "--to-link", &links[1]]);
    let inlet = pipe.bound().await;
    let [first, second] = pipe.both_links().await;
    assert_eq!([&first["state"], &second["state"]], ["active", "active"]);
    UdpSocket::bind("127.0.0.1:0").await.unwrap().send_to(&sample(1420), inlet).await.unwrap();
    let group = tokio::select! {
        group = listener.accept() => group,
        group = ipv6.accept() => group,
    };
    assert_eq!(next_message(&group.unwrap()).await, sample(1420));
}
