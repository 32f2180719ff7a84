//! A [`Group`]'s membership, and when it dials.

use super::encryption::secret;
use crate::{
    CloseNotice, CloseReason, Config, ConnectError, Event, Group,
    GroupKind::{self, Backup, Broadcast},
    LinkId,
    LinkState::{self, Active, Down, Standby},
    LinkStatus, RejectCode,
    sim::{Node, Path, Sim, Source, ms},
};

/// A group without links, and two paths.
fn unconnected(kind: GroupKind, config: Config) -> Sim {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), 0);
    sim.add_path(Path::with_rtt(ms(20)), 0);
    sim.verdict = Ok(config.clone().with_groups(true).unwrap());
    sim.call_group(kind, config);
    sim
}

/// Two links, of which the first is the heavier.
pub(super) fn connected(kind: GroupKind, config: Config) -> (Sim, [LinkId; 2]) {
    let mut sim = unconnected(kind, config);
    let ids = [(0, 1), (1, 0)].map(|(path, weight)| sim.add_link(path, weight).unwrap());
    sim.run_for(ms(500));
    (sim, ids)
}

fn links(node: &Node) -> Vec<LinkStatus> {
    node.group.as_ref().unwrap().links().cloned().collect()
}

fn states(node: &Node) -> Vec<LinkState> {
    links(node).iter().map(|link| link.state).collect()
}

/// The milliseconds between a link's dials.
fn dial_gaps(sim: &Sim, link: LinkId) -> Vec<u128> {
    let times: Vec<_> = sim.caller.dials.iter().filter(|it| it.0 == link).map(|it| it.1).collect();
    times.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect()
}

#[test]
fn a_link_that_times_out_comes_back_under_its_id_and_nothing_is_lost() {
    for (kind, other) in [(Broadcast, Active), (Backup, Standby)] {
        let (mut sim, [main, _]) = connected(kind, secret(Config::live()));
        sim.caller.source = Some(Source::new(1500, ms(10)));
        let outage = sim.now + ms(500)..sim.now + ms(10_000);
        sim.caller.wire.outages.push(outage.clone());
        sim.listener.wire.outages.push(outage);
        sim.run_until(ms(9500), |sim| {
            links(&sim.caller)[0].connect_error == Some(ConnectError::TimedOut)
        });
        sim.caller.changed_links.clear();
        sim.run_for(ms(8000));

        let link = &links(&sim.caller)[0];
        assert_eq!((link.id, link.connect_error), (main, None));
        assert!(link.close_record.as_ref().unwrap().is_timeout());
        assert!(sim.caller.changed_links.contains(&main));
        assert_eq!(states(&sim.caller), [Active, other]);
        assert_eq!(links(&sim.listener).len(), 3, "the listener sees a new link");
        assert!(
            (3250..3255).contains(&dial_gaps(&sim, main)[1]),
            "the connect timeout, and 250 ms"
        );
        assert_eq!(sim.played(), Vec::from_iter(0..1500));
    }
}

#[test]
fn a_link_that_either_end_closes_is_never_dialed_again() {
    for is_by_caller in [true, false] {
        let (mut sim, [main, _]) = connected(Backup, Config::live());
        let closer = if is_by_caller { &mut sim.caller } else { &mut sim.listener };
        assert!(closer.group_mut().close_link(main, CloseNotice::user(4000)));
        sim.run_for(ms(20_000));
        let other = if is_by_caller { &sim.listener } else { &sim.caller };
        assert_eq!(
            links(other)[0].close_record.as_ref().unwrap().peer,
            Some(CloseReason::new(4000))
        );
        assert_eq!(
            (states(&sim.caller)[0], sim.caller.dials.len(), sim.caller.reasons()),
            (Down, 2, None)
        );
    }
}

