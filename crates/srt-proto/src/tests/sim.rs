use std::{
    net::SocketAddr,
    sync::LazyLock,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{
    ms,
    network::{Link, Wire},
};
use crate::{
    CloseReason, Config, Connection, DatagramEvent, Endpoint, EndpointConfig, RejectCode, Route,
    TransferError,
    packet::{Envelope, Packet},
    seq::SeqNo,
};

pub(super) const PAYLOAD: usize = 1456;

/// Every stream repeats this. Its length is prime, so no misplaced packet fits by chance.
static CONTENT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut content = vec![0; 100_003];
    StdRng::seed_from_u64(0).fill_bytes(&mut content);
    content
});

/// Returns true for the packets to drop.
type Filter = Box<dyn FnMut(&Packet<'_>) -> bool>;

/// An endpoint with one connection, and an application that writes and checks [`CONTENT`].
pub(super) struct Node {
    pub(super) address: SocketAddr,
    pub(super) endpoint: Endpoint,
    pub(super) connection: Option<Connection>,
    /// Carries what this node sends.
    pub(super) wire: Wire,
    filter: Filter,
    /// Every control packet that it sent, dropped or not.
    pub(super) control_log: Vec<(Instant, Vec<u8>)>,
    pub(super) to_write: usize,
    written: usize,
    write_blocked: bool,
    pub(super) reading: bool,
    pub(super) received: usize,
    /// What ended the reading: `Ok` is end-of-file.
    pub(super) read_end: Option<Result<(), TransferError>>,
}

impl Node {
    fn new(now: Instant, address: &str, link: Link, seed: u64) -> Self {
        let mut key = [0; 32];
        StdRng::seed_from_u64(!seed).fill_bytes(&mut key);
        Self {
            address: address.parse().unwrap(),
            endpoint: Endpoint::new(EndpointConfig::default(), key),
            connection: None,
            wire: Wire::new(now, link, seed),
            filter: Box::new(|_| false),
            control_log: Vec::new(),
            to_write: 0,
            written: 0,
            write_blocked: false,
            reading: true,
            received: 0,
            read_end: None,
        }
    }

    pub(super) fn conn(&self) -> &Connection {
        self.connection.as_ref().unwrap()
    }

    pub(super) fn conn_mut(&mut self) -> &mut Connection {
        self.connection.as_mut().unwrap()
    }

    pub(super) fn drop_if(&mut self, filter: impl FnMut(&Packet<'_>) -> bool + 'static) {
        self.filter = Box::new(filter);
    }

    /// Drops the first `count` packets that match.
    pub(super) fn drop_first(
        &mut self,
        mut count: usize,
        matches: impl Fn(&Packet<'_>) -> bool + 'static,
    ) {
        self.drop_if(move |packet| {
            matches(packet) && count.checked_sub(1).map(|left| count = left).is_some()
        });
    }

    /// The `agent` and `peer` of the close record.
    pub(super) fn reasons(&self) -> Option<(CloseReason, Option<CloseReason>)> {
        self.connection.as_ref()?.close_record().map(|record| (record.agent, record.peer))
    }

    /// When it sent each SHUTDOWN, and with which code.
    pub(super) fn shutdowns(&self) -> Vec<(Instant, u32)> {
        let code = |datagram| match Packet::parse(datagram) {
            Ok(Packet::Shutdown(shutdown)) => Some(shutdown.code),
            _ => None,
        };
        self.control_log.iter().filter_map(|(at, datagram)| Some((*at, code(datagram)?))).collect()
    }

    /// Hands the connection a packet as if its peer had sent it.
    pub(super) fn inject(&mut self, now: Instant, encode: impl FnOnce(Envelope, &mut Vec<u8>)) {
        let mut datagram = Vec::new();
        encode(Envelope { timestamp: 0, destination: self.conn().id() }, &mut datagram);
        self.conn_mut().handle_datagram(now, &datagram);
    }

    fn run_application(&mut self) {
        let Some(connection) = &mut self.connection else { return };
        while self.to_write > 0 && (!self.write_blocked || connection.is_writable()) {
            let rest = &CONTENT[self.written % CONTENT.len()..];
            let result = connection.write(&rest[..rest.len().min(self.to_write)]);
            self.write_blocked = result.is_err();
            let Ok(len) = result else { break };
            self.written += len;
            self.to_write -= len;
        }
        while self.reading && self.read_end.is_none() && connection.is_readable() {
            let mut expected = &CONTENT[self.received % CONTENT.len()..];
            let check = |part: &[u8]| {
                assert!(expected.split_off(..part.len()) == Some(part), "wrong bytes")
            };
            match connection.read(CONTENT.len() - self.received % CONTENT.len(), check) {
                Ok(len @ 1..) => self.received += len,
                end => self.read_end = Some(end.map(drop)),
            }
        }
    }

    fn transmit(&mut self, now: Instant) {
        let mut buf = Vec::new();
        while let Some(transmit) = (self.endpoint.poll_transmit(&mut buf))
            .or_else(|| self.connection.as_mut()?.poll_transmit(now, 64, &mut buf))
        {
            for datagram in buf.chunks(transmit.segment_size) {
                let packet = Packet::parse(datagram).expect("we send only what we can parse");
                if !matches!(packet, Packet::Data(_)) {
                    self.control_log.push((now, datagram.to_vec()));
                }
                if !(self.filter)(&packet) {
                    self.wire.send(now, datagram);
                }
            }
        }
    }
}

pub(super) struct Sim {
    pub(super) now: Instant,
    start: Instant,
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
        Self { now, start: now, caller, listener, verdict: Ok(Config::stream()), callers_seen: 0 }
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

    /// A clean link with a round trip of 20 ms.
    pub(super) fn connected() -> Self {
        Self::connected_with(Link::with_rtt(ms(20)), 0, Config::stream())
    }

    /// Every connection starts just before the sequence wrap.
    pub(super) fn call(&mut self, config: Config) {
        let call = self.caller.endpoint.connect_from(
            self.now,
            self.listener.address,
            config,
            Self::INITIAL_SEQ,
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
        let now = self.now;
        while let Some(datagram) = self.caller.wire.receive(now) {
            let route = Route { remote: self.caller.address, local_ip: None };
            match self.listener.endpoint.handle(now, route, &datagram) {
                Some(DatagramEvent::Connection(_)) => {
                    self.listener.conn_mut().handle_datagram(now, &datagram)
                }
                Some(DatagramEvent::Incoming(incoming)) => {
                    self.callers_seen += 1;
                    match self.verdict.clone() {
                        Ok(config) => {
                            self.listener.connection =
                                self.listener.endpoint.accept(now, incoming, config).ok()
                        }
                        Err(code) => self.listener.endpoint.reject(incoming, code),
                    }
                }
                None => {}
            }
        }
        while let Some(datagram) = self.listener.wire.receive(now) {
            let route = Route { remote: self.listener.address, local_ip: None };
            if self.caller.endpoint.handle(now, route, &datagram).is_some() {
                self.caller.conn_mut().handle_datagram(now, &datagram);
            }
        }
        for node in [&mut self.caller, &mut self.listener] {
            if let Some(connection) =
                node.connection.as_mut().filter(|it| it.poll_timeout().is_some_and(|at| at <= now))
            {
                connection.handle_timeout(now);
            }
            node.run_application();
            node.transmit(now);
        }
    }

    fn next_event(&self) -> Option<Instant> {
        // Like a runtime's, these timers fire on the next whole millisecond.
        let timer = |node: &Node| {
            let deadline = node.connection.as_ref()?.poll_timeout()?.max(self.now);
            Some(self.start + ms((deadline - self.start).as_millis() as u64 + 1))
        };
        [&self.caller, &self.listener]
            .into_iter()
            .flat_map(|node| [timer(node), node.wire.next_arrival()])
            .flatten()
            .min()
    }
}
