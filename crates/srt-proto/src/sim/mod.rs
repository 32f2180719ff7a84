//! Two endpoints on a simulated network, in virtual time. A seed decides everything.

mod application;
mod cubic_flow;
mod events;
mod network;
mod node;
pub(crate) mod scenario;

use std::time::{Duration, Instant};

pub(crate) use application::Source;
pub(crate) use cubic_flow::CubicFlow;
pub(crate) use events::EventLog;
pub(crate) use network::{Bottleneck, Path, Wire};
pub(crate) use node::Node;

use crate::{
    Config, DatagramEvent, Group, GroupKind, Incoming, LinkId, RejectCode,
    handshake::HandshakeState,
    packet::{
        HEADER_LEN, Packet, PacketHeader,
        handshake::{Handshake, HandshakeType},
    },
    seq::SeqNo,
};

pub(crate) const PAYLOAD: usize = 1456;

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) struct Sim {
    pub(crate) now: Instant,
    pub(crate) caller: Node,
    pub(crate) listener: Node,
    /// The listener's answer to any caller.
    pub(crate) verdict: Result<Config, RejectCode>,
    pub(crate) callers_seen: usize,
}

impl Sim {
    pub(crate) const INITIAL_SEQ: SeqNo = SeqNo::wrapping(SeqNo::MAX.value() - 100);

    pub(crate) fn new(path: Path, seed: u64) -> Self {
        Self::starting_at(Instant::now(), path, seed)
    }

    pub(crate) fn starting_at(now: Instant, path: Path, seed: u64) -> Self {
        let mut listener = Node::new(now, "127.0.0.1:9000", path, 2 * seed);
        listener.endpoint.set_listening(true);
        let caller = Node::new(now, "127.0.0.1:5000", path, 2 * seed + 1);
        Self { now, caller, listener, verdict: Ok(Config::stream()), callers_seen: 0 }
    }

    /// Connects without loss, which begins afterwards.
    pub(crate) fn connected_with(path: Path, seed: u64, config: Config) -> Self {
        let mut sim = Self::new(Path { loss: 0.0, ..path }, seed);
        sim.verdict = Ok(config.clone());
        sim.call(config);
        assert_eq!(sim.handshake(), Ok(()));
        sim.set_path(path);
        sim
    }

    /// Connects, with a change to the listener's response on its way.
    pub(crate) fn answered_by(config: Config, change: impl FnOnce(&mut Handshake)) -> Self {
        let mut sim = Self::new(Path::with_rtt(ms(20)), 0);
        sim.verdict = Ok(config.clone());
        sim.call(config);
        sim.run_until(ms(100), |sim| sim.listener.connection.is_some());
        let mut response = Handshake::parse(&sim.listener.control_log[1].1[HEADER_LEN..]).unwrap();
        change(&mut response);
        let (now, ip) = (sim.now, sim.caller.address.ip());
        sim.caller.inject(now, |header, buf| response.encode(header, ip, buf));
        sim
    }

    /// A clean path with a round trip of 20 ms.
    pub(crate) fn connected() -> Self {
        Self::connected_with(Path::with_rtt(ms(20)), 0, Config::stream())
    }

    /// Every connection starts just before the sequence wrap.
    pub(crate) fn call(&mut self, config: Config) {
        let call = self.caller.endpoint.open(
            self.now,
            self.listener.address,
            config,
            Self::INITIAL_SEQ,
            HandshakeState::call,
        );
        self.caller.connection = Some(call.unwrap());
    }

    pub(crate) fn meet(&mut self, ours: Config, theirs: Config) {
        let Self { now, caller, listener, .. } = self;
        caller.connection = caller.endpoint.rendezvous(*now, listener.address, ours).ok();
        listener.connection = listener.endpoint.rendezvous(*now, caller.address, theirs).ok();
    }

    /// Runs until the caller sends its next conclusion, and changes that on its way.
    pub(crate) fn alter_request(&mut self, change: impl FnOnce(&mut Handshake)) {
        let conclusion = |packet: &Packet<'_>| match packet {
            Packet::Handshake(body) => {
                Handshake::parse(body).ok().filter(|it| it.kind == HandshakeType::Conclusion)
            }
            _ => None,
        };
        let logged = |node: &Node| {
            node.control_log.iter().find_map(|(_, it)| conclusion(&Packet::parse(it).ok()?))
        };
        self.caller.control_log.clear();
        self.caller.drop_first(1, move |packet| conclusion(packet).is_some());
        self.run_until(ms(1000), |sim| logged(&sim.caller).is_some());

