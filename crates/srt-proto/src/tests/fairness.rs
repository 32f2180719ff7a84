//! Several flows through one bottleneck.

use std::time::{Duration, Instant};

use super::congestion::bottleneck;
use crate::{
    Config,
    sim::{CubicFlow, Path, Sim, Wire, ms},
};

struct Crossing {
    now: Instant,
    path: Path,
    queue: Wire,
    ours: Vec<Sim>,
    cubic: Option<CubicFlow>,
}

impl Crossing {
    fn new(megabits: f64, rtt: u64, queue: u64) -> Self {
        let (now, path) = (Instant::now(), bottleneck(megabits, ms(rtt), ms(queue)));
        Self { now, path, queue: Wire::new(now, path, 0), ours: Vec::new(), cubic: None }
    }

    fn add_ours(&mut self) {
        let mut sim = Sim::starting_at(self.now, self.path, self.ours.len() as u64);
        sim.caller.wire.share_bottleneck_with(&self.queue);
        // Timers that tick together would let one flow into the queue first every time.
        sim.caller.clock_rate += 0.0007 * self.ours.len() as f64;
        sim.listener.wire.path.jitter = ms(2);
        // Behind two seconds of queue, the handshake takes four.
        sim.call(Config::stream().with_connect_timeout(ms(10_000)).unwrap());
        sim.caller.to_write = usize::MAX;
        sim.step();
        self.ours.push(sim);
    }

    fn add_rival(&mut self) {
        self.cubic
            .insert(CubicFlow::new(self.now, self.path))
            .wire
            .share_bottleneck_with(&self.queue);
    }

    fn change_path(&mut self, megabits: f64, rtt: u64) {
        self.path = bottleneck(megabits, ms(rtt), self.path.bottleneck.unwrap().queue);
        for sim in &mut self.ours {
            sim.caller.wire.path = self.path;
            sim.listener.wire.path.delay = self.path.delay;
        }
    }

    fn delivered(&self) -> Vec<f64> {
        let ours = self.ours.iter().map(|sim| sim.listener.received as f64);
        ours.chain(self.cubic.iter().map(|cubic| cubic.delivered as f64 * 1456.0)).collect()
    }

    /// Each flow's share of the path, and the mean time spent in the queue.
    fn run(&mut self, seconds: u32) -> (Vec<f64>, Duration) {
        let (before, end) = (self.delivered(), self.now + seconds * ms(1000));
        let mut queued = 0.0;
        while self.now < end {
            for sim in self.ours.iter_mut().filter(|it| it.next_event() <= Some(self.now)) {
                sim.now = self.now;
                sim.step();
            }
            self.cubic.iter_mut().for_each(|cubic| cubic.step(self.now));
            let events = self.ours.iter().filter_map(Sim::next_event);
            let next =
                events.chain(self.cubic.iter().filter_map(CubicFlow::next_event)).min().unwrap();
            queued +=
                self.queue.queue_delay(self.now).as_secs_f64() * (next - self.now).as_secs_f64();
            self.now = next;
        }
        let capacity = self.path.bottleneck.unwrap().bits_per_second / 8.0 * f64::from(seconds);
        let shares =
            self.delivered().into_iter().zip(before).map(|(to, from)| (to - from) / capacity);
        (shares.collect(), Duration::from_secs_f64(queued / f64::from(seconds)))
    }
}

/// Round trips, and queues from a quarter of one to many.
const PATHS: [(u64, u64); 6] = [(40, 10), (40, 40), (40, 120), (40, 1000), (10, 50), (100, 100)];

#[test]
fn two_of_ours_share_evenly_and_keep_the_queue_short() {
    for ((rtt, queue), head_start) in PATHS.into_iter().zip([1, 7].into_iter().cycle()) {
        let mut crossing = Crossing::new(20.0, rtt, queue);
        crossing.add_ours();
        crossing.run(head_start);
        crossing.add_ours();
        crossing.run(20);
        let (shares, queued) = crossing.run(60);
        let context = format!("{rtt} ms, queue of {queue} ms: {shares:.2?}, {queued:?} queued");
        assert!(shares.iter().all(|&share| share > 0.35), "{context}");
        assert!(shares.iter().sum::<f64>() > 0.9, "{context}");
        assert!(queued < ms(rtt + 10), "{context}");
    }
}

