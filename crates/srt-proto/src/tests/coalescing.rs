//! Holding live messages back for a GSO batch.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{congestion::bottleneck, transfer::is_original_in};
use crate::{
    CloseNotice, Config, Connection, GroupKind, SendOptions,
    packet::Packet,
    sim::{Path, Sim, Source, ms},
};

const INTERVAL: Duration = ms(5);

fn config() -> Config {
    Config::live().with_latency(ms(300)).unwrap()
}

fn streaming(path: Path, seed: u64, config: Config, source: Source) -> Sim {
    let mut sim = Sim::connected_with(path, seed, config);
    sim.caller.conn_mut().set_coalescing(true);
    (sim.caller.source, sim.caller.logs_data) = (Some(source), true);
    sim
}

/// When each message was first transmitted.
fn originals(sim: &Sim) -> impl Iterator<Item = Instant> {
    let is_original =
        |datagram| matches!(Packet::parse(datagram), Ok(Packet::Data(data)) if !data.retransmitted);
    sim.caller
        .control_log
        .iter()
        .filter(move |(_, datagram)| is_original(datagram))
        .map(|&(at, _)| at)
}

/// How long each message waited for its first transmission.
fn waits(sim: &Sim) -> Vec<Duration> {
    originals(sim).zip(&sim.caller.sent_at).map(|(left, &written)| left - written).collect()
}

fn is_holding(sim: &Sim) -> bool {
    sim.caller.stats().packets_sent < sim.caller.sent_at.len() as u64
}

fn batch_sizes(sim: &Sim) -> Vec<usize> {
    let left: Vec<_> = originals(sim).collect();
    left.chunk_by(PartialEq::eq).map(<[_]>::len).collect()
}

#[test]
fn messages_leave_together_and_play_at_their_own_times() {
    let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(6000, INTERVAL));
    sim.run_for(ms(31_000));
    assert!(batch_sizes(&sim).len() < 6000 * 2 / 7, "{:?}", batch_sizes(&sim));
    assert_eq!((sim.played().len(), sim.caller.stats().packets_retransmitted), (6000, 0));
    assert!(sim.delays().all(|delay| delay.abs_diff(ms(301)) <= ms(1)));
}

#[test]
fn the_wait_is_a_sixteenth_of_the_spare_latency_and_at_most_20_ms() {
    for (latency, rtt, limit) in [(300, 35, 10), (120, 10, 5), (120, 30, 0), (8000, 10, 20)] {
        let config = Config::live().with_latency(ms(latency)).unwrap();
        let mut sim = streaming(Path::with_rtt(ms(rtt)), 0, config, Source::new(500, ms(3)));
        sim.run_for(ms(2000));
        let longest = waits(&sim).into_iter().max().unwrap();
        // A batch leaves with the last message that comes in time.
        assert!(
            longest <= ms(limit) && longest + ms(3) >= ms(limit),
            "{latency} ms, {rtt} ms: {longest:?}"
        );
    }
}

#[test]
fn a_fast_stream_leaves_in_bursts_of_eight() {
    let source = Source::new(5000, Duration::from_micros(200));
    let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), source);
    sim.run_for(ms(2000));
    assert_eq!(batch_sizes(&sim).into_iter().max(), Some(8));
}

#[test]
fn nothing_waits_that_would_gain_nothing_or_needs_the_time() {
    let steady = Source::new(200, INTERVAL);
    let with_ttl = Source { options: SendOptions::default().with_ttl(ms(100)), ..steady };
    for (case, config, source) in [
        ("sparse", config(), Source::new(200, ms(25))),
        ("time to live", config(), with_ttl),
        ("no TSBPD", config().with_timed_delivery(false), steady),
        ("FEC", config().with_packet_filter("fec,cols:10,rows:1").unwrap(), steady),
        ("maxbw", config().with_max_bandwidth(1_000_000).unwrap(), steady),
        ("message mode", Config::message(), Source { len: 100, ..steady }),
    ] {
        let mut sim = streaming(Path::with_rtt(ms(2)), 0, config, source);
        assert!(!sim.run(ms(6000), is_holding) && sim.played().len() == 200, "{case}");
    }
}

#[test]
fn a_message_that_is_already_late_takes_those_that_wait_with_it() {
    let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(1000, INTERVAL));

    sim.run_until(ms(1000), |sim| sim.caller.sent_at.len() > 100 && is_holding(sim));
    let (now, late) = (sim.now, SendOptions::default().with_source_time(sim.now - ms(20)));
    sim.caller.conn_mut().send_message(now, &[0; 1316], late).unwrap();
    sim.step();
    assert_eq!(sim.caller.stats().packets_sent, sim.caller.sent_at.len() as u64 + 1);
}

#[test]
fn a_loss_stops_it_for_two_seconds() {
    let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(1000, INTERVAL));
    sim.caller.drop_if(is_original_in(200..201));
    sim.run_for(ms(6000));
    let (waits, is_held) = (waits(&sim), |wait: &Duration| *wait > ms(10));
    assert!(waits[100..200].iter().any(is_held) && waits[620..].iter().any(is_held));
    assert!(waits[210..600].iter().all(Duration::is_zero));
    assert_eq!(sim.played().len(), 1000);
}

