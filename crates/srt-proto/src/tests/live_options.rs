//! The options that can change once connected.

use super::{redial, transfer::data_index};
use crate::{
    CloseNotice, Config, ConfigErrorKind, GroupKind,
    OptionValue::{self, Duration, Int},
    SendOptions,
    SocketOption::{self, *},
    sim::{Node, Path, Sim, Source, ms},
};

fn connected(config: Config) -> Sim {
    Sim::connected_with(Path::with_rtt(ms(20)), 0, config)
}

fn set(node: &mut Node, now: std::time::Instant, option: SocketOption, value: OptionValue) {
    node.conn_mut().set_option(now, option, value.clone()).unwrap();
    assert_eq!(node.conn().option(option), Some(value));
}

/// Checks the bytes on the wire in the next half second, from a sender that always has more.
#[track_caller]
fn assert_rate(sim: &mut Sim, expected: u64) {
    let on_wire = |sim: &Sim| sim.caller.stats().bytes_sent + 44 * sim.caller.stats().packets_sent;
    let before = on_wire(sim);
    sim.run_for(ms(500));
    let rate = 2 * (on_wire(sim) - before);
    assert!(rate.abs_diff(expected) < expected / 20, "{rate} B/s");
}

fn saturated(config: Config) -> Sim {
    let mut sim = connected(config);
    sim.caller.source = Some(Source::new(10_000, ms(1)));
    sim
}

#[test]
fn maxbw_changes_the_rate_at_once_in_live_and_stream_mode() {
    let mut stream = connected(Config::stream());
    stream.caller.to_write = 100_000_000;
    for mut sim in [saturated(Config::live()), stream] {
        // At first a packet takes over a second, and that wait must not outlast the change.
        set(&mut sim.caller, sim.now, MaxBw, Int(1250));
        sim.run_for(ms(100));
        for rate in [400_000, 100_000] {
            set(&mut sim.caller, sim.now, MaxBw, Int(rate));
            assert_rate(&mut sim, rate as u64);
        }
    }
}

#[test]
fn inputbw_and_oheadbw_change_the_rate_at_once() {
    let mut sim = saturated(Config::live());
    set(&mut sim.caller, sim.now, MaxBw, Int(0));
    for (option, value, rate) in
        [(InputBw, 200_000, 250_000), (OheadBw, 100, 400_000), (InputBw, 100_000, 200_000)]
    {
        set(&mut sim.caller, sim.now, option, Int(value));
        assert_rate(&mut sim, rate);
    }
}

#[test]
fn snddropdelay_holds_for_what_is_already_buffered() {
    let (never, ttl) = (Int(-1), SendOptions::default().with_ttl(ms(500)));
    for (before, after, options, is_kept) in [
        (Duration(ms(0)), never.clone(), SendOptions::default(), true),
        (Duration(ms(0)), Duration(ms(3000)), SendOptions::default(), true),
        (never.clone(), Duration(ms(0)), SendOptions::default(), false),
        (Duration(ms(0)), never.clone(), ttl, false),
    ] {
        let mut sim = connected(Config::live());
        set(&mut sim.caller, sim.now, SndDropDelay, before);
        // Some go out and are lost, and the others wait.
        set(&mut sim.caller, sim.now, MaxBw, Int(13_600));
        sim.caller.drop_if(|packet| data_index(packet).is_some());
        sim.caller.source = Some(Source { options, ..Source::new(50, ms(0)) });
        sim.run_for(ms(300));
        set(&mut sim.caller, sim.now, SndDropDelay, after);
        sim.run_for(ms(2000));
        assert_eq!(sim.caller.stats().packets_expired, if is_kept { 0 } else { 50 });
    }
}

#[test]
fn lossmaxttl_stops_the_reports_of_reordering() {
    let mut sim = saturated(Config::live());
    sim.set_path(Path { jitter: ms(5), ..Path::with_rtt(ms(40)) });
    sim.run_for(ms(500));
    set(&mut sim.listener, sim.now, LossMaxTtl, Int(8));
    let naks = sim.listener.stats().naks_sent;
    sim.run_for(ms(500));
    assert_eq!((naks > 0, sim.listener.stats().naks_sent), (true, naks));
}

#[test]
fn linger_limits_the_next_close() {
    let mut sim = connected(Config::stream());
    sim.caller.drop_if(|packet| data_index(packet).is_some());
    sim.caller.to_write = 1000;
    sim.run_for(ms(10));
    set(&mut sim.caller, sim.now, Linger, Duration(ms(2000)));
    sim.caller_closes(CloseNotice::plain());
    assert!(sim.run_until(ms(2002), |sim| sim.caller.conn().is_cut_short()) >= ms(2000));
}

#[test]
fn other_options_and_bad_values_are_refused_by_name() {
    let mut sim = connected(Config::live());
    let (now, connection) = (sim.now, sim.caller.conn_mut());
    for (option, value, kind) in [
        (Latency, Duration(ms(500)), ConfigErrorKind::Connected),
        (Mss, Int(1400), ConfigErrorKind::Connected),
        (OheadBw, Int(1000), ConfigErrorKind::OutOfRange),
    ] {
        let (before, error) =
            (connection.option(option), connection.set_option(now, option, value).unwrap_err());
        assert_eq!(
            (error.option(), error.kind(), connection.option(option)),
            (Some(option), kind, before)
        );
    }
}

#[test]
fn negotiated_options_read_as_negotiated() {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), 0);
    sim.verdict =
        Ok(Config::live().with_peer_latency(ms(300)).and_then(|it| it.with_mss(1400)).unwrap());
    sim.call(Config::live());
    let read = |sim: &Sim| [RcvLatency, Mss].map(|it| sim.caller.conn().option(it).unwrap());
    assert_eq!(read(&sim), [Duration(ms(120)), Int(1500)]);
    sim.handshake().unwrap();
    assert_eq!(read(&sim), [Duration(ms(300)), Int(1400)]);
}

#[test]
fn a_group_passes_a_change_to_its_links_present_and_future() {
    let (mut sim, _) = redial::connected(GroupKind::Broadcast, Config::live());
    let (now, group) = (sim.now, sim.caller.group_mut().connection_mut());
    group.set_option(now, MaxBw, Int(500_000)).unwrap();
    assert_eq!(group.option(MaxBw), Some(Int(500_000)));
    assert_eq!(
        group.set_option(now, Mss, Int(1400)).unwrap_err().kind(),
        ConfigErrorKind::Connected
    );
    sim.add_link(0, 0).unwrap();
    sim.run_for(ms(100));
    let rates: Vec<_> = sim.caller.links.iter().map(|link| link.stats().pacing_rate).collect();
    assert_eq!(rates, [500_000; 3]);
}
