//! One UDP port: routes datagrams to connections, and answers callers.

mod attempts;
mod derivations;
mod groups;
mod listening;

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    net::{IpAddr, SocketAddr},
    time::Instant,
};

use attempts::{Attempt, AttemptKey, Attempts};
use derivations::Derivations;
pub use listening::Incoming;
use rustc_hash::FxHashMap;

use crate::{
    CloseRecord, Config, ConnectError, Connection, EndpointConfig, EndpointStats, KeyLength, Route,
    SocketId,
    crypto::Entropy,
    handshake::{HandshakeState, SynCookies},
    packet::{Malformed, Packet, PacketHeader, handshake::Handshake},
    seq::SeqNo,
    timing::PeerTime,
};

/// Bit 30 marks a group's id.
const SOCKET_ID_LIMIT: u32 = 1 << 30;

/// What the driver should do with a datagram. It may ignore a kind that it does not know.
#[derive(Debug)]
#[non_exhaustive]
pub enum DatagramEvent {
    /// Pass it to this connection's [`handle_datagram`](Connection::handle_datagram).
    Connection(SocketId),
    /// Decide on this caller.
    Incoming(Incoming),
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
    cookies: SynCookies,
    listening: bool,
    advertised_key_length: Option<KeyLength>,
    /// A rendezvous peer writes to socket id 0 until it has heard from us.
    rendezvous: HashMap<(IpAddr, u16), SocketId>,
    members: FxHashMap<SocketId, Member>,
    attempts: Attempts,
    derivations: Derivations,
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
            derivations: Derivations::new(config.max_key_derivations),
            config,
            cookies: SynCookies::new(entropy.bytes()),
            entropy,
            advertised_key_length: None,
            rendezvous: HashMap::new(),
            listening: false,
            members: FxHashMap::default(),
            attempts: Attempts::default(),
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
    ///
    /// # Errors
    ///
    /// [`ConnectError::TooManyConnections`]. How the handshake ends is in [`Connection::handshake_result`].
    pub fn connect(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        config: Config,
    ) -> Result<Connection, ConnectError> {
        let seq = self.initial_seq();
        self.open(now, remote, config, seq, HandshakeState::call)
    }

    /// Begins a rendezvous with a peer that does the same towards this endpoint. An earlier one with
    /// the same peer stops getting its waves.
    ///
    /// # Errors
    ///
    /// [`ConnectError::TooManyConnections`]. How the handshake ends is in [`Connection::handshake_result`].
    pub fn rendezvous(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        config: Config,
    ) -> Result<Connection, ConnectError> {
        let seq = self.initial_seq();
        let connection = self.open(now, remote, config, seq, HandshakeState::rendezvous)?;
        self.rendezvous.insert(identity(remote), connection.id());
        Ok(connection)
    }

    pub(crate) fn open(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        config: Config,
        initial_seq: SeqNo,
        begin: fn(Instant, &Config, SocketId, SeqNo, Entropy) -> HandshakeState,
    ) -> Result<Connection, ConnectError> {
        let id = self.unused_id().ok_or(ConnectError::TooManyConnections)?;
        self.members.insert(id, Member { remote, attempt: None });
        let handshake = begin(now, &config, id, initial_seq, self.entropy.fork());
        Ok(Connection::new(now, id, Route::new(remote), config, handshake))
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
        let PacketHeader { timestamp, destination: id } = PacketHeader::parse(datagram)?;
        if self
            .members
            .get(&id)
            .is_some_and(|member| identity(member.remote) == identity(route.remote_addr))
        {
            return Ok(Some(DatagramEvent::Connection(id)));
        }
        if id == SocketId::LISTENER
            && let Packet::Handshake(body) = Packet::parse(datagram)?
        {
            if let Some(&id) = self.rendezvous.get(&identity(route.remote_addr)) {
                return Ok(Some(DatagramEvent::Connection(id)));
            }
            let time = PeerTime { timestamp, arrived: now };
            return Ok(self.on_request(route, Handshake::parse(body)?, time));
        }
        self.stats.unroutable += 1;
        Ok(None)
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
    /// [`with_close_history`](EndpointConfig::with_close_history).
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
