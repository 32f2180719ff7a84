use std::time::Duration;

use crate::{
    Config,
    sim::{Path, Sim, Source, ms},
};

/// How long each end outlasts a cut in the middle of a stream.
fn time_to_give_up(config: Config, rtt: u64) -> [Duration; 2] {
    let mut sim = Sim::connected_with(Path::with_rtt(ms(rtt)), 0, config);
    sim.caller.source = Some(Source::new(usize::MAX, ms(10)));
    sim.run_for(ms(5000));
    let cut_at = sim.now;
    sim.set_path(Path { loss: 1.0, ..Path::default() });
    sim.run_for(ms(30_000));
    [&sim.caller, &sim.listener].map(|node| {
        let record = node.conn().close_record().filter(|it| it.is_timeout()).unwrap();
        record.time - cut_at - ms(rtt / 2)
    })
}

/// Lets the stream run, then cuts it. Returns how long the listener outlasts that.
fn listener_gives_up_after(before_the_cut: impl FnOnce(&mut Sim)) -> Duration {
    let mut sim = Sim::connected_with(Path::with_rtt(ms(40)), 0, Config::live());
    sim.caller.source = Some(Source::new(usize::MAX, ms(10)));
    sim.run_for(ms(2000));
    before_the_cut(&mut sim);
    let cut_at = sim.now;
    sim.set_path(Path { loss: 1.0, ..Path::default() });
    sim.run_for(ms(70_000));
    sim.listener.conn().close_record().unwrap().time - cut_at
}

#[test]
fn a_stall_is_no_long_round_trip() {
    let time = listener_gives_up_after(|sim| {
        sim.freeze(|sim| &mut sim.listener, ms(4000));
        sim.run_for(ms(10));
    });
    assert!(time < ms(5100), "{time:?}");
}

#[test]
fn a_round_trip_that_has_become_long_counts() {
    let time = listener_gives_up_after(|sim| {
        sim.set_path(Path::with_rtt(ms(600)));
        sim.run_for(ms(21_000));
    });
    assert!(time > ms(10_000), "{time:?}");
}

#[test]
fn it_is_the_setting_or_seventeen_long_round_trips() {
    let set = |millis| Config::live().with_peer_idle_timeout(ms(millis)).unwrap();
    for (config, rtt, expected) in [
        (Config::live(), 40, 5000),
        (Config::live(), 600, 10_200),
        (set(2000), 160, 2000),
        (set(2000), 600, 2000),
        (set(6000), 600, 10_200),
        (set(20_000), 600, 20_000),
    ] {
        for time in time_to_give_up(config, rtt) {
            let allowed = ms(expected - 50)..ms(expected + expected / 5);
            assert!(allowed.contains(&time), "{time:?} at a round trip of {rtt} ms");
        }
    }
}
