use super::groups::bonded;
use crate::{
    CloseNotice, CloseReason, Config, GroupKind, TransferError,
    packet::{self, Packet},
    sim::{EventLog, Path, Sim, ms},
};

const FILE_ERROR: TransferError = TransferError::PeerError { code: 4000 };

fn sealed() -> Sim {
    let config = Config::stream().with_passphrase("a shared secret").unwrap();
    Sim::connected_with(Path::with_rtt(ms(20)), 0, config)
}

fn write(sim: &mut Sim) -> Result<usize, TransferError> {
    let now = sim.now;
    sim.caller.conn_mut().write(now, b"more")
}

#[test]
fn a_blocked_writer_fails_and_nobody_is_said_to_have_closed() {
    let mut sim = Sim::connected();
    sim.caller.event_log = Some(EventLog::default());
    (sim.caller.to_write, sim.listener.reading) = (100_000_000, false);
    sim.run_for(ms(3000));
    assert!(!sim.caller.conn().is_writable());

    sim.listener.conn_mut().send_peer_error();
    sim.run_until(ms(300), |sim| sim.caller.conn().is_writable());
    assert_eq!([write(&mut sim), write(&mut sim)], [Err(FILE_ERROR), Err(FILE_ERROR)]);
    assert_eq!((sim.caller.reasons(), sim.listener.reasons()), (None, None));
    let text = "the peer reported that it cannot write its file (Peer Error 4000)";
    assert_eq!(FILE_ERROR.to_string(), text);
}

#[test]
fn a_close_neither_lingers_nor_vouches_for_the_transfer() {
    for (bytes, closes_first) in [(1000, false), (100_000_000, false), (100_000_000, true)] {
        let mut sim = Sim::connected();
        (sim.caller.to_write, sim.listener.reading) = (bytes, false);
        sim.run_for(ms(3000));
        sim.listener.conn_mut().send_peer_error();
        if !closes_first {
            sim.run_for(ms(20));
        }
        sim.caller_closes(CloseNotice::plain());
        sim.run_for(ms(300));
        assert_eq!(sim.listener.reasons(), Some((CloseReason::PEER, Some(CloseReason::INTERNAL))));
        assert!(sim.caller.conn().is_cut_short());
    }
}

#[test]
fn the_reason_that_follows_is_on_record_before_a_write_fails() {
    let group = bonded(GroupKind::Backup, Config::live(), [Path::with_rtt(ms(20)); 2], 0);
    for mut sim in [Sim::connected(), sealed(), group] {
        sim.run_for(ms(100));
        let now = sim.now;
        sim.listener.drop_first(3, |packet| matches!(packet, Packet::Shutdown(_)));
        sim.listener.conn_mut().send_peer_error();
        sim.listener.conn_mut().close(now, CloseNotice::user(4001).with_message("disk full"));
        sim.run_until(ms(20), |sim| sim.caller.conn().peer_error().is_some());
        sim.run_until(ms(100), |sim| sim.caller.conn().is_writable());

        assert_eq!(write(&mut sim), Err(FILE_ERROR));
        let record = sim.caller.conn().close_record().unwrap();
        assert_eq!(record.to_string(), r#"closed by the peer with 4001: "disk full""#);
    }
}

#[test]
fn a_sealed_connection_ignores_one_that_is_not_sealed() {
    let mut sim = sealed();
    let now = sim.now;
    sim.caller.inject(now, |header, buf| packet::encode_peer_error(header, 4000, buf));
    assert_eq!((write(&mut sim), sim.caller.stats().packets_unauthentic), (Ok(4), 1));
}

#[test]
fn none_is_sent_to_a_peer_that_it_would_crash() {
    let mut sim = Sim::answered_by(Config::stream(), |response| {
        response.extensions.hs.as_mut().unwrap().srt_version = 0x01_03_01;
    });
    sim.caller.conn_mut().send_peer_error();
    sim.run_for(ms(100));
    assert_eq!(sim.listener.conn().peer_error(), None);
}

#[test]
fn a_groups_writer_fails_though_no_close_follows() {
    let mut sim = bonded(GroupKind::Broadcast, Config::live(), [Path::with_rtt(ms(20)); 2], 0);
    sim.listener.conn_mut().send_peer_error();
    sim.run_for(ms(300));
    assert_eq!((write(&mut sim), sim.caller.reasons()), (Err(FILE_ERROR), None));
}
