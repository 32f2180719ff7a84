//! The relay does to datagrams what it was told, and counts it.

use std::{
    io,
    net::UdpSocket,
    thread,
    time::{Duration, Instant},
};

use closecode_tests::relay::{Counters, Link, Relay};

const TIMEOUT: Duration = Duration::from_secs(20);
/// Few enough to fit a socket's default receive buffer.
const BURST: u8 = 100;

fn socket(addr: &str) -> UdpSocket {
    let socket = UdpSocket::bind(addr).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket
}

/// Sends numbered datagrams through a relay, and returns the numbers in the order of arrival.
fn burst_through(link: Link, prepare: fn(&Relay)) -> (Vec<u8>, Counters) {
    let (client, server) = (socket("127.0.0.1:0"), socket("127.0.0.1:0"));
    let relay = Relay::start(server.local_addr().unwrap(), link).unwrap();
    prepare(&relay);
    for number in 0..BURST {
        client.send_to(&[number], relay.addr()).unwrap();
    }

    let start = Instant::now();
    let counters = loop {
        let counters = relay.to_server();
        if counters.forwarded + counters.dropped == u64::from(BURST) {
            break counters;
        }
        assert!(start.elapsed() < TIMEOUT, "{counters:?}");
        thread::sleep(Duration::from_millis(1));
    };
    let receive = |_| {
        let mut number = [0];
        server.recv(&mut number).unwrap();
        number[0]
    };
    ((0..counters.forwarded).map(receive).collect(), counters)
}

#[test]
fn a_perfect_link_forwards_everything_in_order() {
    let (arrived, counters) = burst_through(Link::default(), |_| {});
    assert_eq!(arrived, Vec::from_iter(0..BURST));
    assert_eq!(counters, Counters { forwarded: BURST.into(), ..Counters::default() });
}

#[test]
fn the_seed_decides_what_is_lost() {
    let survivors = |seed| burst_through(Link { loss: 0.3, seed, ..Link::default() }, |_| {}).0;
    let first = survivors(1);
    assert!((50..90).contains(&first.len()), "{} arrived", first.len());
    assert_eq!(survivors(1), first);
    assert_ne!(survivors(2), first);
}

#[test]
fn reordering_loses_nothing_and_is_counted() {
    let (mut arrived, counters) = burst_through(Link { reorder: 0.3, ..Link::default() }, |_| {});
    let late = arrived.windows(2).filter(|pair| pair[0] > pair[1]).count();
    assert!(late > 0);
    assert_eq!(counters.reordered, late as u64);
    arrived.sort_unstable();
    assert_eq!(arrived, Vec::from_iter(0..BURST));
}

#[test]
fn a_cut_link_drops_everything() {
    let (_, counters) = burst_through(Link::default(), Relay::cut);
    assert_eq!(counters, Counters { dropped: BURST.into(), ..Counters::default() });
}

#[test]
fn both_directions_are_delayed_and_a_lone_datagram_is_not_stranded() {
    for addr in ["127.0.0.1:0", "[::1]:0"] {
        let (client, server) = (socket(addr), socket(addr));
        let link = Link { delay: Duration::from_millis(30), reorder: 1.0, ..Link::default() };
        let relay = Relay::start(server.local_addr().unwrap(), link).unwrap();

        let (start, mut buffer) = (Instant::now(), [0; 4]);
        client.send_to(b"ping", relay.addr()).unwrap();
        let (_, from) = server.recv_from(&mut buffer).unwrap();
        server.send_to(b"pong", from).unwrap();
        assert_eq!(client.recv_from(&mut buffer).unwrap(), (4, relay.addr()));
        assert_eq!(&buffer, b"pong");
        assert!(start.elapsed() >= 2 * link.delay);
        assert_eq!(relay.to_client(), Counters { forwarded: 1, ..Counters::default() });
    }
}

#[test]
fn dropping_the_relay_does_not_wait_for_delayed_datagrams() {
    let (client, server) = (socket("127.0.0.1:0"), socket("127.0.0.1:0"));
    let link = Link { delay: 2 * TIMEOUT, ..Link::default() };
    let relay = Relay::start(server.local_addr().unwrap(), link).unwrap();
    client.send_to(b"late", relay.addr()).unwrap();

    let start = Instant::now();
    drop(relay);
    assert!(start.elapsed() < TIMEOUT);
}

#[test]
fn a_chance_above_one_is_refused() {
    let server = socket("127.0.0.1:0");
    let result = Relay::start(server.local_addr().unwrap(), Link { loss: 2.0, ..Link::default() });
    assert_eq!(result.unwrap_err().kind(), io::ErrorKind::InvalidInput);
}

#[test]
fn the_rules_can_change_while_it_runs() {
    let all_lost = Link { loss: 1.0, ..Link::default() };
    let (arrived, _) = burst_through(all_lost, |relay| {
        relay.set_loss(0.0);
        relay.drop_if(|is_to_server, datagram| is_to_server && datagram[0] % 2 == 1);
    });
    assert_eq!(arrived, Vec::from_iter((0..BURST).step_by(2)));
}
