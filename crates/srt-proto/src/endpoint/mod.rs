//! One UDP port: routes datagrams to connections, and answers callers.

mod attempts;

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use attempts::{Attempt, AttemptKey, Attempts};
use rustc_hash::FxHashMap;

use crate::{
    CloseRecord, Config, ConnectError, Connection, EndpointConfig, EndpointStats, KeyLength,
    RejectCode, Route, SocketId, Transmit,
    crypto::Entropy,
    handshake::{CookieJar, Opening, Outcome, listener},
    packet::{
        Envelope, Malformed, Packet,
        handshake::{Handshake, Kind},
    },
    seq::SeqNo,
    timing::PeerTime,
};

/// More answers than this are dropped; callers ask again.
const MAX_QUEUED_RESPONSES: usize = 1024;
/// A caller with a passphrase costs a key derivation of up to a millisecond, during which established
/// connections wait. So one is let in this often, after a burst of this many; the others ask again.
const DERIVATION_GAP: Duration = Duration::from_millis(4);
const DERIVATION_BURST: u32 = 32;
/// Bit 30 marks a group's id.
const SOCKET_ID_LIMIT: u32 = 1 << 30;

/// What the driver should do with a datagram.
#[derive(Debug)]
pub enum DatagramEvent {
    /// Pass it to this connection's [`handle_datagram`](Connection::handle_datagram).
    Connection(SocketId),
    /// Decide on this caller.
    Incoming(Incoming),
}

/// A caller that has proved its address. It counts as a pending handshake until it is passed to
/// [`Endpoint::accept`] or [`Endpoint::reject`].
#[derive(Debug)]
#[must_use]
pub struct Incoming {
    route: Route,
    request: Box<Handshake>,
    time: PeerTime,
}

impl Incoming {
    /// The caller's address.
    pub fn remote_addr(&self) -> SocketAddr {
        self.route.remote
    }

    /// The caller's stream id, decoded lossily. Escape it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.request.blocks.stream_id.as_deref()
    }

    /// Whether the caller speaks the handshake of SRT before 1.3. It has no stream id then, and
    /// [`Endpoint::accept`] rejects it with `VERSION`.
    pub fn is_obsolete(&self) -> bool {
        self.request.version < 5
    }

    fn key(&self) -> AttemptKey {
        AttemptKey::of(self.route.remote, &self.request)
    }
}

#[derive(Debug)]
struct Member {
    remote: SocketAddr,
    /// Only accepted connections have one.
    attempt: Option<AttemptKey>,
}

/// The state of one UDP port, shared by any number of connections in either role.
///
/// After [`handle`](Self::handle), [`accept`](Self::accept) or [`reject`](Self::reject), the driver
/// calls [`poll_transmit`](Self::poll_transmit) until it returns `None`. An endpoint has no timers.
pub struct Endpoint {
    config: EndpointConfig,
    entropy: Entropy,
    cookies: CookieJar,
    listening: bool,
    advertised_key_length: Option<KeyLength>,
    /// A rendezvous peer writes to socket id 0 until it has heard from us.
    rendezvous: HashMap<(IpAddr, u16), SocketId>,
    members: FxHashMap<SocketId, Member>,
    attempts: Attempts,
    /// When the derivations so far would be done, at one each `DERIVATION_GAP`.
    derivations_end: Option<Instant>,
    responses: VecDeque<(Route, Handshake)>,
    /// Oldest first.
    history: VecDeque<(SocketId, CloseRecord)>,
    stats: EndpointStats,
}

impl Endpoint {
    /// An endpoint that does not listen yet.
    ///
    /// Keys, cookies, socket ids and sequence numbers all come from `seed`. Outside tests it must be
    /// secret and from the operating system's generator.
    pub fn new(config: EndpointConfig, seed: [u8; 32]) -> Self {
        let mut entropy = Entropy::new(seed);
        Self {
            config,
            cookies: CookieJar::new(entropy.bytes()),
            entropy,
            advertised_key_length: None,
            rendezvous: HashMap::new(),
            listening: false,
            members: FxHashMap::default(),
            attempts: Attempts::default(),
            derivations_end: None,
            responses: VecDeque::new(),
            history: VecDeque::new(),
            stats: EndpointStats::default(),
        }
    }