#[test]
fn a_loss_based_flow_beside_ours_is_not_starved() {
    for ((rtt, queue), is_ours_first) in PATHS.into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let mut crossing = Crossing::new(20.0, rtt, queue);
        let mut joins = [Crossing::add_ours, Crossing::add_rival];
        joins.rotate_left(usize::from(!is_ours_first));
        for join in joins {
            join(&mut crossing);
            crossing.run(10);
        }
        let (shares, _) = crossing.run(30);
        let context = format!("{rtt} ms, queue of {queue} ms: {shares:.2?}");
        assert!(shares[1] > 0.3, "{context}");
        assert!(shares[0] > if queue == 1000 { 0.25 } else { 0.2 }, "{context}");
    }
}

/// The smallest change in the path gives another share, so one run says little.
#[test]
fn ours_gets_a_quarter_beside_a_second_of_queue_in_every_run() {
    let mut shares = Vec::new();
    for run in 0..20 {
        let mut crossing = Crossing::new(19.0 + 0.1 * run as f64, 40, 1000);
        let mut joins = [Crossing::add_ours, Crossing::add_rival];
        joins.rotate_left(run % 2);
        for join in joins {
            join(&mut crossing);
            crossing.run(10);
        }
        shares.push(crossing.run(90).0[0]);
    }
    shares.sort_by(f64::total_cmp);
    println!("{shares:.2?}");
    assert!(shares[0] > 0.25 && shares[19] < 0.7, "{shares:.2?}");
}

#[test]
fn ours_keeps_its_share_of_a_deep_queue() {
    for (megabits, rtt, queue) in [(2.0, 40, 250), (10.0, 20, 500), (5.0, 100, 2000)] {
        for is_ours_first in [true, false] {
            let mut crossing = Crossing::new(megabits, rtt, queue);
            let mut joins = [Crossing::add_ours, Crossing::add_rival];
            joins.rotate_left(usize::from(!is_ours_first));
            for join in joins {
                join(&mut crossing);
                crossing.run(25);
            }
            let (shares, _) = crossing.run(90);
            let context = format!("queue of {queue} ms, first: {is_ours_first}: {shares:.2?}");
            assert!(shares[0] > 0.25 && shares[1] > 0.3, "{context}");
        }
    }
}

#[test]
fn the_queue_is_short_again_soon_after_a_loss_based_flow_ends() {
    for flows in 1..=3 {
        let mut crossing = Crossing::new(10.0, 40, 1000);
        for _ in 0..flows {
            crossing.add_ours();
            crossing.run(3);
        }
        crossing.add_rival();
        crossing.run(10);
        let (shares, queued) = crossing.run(20);
        let ours: f64 = shares[..flows].iter().sum();
        assert!(ours > 0.25 && queued > ms(500), "{shares:.2?}, {queued:?} queued");

        crossing.cubic = None;
        crossing.run(10);
        let (shares, queued) = crossing.run(20);
        let total: f64 = shares.iter().sum();
        assert!(total > 0.9 && queued < ms(80), "{shares:.2?}, {queued:?} queued");
    }
}

#[test]
fn ours_do_not_take_each_other_for_a_loss_based_flow() {
    let mut crossing = Crossing::new(10.0, 40, 2000);
    for head_start in [1, 7, 4, 10] {
        crossing.add_ours();
        crossing.run(head_start);
    }
    for _ in 0..3 {
        let (shares, queued) = crossing.run(20);
        let context = format!("{shares:.2?}, {queued:?} queued");
        assert!(shares.iter().all(|&share| share > 0.125) && queued < ms(100), "{context}");
    }
}

#[test]
fn a_path_that_gets_longer_or_slower_is_not_taken_for_a_loss_based_flow() {
    for (megabits, rtt) in [(20.0, 150), (20.0, 300), (5.0, 40), (2.0, 40)] {
        let mut crossing = Crossing::new(20.0, 40, 2000);
        crossing.add_ours();
        crossing.run(13);
        crossing.change_path(megabits, rtt);
        crossing.run(10);
        let (shares, queued) = crossing.run(20);
        let context = format!("{megabits} Mbit/s, {rtt} ms: {shares:.2?}, {queued:?} queued");
        assert!(shares[0] > 0.9 && queued < ms(50), "{context}");
    }
}

#[test]
fn two_of_ours_recover_when_the_round_trip_outgrows_the_timeout() {
    for (queue, seconds) in [(1000, 7), (100, 10)] {
        let mut crossing = Crossing::new(10.0, 40, queue);
        for seconds in [3, seconds] {
            crossing.add_ours();
            crossing.run(seconds);
        }
        crossing.change_path(10.0, 300);
        crossing.run(15);
        let (shares, _) = crossing.run(20);
        let context = format!("queue of {queue} ms: {shares:.2?}");
        assert!(shares.iter().all(|&share| share > 0.2), "{context}");
        assert!(shares[0] + shares[1] > 0.8, "{context}");
    }
}
