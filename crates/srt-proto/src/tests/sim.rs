use std::time::{Duration, Instant};

use super::{ms, network::Link, node::Node};
use crate::{
    Config, DatagramEvent, RejectCode, Route,
    handshake::Opening,
    packet::{HEADER_LEN, handshake::Handshake},
    seq::SeqNo,
};

pub(super) const PAYLOAD: usize = 1456;

pub(super) struct Sim {
    pub(super) now: Instant,
    pub(super) caller: Node,
    pub(super) listener: Node,
    /// The listener's answer to any caller.
    pub(super) verdict: Result<Config, RejectCode>,
    pub(super) callers_seen: usize,
}

impl Sim {
    pub(super) const INITIAL_SEQ: SeqNo = SeqNo::wrapping(SeqNo::MAX.value() - 100);

    pub(super) fn new(link: Link, seed: u64) -> Self {
        let now = Instant::now();
        let mut listener = Node::new(now, "127.0.0.1:9000", link, 2 * seed);
        listener.endpoint.set_listening(true);
        let caller = Node::new(now, "127.0.0.1:5000", link, 2 * seed + 1);
        Self { now, caller, listener, verdict: Ok(Config::stream()), callers_seen: 0 }
    }

    /// Connects without loss, which begins afterwards.
    pub(super) fn connected_with(link: Link, seed: u64, config: Config) -> Self {
        let mut sim = Self::new(Link { loss: 0.0, ..link }, seed);
        sim.verdict = Ok(config.clone());
        sim.call(config);
        assert_eq!(sim.handshake(), Ok(()));
        sim.set_link(link);
        sim
    }

    /// Connects, with a change to the listener's response on its way.
    pub(super) fn answered_by(config: Config, change: impl FnOnce(&mut Handshake)) -> Self {
        let mut sim = Self::new(Link::with_rtt(ms(20)), 0);
        sim.verdict = Ok(config.clone());
        sim.call(config);
        sim.run_until(ms(100), |sim| sim.listener.connection.is_some());
        let mut response = Handshake::parse(&sim.listener.control_log[1].1[HEADER_LEN..]).unwrap();
        change(&mut response);
        let (now, ip) = (sim.now, sim.caller.address.ip());
        sim.caller.inject(now, |envelope, buf| response.encode(envelope, ip, buf));
        sim
    }

    /// A clean link with a round trip of 20 ms.
    pub(super) fn connected() -> Self {
        Self::connected_with(Link::with_rtt(ms(20)), 0, Config::stream())
    }

    /// Every connection starts just before the sequence wrap.
    pub(super) fn call(&mut self, config: Config) {
        let call = self.caller.endpoint.open(
            self.now,
            self.listener.address,
            config,
            Self::INITIAL_SEQ,
            Opening::call,
        );
        self.caller.connection = Some(call.unwrap());
    }

    pub(super) fn handshake(&mut self) -> Result<(), crate::ConnectError> {
        self.run_until(ms(10_000), |sim| sim.caller.conn().handshake_result().is_some());
        self.caller.conn().handshake_result().unwrap()
    }

    pub(super) fn set_link(&mut self, link: Link) {
        (self.caller.wire.link, self.listener.wire.link) = (link, link);
    }

    /// Returns how long it took.
    #[track_caller]
    pub(super) fn run_until(
        &mut self,
        limit: Duration,
        mut done: impl FnMut(&Self) -> bool,
    ) -> Duration {
        let began = self.now;
        assert!(self.run(limit, &mut done), "not done within {limit:?}");
        self.now - began
    }

    pub(super) fn run_for(&mut self, duration: Duration) {
        self.run(duration, |_| false);
    }

    /// Returns whether `done` held before the time was up.
    pub(super) fn run(&mut self, limit: Duration, mut done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.now + limit;
        loop {
            self.step();
            if done(self) {
                return true;
            }
            if self.now >= end {
                return false;
            }
            self.now = self.next_event().map_or(end, |at| at.min(end));
        }
    }

    fn step(&mut self) {
        let (now, clock) = (self.now, self.listener.clock(self.now));
        while let Some(datagram) = self.caller.wire.receive(now) {
            let (route, listener) =
                (Route { remote: self.caller.address, local_ip: None }, &mut self.listener);
            match listener.endpoint.handle(clock, route, &datagram) {
                Some(DatagramEvent::Connection(_)) => {
                    listener.conn_mut().handle_datagram(clock, &datagram)
                }
                Some(DatagramEvent::Incoming(incoming)) => {
                    self.callers_seen += 1;
                    match self.verdict.clone() {
                        Ok(config) => {
                            listener.connection =
                                listener.endpoint.accept(clock, incoming, config).ok()
                        }
                        Err(code) => listener.endpoint.reject(incoming, code),
                    }
                }
                None => {}
            }
        }
        let clock = self.caller.clock(now);
        while let Some(datagram) = self.listener.wire.receive(now) {
            let route = Route { remote: self.listener.address, local_ip: None };
            if self.caller.endpoint.handle(clock, route, &datagram).is_some() {
                self.caller.conn_mut().handle_datagram(clock, &datagram);
            }
        }
        self.caller.run(now);
        self.listener.run(now);
    }

    fn next_event(&self) -> Option<Instant> {
        crate::timing::earliest([
            self.caller.next_event(self.now),
            self.listener.next_event(self.now),
        ])
    }

    /// How long each message from the caller took to come out at the listener.
    pub(super) fn delays(&self) -> impl Iterator<Item = Duration> {
        self.listener.played.iter().map(|&(number, at)| at - self.caller.sent_at[number])
    }

    /// The numbers of the messages that came out at the listener.
    pub(super) fn played(&self) -> Vec<usize> {
        self.listener.played.iter().map(|&(number, _)| number).collect()
    }
}
