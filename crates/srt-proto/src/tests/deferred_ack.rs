use super::groups::bonded;
use crate::{
    CloseNotice, CloseReason, Config, GroupKind,
    sim::{Path, Sim, Source, ms},
};

/// Each kind of connection, after ten messages' worth has waited for longer than the idle timeout.
fn deferring() -> impl Iterator<Item = Sim> {
    let path = Path::with_rtt(ms(20));
    let single = [Config::stream(), Config::message(), Config::live()]
        .map(|config| Sim::connected_with(path, 0, config.with_deferred_ack(true)));
    let groups = [GroupKind::Broadcast, GroupKind::Backup]
        .map(|kind| bonded(kind, Config::live().with_deferred_ack(true), [path; 2], 0));
    single.into_iter().chain(groups).map(|mut sim| {
        match sim.caller.conn().mode() {
            crate::Mode::Stream => sim.caller.to_write = 13_160,
            _ => sim.caller.source = Some(Source::new(10, ms(1))),
        }
        sim.run_for(ms(8000));
        assert_eq!((sim.listener.received, sim.listener.reasons()), (13_160, None));
        assert_eq!(sim.caller.conn().unacknowledged_bytes(), 13_160);
        sim
    })
}

#[test]
fn a_senders_close_succeeds_once_acks_resume() {
    for mut sim in deferring() {
        sim.caller_closes(CloseNotice::plain());
        sim.run_for(ms(100));
        let now = sim.now;
        sim.listener.conn_mut().resume_acks(now);
        sim.run_for(ms(200));
        assert_eq!(sim.listener.reasons(), Some((CloseReason::PEER, Some(CloseReason::API))));
        assert!(!sim.caller.conn().is_cut_short());
    }
}

#[test]
fn a_close_before_acks_resume_acknowledges_nothing() {
    for mut sim in deferring() {
        let now = sim.now;
        sim.listener.conn_mut().close(now, CloseNotice::user(4001));
        sim.listener.conn_mut().resume_acks(now);
        sim.run_for(ms(1000));
        assert_eq!(sim.caller.reasons(), Some((CloseReason::PEER, Some(CloseReason::new(4001)))));
        assert_eq!(sim.caller.conn().unacknowledged_bytes(), 13_160);
    }
}
