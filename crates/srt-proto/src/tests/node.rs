use std::{
    net::SocketAddr,
    sync::LazyLock,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::network::{Link, Wire};
use crate::{
    CloseReason, Connection, Endpoint, EndpointConfig, Mode, SendOptions, Stats, TransferError,
    packet::{Envelope, Packet},
};

/// Every stream repeats this. Its length is prime, so no misplaced packet fits by chance.
static CONTENT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut content = vec![0; 100_003];
    StdRng::seed_from_u64(0).fill_bytes(&mut content);
    content
});

/// Returns true for the packets to drop.
type Filter = Box<dyn FnMut(&Packet<'_>) -> bool>;

/// Sends `count` messages of `len` bytes, one each `interval`.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) count: usize,
    pub(super) len: usize,
    pub(super) interval: Duration,
    pub(super) options: SendOptions,
}

impl Source {
    /// Video-sized messages.
    pub(super) fn new(count: usize, interval: Duration) -> Self {
        Self { count, len: 1316, interval, options: SendOptions::default() }
    }
}

/// A message is its number, and then content that depends on it.
fn message(number: usize, len: usize) -> Vec<u8> {
    [&number.to_be_bytes(), &CONTENT[number % 1000..][..len - size_of::<usize>()]].concat()
}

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
    pub(super) logs_data: bool,
    /// How much faster its clock runs than the simulator's.
    pub(super) clock_rate: f64,
    start: Instant,
    pub(super) source: Option<Source>,
    /// When each message was sent, by the simulator's clock.
    pub(super) sent_at: Vec<Instant>,
    /// The number of each message that came out, and when.
    pub(super) played: Vec<(usize, Instant)>,
    pub(super) to_write: usize,
    written: usize,
    write_blocked: bool,
    pub(super) reading: bool,
    pub(super) received: usize,
    /// What ended the reading: `Ok` is end-of-file.
    pub(super) read_end: Option<Result<(), TransferError>>,
}

impl Node {
    pub(super) fn new(now: Instant, address: &str, link: Link, seed: u64) -> Self {
        let mut key = [0; 32];
        StdRng::seed_from_u64(!seed).fill_bytes(&mut key);
        Self {
            address: address.parse().unwrap(),
            endpoint: Endpoint::new(EndpointConfig::default(), key),
            connection: None,
            wire: Wire::new(now, link, seed),
            filter: Box::new(|_| false),
            control_log: Vec::new(),
            logs_data: false,
            clock_rate: 1.0,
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

    pub(super) fn stats(&self) -> Stats {
        self.conn().stats()
    }

    /// What its own clock shows.
    pub(super) fn clock(&self, now: Instant) -> Instant {
        if self.clock_rate == 1.0 {
            now
        } else {
            self.start + (now - self.start).mul_f64(self.clock_rate)
        }
    }

    /// When it next has to run. Like a runtime's, its timers fire on the next whole millisecond.
    pub(super) fn next_event(&self, now: Instant) -> Option<Instant> {
        let timer = self.connection.as_ref().and_then(Connection::poll_timeout).map(|deadline| {
            let elapsed = (deadline - self.start).div_f64(self.clock_rate).max(now - self.start);
            self.start + Duration::from_millis(elapsed.as_millis() as u64 + 1)
        });
        crate::timing::earliest([
            timer,
            self.wire.next_arrival(),
            self.next_message_at(now).filter(|&at| at > now),
        ])
    }

    fn next_message_at(&self, now: Instant) -> Option<Instant> {
        let source = self.source.filter(|source| self.sent_at.len() < source.count)?;
        Some(self.sent_at.last().map_or(now, |&last| last + source.interval))
    }

    pub(super) fn run(&mut self, now: Instant) {
        let clock = self.clock(now);
        if let Some(connection) = &mut self.connection {
            if connection.poll_timeout().is_some_and(|at| at <= clock) {
                connection.handle_timeout(clock);
            }
            self.exchange_messages(now);
            self.exchange_bytes(clock);
        }
        self.transmit(now);
    }

    fn exchange_messages(&mut self, now: Instant) {
        while let Some(source) =
            self.source.filter(|_| self.next_message_at(now).is_some_and(|at| at <= now))
        {
            let (clock, message) = (self.clock(now), message(self.sent_at.len(), source.len));
            if self.conn_mut().send_message(clock, &message, source.options).is_err() {
                break;
            }
            self.sent_at.push(now);
        }
        while self.conn().mode() != Mode::Stream
            && self.reading
            && self.read_end.is_none()
            && self.conn().is_readable()
        {
            let mut received = Vec::new();
            match self.conn_mut().receive_message(|part| received.extend_from_slice(part)) {
                Ok(Some(_)) => {
                    let number = usize::from_be_bytes(*received.first_chunk().unwrap());
                    assert!(received == message(number, received.len()), "wrong bytes");
                    self.received += received.len();
                    self.played.push((number, now));
                }
                end => self.read_end = Some(end.map(drop)),
            }
        }
    }

    fn exchange_bytes(&mut self, clock: Instant) {
        let Some(connection) = &mut self.connection else { return };
        while self.to_write > 0 && (!self.write_blocked || connection.is_writable()) {
            let rest = &CONTENT[self.written % CONTENT.len()..];
            let result = connection.write(clock, &rest[..rest.len().min(self.to_write)]);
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
        let (mut buf, clock) = (Vec::new(), self.clock(now));
        while let Some(transmit) = (self.endpoint.poll_transmit(&mut buf))
            .or_else(|| self.connection.as_mut()?.poll_transmit(clock, 64, &mut buf))
        {
            for datagram in buf.chunks(transmit.segment_size) {
                let packet = Packet::parse(datagram).expect("we send only what we can parse");
                if self.logs_data || !matches!(packet, Packet::Data(_)) {
                    self.control_log.push((now, datagram.to_vec()));
                }
                if !(self.filter)(&packet) {
                    self.wire.send(now, datagram);
                }
            }
        }
    }
}
