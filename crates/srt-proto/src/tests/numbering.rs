//! The sequence numbers and message numbers that an application sees.

use super::{groups::bonded, transfer::is_original_in};
use crate::{
    Config, DatagramEvent, GroupKind, Route, SendOptions, SocketId,
    packet::{
        PacketHeader,
        handshake::{Handshake, HandshakeType, HsExtension},
    },
    seq::{SeqNo, SeqSpace},
    sim::{PAYLOAD, Path, Sim, ms},
};

fn path() -> Path {
    Path::with_rtt(ms(20))
}

/// Returns the numbers that were foretold.
fn send(sim: &mut Sim, len: usize, options: SendOptions) -> (u32, u32) {
    let numbers = sim.caller.conn().next_message().unwrap();
    sim.caller.conn_mut().send_message(sim.now, &vec![0; len], options).unwrap();
    numbers
}

fn receive_all(sim: &mut Sim) -> Vec<(u32, u32)> {
    sim.listener.reading = false;
    sim.run_for(ms(1000));
    let reader = sim.listener.conn_mut();
    std::iter::from_fn(|| reader.receive_message(|_| ()).ok()?)
        .map(|info| (info.sequence, info.number))
        .collect()
}

fn seq(index: u64) -> u32 {
    SeqSpace::new(Sim::INITIAL_SEQ).seq(index).value()
}

#[test]
fn messages_have_the_numbers_foretold_across_the_wrap_and_out_of_order() {
    for overtakes in [false, true] {
        let mut sim = Sim::connected_with(path(), 0, Config::message());
        sim.caller.drop_if(is_original_in(1..2));
        let options = SendOptions::default().with_out_of_order(overtakes);
        let sent =
            [2 * PAYLOAD, PAYLOAD + 1, 120 * PAYLOAD, 1].map(|len| send(&mut sim, len, options));
        assert_eq!(sent, [(seq(0), 1), (seq(2), 2), (seq(4), 3), (seq(124), 4)]);
        let mut received = receive_all(&mut sim);
        assert_eq!(received[0].1, if overtakes { 2 } else { 1 });
        received.sort_by_key(|&(_, number)| number);
        assert_eq!(received, sent);
        assert_eq!(sim.caller.conn().next_message(), Some((seq(125), 5)));
    }
    assert_eq!(Sim::connected_with(path(), 0, Config::stream()).caller.conn().next_message(), None);
}

#[test]
fn a_message_that_expires_unsent_takes_no_sequence_number() {
    let mut sim = Sim::connected_with(path(), 0, Config::message());
    send(&mut sim, 3 * PAYLOAD, SendOptions::default().with_ttl(ms(0)));
    assert_eq!(send(&mut sim, 1, SendOptions::default()), (seq(3), 2));
    assert_eq!(receive_all(&mut sim), [(seq(0), 2)]);
    assert_eq!(sim.caller.conn().next_message(), Some((seq(1), 3)));
}

#[test]
fn a_group_counts_from_its_initial_sequence_number() {
    let config = Config::live().with_initial_sequence(77);
    let mut sim = bonded(GroupKind::Broadcast, config, [path(); 2], 0);
    assert_eq!(sim.listener.conn().initial_sequence(), Some(77));
    let sent = [1, 1].map(|len| send(&mut sim, len, SendOptions::default()));
    assert_eq!(sent, [(77, 1), (78, 2)]);
    assert_eq!(receive_all(&mut sim), sent);
    assert_eq!(sim.caller.links[0].next_message(), None);
    assert_eq!(sim.caller.stats().send_duration, sim.caller.links[0].stats().send_duration);
    assert!(sim.caller.stats().send_duration >= ms(20));
}

#[test]
fn a_caller_begins_at_the_number_chosen() {
    for (chosen, used) in [(5, 5), (1 << 31 | 6, 6), (SeqNo::MAX.value(), 0)] {
        let mut sim = Sim::new(path(), 0);
        sim.verdict = Ok(Config::live().with_initial_sequence(1000));
        let config = Config::live().with_initial_sequence(chosen);
        sim.caller.connection =
            sim.caller.endpoint.connect(sim.now, sim.listener.address, config).ok();
        assert_eq!(sim.caller.conn().initial_sequence(), None);
        assert_eq!(sim.handshake(), Ok(()));
        assert_eq!(sim.caller.conn().initial_sequence(), Some(used));
        assert_eq!(sim.listener.conn().initial_sequence(), Some(used));
        send(&mut sim, 1, SendOptions::default());
        assert_eq!(receive_all(&mut sim), [(used, 1)]);
    }
}

#[test]
fn each_end_of_a_rendezvous_has_its_own() {
    let mut sim = Sim::new(path(), 0);
    sim.listener.endpoint.set_listening(false);
    sim.meet(Config::live().with_initial_sequence(5), Config::live().with_initial_sequence(9));
    sim.run_for(ms(500));
    assert_eq!(sim.caller.conn().initial_sequence(), Some(5));
    assert_eq!(sim.listener.conn().initial_sequence(), Some(9));
}

#[test]
fn only_a_random_number_routes_a_response_that_names_no_socket() {
    for (config, is_routed) in
        [(Config::live(), true), (Config::live().with_initial_sequence(5), false)]
    {
        let Sim { now, mut caller, listener, .. } = Sim::new(path(), 0);
        let mut call = caller.endpoint.connect(now, listener.address, config).unwrap();
        let request = call.handshake.poll_handshake(now).unwrap();
        let response = request.without_extensions(HandshakeType::Conclusion);
        let mut response = Handshake { version: 5, ..response };
        response.extensions.hs = Some(HsExtension {
            is_response: true,
            srt_version: 0x01_03_00,
            flags: 0,
            own_latency: 0,
            peer_latency: 0,
        });
        let (header, mut buf) =
            (PacketHeader { timestamp: 0, destination: SocketId::LISTENER }, Vec::new());
        response.encode(header, caller.address.ip(), &mut buf);
        let event = caller.endpoint.handle(now, Route::new(listener.address), &buf);
        assert_eq!(matches!(event, Some(DatagramEvent::Connection(_))), is_routed);
    }
}