        let (mut request, mut datagram) = (logged(&self.caller).unwrap(), Vec::new());
        change(&mut request);
        let header = PacketHeader::parse(&self.caller.control_log.last().unwrap().1).unwrap();
        request.encode(header, self.listener.address.ip(), &mut datagram);
        let last_path = self.caller.side_wires.len();
        self.caller.path(last_path).send(self.now, &datagram);
    }

    /// Adds a path, and returns its number.
    pub(crate) fn add_path(&mut self, path: Path, seed: u64) -> usize {
        let index = self.caller.side_wires.len() + 1;
        for (node, side) in [(&mut self.caller, 1), (&mut self.listener, 2)] {
            node.side_wires.push(Wire::new(
                self.now,
                path,
                seed ^ ((2 * index as u64 + side) << 32),
            ));
        }
        index
    }

    /// Gives the caller a [`Group`] without links. The listener then accepts them into one too.
    pub(crate) fn call_group(&mut self, kind: GroupKind, config: Config) {
        self.caller.group =
            Some(Group::new(self.now, &mut self.caller.endpoint, kind, config).unwrap());
    }

    pub(crate) fn add_link(
        &mut self,
        path: usize,
        weight: u16,
    ) -> Result<LinkId, crate::ConnectError> {
        self.caller.group_mut().add_link(self.listener.address_on(path), weight)
    }

    /// Makes the caller's connection a bare group without links, which nothing redials.
    pub(crate) fn call_as_group(&mut self, kind: GroupKind, config: Config) {
        self.caller.connection =
            Some(self.caller.endpoint.new_group(self.now, kind, config).unwrap());
    }

    /// False if the group has ended.
    pub(crate) fn call_link(&mut self, path: usize, weight: u16) -> bool {
        let (clock, remote) = (self.caller.clock(self.now), self.listener.address_on(path));
        let Node { endpoint, connection, links, .. } = &mut self.caller;
        let link = endpoint.connect_link(clock, remote, connection.as_ref().unwrap(), weight);
        link.map(|link| links.push(link)).is_ok()
    }

    pub(crate) fn handshake(&mut self) -> Result<(), crate::ConnectError> {
        self.run_until(ms(10_000), |sim| sim.caller.conn().handshake_result().is_some());
        self.caller.conn().handshake_result().unwrap()
    }

    pub(crate) fn set_path(&mut self, path: Path) {
        (self.caller.wire.path, self.listener.wire.path) = (path, path);
    }

    /// Returns how long it took.
    #[track_caller]
    pub(crate) fn run_until(
        &mut self,
        limit: Duration,
        mut done: impl FnMut(&Self) -> bool,
    ) -> Duration {
        let began = self.now;
        assert!(self.run(limit, &mut done), "not done within {limit:?}");
        self.now - began
    }

    pub(crate) fn run_for(&mut self, duration: Duration) {
        self.run(duration, |_| false);
    }

    /// Stops one node's process for a while. Its clock goes on.
    pub(crate) fn freeze(&mut self, node: fn(&mut Self) -> &mut Node, duration: Duration) {
        node(self).is_frozen = true;
        for _ in 0..duration.as_millis() {
            self.now += ms(1);
            self.step();
        }
        node(self).is_frozen = false;
    }

    /// Returns whether `done` held before the time was up.
    pub(crate) fn run(&mut self, limit: Duration, mut done: impl FnMut(&Self) -> bool) -> bool {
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

    pub(crate) fn step(&mut self) {
        let (now, clock) = (self.now, self.listener.clock(self.now));
        while !self.listener.is_frozen
            && let Some((route, datagram)) = self.caller.arrival(now)
        {
            match self.listener.endpoint.handle(clock, route, &datagram) {
                Some(DatagramEvent::Connection(id)) => self.listener.deliver(clock, id, &datagram),
                Some(DatagramEvent::Incoming(incoming)) => self.answer(clock, incoming),
                None => {}
            }
        }
        let clock = self.caller.clock(now);
        while !self.caller.is_frozen
            && let Some((route, datagram)) = self.listener.arrival(now)
        {
            if let Some(DatagramEvent::Connection(id)) =
                self.caller.endpoint.handle(clock, route, &datagram)
            {
                self.caller.deliver(clock, id, &datagram);
            }
        }
        self.caller.run(now);
        self.listener.run(now);
    }

    fn answer(&mut self, clock: Instant, incoming: Incoming) {
        self.callers_seen += 1;
        if let (Some(_), Ok(config)) = (&self.caller.group, &self.verdict) {
            return self.listener.accept_link(clock, incoming, config.clone());
        }
        let Node { endpoint, connection, links, event_log, .. } = &mut self.listener;
        match (self.verdict.clone(), incoming.group_id(), &connection) {
            (Err(code), ..) => endpoint.reject(incoming, code),
            (Ok(config), None, _) => {
                *connection = endpoint.accept(clock, incoming, config).ok();
                // A corrupted conclusion counts as another caller, whose connection replaces the first.
                event_log.iter_mut().for_each(|log| *log = EventLog::default());
            }
            (Ok(_), Some(_), Some(group)) => {
                links.extend(endpoint.accept_link(clock, incoming, group))
            }
            (Ok(config), Some(_), None) => {
                if let Ok((group, link)) = endpoint.accept_group(clock, incoming, config) {
                    (*connection, *links) = (Some(group), vec![link]);
                }
            }
        }
    }

    pub(crate) fn next_event(&self) -> Option<Instant> {
        crate::timing::earliest([
            self.caller.next_event(self.now),
            self.listener.next_event(self.now),
        ])
    }

    /// How long each message from the caller took to come out at the listener.
    pub(crate) fn delays(&self) -> impl Iterator<Item = Duration> {
        self.listener.played.iter().map(|&(number, at)| at - self.caller.sent_at[number])
    }

    /// The numbers of the messages that came out at the listener.
    pub(crate) fn played(&self) -> Vec<usize> {
        self.listener.played.iter().map(|&(number, _)| number).collect()
    }
}
