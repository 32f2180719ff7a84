//! A clock that jumps or stands still, and what only looks like that.

use std::time::Duration;

use super::groups::bonded;
use crate::{
    Config, GroupKind,
    sim::{Node, Path, Sim, Source, ms},
};

type End = fn(&mut Sim) -> &mut Node;
const ENDS: [End; 2] = [|sim| &mut sim.caller, |sim| &mut sim.listener];

fn path() -> Path {
    Path::with_rtt(ms(40))
}

fn streaming(mut sim: Sim, interval: Duration) -> Sim {
    sim.caller.source = Some(Source::new(usize::MAX, interval));
    sim.run_for(ms(7000));
    sim
}

fn single(latency: u64, interval: u64) -> Sim {
    let config = Config::live().with_latency(ms(latency)).unwrap();
    streaming(Sim::connected_with(path(), 0, config), ms(interval))
}

/// A busy stream, a sparse one, one with a long latency, and both kinds of group.
fn each_kind() -> impl Iterator<Item = Sim> {
    let group = |kind| streaming(bonded(kind, Config::live(), [path(); 2], 0), ms(10));
    let groups = [GroupKind::Broadcast, GroupKind::Backup].map(group);
    [single(120, 10), single(120, 2500), single(4000, 10)].into_iter().chain(groups)
}

/// Checks what is played from now on.
#[track_caller]
fn assert_latency_holds(sim: &mut Sim, duration: Duration, tolerance: Duration) {
    let expected = sim.listener.stats().receive_latency.unwrap() + path().delay;
    let known = sim.listener.played.len();
    sim.run_for(duration);
    let error = sim.delays().skip(known).map(|delay| delay.abs_diff(expected)).max().unwrap();
    assert!(error <= tolerance, "off by {error:?}");
}

#[track_caller]
fn assert_followed_without_drops(mut sim: Sim) {
    sim.run_for(ms(10_000));
    assert_latency_holds(&mut sim, ms(10_000), ms(5));
    assert_eq!(sim.listener.stats().packets_dropped, 0);
}

fn largest_jump(sim: &Sim) -> Duration {
    let delays: Vec<_> = sim.delays().collect();
    delays.windows(2).map(|pair| pair[0].abs_diff(pair[1])).max().unwrap()
}

#[test]
fn a_clock_that_stood_still_is_followed_within_ten_seconds() {
    for (end, pause) in ENDS.into_iter().flat_map(|end| [(end, ms(2000)), (end, ms(100))]) {
        for mut sim in each_kind() {
            sim.freeze(end, pause);
            end(&mut sim).clock_behind += pause;
            assert_followed_without_drops(sim);
        }
    }
}

#[test]
fn a_clock_that_jumped_ahead_is_followed_within_ten_seconds() {
    for (end, step) in ENDS.into_iter().flat_map(|end| [(end, ms(2000)), (end, ms(100))]) {
        for mut sim in each_kind() {
            end(&mut sim).clock_ahead += step;
            assert_followed_without_drops(sim);
        }
    }
}

#[test]
fn a_jump_of_minutes_holds_nothing_back_for_longer() {
    let config = Config::live().with_peer_idle_timeout(ms(1_000_000)).unwrap();
    let mut sim = streaming(Sim::connected_with(path(), 0, config), ms(10));
    sim.caller.clock_ahead += ms(600_000);
    sim.run_for(ms(4000));
    assert_latency_holds(&mut sim, ms(10_000), ms(5));
}

#[test]
fn a_step_is_followed_through_loss_and_jitter() {
    let mut sim = single(400, 5);
    sim.set_path(Path { loss: 0.1, jitter: ms(20), ..path() });
    sim.run_for(ms(10_000));
    sim.freeze(ENDS[0], ms(2000));
    sim.caller.clock_behind += ms(2000);
    sim.run_for(ms(10_000));
    assert_latency_holds(&mut sim, ms(10_000), ms(25));
}

#[test]
fn a_frozen_process_is_no_step() {
    for end in ENDS {
        for mut sim in each_kind() {
            sim.freeze(end, ms(2000));
            sim.run_for(ms(100));
            assert_latency_holds(&mut sim, ms(15_000), ms(5));
        }
    }
}

#[test]
fn a_change_in_delay_or_jitter_is_no_step() {
    let slow = Path::with_rtt(ms(800));
    let jittery = Path { jitter: ms(300), ..path() };
    let changes = [[slow, path()], [path(), slow], [slow; 2], [jittery, path()], [jittery; 2]];
    for (changed, interval) in changes.into_iter().flat_map(|it| [(it, 20), (it, 2500)]) {
        let mut sim = single(2000, interval);
        for [forth, back] in [changed, [path(); 2]] {
            (sim.caller.wire.path, sim.listener.wire.path) = (forth, back);
            sim.run_for(ms(60_000));
        }
        // Drift correction takes a millisecond a second, and timers another.
        let jump = largest_jump(&sim);
        assert!(jump <= ms(3 + interval / 1000), "{jump:?} with {changed:?}");
    }
}

#[test]
fn a_path_that_is_slower_one_way_and_quicker_the_other_is_no_step() {
    let [quick, slow, slower] = [10, 100, 200].map(|it| Path { delay: ms(it), ..Path::default() });
    let config = Config::live().with_latency(ms(1000)).unwrap();
    let mut rerouted = Sim::connected_with(slow, 0, config.clone());
    let mut group = bonded(GroupKind::Broadcast, config, [slow, quick], 0);
    (rerouted.listener.wire.path, group.listener.wire.path) = (quick, quick);
    group.listener.path(1).path = slow;

    let [mut rerouted, mut group] = [rerouted, group].map(|sim| streaming(sim, ms(10)));
    (rerouted.caller.wire.path, rerouted.listener.wire.path) = (quick, slower);
    group.caller.wire.path.loss = 1.0;
    for mut sim in [rerouted, group] {
        sim.run_for(ms(20_000));
        assert!(largest_jump(&sim) <= ms(3), "{:?}", largest_jump(&sim));
    }
}

#[test]
fn an_old_libsrt_that_stamps_control_packets_by_another_clock_is_played_on_time() {
    for offset in [600_000_000_i32, -600_000_000] {
        let mut sim = Sim::new(path(), 0);
        sim.verdict = Ok(Config::live());
        sim.call(Config::live());
        sim.alter_request(|it| it.extensions.hs.as_mut().unwrap().srt_version = 0x01_03_00);
        sim.caller.control_timestamp_offset = offset as u32;
        sim.handshake().unwrap();
        assert_latency_holds(&mut streaming(sim, ms(10)), ms(20_000), ms(5));
    }
}

#[test]
fn a_step_that_a_slower_path_hides_is_followed_as_drift() {
    let mut sim = single(2000, 20);
    sim.listener.clock_ahead += ms(50);
    sim.run_for(ms(500));
    sim.set_path(Path::with_rtt(ms(400)));
    sim.run_for(ms(70_000));
    assert_latency_holds(&mut sim, ms(1000), ms(5));
}

/// A relay passes the time on, and its sender would drop as too late what seems to be seconds old.
#[test]
fn messages_are_not_backdated_while_a_step_awaits_confirmation() {
    let mut sim = single(120, 10);
    sim.freeze(ENDS[0], ms(2000));
    sim.caller.clock_behind += ms(2000);
    sim.run_for(ms(200));
    sim.listener.reading = false;
    let began = sim.now;
    sim.run_for(ms(100));
    let info = sim.listener.conn_mut().receive_message(|_| {}).unwrap().unwrap();
    assert!(info.time >= began, "{:?} old", began - info.time);
}