#[test]
fn a_rejected_link_is_dialed_again_after_five_seconds() {
    let (mut sim, _) = connected(Broadcast, Config::live());
    sim.verdict = Err(RejectCode::FORBIDDEN);
    let id = sim.add_link(1, 0).unwrap();
    sim.run_for(ms(6000));
    assert_eq!(
        links(&sim.caller)[2].connect_error,
        Some(ConnectError::Rejected(RejectCode::FORBIDDEN))
    );
    assert!(matches!(dial_gaps(&sim, id)[..], [5040..5045]));
}

#[test]
fn a_link_that_cannot_be_dialed_is_asked_for_again_unless_its_endpoint_has_gone() {
    for (error, state) in [(ConnectError::Unreachable, Active), (ConnectError::Closed, Down)] {
        let (mut sim, _) = connected(Broadcast, Config::live());
        sim.caller.dial_error = Some(error);
        let id = sim.add_link(1, 0).unwrap();
        sim.run_for(ms(3000));
        assert_eq!(
            (states(&sim.caller)[2], links(&sim.caller)[2].connect_error),
            (Down, Some(error))
        );
        assert_eq!(links(&sim.caller)[2].is_finished, state == Down);
        sim.caller.dial_error = None;
        sim.run_for(ms(3000));
        assert_eq!(states(&sim.caller)[2], state);
        assert_eq!(links(&sim.caller)[2].is_finished, state == Down);
        assert!(dial_gaps(&sim, id).iter().all(|gap| (2000..2005).contains(gap)));
    }
}

#[test]
fn a_group_fails_once_each_link_has_had_one_handshake() {
    let mut sim = unconnected(Broadcast, Config::live());
    (sim.verdict, sim.caller.path(1).path.loss) = (Ok(Config::live()), 1.0);
    (0..2).for_each(|path| assert!(sim.add_link(path, 0).is_ok()));
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::GROUP)));
    assert_eq!((sim.caller.dials.len(), sim.caller.group_mut().poll_timeout()), (2, None));
    assert_eq!(sim.add_link(0, 0), Err(ConnectError::Closed));

    let mut sim = unconnected(Broadcast, Config::live());
    sim.caller.dial_error = Some(ConnectError::Unreachable);
    sim.add_link(0, 0).unwrap();
    assert_eq!(sim.handshake(), Err(ConnectError::Unreachable));
}

#[test]
fn a_group_waits_for_a_dial_that_its_driver_has_yet_to_answer() {
    let mut sim = unconnected(Broadcast, Config::live());
    let [first, second] = [0, 1].map(|path| sim.add_link(path, 0).unwrap());
    let (now, group) = (sim.now, sim.caller.group_mut());
    group.dial_failed(now, first, ConnectError::Unreachable);
    group.exchange::<crate::Connection>(now, &mut []);
    assert_eq!(group.connection().handshake_result(), None);
    assert_eq!(sim.handshake(), Ok(()));
    assert_eq!(sim.caller.dials, [(second, now)]);
}

#[test]
fn a_seventeenth_link_needs_the_place_of_one_that_has_ended() {
    let (mut sim, [first, _]) = connected(Broadcast, Config::live());
    (2..Group::MAX_LINKS).for_each(|_| assert!(sim.add_link(0, 0).is_ok()));
    assert_eq!(sim.add_link(0, 0), Err(ConnectError::TooManyConnections));
    sim.run_for(ms(100));

    // The listener does not hear of the close, so it is still full.
    sim.caller.drop_if(|packet| matches!(packet, crate::packet::Packet::Shutdown(_)));
    sim.caller.group_mut().close_link(first, CloseNotice::plain());
    sim.run_for(ms(10));
    assert_eq!(sim.add_link(0, 0).map(LinkId::value), Ok(16));
    sim.run_for(ms(100));
    assert_eq!(
        links(&sim.caller)[15].connect_error,
        Some(ConnectError::Rejected(RejectCode::RESOURCE))
    );
    sim.run_for(ms(5500));
    assert_eq!([&sim.caller, &sim.listener].map(states), [[Active; Group::MAX_LINKS]; 2]);
    assert!(!sim.caller.group_mut().close_link(first, CloseNotice::plain()));
}

