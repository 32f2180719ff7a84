//! Live buffers that have to hold latency times rate.

use std::time::Duration;

use super::groups::bonded;
use crate::{
    Config, GroupKind,
    packet::DataHeader,
    seq::SeqNo,
    sim::{Path, Sim, Source, ms},
};

/// What the default receive buffer holds without growing.
const BASE_PACKETS: usize = 8192;

fn with_latency(millis: u64) -> Config {
    Config::live().with_latency(ms(millis)).unwrap()
}

/// Only the receiver has the settings.
fn connected(path: Path, receiver: Config) -> Sim {
    let mut sim = Sim::new(Path { loss: 0.0, ..path }, 0);
    sim.verdict = Ok(receiver);
    sim.call(Config::live());
    sim.handshake().unwrap();
    sim.set_path(path);
    sim
}

/// Video-sized messages at this many Mbit/s.
fn stream(sim: &mut Sim, megabits: u64, seconds: u64) -> usize {
    let interval = Duration::from_nanos(1316 * 8000 / megabits);
    let count = (seconds * megabits * 1_000_000 / (1316 * 8)) as usize;
    sim.caller.source = Some(Source::new(sim.caller.sent_at.len() + count, interval));
    count
}

#[track_caller]
fn assert_whole_and_never_held_up(sim: &Sim, count: usize, delay: Duration) {
    assert_eq!(sim.listener.played.len(), count);
    let interval = sim.caller.source.unwrap().interval;
    assert!(sim.caller.sent_at.windows(2).all(|pair| pair[1] - pair[0] == interval), "held up");
    assert!(sim.delays().all(|it| it <= delay + ms(20)), "{:?}", sim.delays().max());
    assert_eq!(sim.listener.stats().receive_buffer_full, 0);
}

#[test]
fn default_buffers_hold_eight_seconds() {
    for (megabits, rtt, loss) in [(100, 20, 0.0), (30, 1200, 0.01)] {
        let mut sim = connected(Path { loss, ..Path::with_rtt(ms(rtt)) }, with_latency(8000));
        let count = stream(&mut sim, megabits, 9);
        sim.run_for(ms(18_000));
        assert_whole_and_never_held_up(&sim, count, ms(8000 + rtt / 2));
        assert_eq!(sim.caller.stats().peer_window_full, 0);
    }
}

#[test]
fn a_groups_default_buffers_hold_eight_seconds() {
    let mut sim = bonded(GroupKind::Backup, with_latency(8000), [Path::with_rtt(ms(20)); 2], 0);
    let count = stream(&mut sim, 30, 5);
    sim.run_for(ms(5100));
    assert_eq!(sim.listener.stats().receive_buffer_bytes, count * 1316);
    sim.run_for(ms(9000));
    assert_whole_and_never_held_up(&sim, count, ms(8010));
}

#[test]
fn the_default_send_buffer_holds_an_outage_that_the_latency_covers() {
    let mut sim = connected(Path::with_rtt(ms(20)), with_latency(8000));
    let count = stream(&mut sim, 60, 6);
    let outage = sim.now + ms(1500)..sim.now + ms(5500);
    sim.caller.wire.outages.push(outage);
    sim.run_for(ms(15_000));
    assert_whole_and_never_held_up(&sim, count, ms(8010));
    assert_eq!(sim.caller.stats().peer_window_full, 0, "the window is not to blame");
}

#[test]
fn a_writer_that_keeps_no_pace_gets_no_larger_send_buffer() {
    let config = with_latency(8000).with_max_bandwidth(3_000_000).unwrap();
    let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, config);
    sim.caller.source = Some(Source::new(usize::MAX, ms(0)));
    sim.run_for(ms(3000));
    assert!(sim.caller.stats().send_buffer_bytes < 12_500_000);
}

#[test]
fn the_receive_buffer_does_not_grow_for_a_reader_that_has_stopped() {
    let mut sim = connected(Path::with_rtt(ms(20)), with_latency(1000));
    stream(&mut sim, 30, 6);
    sim.listener.reading = false;
    sim.run_for(ms(6000));
    let stats = sim.listener.stats();
    assert!(stats.receive_buffer_bytes <= (BASE_PACKETS + 2900) * 1316, "{stats:?}");
    assert_eq!((stats.receive_buffer_full, sim.caller.stats().peer_window_full), (0, 1));
}

#[test]
fn tiny_packets_reach_the_limit_as_soon_as_full_ones() {
    let mut sim = connected(Path::with_rtt(ms(2)), with_latency(60_000));
    sim.caller.source = Some(Source { len: 8, ..Source::new(140_000, ms(0)) });
    sim.run_for(ms(2000));
    let stats = sim.listener.stats();
    assert!((131_000..=131_072).contains(&stats.packets_received), "{stats:?}");
    assert_eq!(stats.receive_buffer_full, 1);
}

#[test]
fn a_size_that_was_set_is_a_hard_limit_even_if_it_is_the_default() {
    let config = with_latency(8000);
    for config in [
        config.clone().with_receive_buffer(BASE_PACKETS * 1456).unwrap(),
        config.with_flow_window(BASE_PACKETS).unwrap(),
    ] {
        let mut sim = connected(Path::with_rtt(ms(20)), config);
        stream(&mut sim, 30, 4);
        sim.run_for(ms(4000));
        let stats = sim.listener.stats();
        assert!(stats.receive_buffer_bytes <= BASE_PACKETS * 1316);
        assert_eq!((stats.receive_buffer_full, sim.caller.stats().peer_window_full), (1, 1));
    }
}

#[test]
fn a_stream_that_the_peers_window_cannot_carry_goes_on_near_the_present() {
    let config = with_latency(500).with_receive_buffer(64 * 1456).unwrap();
    let mut sim = connected(Path::with_rtt(ms(100)), config);
    let count = stream(&mut sim, 10, 10);
    sim.run_for(ms(13_000));
    let (sender, played) = (sim.caller.stats(), sim.played());
    assert!(played.len() > 2000 && played.last() > Some(&(count - 200)));
    assert!(sim.delays().all(|delay| delay < ms(1200)));
    assert_eq!(played.len() + sender.packets_expired as usize, count);
    assert!(sender.peer_window_full > 0 && sim.listener.stats().receive_buffer_full > 0);
}

#[test]
fn a_grown_window_full_of_gaps_brings_no_more_naks_than_the_base_size() {
    let mut sim = connected(Path::with_rtt(ms(200)), Config::live());
    sim.caller.source = Some(Source::new(1, ms(1)));
    sim.run_for(ms(1000));
    let now = sim.now;
    for index in (1..10).chain((10..131_072).step_by(2)) {
        let seq = SeqNo::wrapping(Sim::INITIAL_SEQ.value() + index);
        sim.listener.inject(now, |header, buf| {
            DataHeader::solo(index.into(), 9_000_000).encode(header.destination, seq, false, buf);
            buf.push(0);
        });
    }
    assert!(sim.listener.stats().packets_lost > 65_000);

    let (mut buf, mut bytes) = (Vec::new(), 0);
    while sim.listener.conn_mut().poll_transmit(now, 1, &mut buf).is_some() {
        bytes += buf.len();
    }
    // A gap of one packet takes four bytes to report.
    assert!((2 * BASE_PACKETS..3 * BASE_PACKETS).contains(&bytes), "{bytes}");
}
