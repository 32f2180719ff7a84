use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};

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
fn follows_a_cellular_link_behind_a_deep_queue() {
    let (mut capacity, mut received) = (0.0, 0);
    for seed in 0..8 {
        let path = |megabits| bottleneck(megabits, ms(50), ms(1500));
        let mut sim = Sim::connected_with(path(10.0), seed, Config::stream());
        let mut rng = StdRng::seed_from_u64(seed);
        sim.caller.to_write = usize::MAX;
        for _ in 0..30 {
            let megabits = [1.0, 2.0, 5.0, 10.0, 20.0][rng.random_range(0..5)];
            sim.set_path(path(megabits));
            sim.run_for(ms(1500));
            capacity += megabits * 1e6 / 8.0 * 1.5;
        }
        received += sim.listener.received;
    }
    let share = received as f64 / capacity;
    assert!(share > 0.67, "{share:.2}");
}

#[test]
fn starts_up_on_a_long_path_without_flooding_a_shallow_queue() {
    for (megabits, rtt, queue, most_resent) in [(20.0, 300, 10, 0.14), (5.0, 600, 30, 0.3)] {
        let path = bottleneck(megabits, ms(rtt), ms(queue));
        let mut sim = Sim::connected_with(path, 0, Config::stream());
        sim.caller.to_write = usize::MAX;
        sim.run_for(ms(10_000));
        let stats = sim.caller.stats();
        let resent = stats.packets_retransmitted as f64 / stats.packets_sent as f64;
        let share = sim.listener.received as f64 * 8e-7 / megabits;
        assert!(share > 0.45 && resent < most_resent, "{rtt} ms: {share:.2}, {resent:.2} resent");
    }
}

#[test]
fn heavy_loss_does_not_back_off_the_repair_of_small_writes() {
    let path = Path { loss: 0.2, ..Path::with_rtt(ms(40)) };
    let mut sim = Sim::connected_with(path, 0, Config::stream());
    let mut slow = 0;
    for writes in 1..=2000 {
        sim.caller.to_write += 1000;
        let took = sim.run_until(ms(5000), |sim| sim.listener.received == writes * 1000);
        slow += u32::from(took > ms(250));
        sim.run_for(ms(50));
    }
    assert!(slow < 20, "{slow}");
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
