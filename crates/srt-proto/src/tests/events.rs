//! The random scenarios also check that no event is missed.

use super::transfer::data_index;
use crate::{
    CloseNotice, CloseReason, Config, ConnectError, Connection,
    Event::{self, *},
    RejectCode, TransferError,
    sim::{Path, Sim, Source, ms},
};

fn events(connection: &mut Connection) -> Vec<Event> {
    std::iter::from_fn(|| connection.poll_event()).collect()
}

#[test]
fn each_change_is_reported_once_from_the_handshake_to_the_drain() {
    let mut sim = Sim::connected();
    sim.listener.reading = false;
    assert_eq!(events(sim.caller.conn_mut()), [Connected, Writable, UserDataWritable]);
    assert_eq!(events(sim.listener.conn_mut()), [Connected, Writable, UserDataWritable]);

    sim.caller.to_write = 100_000;
    sim.caller.conn_mut().send_user_data(1, b"tally").unwrap();
    sim.run_for(ms(500));
    assert_eq!(events(sim.caller.conn_mut()), [Acknowledged]);
    assert_eq!(events(sim.listener.conn_mut()), [Readable, UserDataReadable]);

    sim.caller_closes(CloseNotice::plain());
    assert_eq!(events(sim.caller.conn_mut()), [Readable, Closed]);
    sim.run_for(ms(500));
    assert_eq!(events(sim.caller.conn_mut()), [Settled, Drained]);
    assert_eq!(events(sim.listener.conn_mut()), [Closed, Settled, Drained]);
}

#[test]
fn a_reader_that_took_everything_is_woken_again_without_a_poll_in_between() {
    let mut sim = Sim::connected();
    sim.listener.reading = false;
    for _ in 0..2 {
        sim.caller.to_write = 10;
        sim.run_for(ms(50));
        assert!(events(sim.listener.conn_mut()).contains(&Readable));
        assert_eq!(sim.listener.conn_mut().read(10, |_| {}), Ok(10));
    }
}

#[test]
fn a_failed_handshake_is_reported_with_its_cause() {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), 0);
    sim.verdict = Err(RejectCode::NOTFOUND);
    sim.call(Config::live());
    assert_eq!(sim.caller.conn_mut().poll_event(), None);
    sim.run_for(ms(100));
    let failed = ConnectFailed(ConnectError::Rejected(RejectCode::NOTFOUND));
    assert_eq!(
        events(sim.caller.conn_mut()),
        [failed, Readable, Writable, UserDataWritable, Settled, Drained]
    );
}

#[test]
fn an_abandoned_connection_gives_up_all_that_it_holds_also_behind_a_gap() {
    let config = Config::live().with_latency(ms(5000)).unwrap();
    let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, config);
    sim.caller.drop_if(|packet| data_index(packet) == Some(3));
    sim.caller.source = Some(Source::new(6, ms(1)));
    sim.run_for(ms(100));
    let (now, listener) = (sim.now, sim.listener.conn_mut());
    assert!(!events(listener).contains(&Readable));

    listener.abandon(now);
    assert!(events(listener).contains(&Readable));
    let mut numbers = Vec::new();
    let end = loop {
        match listener.receive_message(|_| {}) {
            Ok(Some(info)) => numbers.push(info.number),
            end => break end,
        }
    };
    assert_eq!((numbers, listener.stats().packets_dropped), (vec![1, 2, 3, 5, 6], 1));
    assert!(matches!(end, Err(TransferError::Closed(it)) if it.agent == CloseReason::CLEANUP));
}