    /// Starts or stops answering callers. One that is half-way through when it stops gets `DOWN`.
    pub fn set_listening(&mut self, listening: bool) {
        self.listening = listening;
    }

    /// Tells callers that have chosen no key length to use the one in these settings.
    pub fn advertise(&mut self, config: &Config) {
        self.advertised_key_length = config.encryption.key_length;
    }

    /// Begins to call a listener.
    pub fn connect(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        config: Config,
    ) -> Result<Connection, ConnectError> {
        let seq = self.initial_seq();
        self.open(now, remote, config, seq, Opening::call)
    }

    /// Begins a rendezvous with a peer that does the same towards this endpoint. An earlier one with
    /// the same peer stops getting its waves.
    pub fn rendezvous(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        config: Config,
    ) -> Result<Connection, ConnectError> {
        let seq = self.initial_seq();
        let connection = self.open(now, remote, config, seq, Opening::meet)?;
        self.rendezvous.insert(identity(remote), connection.id());
        Ok(connection)
    }

    pub(crate) fn open(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        config: Config,
        initial_seq: SeqNo,
        begin: fn(Instant, &Config, SocketId, SeqNo, Entropy) -> Opening,
    ) -> Result<Connection, ConnectError> {
        let id = self.unused_id().ok_or(ConnectError::TooManyConnections)?;
        self.members.insert(id, Member { remote, attempt: None });
        let opening = begin(now, &config, id, initial_seq, self.entropy.fork());
        Ok(Connection::new(now, id, Route { remote, local_ip: None }, config, opening))
    }

    fn initial_seq(&mut self) -> SeqNo {
        // libsrt refuses the highest number.
        SeqNo::wrapping(u32::from_be_bytes(self.entropy.bytes()) % SeqNo::MAX.value())
    }

    fn unused_id(&mut self) -> Option<SocketId> {
        if self.members.len() >= self.config.max_connections {
            return None;
        }
        std::iter::repeat_with(|| {
            SocketId(u32::from_be_bytes(self.entropy.bytes()) % SOCKET_ID_LIMIT)
        })
        .find(|id| *id != SocketId::LISTENER && !self.members.contains_key(id))
    }

    /// Takes a received datagram. `None` means that it was answered, or dropped and counted.
    pub fn handle(&mut self, now: Instant, route: Route, datagram: &[u8]) -> Option<DatagramEvent> {
        self.route(now, route, datagram).unwrap_or_else(|Malformed| {
            self.stats.malformed += 1;
            None
        })
    }

    fn route(
        &mut self,
        now: Instant,
        route: Route,
        datagram: &[u8],
    ) -> Result<Option<DatagramEvent>, Malformed> {
        let Envelope { timestamp, destination: id } = Envelope::parse(datagram)?;
        if self
            .members
            .get(&id)
            .is_some_and(|member| identity(member.remote) == identity(route.remote))
        {
            return Ok(Some(DatagramEvent::Connection(id)));
        }
        if id == SocketId::LISTENER
            && let Packet::Handshake(body) = Packet::parse(datagram)?
        {
            if let Some(&id) = self.rendezvous.get(&identity(route.remote)) {
                return Ok(Some(DatagramEvent::Connection(id)));
            }
            let (request, time) = (Handshake::parse(body)?, PeerTime { timestamp, arrived: now });
            match request.kind {
                Kind::Induction if self.listening => {
                    let cookie = self.cookies.issue(now, route.remote);
                    self.respond(
                        route,
                        listener::induction_response(&request, cookie, self.advertised_key_length),
                    );
                    return Ok(None);
                }
                Kind::Conclusion => {
                    return Ok(self
                        .on_conclusion(now, Incoming { route, request: Box::new(request), time }));
                }
                _ => {}
            }
        }
        self.stats.unroutable += 1;
        Ok(None)
    }

    fn on_conclusion(&mut self, now: Instant, incoming: Incoming) -> Option<DatagramEvent> {
        if !self.cookies.verify(now, incoming.route.remote, incoming.request.cookie) {
            self.stats.bad_cookies += 1;
            return None;
        }
        match self.attempts.get(&incoming.key()) {
            Some(Attempt::Accepted(id)) => return Some(DatagramEvent::Connection(id)),
            Some(Attempt::Rejected(code)) => {
                self.respond(incoming.route, incoming.request.bare(Kind::Rejection(code)))
            }
            Some(Attempt::Pending | Attempt::Over) => {}
            None if !self.listening => self.reject(incoming, RejectCode::DOWN),
            None if self.attempts.pending() >= self.config.max_pending_handshakes => {
                self.reject(incoming, RejectCode::BACKLOG);
            }
            None if incoming.request.blocks.key_material.is_some() && !self.may_derive(now) => {
                self.stats.throttled += 1
            }
            None => {
                self.attempts.set(incoming.key(), Attempt::Pending);
                return Some(DatagramEvent::Incoming(incoming));
            }
        }
        None
    }

