use crate::{
    CloseReason, Config,
    packet::{Ack, DataHeader, PacketHeader, encode_drop_request, nak},
    seq::{SeqNo, SeqSpace},
    sim::{PAYLOAD, Path, Sim, ms},
};

fn seq(index: u64) -> SeqNo {
    SeqSpace::new(Sim::INITIAL_SEQ).seq(index)
}

fn nak_of(first: u64, last: u64) -> impl Fn(PacketHeader, &mut Vec<u8>) {
    move |header, buf| {
        nak::encode_header(header, buf);
        nak::encode_entry(seq(first), seq(last), buf);
    }
}

/// The caller has five packets in flight.
fn sending() -> Sim {
    let mut sim = Sim::connected();
    sim.caller.to_write = 5 * PAYLOAD;
    sim.run_for(ms(1));
    sim
}

#[test]
fn feedback_about_unsent_packets_closes_with_rogue() {
    let ack = |header: PacketHeader, buf: &mut Vec<u8>| {
        Ack { next: seq(6), details: None }.encode(header, buf)
    };
    for packet in [
        &ack as &dyn Fn(PacketHeader, &mut Vec<u8>),
        &nak_of(5, 5),
        &nak_of(0, 1 << 29),
        &nak_of(3, 1),
    ] {
        let mut sim = sending();
        let now = sim.now;
        sim.caller.inject(now, packet);
        sim.run_for(ms(100));
        assert_eq!(sim.caller.reasons(), Some((CloseReason::ROGUE, None)));
        assert_eq!(sim.listener.reasons(), Some((CloseReason::PEER, Some(CloseReason::ROGUE))));
    }
}

#[test]
fn a_flood_of_loss_reports_draws_one_repair_each_round_trip() {
    let mut sim = sending();
    for _ in 0..10 {
        let now = sim.now;
        (0..100).for_each(|_| sim.caller.inject(now, nak_of(0, 4)));
        sim.run_for(ms(1));
    }
    assert_eq!(sim.caller.conn().stats().packets_retransmitted, 5);
}

#[test]
fn a_flood_of_drop_requests_for_whole_windows_is_cut_off() {
    let mut sim = Sim::connected_with(Path::default(), 0, Config::message());
    let now = sim.now;
    for round in 0..1000 {
        let (first, last) = (seq(0), seq(8192 * round));
        sim.listener.inject(now, |header, buf| encode_drop_request(header, first, last, buf));
    }
    assert!((40_000..50_000).contains(&sim.listener.stats().packets_dropped));
}

#[test]
fn unusable_packets_are_counted_and_change_nothing() {
    let mut sim = Sim::connected();
    let now = sim.now;
    let data = |index, len, key_bits| {
        move |header: PacketHeader, buf: &mut Vec<u8>| {
            DataHeader::solo(0, 0).encode(header.destination, seq(index), false, buf);
            buf[4] |= key_bits;
            buf.resize(16 + len, 0);
        }
    };
    sim.listener.inject(now, data(0, PAYLOAD + 1, 0));
    sim.listener.inject(now, data(0, 10, 0x18));
    sim.listener.inject(now, data(0, 10, 0x08));
    sim.listener.inject(now, nak::encode_header);
    sim.listener.inject(now, data(8192, 10, 0));
    sim.listener.inject(now, data(1 << 29, 10, 0));
    let stats = sim.listener.conn().stats();
    assert_eq!(
        (stats.packets_malformed, stats.packets_beyond_window, stats.packets_received),
        (3, 2, 0)
    );
    assert_eq!(stats.packets_undecryptable, 1);

    sim.caller.to_write = 100_000;
    sim.run_until(ms(500), |sim| sim.listener.received == 100_000);
}
