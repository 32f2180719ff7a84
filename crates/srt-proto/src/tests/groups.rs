use super::encryption::secret;
use crate::{
    Cipher, CloseNotice, CloseReason, Config, ConnectError, GroupKind,
    GroupKind::{Backup, Broadcast},
    LinkState::{self, Active, Down, Standby, Unstable},
    RejectCode,
    packet::handshake::HsExtension,
    sim::{Node, Path, Sim, Source, ms},
};

fn clean() -> Path {
    Path::with_rtt(ms(20))
}

/// Two links, of which the first is the heavier. Loss begins once both are up.
pub(super) fn bonded(kind: GroupKind, config: Config, links: [Path; 2], seed: u64) -> Sim {
    let mut sim = Sim::new(Path { loss: 0.0, ..links[0] }, seed);
    sim.add_path(Path { loss: 0.0, ..links[1] }, seed);
    sim.verdict = Ok(config.clone().with_groups(true).unwrap());
    sim.call_as_group(kind, config);
    assert!(sim.call_link(0, 1) && sim.call_link(1, 0));
    sim.run_for(ms(500));
    for (path, link) in links.into_iter().enumerate() {
        (sim.caller.path(path).path, sim.listener.path(path).path) = (link, link);
    }
    sim
}

fn pair(kind: GroupKind) -> Sim {
    bonded(kind, Config::live(), [clean(); 2], 0)
}

fn stream_both_ways(sim: &mut Sim, count: usize) {
    let source = Some(Source::new(count, ms(1)));
    (sim.caller.source, sim.listener.source) = (source, source);
}

#[track_caller]
fn assert_whole_and_on_time(sim: &Sim, count: usize) {
    for (writer, reader) in [(&sim.caller, &sim.listener), (&sim.listener, &sim.caller)] {
        let numbers: Vec<_> = reader.played.iter().map(|&(number, _)| number).collect();
        assert!(numbers == Vec::from_iter(0..count), "{} of {count}", numbers.len());
        let delays = || reader.played.iter().map(|&(number, at)| at - writer.sent_at[number]);
        let (least, most) = (delays().min().unwrap(), delays().max().unwrap());
        assert!(least >= ms(120) && most - least <= ms(3), "{least:?} to {most:?}");
    }
}

fn states(node: &Node) -> Vec<LinkState> {
    node.links.iter().map(|link| link.link_state().unwrap()).collect()
}

/// Cuts a path in the caller's direction, and in the listener's too if `both_ways`.
fn cut(sim: &mut Sim, path: usize, millis: u64, both_ways: bool) {
    let outage = sim.now..sim.now + ms(millis);
    sim.listener.path(path).outages.extend(both_ways.then(|| outage.clone()));
    sim.caller.path(path).outages.push(outage);
}

#[test]
fn a_broadcast_group_with_a_bad_link_and_a_clean_one_loses_and_repeats_nothing() {
    let bad = |rtt| Path { loss: 0.4, ..Path::with_rtt(ms(rtt)) };
    let slow = Path::with_rtt(ms(150));
    for seed in 0..3 {
        for links in [[bad(20), clean()], [clean(), bad(20)], [bad(2), slow], [clean(), bad(150)]] {
            let mut sim = bonded(Broadcast, Config::live(), links, seed);
            stream_both_ways(&mut sim, 3000);
            sim.run_for(ms(3500));
            assert_whole_and_on_time(&sim, 3000);
            let stats = sim.listener.stats();
            assert_eq!((stats.packets_received, stats.packets_dropped), (3000, 0));
        }
    }
}

#[test]
fn two_bad_links_make_up_for_each_other() {
    let mut sim = bonded(Broadcast, Config::live(), [Path { loss: 0.2, ..clean() }; 2], 0);
    stream_both_ways(&mut sim, 5000);
    sim.run_for(ms(5500));
    assert_whole_and_on_time(&sim, 5000);
}

#[test]
fn a_backup_group_whose_main_link_is_cut_loses_nothing() {
    let encrypted = secret(Config::live()).with_key_refresh(200, 50).unwrap();
    let configs = [Config::live(), encrypted.clone(), encrypted.with_cipher(Cipher::Gcm)];
    for (config, rtt) in configs.iter().flat_map(|it| [2, 20, 60].map(|rtt| (it.clone(), rtt))) {
        for both_ways in [true, false] {
            let mut sim = bonded(Backup, config.clone(), [Path::with_rtt(ms(rtt)); 2], 0);
            stream_both_ways(&mut sim, 3000);
            sim.run_for(ms(1003));
            assert_eq!(states(&sim.caller), [Active, Standby]);
            assert_eq!(sim.caller.links[1].stats().packets_sent, 0);

            cut(&mut sim, 0, 60_000, both_ways);
            sim.run_for(ms(2500));
            assert_eq!(states(&sim.caller), [Unstable, Active]);
            assert_whole_and_on_time(&sim, 3000);
        }
    }
}