    fn may_derive(&mut self, now: Instant) -> bool {
        let start = self.derivations_end.map_or(now, |end| end.max(now));
        let allowed = start < now + DERIVATION_GAP * DERIVATION_BURST;
        if allowed {
            self.derivations_end = Some(start + DERIVATION_GAP);
        }
        allowed
    }

    /// Lets a caller in with these settings. If its own do not fit them, or the endpoint is full, the
    /// caller is rejected with the code that is returned.
    pub fn accept(
        &mut self,
        now: Instant,
        incoming: Incoming,
        mut config: Config,
    ) -> Result<Connection, RejectCode> {
        let concluded = self.unused_id().ok_or(RejectCode::RESOURCE).and_then(|id| {
            listener::conclude(&incoming.request, incoming.time, &config, id, self.entropy.fork())
        });
        let (agreement, response) = match concluded {
            Ok(concluded) => concluded,
            Err(code) => {
                self.reject(incoming, code);
                return Err(code);
            }
        };
        let (id, key) = (response.socket_id, incoming.key());
        self.members.insert(id, Member { remote: incoming.route.remote, attempt: Some(key) });
        self.attempts.set(key, Attempt::Accepted(id));
        config.stream_id = incoming.request.blocks.stream_id;
        let opening = Opening::accepted(now, incoming.request.socket_id, response);
        let mut connection = Connection::new(now, id, incoming.route, config, opening);
        connection.on_outcome(now, Some(Outcome::Agreed(agreement)));
        Ok(connection)
    }

    /// Turns a caller down.
    pub fn reject(&mut self, incoming: Incoming, code: RejectCode) {
        self.stats.rejected += 1;
        self.attempts.set(incoming.key(), Attempt::Rejected(code));
        self.respond(incoming.route, incoming.request.bare(Kind::Rejection(code)));
    }

    fn respond(&mut self, route: Route, response: Handshake) {
        if self.responses.len() < MAX_QUEUED_RESPONSES {
            self.responses.push_back((route, response));
        }
    }

    /// Replaces the contents of `buf` with the next answer to a caller that has no connection.
    pub fn poll_transmit(&mut self, buf: &mut Vec<u8>) -> Option<Transmit> {
        buf.clear();
        let (route, response) = self.responses.pop_front()?;
        let envelope = Envelope { timestamp: 0, destination: response.socket_id };
        response.encode(envelope, route.remote.ip(), buf);
        Some(Transmit { route, segment_size: buf.len() })
    }

    /// Stops routing to a connection, and keeps its close record in the history.
    pub fn remove(&mut self, connection: &Connection) {
        let Some(member) = self.members.remove(&connection.id()) else { return };
        if self.rendezvous.get(&identity(member.remote)) == Some(&connection.id()) {
            self.rendezvous.remove(&identity(member.remote));
        }
        if let Some(key) = member.attempt {
            self.attempts.set(key, Attempt::Over);
        }
        if let Some(record) = connection.close_record() {
            self.history.push_back((connection.id(), record.clone()));
        }
        if self.history.len() > self.config.close_history {
            self.history.pop_front();
        }
    }

    /// The close record of a removed connection, while it is among the latest
    /// [`close_history`](EndpointConfig::close_history).
    pub fn close_record(&self, id: SocketId) -> Option<&CloseRecord> {
        self.history.iter().rfind(|(closed, _)| *closed == id).map(|(_, record)| record)
    }

    /// The counters so far.
    pub fn stats(&self) -> EndpointStats {
        self.stats
    }
}

/// Ignores IPv6 flow labels and scope ids, which the system may fill in differently than the caller.
fn identity(address: SocketAddr) -> (IpAddr, u16) {
    (address.ip(), address.port())
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("listening", &self.listening)
            .field("connections", &self.members.len())
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}
