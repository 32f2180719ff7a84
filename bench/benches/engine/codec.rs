//! Routing and parsing single packets.
//!
//! The parser is private. So a connection gets a packet that it has had before, which it parses and
//! then has next to nothing to do for.

use std::{hint::black_box, time::Instant};

use criterion::Criterion;
use srt_proto::Config;

use crate::{
    FULL_PAYLOAD,
    pair::{End, FROM_CALLER, FROM_LISTENER, Pair, endpoint},
};

pub(crate) fn measure(criterion: &mut Criterion) {
    let mut pair = Pair::connect(&Config::stream());
    pair.caller.connection.write(pair.now, &[0x47; FULL_PAYLOAD]).unwrap();
    let data = capture(&mut pair, |pair| &pair.caller, |datagram| datagram[0] < 0x80);
    let ack = capture(&mut pair, |pair| &pair.listener, |datagram| datagram[..2] == [0x80, 2]);
    let Pair { now, mut caller, mut listener, .. } = pair;

    let mut group = criterion.benchmark_group("codec");
    group.bench_function("data/route", |bencher| {
        bencher.iter(|| listener.endpoint.handle(now, FROM_CALLER, black_box(&data)).unwrap());
    });
    group.bench_function("data/route_and_parse", |bencher| {
        bencher.iter(|| listener.receive(now, FROM_CALLER, black_box(&data)));
    });
    group.bench_function("ack/route_and_parse", |bencher| {
        bencher.iter(|| caller.receive(now, FROM_LISTENER, black_box(&ack)));
    });
    for End { connection, .. } in [caller, listener] {
        assert_eq!((connection.stats().packets_malformed, connection.close_record()), (0, None));
    }

    group.bench_function("handshake/answer_induction", |bencher| {
        let (induction, mut listener, mut answer) = (induction(now), endpoint(2), Vec::new());
        bencher.iter(|| {
            listener.handle(now, FROM_CALLER, black_box(&induction));
            listener.poll_transmit(&mut answer).unwrap()
        });
    });
    group.bench_function("handshake/whole", |bencher| {
        let config = Config::live();
        bencher.iter(|| Pair::connect(&config));
    });
}

/// Steps until one end has sent a datagram that matches.
fn capture(pair: &mut Pair, from: fn(&Pair) -> &End, matches: fn(&[u8]) -> bool) -> Vec<u8> {
    let found = (0..1000).find_map(|_| {
        pair.step();
        from(pair).sent().find(|datagram| matches(datagram)).map(<[u8]>::to_vec)
    });
    found.expect("no such packet was sent")
}

fn induction(now: Instant) -> Vec<u8> {
    let mut caller = endpoint(1).connect(now, FROM_LISTENER.remote_addr, Config::live()).unwrap();
    let mut datagram = Vec::new();
    caller.poll_transmit(now, 1, &mut datagram).unwrap();
    datagram
}
