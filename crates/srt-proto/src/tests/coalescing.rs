//! Holding live messages back for a GSO batch.

use std::time::Duration;

use super::transfer::is_original_in;
use crate::{
    CloseNotice, Config, SendOptions,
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

/// How long each message waited for its first transmission.
fn waits(sim: &Sim) -> Vec<Duration> {
    let originals = sim.caller.control_log.iter().filter(|(_, datagram)| {
        matches!(Packet::parse(datagram), Ok(Packet::Data(data)) if !data.retransmitted)
    });
    originals.zip(&sim.caller.sent_at).map(|((left, _), written)| *left - *written).collect()
}

fn batch_sizes(sim: &Sim) -> Vec<usize> {
    let left: Vec<_> =
        waits(sim).iter().zip(&sim.caller.sent_at).map(|(&by, &at)| at + by).collect();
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
        sim.run_for(ms(6000));
        assert_eq!((case, batch_sizes(&sim).into_iter().max()), (case, Some(1)));
        // Parity packets look like data, and would be counted as messages.
        assert!(case == "FEC" || waits(&sim).iter().all(|&wait| wait <= ms(1)), "{case}");
    }
}

#[test]
fn a_message_that_is_already_late_takes_those_that_wait_with_it() {
    let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(1000, INTERVAL));
    let is_holding = |sim: &Sim| sim.caller.stats().packets_sent < sim.caller.sent_at.len() as u64;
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

#[test]
fn the_viewers_of_one_stream_get_their_batches_at_different_times() {
    let mut leaving = [0; 20];
    for seed in 0..64 {
        let mut sim = Sim::new(Path::with_rtt(ms(2)), seed);
        let config = Config::live().with_latency(ms(1000)).unwrap();
        sim.verdict = Ok(config.clone());
        // Unlike `call`, this draws the initial sequence number.
        sim.caller.connection =
            sim.caller.endpoint.connect(sim.now, sim.listener.address, config).ok();
        sim.handshake().unwrap();
        sim.caller.conn_mut().set_coalescing(true);
        (sim.caller.source, sim.caller.logs_data) = (Some(Source::new(100, INTERVAL)), true);
        sim.run_for(ms(1000));
        leaving[waits(&sim)[80].as_millis() as usize % 20] += 1;
    }
    assert!(leaving.chunks(5).all(|tick| tick.iter().sum::<u32>() < 32), "{leaving:?}");
}

#[test]
fn what_waits_leaves_when_it_is_switched_off_and_before_a_close() {
    for closes in [false, true] {
        let mut sim = streaming(Path::with_rtt(ms(2)), 0, config(), Source::new(1000, INTERVAL));
        sim.run_until(ms(1000), |sim| {
            sim.caller.stats().packets_sent + 2 == sim.caller.sent_at.len() as u64
        });
        let (now, written) = (sim.now, sim.caller.sent_at.len());
        sim.caller.source = None;
        if closes {
            sim.caller.conn_mut().close(now, CloseNotice::plain());
            sim.run_for(ms(1000));
            assert_eq!((sim.played().len(), sim.listener.read_end), (written, Some(Ok(()))));
        } else {
            sim.caller.conn_mut().set_coalescing(false);
            sim.step();
            assert_eq!(sim.caller.stats().packets_sent, written as u64);
        }
    }
}