#[test]
fn a_forged_packet_does_not_move_a_link() {
    let config = secret(Config::live()).with_cipher(Cipher::Gcm);
    let mut sim = bonded(Backup, config, [clean(); 2], 0);
    let group = sim.listener.conn();
    let next = group.role.bonding().unwrap().link_params(group, 0).unwrap().initial_seq;
    for link in &mut sim.listener.links {
        let mut datagram = Vec::new();
        super::gcm::forged_far_ahead(link.id(), next, &mut datagram);
        link.handle_datagram(sim.now, &datagram);
        assert_eq!(link.stats().packets_beyond_window, 1);
    }
    stream_both_ways(&mut sim, 100);
    sim.run_for(ms(500));
    assert_whole_and_on_time(&sim, 100);
}

#[test]
fn the_main_link_takes_over_again_once_it_has_proved_itself() {
    let mut sim = pair(Backup);
    stream_both_ways(&mut sim, 12_000);
    for _ in 0..2 {
        sim.run_for(ms(1000));
        cut(&mut sim, 0, 2000, true);
        sim.run_for(ms(2200));
        assert_eq!(states(&sim.caller), [Active, Active]);
        sim.run_for(ms(2000));
        assert_eq!([&sim.caller, &sim.listener].map(states), [[Active, Standby]; 2]);
    }
    sim.run_for(ms(2000));
    assert_whole_and_on_time(&sim, 12_000);
}

#[test]
fn each_link_has_its_own_reason_and_can_be_called_again() {
    for kind in [Broadcast, Backup] {
        let mut sim = pair(kind);
        sim.caller.source = Some(Source::new(20_000, ms(1)));
        sim.run_for(ms(500));
        cut(&mut sim, 0, 5040, false);
        sim.run_for(ms(6000));
        let agent = |node: &Node, at: usize| node.links[at].close_record().map(|it| it.agent);
        assert_eq!(agent(&sim.caller, 0), Some(CloseReason::UNSTABLE));
        assert_eq!(agent(&sim.listener, 0), Some(CloseReason::PEERIDLE));

        // It joins more than a receive window after the group began.
        sim.run_for(ms(4000));
        sim.call_link(0, 1);
        sim.run_for(ms(1000));
        let now = sim.now;
        sim.listener.links[1].abort(now, CloseNotice::user(4000));
        sim.run_for(ms(9000));
        let reason = sim.caller.links[1].close_record().unwrap().peer;
        assert_eq!(reason, Some(CloseReason::new(4000)));
        assert_eq!((states(&sim.caller), sim.caller.reasons()), (vec![Down, Down, Active], None));
        assert_eq!(sim.played(), Vec::from_iter(0..20_000));
    }
}

#[test]
fn the_stream_resumes_after_an_outage_of_all_links_that_outlasts_the_window() {
    for kind in [Broadcast, Backup] {
        let mut sim = bonded(kind, Config::live().with_flow_window(1000).unwrap(), [clean(); 2], 0);
        sim.caller.source = Some(Source::new(6000, ms(1)));
        sim.run_for(ms(500));
        (0..2).for_each(|path| cut(&mut sim, path, 3000, true));
        sim.run_for(ms(6000));
        assert!(sim.played().is_sorted() && sim.played().ends_with(&Vec::from_iter(4000..6000)));
    }
}

#[test]
fn a_close_delivers_the_tail_over_whichever_link_is_left_and_then_its_reason() {
    for kind in [Broadcast, Backup] {
        let mut sim = bonded(kind, secret(Config::live()), [clean(); 2], 0);
        sim.caller.source = Some(Source::new(1000, ms(1)));
        sim.run_for(ms(990));
        cut(&mut sim, 0, 60_000, true);
        sim.run_for(ms(10));
        sim.caller_closes(CloseNotice::plain().with_message("that was all"));

        assert_eq!(sim.listener_hears(), Some(CloseReason::API));
        let record = sim.listener.conn().close_record().unwrap();
        assert_eq!((record.message.as_deref(), record.authenticated), (Some("that was all"), true));
        assert_eq!((sim.played().len(), &sim.listener.read_end), (1000, &Some(Ok(()))));
        assert!(sim.listener.links[0].close_record().unwrap().is_timeout());
        assert!(!sim.caller.conn().is_cut_short());
    }
}