#[test]
fn an_outage_that_the_latency_covers_loses_nothing_with_a_period_to_spare() {
    let survives = |is_enabled, outage| {
        (0..20).all(|start| {
            let mut sim =
                streaming(Path::with_rtt(ms(10)), 0, config(), Source::new(300, INTERVAL));
            sim.caller.conn_mut().set_coalescing(is_enabled);
            let start = sim.now + ms(500 + start);
            for node in [&mut sim.caller, &mut sim.listener] {
                node.wire.outages.push(start..start + ms(outage));
            }
            sim.run_for(ms(2000));
            sim.played().len() == 300
        })
    };
    let longest = (0..300).rev().step_by(5).find(|&outage| survives(false, outage)).unwrap();
    assert!(longest > 250 && survives(true, longest - 20), "{longest} ms");
}

/// The most packets that leave at one time for 64 viewers, when a frame has `len` messages.
fn largest_burst(len: usize, interval: Duration, frame_interval: Duration) -> usize {
    let mut bursts = BTreeMap::<_, usize>::new();
    for seed in 0..64 {
        let config = Config::live().with_latency(ms(1000)).unwrap();
        let mut sim = streaming(Path::with_rtt(ms(2)), seed, config, Source::new(0, interval));
        let start = sim.now;
        sim.listener.checks_content = false;
        for frame in 0..10 {
            for message in 0..len as u32 {
                sim.run_for(start + frame_interval * frame + interval * message - sim.now);
                let now = sim.now;
                sim.caller
                    .conn_mut()
                    .send_message(now, &[0; 1316], SendOptions::default())
                    .unwrap();
            }
        }
        originals(&sim).for_each(|left| *bursts.entry(left - start).or_default() += 1);
    }
    bursts.into_values().max().unwrap()
}

#[test]
fn the_viewers_of_one_stream_get_their_batches_at_different_times() {
    // In step, they would get 4 and 8 packets each.
    let bursts = [largest_burst(8, INTERVAL, ms(40)), largest_burst(30, ms(1) / 4, ms(40))];
    assert!(bursts.iter().all(|&burst| burst <= 2 * 64), "{bursts:?}");
}

#[test]
fn what_waits_leaves_at_its_time_when_it_is_switched_off_and_before_any_close() {
    type Change = fn(&mut Connection, Instant);
    let changes: [(Change, _); 5] = [
        (|_, _| {}, ms(20)),
        (|it, _| it.set_coalescing(false), ms(0)),
        (|it, now| it.close(now, CloseNotice::plain()), ms(0)),
        (|it, now| it.abort(now, CloseNotice::plain()), ms(0)),
        (Connection::abandon, ms(0)),
    ];
    for (change, limit) in changes {
        let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(1000, INTERVAL));
        let unsent = |sim: &Sim| sim.caller.sent_at.len() - originals(sim).count();
        sim.run_until(ms(1000), |sim| unsent(sim) == 3);
        let now = sim.now;
        sim.caller.source = None;
        change(sim.caller.conn_mut(), now);
        sim.run_until(limit, |sim| unsent(sim) == 0);
        sim.run_for(ms(1000));
        assert_eq!(sim.played().len(), sim.caller.sent_at.len());
    }
}

#[test]
fn an_abort_sends_a_batch_whose_wait_the_last_message_has_just_ended() {
    let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(1000, INTERVAL));
    sim.run_until(ms(1000), |sim| sim.caller.sent_at.len() - originals(sim).count() == 3);
    let now = sim.now;
    (sim.caller.source, sim.listener.checks_content) = (None, false);
    let connection = sim.caller.conn_mut();
    connection.send_message(now, &[0; 188], SendOptions::default()).unwrap();
    connection.abort(now, CloseNotice::plain());
    sim.run_for(ms(1000));
    assert_eq!(originals(&sim).count(), sim.caller.sent_at.len() + 1);
}

#[test]
fn a_path_that_cannot_take_the_batches_gets_them_ever_more_rarely() {
    let path = bottleneck(10.0, ms(2), ms(2));
    let mut sim = streaming(path, 0, config(), Source::new(24_000, INTERVAL));
    sim.run_for(ms(121_000));
    let lost = sim.caller.stats().packets_reported_lost;
    assert!((1..30).contains(&lost) && sim.played().len() == 24_000, "{lost}");
}

#[test]
fn messages_of_changing_sizes_do_not_wait() {
    let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(0, INTERVAL));
    for count in 1..200 {
        sim.caller.source = Some(Source { len: 1000 + count, ..Source::new(count, INTERVAL) });
        sim.run_for(INTERVAL);
    }
    assert!(waits(&sim).len() == 199 && waits(&sim).iter().all(Duration::is_zero));
}

#[test]
fn a_group_holds_nothing() {
    let mut sim = Sim::new(Path::with_rtt(ms(2)), 0);
    sim.verdict = Ok(config().with_groups(true).unwrap());
    sim.call_group(GroupKind::Broadcast, config());
    sim.add_link(0, 0).unwrap();
    sim.handshake().unwrap();
    sim.caller.conn_mut().set_coalescing(true);
    sim.caller.links[0].set_coalescing(true);
    (sim.caller.source, sim.caller.logs_data) = (Some(Source::new(200, INTERVAL)), true);
    sim.run_for(ms(2000));
    assert!(waits(&sim).len() == 200 && waits(&sim).iter().all(Duration::is_zero));
}
