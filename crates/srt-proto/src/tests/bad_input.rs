use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{
    ms,
    network::Link,
    sim::{PAYLOAD, Sim},
};
use crate::{
    CloseReason, Config, Route,
    packet::{Ack, Envelope, Label, nak},
    seq::{SeqNo, SeqSpace},
};

fn seq(index: u64) -> SeqNo {
    SeqSpace::new(Sim::INITIAL_SEQ).seq(index)
}

fn nak_of(first: u64, last: u64) -> impl Fn(Envelope, &mut Vec<u8>) {
    move |envelope, buf| {
        nak::encode_header(envelope, buf);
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
    let ack = |envelope: Envelope, buf: &mut Vec<u8>| {
        Ack { next: seq(6), details: None }.encode(envelope, buf)
    };
    for packet in
        [&ack as &dyn Fn(Envelope, &mut Vec<u8>), &nak_of(5, 5), &nak_of(0, 1 << 29), &nak_of(3, 1)]
    {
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
fn unusable_packets_are_counted_and_change_nothing() {
    let mut sim = Sim::connected();
    let now = sim.now;
    let data = |index, len, key_bits| {
        move |envelope: Envelope, buf: &mut Vec<u8>| {
            Label::whole(0, 0).encode(envelope.destination, seq(index), false, buf);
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

#[test]
fn mangled_packets_never_panic_or_hang() {
    for seed in 0..600 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut config = [Config::stream, Config::message, Config::live][seed as usize % 3]();
        if seed % 4 == 0 {
            config = config.passphrase("0123456789").unwrap().key_refresh(32, 8).unwrap();
        }
        let mut sim =
            Sim::connected_with(Link { loss: 0.05, ..Link::with_rtt(ms(4)) }, seed, config);
        sim.caller.logs_data = true;
        (sim.caller.to_write, sim.listener.to_write) = (200_000, 200_000);
        // A mangled packet can turn into data, which no reader could tell from the real thing.
        (sim.caller.reading, sim.listener.reading) = (false, false);
        for _ in 0..100 {
            sim.run_for(ms(1));
            let log = &sim.caller.control_log;
            let mut datagram = log[rng.random_range(0..log.len())].1.clone();
            match rng.random_range(0..6) {
                0 => datagram.truncate(rng.random_range(0..datagram.len())),
                1 => datagram.extend((0..rng.random_range(0..64)).map(|_| rng.random::<u8>())),
                2 => datagram[1] = rng.random_range(0..9),
                _ => {
                    let at = rng.random_range(0..datagram.len().min(100));
                    datagram[at] = rng.random();
                }
            }
            let (now, route) = (sim.now, Route { remote: sim.caller.address, local_ip: None });
            drop(sim.listener.endpoint.handle(now, route, &datagram));
            sim.listener.conn_mut().handle_datagram(now, &datagram);
        }

        sim.set_link(Link { loss: 1.0, ..Link::default() });
        let ended = sim.run(ms(9000), |sim| {
            sim.caller.conn().is_drained() && sim.listener.conn().is_drained()
        });
        assert!(
            ended && sim.caller.reasons().is_some() && sim.listener.reasons().is_some(),
            "seed {seed}"
        );
    }
}
