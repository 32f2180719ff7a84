//! Two connections wired back to back, on virtual time.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use srt_proto::{Config, Connection, DatagramEvent, Endpoint, EndpointConfig, Route};

/// The time of one step, which is also the delay in each direction.
const STEP: Duration = Duration::from_millis(1);
const MAX_SEGMENTS: usize = 64;

pub(crate) const FROM_CALLER: Route = route(5000);
pub(crate) const FROM_LISTENER: Route = route(9000);

const fn route(port: u16) -> Route {
    Route::new(SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port))
}

pub(crate) fn endpoint(seed: u8) -> Endpoint {
    let mut endpoint = Endpoint::new(EndpointConfig::default(), [seed; 32]);
    endpoint.set_listening(true);
    endpoint
}

pub(crate) struct End {
    pub(crate) endpoint: Endpoint,
    pub(crate) connection: Connection,
    /// Buffers with their segment sizes. They are reused, so the wire adds no allocation or copy.
    batches: Vec<(Vec<u8>, usize)>,
    /// How many of them are on their way to the other end.
    in_flight: usize,
}

impl End {
    fn new(endpoint: Endpoint, connection: Connection) -> Self {
        Self { endpoint, connection, batches: Vec::new(), in_flight: 0 }
    }

    fn transmit(&mut self, now: Instant) {
        if self.connection.poll_timeout().is_some_and(|deadline| deadline <= now) {
            self.connection.handle_timeout(now);
        }
        self.in_flight = 0;
        loop {
            if self.in_flight == self.batches.len() {
                self.batches.push(Default::default());
            }
            let (buffer, segment_size) = &mut self.batches[self.in_flight];
            let Some(transmit) = self.connection.poll_transmit(now, MAX_SEGMENTS, buffer) else {
                return;
            };
            *segment_size = transmit.segment_size;
            self.in_flight += 1;
        }
    }

    /// The datagrams of the last step.
    pub(crate) fn sent(&self) -> impl Iterator<Item = &[u8]> {
        self.batches[..self.in_flight].iter().flat_map(|(buffer, size)| buffer.chunks(*size))
    }

    pub(crate) fn receive(&mut self, now: Instant, route: Route, datagram: &[u8]) {
        let event = self.endpoint.handle(now, route, datagram);
        assert!(matches!(event, Some(DatagramEvent::Connection(_))), "not routed");
        self.connection.handle_datagram(now, datagram);
    }
}

pub(crate) struct Pair {
    pub(crate) now: Instant,
    pub(crate) caller: End,
    pub(crate) listener: End,
    /// The chance of each datagram, in either direction.
    pub(crate) loss: f64,
    lots: Xoshiro256PlusPlus,
}

impl Pair {
    pub(crate) fn connect(config: &Config) -> Self {
        let (mut near, mut far) = (endpoint(1), endpoint(2));
        let (now, mut buffer) = (Instant::now(), Vec::new());
        let mut caller = near.connect(now, FROM_LISTENER.remote_addr, config.clone()).unwrap();

        caller.poll_transmit(now, 1, &mut buffer).expect("an induction");
        far.handle(now + STEP, FROM_CALLER, &buffer);
        far.poll_transmit(&mut buffer).expect("a cookie");
        caller.handle_datagram(now + 2 * STEP, &buffer);
        caller.poll_transmit(now + 2 * STEP, 1, &mut buffer).expect("a conclusion");

        let now = now + 3 * STEP;
        let Some(DatagramEvent::Incoming(incoming)) = far.handle(now, FROM_CALLER, &buffer) else {
            panic!("the conclusion was not taken");
        };
        let accepted = far.accept(now, incoming, config.clone()).unwrap();
        let mut pair = Self {
            now,
            caller: End::new(near, caller),
            listener: End::new(far, accepted),
            loss: 0.0,
            lots: Xoshiro256PlusPlus::seed_from_u64(1),
        };
        pair.step();
        assert_eq!(pair.caller.connection.handshake_result(), Some(Ok(())));
        pair
    }

    /// Both ends send what they have, and it arrives a step later.
    pub(crate) fn step(&mut self) {
        self.caller.transmit(self.now);
        self.listener.transmit(self.now);
        self.now += STEP;
        let mut arrives = |_: &&[u8]| self.loss == 0.0 || !self.lots.random_bool(self.loss);
        for datagram in self.caller.sent().filter(&mut arrives) {
            self.listener.receive(self.now, FROM_CALLER, datagram);
        }
        for datagram in self.listener.sent().filter(&mut arrives) {
            self.caller.receive(self.now, FROM_LISTENER, datagram);
        }
    }
}
