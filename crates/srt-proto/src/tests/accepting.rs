use super::encryption::secret;
use crate::{
    Accepting, Config, ConnectError, DatagramEvent, GroupKind, RejectCode, Route,
    sim::{Path, Sim, ms},
};

/// Carries the caller's datagrams by hand until its conclusion is with the listener.
fn negotiated(listening: Config) -> (Sim, Accepting) {
    let (mut sim, mut buf) = (Sim::new(Path::with_rtt(ms(20)), 0), Vec::new());
    sim.call(secret(Config::stream()));
    loop {
        let Sim { now, caller, listener, .. } = &mut sim;
        caller.conn_mut().poll_transmit(*now, 1, &mut buf).unwrap();
        let event = listener.endpoint.handle(*now, Route::new(caller.address), &buf);
        if let Some(DatagramEvent::Incoming(incoming)) = event {
            let mut accepting = incoming.prepare(listening);
            accepting.negotiate();
            return (sim, accepting);
        }
        listener.endpoint.poll_transmit(&mut buf).unwrap();
        caller.conn_mut().handle_datagram(*now, &buf);
    }
}

#[test]
fn a_caller_waits_while_its_key_is_derived_apart_from_the_endpoint() {
    let (mut sim, accepting) = negotiated(secret(Config::stream()));
    sim.run_for(ms(600));
    assert_eq!((sim.callers_seen, sim.caller.conn().handshake_result()), (0, None));

    sim.listener.connection = sim.listener.endpoint.finish_accept(sim.now, accepting).ok();
    sim.caller.to_write = 10_000;
    sim.run_until(ms(200), |sim| sim.listener.received == 10_000);
    assert!(sim.listener.conn().is_sealed());
}

#[test]
fn a_wrong_passphrase_is_rejected_at_the_last_step() {
    let (mut sim, accepting) =
        negotiated(Config::stream().with_passphrase("not the same one").unwrap());
    let accepted = sim.listener.endpoint.finish_accept(sim.now, accepting);
    assert_eq!(accepted.unwrap_err(), RejectCode::BADSECRET);
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::BADSECRET)));
}

#[test]
fn a_caller_can_be_prepared_again_with_other_settings() {
    let (mut sim, accepting) = negotiated(Config::stream());
    let accepting = accepting.into_incoming().prepare(secret(Config::stream()));
    sim.listener.connection = sim.listener.endpoint.finish_accept(sim.now, accepting).ok();
    assert_eq!(sim.handshake(), Ok(()));
}

#[test]
fn a_caller_can_still_be_rejected_after_the_derivation() {
    let (mut sim, accepting) = negotiated(secret(Config::stream()));
    sim.listener.endpoint.reject(accepting.into_incoming(), RejectCode::BACKLOG);
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::BACKLOG)));
}

#[test]
fn a_caller_shows_its_kind_of_group_and_the_address_that_it_reached() {
    let local_ip = Some([10, 0, 0, 9].into());
    for kind in [None, Some(GroupKind::Broadcast), Some(GroupKind::Backup)] {
        let Sim { now, mut caller, mut listener, .. } = Sim::new(Path::with_rtt(ms(20)), 0);
        let mut call = match kind {
            Some(kind) => {
                let group = caller.endpoint.new_group(now, kind, Config::live()).unwrap();
                caller.endpoint.connect_link(now, listener.address, &group, 0).unwrap()
            }
            None => caller.endpoint.connect(now, listener.address, Config::live()).unwrap(),
        };
        let (route, mut buf) = (Route::new(caller.address).with_local_ip(local_ip), Vec::new());
        call.poll_transmit(now, 1, &mut buf).unwrap();
        listener.endpoint.handle(now, route, &buf);
        listener.endpoint.poll_transmit(&mut buf).unwrap();
        call.handle_datagram(now, &buf);
        call.poll_transmit(now, 1, &mut buf).unwrap();
        let Some(DatagramEvent::Incoming(incoming)) = listener.endpoint.handle(now, route, &buf)
        else {
            panic!("no caller");
        };
        assert_eq!((incoming.group_kind(), incoming.local_ip()), (kind, local_ip));
    }
}
