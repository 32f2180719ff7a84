use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{EventLog, Path, Source, Wire, application};
use crate::{
    CloseReason, Config, ConnectError, Connection, Endpoint, EndpointConfig, Group, GroupEvent,
    Incoming, LinkId, Route, SocketId, Stats, TransferError,
    packet::{Packet, PacketHeader},
};

/// Returns true for the packets to drop.
type Filter = Box<dyn FnMut(&Packet<'_>) -> bool>;

/// An endpoint with one connection or group, and an application.
pub(crate) struct Node {
    pub(crate) address: SocketAddr,
    pub(crate) endpoint: Endpoint,
    pub(crate) connection: Option<Connection>,
    /// In place of the connection.
    pub(crate) group: Option<Group>,
    /// Every connection that the group's links have had.
    pub(crate) links: Vec<Connection>,
    /// Each time that the group asked for a link to be dialed.
    pub(crate) dials: Vec<(LinkId, Instant)>,
    /// Each that the application closed, and when.
    pub(crate) closed_links: Vec<(LinkId, Instant)>,
    /// What dialing fails with.
    pub(crate) dial_error: Option<ConnectError>,
    pub(crate) changed_links: Vec<LinkId>,
    pub(crate) event_log: Option<EventLog>,
    /// Carries what this node sends.
    pub(crate) wire: Wire,
    /// Further paths. On path `n`, both nodes' ports are `n` higher.
    pub(crate) side_wires: Vec<Wire>,
    filter: Filter,
    /// Every control packet that it sent, dropped or not.
    pub(crate) control_log: Vec<(Instant, Vec<u8>)>,
    pub(crate) logs_data: bool,
    /// How much faster its clock runs than the simulator's.
    pub(crate) clock_rate: f64,
    /// How far its clock has jumped ahead, and for how long it has stood still.
    pub(crate) clock_ahead: Duration,
    pub(crate) clock_behind: Duration,
    /// Added to the timestamps of its control packets after the handshake.
    pub(crate) control_timestamp_offset: u32,
    /// Its process does not run, and what is sent to it waits.
    pub(crate) is_frozen: bool,
    /// Its timers fire only at multiples of this.
    pub(crate) timer_granularity: Duration,
    start: Instant,
    pub(crate) source: Option<Source>,
    /// When each message was sent, by the simulator's clock.
    pub(crate) sent_at: Vec<Instant>,
    /// The number of each message that came out, and when.
    pub(crate) played: Vec<(usize, Instant)>,
    pub(crate) to_write: usize,
    pub(crate) written: usize,
    pub(super) write_blocked: bool,
    pub(crate) checks_content: bool,
    pub(crate) reading: bool,
    pub(crate) received: usize,
    /// What ended the reading: `Ok` is end-of-file.
    pub(crate) read_end: Option<Result<(), TransferError>>,
}

impl Node {
    pub(crate) fn new(now: Instant, address: &str, path: Path, seed: u64) -> Self {
        let mut key = [0; 32];
        StdRng::seed_from_u64(!seed).fill_bytes(&mut key);
        Self {
            address: address.parse().unwrap(),
            endpoint: Endpoint::new(EndpointConfig::default(), key),
            connection: None,
            group: None,
            links: Vec::new(),
            dials: Vec::new(),
            closed_links: Vec::new(),
            dial_error: None,
            changed_links: Vec::new(),
            event_log: None,
            side_wires: Vec::new(),
            checks_content: true,
            wire: Wire::new(now, path, seed),
            filter: Box::new(|_| false),
            control_log: Vec::new(),
            logs_data: false,
            clock_rate: 1.0,
            clock_ahead: Duration::ZERO,
            clock_behind: Duration::ZERO,
            control_timestamp_offset: 0,
            is_frozen: false,
            timer_granularity: Duration::from_millis(1),
            start: now,
            source: None,
            sent_at: Vec::new(),
            played: Vec::new(),
            to_write: 0,
            written: 0,
            write_blocked: false,
            reading: true,
            received: 0,
            read_end: None,
        }
    }

    pub(crate) fn conn(&self) -> &Connection {
        self.try_conn().unwrap()
    }

    /// What the application reads and writes.
    pub(crate) fn try_conn(&self) -> Option<&Connection> {
        self.connection.as_ref().or(self.group.as_ref().map(Group::connection))
    }

    pub(crate) fn try_conn_mut(&mut self) -> Option<&mut Connection> {
        self.connection.as_mut().or(self.group.as_mut().map(Group::connection_mut))
    }

    pub(crate) fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.try_conn().into_iter().chain(&self.links)
    }

    pub(crate) fn group_mut(&mut self) -> &mut Group {
        self.group.as_mut().unwrap()
    }

    pub(super) fn accept_link(&mut self, clock: Instant, incoming: Incoming, config: Config) {
        let mut group =
            match self.group.take().map_or_else(|| Group::accept(clock, &incoming, config), Ok) {
                Ok(group) => group,
                Err(code) => return self.endpoint.reject(incoming, code),
            };
        let mut accepting = group.prepare_link(incoming);
        accepting.negotiate();
        if let Ok(mut link) = self.endpoint.finish_accept(clock, accepting) {
            group.insert_link(clock, &mut link).unwrap();
            self.links.push(link);
        }
        self.group = Some(group).filter(|_| !self.links.is_empty());
    }

    pub(crate) fn conn_mut(&mut self) -> &mut Connection {
        self.try_conn_mut().unwrap()
    }

    pub(crate) fn path(&mut self, path: usize) -> &mut Wire {
        path.checked_sub(1).map_or(&mut self.wire, |side| &mut self.side_wires[side])
    }

    pub(crate) fn address_on(&self, path: usize) -> SocketAddr {
        SocketAddr::new(self.address.ip(), self.address.port() + path as u16)
    }

    /// The next datagram of this node's to arrive, and where it comes from.
    pub(super) fn arrival(&mut self, now: Instant) -> Option<(Route, Vec<u8>)> {
        (0..=self.side_wires.len()).find_map(|path| {
            let datagram = self.path(path).receive(now)?;
            Some((Route::new(self.address_on(path)), datagram))
        })
    }

    pub(super) fn deliver(&mut self, clock: Instant, id: SocketId, datagram: &[u8]) {
        let link = self.links.iter_mut().find(|link| link.id() == id);
        if let Some(connection) = link.or(self.connection.as_mut()) {
            connection.handle_datagram(clock, datagram);
        }
    }

    pub(crate) fn drop_if(&mut self, filter: impl FnMut(&Packet<'_>) -> bool + 'static) {
        self.filter = Box::new(filter);
    }

    /// Drops the first `count` packets that match.
    pub(crate) fn drop_first(
        &mut self,
        mut count: usize,
        matches: impl Fn(&Packet<'_>) -> bool + 'static,
    ) {
        self.drop_if(move |packet| {
            matches(packet) && count.checked_sub(1).map(|left| count = left).is_some()
        });
    }

    /// The `agent` and `peer` of the close record.
    pub(crate) fn reasons(&self) -> Option<(CloseReason, Option<CloseReason>)> {
        self.try_conn()?.close_record().map(|record| (record.agent, record.peer))
    }

    /// When it sent each SHUTDOWN, and with which code.
    pub(crate) fn shutdowns(&self) -> Vec<(Instant, u32)> {
        let code = |datagram| match Packet::parse(datagram) {
            Ok(Packet::Shutdown(shutdown)) => Some(shutdown.code),
            _ => None,
        };
        self.control_log.iter().filter_map(|(at, datagram)| Some((*at, code(datagram)?))).collect()
    }

    /// Hands the connection a packet as if its peer had sent it.
    pub(crate) fn inject(&mut self, now: Instant, encode: impl FnOnce(PacketHeader, &mut Vec<u8>)) {
        let mut datagram = Vec::new();
        encode(PacketHeader { timestamp: 0, destination: self.conn().id() }, &mut datagram);
        self.conn_mut().handle_datagram(now, &datagram);
    }

    pub(crate) fn stats(&self) -> Stats {
        self.conn().stats()
    }

    /// What its own clock shows.
    pub(crate) fn clock(&self, now: Instant) -> Instant {
        let steady = if self.clock_rate == 1.0 {
            now
        } else {
            self.start + (now - self.start).mul_f64(self.clock_rate)
        };
        steady + self.clock_ahead - self.clock_behind
    }

    /// When it next has to run. Like a runtime's, its timers fire on the next tick.
    pub(crate) fn next_event(&self, now: Instant) -> Option<Instant> {
        let timer = self.deadline().map(|deadline| {
            let steady =
                (deadline + self.clock_behind - self.start).saturating_sub(self.clock_ahead);
            let elapsed = steady.div_f64(self.clock_rate).max(now - self.start);
            let ticks = elapsed.as_nanos() / self.timer_granularity.as_nanos() + 1;
            self.start + self.timer_granularity * ticks as u32
        });
        crate::timing::earliest([
            timer,
            self.wire.next_arrival(),
            self.side_wires.iter().filter_map(Wire::next_arrival).min(),
            application::next_message_at(self, now).filter(|&at| at > now),
        ])
    }

    fn deadline(&self) -> Option<Instant> {
        let group = self.group.as_ref().and_then(Group::poll_timeout);
        self.connections().filter_map(Connection::poll_timeout).chain(group).min()
    }

    /// Like a real driver, it goes on for as long as a deadline has passed.
    pub(crate) fn run(&mut self, now: Instant) {
        if self.is_frozen {
            return;
        }
        let comes_to_rest = (0..100).any(|_| {
            self.take_turn(now);
            self.deadline().is_none_or(|at| at > self.clock(now))
        });
        assert!(comes_to_rest, "a timer never clears");
    }

    fn take_turn(&mut self, now: Instant) {
        let clock = self.clock(now);
        for connection in self.connection.iter_mut().chain(&mut self.links) {
            if connection.poll_timeout().is_some_and(|at| at <= clock) {
                connection.handle_timeout(clock);
            }
        }
        if self.try_conn().is_some() {
            self.exchange(now);
            self.with_event_log(EventLog::poll);
            application::exchange_messages(self, now);
            application::exchange_bytes(self, clock);
            self.with_event_log(EventLog::wait);
            self.exchange(now);
        }
        self.transmit(now);
        // A link settles by sending.
        if self.group.as_ref().is_some_and(|group| group.connection().is_drained()) {
            self.exchange(now);
        }
    }

    fn with_event_log(&mut self, act: fn(&mut EventLog, &mut Connection)) {
        if let Some(mut log) = self.event_log.take() {
            act(&mut log, self.conn_mut());
            self.event_log = Some(log);
        }
    }

    fn exchange(&mut self, now: Instant) {
        let clock = self.clock(now);
        if let Some(connection) = &mut self.connection {
            connection.exchange(clock, &mut self.links);
        }
        let Some(group) = &mut self.group else { return };
        group.exchange(clock, &mut self.links);
        while let Some(event) = group.poll_event() {
            match event {
                GroupEvent::LinkChanged { id } => self.changed_links.push(id),
                GroupEvent::Dial { id } => {
                    self.dials.push((id, now));
                    let remote = group.links().find(|link| link.id == id).unwrap().remote_addr;
                    match self.dial_error {
                        Some(error) => group.dial_failed(clock, id, error),
                        None => self
                            .links
                            .push(group.dial(clock, id, &mut self.endpoint, remote).unwrap()),
                    }
                }
            }
        }
    }

    fn transmit(&mut self, now: Instant) {
        let (mut buf, clock) = (Vec::new(), self.clock(now));
        while let Some(transmit) = (self.endpoint.poll_transmit(&mut buf)).or_else(|| {
            let mut connections = self.connection.iter_mut().chain(&mut self.links);
            connections.find_map(|connection| connection.poll_transmit(clock, 64, &mut buf))
        }) {
            let path = usize::from(transmit.route.remote_addr.port() % 1000);
            if !matches!(Packet::parse(&buf), Ok(Packet::Data(_) | Packet::Handshake(_))) {
                let stamped = PacketHeader::parse(&buf).unwrap().timestamp;
                let shifted = stamped.wrapping_add(self.control_timestamp_offset);
                buf[8..12].copy_from_slice(&shifted.to_be_bytes());
            }
            for datagram in buf.chunks(transmit.segment_size) {
                let packet = Packet::parse(datagram).expect("we send only what we can parse");
                if self.logs_data || !matches!(packet, Packet::Data(_)) {
                    self.control_log.push((now, datagram.to_vec()));
                }
                if !(self.filter)(&packet) {
                    self.path(path).send(now, datagram);
                }
            }
        }
    }
}
