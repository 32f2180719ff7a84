//! Pacing with the timer of Windows, which ticks 64 times a second.

use std::time::Duration;

use super::congestion::bottleneck;
use crate::{
    Config,
    sim::{Path, Sim, Source, ms},
};

/// A LAN is the hard case: between two bursts no ACK comes to wake the sender.
const ROUND_TRIPS: [Duration; 3] = [Duration::from_micros(200), ms(2), ms(100)];

fn with_coarse_timers(path: Path, config: Config) -> Sim {
    let mut sim = Sim::connected_with(path, 0, config);
    for node in [&mut sim.caller, &mut sim.listener] {
        node.timer_granularity = Duration::from_micros(15_625);
    }
    sim
}

/// The rate on the wire, as a share of `megabits`, once it has settled.
fn share_sent(sim: &mut Sim, megabits: u64) -> f64 {
    let [before, after] = [(); 2].map(|()| {
        sim.run_for(ms(2000));
        let stats = sim.caller.stats();
        stats.bytes_sent - stats.bytes_retransmitted + 44 * stats.packets_sent
    });
    (after - before) as f64 / 2.0 / (megabits * 125_000) as f64
}

#[test]
fn a_live_backlog_leaves_at_the_maximum_bandwidth() {
    for (rtt, megabits) in ROUND_TRIPS.into_iter().flat_map(|rtt| [(rtt, 1), (rtt, 50)]) {
        let config = Config::live().with_late_drop(false).with_max_bandwidth(megabits * 125_000);
        let mut sim = with_coarse_timers(Path::with_rtt(rtt), config.unwrap());
        sim.caller.source = Some(Source::new(usize::MAX, Duration::ZERO));
        let share = share_sent(&mut sim, megabits);
        assert!((0.98..1.02).contains(&share), "{rtt:?}, {megabits} Mbit/s: {share}");
    }
}

#[test]
fn a_file_leaves_at_the_maximum_bandwidth_or_the_bottlenecks() {
    for (rtt, megabits) in ROUND_TRIPS.into_iter().flat_map(|rtt| [(rtt, 10), (rtt, 50)]) {
        let capped = Config::stream().with_max_bandwidth(megabits * 125_000).unwrap();
        let narrow = bottleneck(megabits as f64, rtt, ms(100));
        for (path, config) in [(Path::with_rtt(rtt), capped), (narrow, Config::stream())] {
            let mut sim = with_coarse_timers(path, config);
            sim.caller.to_write = usize::MAX;
            let share = share_sent(&mut sim, megabits);
            assert!((0.93..1.02).contains(&share), "{path:?}, {megabits} Mbit/s: {share}");
        }
    }
}

#[test]
fn pauses_between_frames_are_not_taken_for_a_coarse_timer() {
    let config = Config::live().with_max_bandwidth(1_250_000).unwrap();
    let mut sim = Sim::connected_with(Path::with_rtt(ms(10)), 0, config);
    for frame in 0..40 {
        sim.caller.source = Some(Source::new(10 * (frame + 1), Duration::ZERO));
        sim.step();
        let burst = sim.caller.stats().packets_sent - 10 * frame as u64;
        assert!(burst <= 4, "frame {frame} began with {burst} packets at once");
        sim.run_until(ms(20), |sim| sim.caller.stats().packets_sent == 10 * (frame as u64 + 1));
        // Nothing wakes the sender in the pause.
        sim.now += ms(9);
    }
}