#[test]
fn events_that_nobody_polls_do_not_pile_up() {
    let mut sim = unconnected(Broadcast, Config::live());
    for _ in 0..1000 {
        let id = sim.add_link(0, 0).unwrap();
        assert!(sim.caller.group_mut().close_link(id, CloseNotice::plain()));
    }
    let events = std::iter::from_fn(|| sim.caller.group_mut().poll_event());
    assert_eq!(events.count(), 2 * Group::MAX_LINKS);
}

#[test]
fn a_rejection_outranks_an_earlier_failure_at_this_end() {
    for error in [ConnectError::Closed, ConnectError::TooManyConnections] {
        let mut sim = unconnected(Broadcast, Config::live());
        sim.verdict = Err(RejectCode::BADSECRET);
        let [_, second] = [0, 1].map(|path| sim.add_link(path, 0).unwrap());
        sim.caller.group_mut().dial_failed(sim.now, second, error);
        assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::BADSECRET)));
    }
}

#[test]
fn a_link_that_is_down_is_reported_again_when_it_finishes() {
    let endings: [fn(&mut Sim, LinkId); 3] = [
        |sim, id| assert!(sim.caller.group_mut().close_link(id, CloseNotice::plain())),
        |sim, id| sim.caller.group_mut().dial_failed(sim.now, id, ConnectError::Closed),
        |sim, _| sim.caller_closes(CloseNotice::plain()),
    ];
    for end in endings {
        let (mut sim, _) = connected(Broadcast, Config::live());
        sim.verdict = Err(RejectCode::FORBIDDEN);
        let id = sim.add_link(1, 0).unwrap();
        sim.run_for(ms(100));
        assert_eq!((states(&sim.caller)[2], links(&sim.caller)[2].is_finished), (Down, false));
        sim.caller.changed_links.clear();
        end(&mut sim, id);
        sim.run_for(ms(500));
        assert!(links(&sim.caller)[2].is_finished && sim.caller.changed_links.contains(&id));
    }
}

#[test]
fn a_group_settles_only_after_its_links() {
    let (mut sim, _) = connected(Broadcast, Config::live());
    let Node { group: Some(group), links, .. } = &mut sim.caller else { panic!("no group") };
    let settles = |group: &mut Group| {
        std::iter::from_fn(|| group.connection_mut().poll_event()).any(|it| it == Event::Settled)
    };
    group.connection_mut().abort(sim.now, CloseNotice::user(4000));
    group.exchange(sim.now, links);
    assert!(!settles(group));

    links[1].abandon(sim.now);
    sim.run_until(ms(200), |sim| sim.caller.conn().is_settled());
    assert!(sim.caller.links[0].is_settled() && settles(sim.caller.group_mut()));
    sim.run_until(ms(200), |sim| sim.listener.conn().is_settled());
    assert_eq!(sim.listener.conn().close_record().unwrap().code, Some(4000));
}

#[test]
fn a_group_does_not_wait_for_links_that_nothing_drives() {
    let (mut sim, _) = connected(Backup, Config::live());
    let Node { group: Some(group), links, .. } = &mut sim.caller else { panic!("no group") };
    links.iter_mut().for_each(|link| link.abandon(sim.now));
    group.exchange(sim.now, links);
    assert!(group.connection().is_settled());
}

#[test]
fn a_group_fails_if_its_only_link_is_closed_before_it_is_dialed() {
    let mut sim = unconnected(Backup, Config::live());
    sim.run_for(ms(100));
    assert_eq!(sim.caller.conn_mut().poll_event(), None, "it may wait for its first link");
    let id = sim.add_link(0, 0).unwrap();
    sim.caller.group_mut().close_link(id, CloseNotice::plain());
    sim.run_for(ms(1));
    assert_eq!(
        sim.caller.conn_mut().poll_event(),
        Some(Event::ConnectFailed(ConnectError::Closed))
    );
}

#[test]
fn a_groups_connection_knows_its_kind() {
    let (sim, _) = connected(Backup, Config::live());
    assert_eq!([&sim.caller, &sim.listener].map(|it| it.conn().group_kind()), [Some(Backup); 2]);
}