#[test]
fn a_close_on_the_fast_link_outranks_the_last_packets_of_a_slow_one() {
    let mut sim = bonded(Broadcast, Config::live(), [clean(), Path::with_rtt(ms(200))], 0);
    sim.caller.source = Some(Source::new(100, ms(1)));
    sim.run_for(ms(99));
    cut(&mut sim, 1, 60_000, true);
    sim.caller_aborts(CloseNotice::user(4103));
    assert_eq!(sim.listener_hears(), Some(CloseReason::new(4103)));
}

#[test]
fn a_reader_that_pauses_costs_no_link() {
    let mut sim = bonded(
        Broadcast,
        Config::live().with_flow_window(200).unwrap(),
        [clean(), Path::with_rtt(ms(60))],
        0,
    );
    (sim.caller.source, sim.listener.reading) = (Some(Source::new(2000, ms(5))), false);
    sim.run_for(ms(8000));
    sim.listener.reading = true;
    sim.run_for(ms(2500));
    assert_eq!((states(&sim.caller), sim.played().last()), (vec![Active; 2], Some(&1999)));
}

#[test]
fn an_abort_or_the_loss_of_all_links_never_looks_complete() {
    let mut sim = pair(Broadcast);
    sim.caller.source = Some(Source::new(1000, ms(1)));
    sim.run_for(ms(100));
    sim.caller_aborts(CloseNotice::plain());
    assert_eq!(sim.listener_hears(), Some(CloseReason::INTERNAL));

    let mut sim = pair(Broadcast);
    let now = sim.now;
    sim.caller.links[0].abort(now, CloseNotice::plain());
    sim.run_for(ms(2000));
    cut(&mut sim, 1, 60_000, true);
    assert_eq!(sim.listener_hears(), None);
    assert!(sim.listener.read_end.unwrap().is_err());
}

#[test]
fn user_data_is_delivered_once_while_any_link_works() {
    for kind in [Broadcast, Backup] {
        let links = [Path { duplication: 0.2, ..clean() }, Path::with_rtt(ms(100))];
        let mut sim = bonded(kind, Config::live(), links, 0);
        let mut kinds = Vec::new();
        for round in 0..100 {
            if round == 50 {
                cut(&mut sim, 0, 60_000, true);
            }
            for kind in 3 * round..3 * round + 3 {
                sim.caller.conn_mut().send_user_data(kind, b"the same").unwrap();
            }
            sim.run_for(if round == 99 { ms(100) } else { ms(10) });
            while let Some(data) = sim.listener.conn_mut().receive_user_data() {
                kinds.push(data.kind);
            }
        }
        assert_eq!(kinds, Vec::from_iter(0..300));
    }
}

#[test]
fn settings_that_no_group_can_have_are_refused_by_name() {
    let cases = [
        (Config::stream(), "transtype"),
        (Config::live().with_timed_delivery(false), "tsbpdmode"),
        (Config::live().with_late_drop(false), "tlpktdrop"),
        (Config::live().with_packet_filter("fec,cols:4").unwrap(), "packetfilter"),
    ];
    for (config, field) in cases {
        let mut sim = Sim::new(clean(), 0);
        let error = sim.caller.endpoint.new_group(sim.now, Backup, config.clone()).unwrap_err();
        assert!(error.to_string().contains(field), "{error}");
        assert_eq!(config.with_groups(true).unwrap_err(), error);
    }
}

#[test]
fn a_listener_that_takes_no_groups_says_so() {
    let mut sim = Sim::new(clean(), 0);
    sim.add_path(Path { loss: 1.0, ..clean() }, 0);
    sim.verdict = Ok(Config::live());
    sim.call_as_group(Broadcast, Config::live());
    assert!(sim.call_link(0, 0) && sim.call_link(1, 0));
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::GROUP)));
}

#[test]
fn a_link_that_leads_elsewhere_or_is_less_safe_is_turned_down() {
    for objection in ["another group", "not sealed"] {
        let mut sim = bonded(Broadcast, secret(Config::live()), [clean(); 2], 0);
        let path = sim.add_path(clean(), 0);
        sim.call_link(path, 0);
        let is_downgraded = objection == "not sealed";
        if is_downgraded {
            sim.alter_request(|it| it.extensions.hs.as_mut().unwrap().flags &= !HsExtension::SEALS);
        } else {
            sim.listener.connection = None;
        }
        sim.run_for(ms(100));
        let objector = if is_downgraded { &sim.listener } else { &sim.caller };
        let record = objector.links[2].close_record().unwrap();
        assert_eq!(record.agent, CloseReason::LATE);
        assert!(record.message.as_ref().unwrap().contains(objection), "{record}");
    }
}
