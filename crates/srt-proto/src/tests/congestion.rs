use std::time::Duration;

use crate::{
    Config,
    sim::{Bottleneck, Path, Sim, ms},
};

pub(super) fn bottleneck(megabits: f64, rtt: Duration, queue: Duration) -> Path {
    Path {
        bottleneck: Some(Bottleneck { bits_per_second: megabits * 1e6, queue }),
        ..Path::with_rtt(rtt)
    }
}

#[derive(Debug)]
struct Outcome {
    megabits: f64,
    resent_share: f64,
    mean_queue: Duration,
}

/// Measures an endless upload for `seconds`, after two seconds to settle.
fn measure(sim: &mut Sim, seconds: u32) -> Outcome {
    sim.caller.to_write = usize::MAX;
    sim.run_for(ms(2000));
    let (received, before) = (sim.listener.received, sim.caller.conn().stats());
    let samples = seconds * 100;
    let queued: Duration = (0..samples)
        .map(|_| {
            sim.run_for(ms(10));
            sim.caller.wire.queue_delay(sim.now)
        })
        .sum();
    let after = sim.caller.conn().stats();
    Outcome {
        megabits: (sim.listener.received - received) as f64 * 8e-6 / f64::from(seconds),
        resent_share: (after.packets_retransmitted - before.packets_retransmitted) as f64
            / (after.packets_sent - before.packets_sent) as f64,
        mean_queue: queued / samples,
    }
}

#[test]
fn fills_a_link_without_filling_its_queue() {
    for (megabits, rtt) in [(1.0, 100), (10.0, 2), (50.0, 40), (20.0, 300)] {
        let mut sim =
            Sim::connected_with(bottleneck(megabits, ms(rtt), ms(1000)), 0, Config::stream());
        measure(&mut sim, 2);
        let outcome = measure(&mut sim, 10);
        assert!(outcome.megabits > 0.9 * megabits, "{megabits} {rtt}: {outcome:?}");
        assert!(outcome.mean_queue < ms(rtt / 2 + 10), "{megabits} {rtt}: {outcome:?}");
        assert!(outcome.resent_share < 0.001, "{megabits} {rtt}: {outcome:?}");
    }
}

#[test]
fn does_not_flood_a_shallow_queue() {
    let outcome =
        measure(&mut Sim::connected_with(bottleneck(50.0, ms(40), ms(3)), 0, Config::stream()), 5);
    assert!(outcome.megabits > 42.0 && outcome.resent_share < 0.04, "{outcome:?}");
}

#[test]
fn random_loss_is_not_taken_for_congestion() {
    for seed in 0..3 {
        for (loss, share) in [(0.01, 0.85), (0.05, 0.7)] {
            let path = Path { loss, ..bottleneck(100.0, ms(40), ms(40)) };
            let outcome = measure(&mut Sim::connected_with(path, seed, Config::stream()), 5);
            assert!(outcome.megabits > share * 100.0, "seed {seed}, loss {loss}: {outcome:?}");
            assert!(outcome.resent_share < 2.0 * loss, "seed {seed}, loss {loss}: {outcome:?}");
        }
    }
}

#[test]
fn follows_a_link_that_slows_down_and_speeds_up() {
    let mut sim = Sim::connected_with(bottleneck(40.0, ms(20), ms(40)), 0, Config::stream());
    for megabits in [40.0, 4.0, 40.0] {
        sim.set_path(bottleneck(megabits, ms(20), ms(40)));
        let outcome = measure(&mut sim, 3);
        assert!(
            outcome.megabits > 0.85 * megabits && outcome.resent_share < 0.02,
            "{megabits}: {outcome:?}"
        );
    }
}

#[test]
fn the_bandwidth_cap_covers_headers_and_retransmissions() {
    let config = Config::stream().with_max_bandwidth(1_500_000).unwrap();
    let mut sim = Sim::connected_with(Path { loss: 0.05, ..Path::with_rtt(ms(20)) }, 0, config);
    sim.caller.to_write = usize::MAX;
    sim.run_for(ms(10_000));
    let packets = sim.caller.conn().stats().packets_sent;
    assert!((9000..=10_010).contains(&packets), "{packets}");
}
