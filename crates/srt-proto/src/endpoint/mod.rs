//! One UDP port: routes datagrams to connections by their destination socket id, and answers callers.
//!
//! See draft-sharabayko-srt, section 4.1, "Stream Multiplexing". A datagram also has to come from
//! its connection's peer address.

mod attempts;
mod derivations;
mod incoming;
mod limits;
mod listener;
mod workers;

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    net::{IpAddr, SocketAddr},
    time::Instant,
};

use attempts::{Attempt, AttemptKey};
pub use incoming::{Accepting, Incoming};
use limits::Limits;
use listener::{Conclusion, Listener, Request};
use rustc_hash::FxHashMap;

use crate::{
    CloseRecord, Config, ConfigError, ConnectError, Connection, EndpointConfig, EndpointStats,
    GroupKind, RejectCode, Route, SocketId, Transmit,
    crypto::Entropy,
    group::{Bonding, LinkParams, group_id},
    handshake::{HandshakeState, Outcome, SynCookies},
    packet::{Malformed, Packet, PacketHeader, handshake::Handshake},
    seq::SeqNo,
    timing::PeerTime,
};

/// Set in a group's id, and in no socket's.
pub(crate) const GROUP_ID_BIT: u32 = 1 << 30;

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
struct Entry {
    remote: SocketAddr,
    /// Only accepted connections have one.
    attempt: Option<AttemptKey>,
    /// Only the others have one, if their initial sequence number is random.
    call: Option<CallKey>,
}

/// The peer, and our initial sequence number. A listener echoes that, and it is as hard to guess as
/// a socket id.
type CallKey = ((IpAddr, u16), SeqNo);

/// The state of one UDP port, shared by any number of connections in either role.
///
/// After [`handle`](Self::handle), [`accept`](Self::accept) or [`reject`](Self::reject), the driver
/// calls [`poll_transmit`](Self::poll_transmit) until it returns `None`. An endpoint has no timers.
pub struct Endpoint {
    limits: Limits,
    /// Its socket ids are `index` modulo `workers`.
    index: u32,
    workers: u32,
    pub(crate) entropy: Entropy,
    listener: Listener,
    /// A rendezvous peer writes to socket id 0 until it has heard from us.
    rendezvous: HashMap<(IpAddr, u16), SocketId>,
    /// libsrt 1.3.0 addresses its conclusion response to socket id 0.
    calls: HashMap<CallKey, SocketId>,
    connections: FxHashMap<SocketId, Entry>,

    /// Oldest first, with their numbers among all workers' records.
    history: VecDeque<(u64, SocketId, CloseRecord)>,
    stats: EndpointStats,
}

impl Endpoint {
    /// An endpoint that does not listen yet.
    ///
    /// Keys, cookies, socket ids and sequence numbers all come from `seed`. Outside tests it must be
    /// secret and from the operating system's generator.
    pub fn new(config: EndpointConfig, seed: [u8; 32]) -> Self {
        Self::worker(Limits::new(config), Entropy::new(seed), 0, 1)
    }

    fn worker(limits: Limits, mut entropy: Entropy, index: u8, workers: u8) -> Self {
        Self {
            listener: Listener::new(limits.clone(), SynCookies::new(entropy.bytes())),
            limits,
            index: index.into(),
            workers: workers.into(),
            entropy,
            rendezvous: HashMap::new(),
            calls: HashMap::new(),
            connections: FxHashMap::default(),
            history: VecDeque::new(),
            stats: EndpointStats::default(),
        }
    }

    /// Starts or stops answering callers. One that is half-way through when it stops gets `DOWN`.
    pub fn set_listening(&mut self, listening: bool) {
        self.listener.is_listening = listening;
    }

    /// Tells callers to use the key length of these settings, if they have one.
    pub fn advertise(&mut self, config: &Config) {
        self.listener.advertised_key_length = config.encryption.key_length;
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
        let seq = initial_seq(&config, &mut self.entropy);
        self.open(now, remote, config, seq, HandshakeState::call)
    }

    /// Begins a rendezvous with a peer that does the same towards this endpoint. An earlier one with
    /// the same peer stops getting its WAVEAHAND packets.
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
        let seq = initial_seq(&config, &mut self.entropy);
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
        if !self.limits.add_connection() {
            return Err(ConnectError::TooManyConnections);
        }
        let id = self.unused_id();
        // A chosen number is neither secret nor unique, so it cannot stand in for the socket id.
        let call = config.initial_seq.is_none().then_some((identity(remote), initial_seq));
        self.calls.extend(call.map(|call| (call, id)));
        self.connections.insert(id, Entry { remote, attempt: None, call });
        let handshake = begin(now, &config, id, initial_seq, self.entropy.fork());
        Ok(Connection::new(now, id, Route::new(remote), config, handshake))
    }

    pub(crate) fn open_link(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        params: LinkParams,
    ) -> Result<Connection, ConnectError> {
        let mut link =
            self.open(now, remote, params.config, params.initial_seq, HandshakeState::call)?;
        link.join(params.member);
        Ok(link)
    }

    /// Whether it has as many connections as it may, so that a caller would get `RESOURCE`.
    pub fn is_full(&self) -> bool {
        self.limits.is_full()
    }

    fn unused_id(&mut self) -> SocketId {
        loop {
            let drawn = u32::from_be_bytes(self.entropy.bytes()) % (GROUP_ID_BIT / self.workers);
            let id = SocketId(drawn * self.workers + self.index);
            if id != SocketId::LISTENER && !self.connections.contains_key(&id) {
                return id;
            }
        }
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
            .connections
            .get(&id)
            .is_some_and(|entry| identity(entry.remote) == identity(route.remote_addr))
        {
            return Ok(Some(DatagramEvent::Connection(id)));
        }
        if id == SocketId::LISTENER
            && let Packet::Handshake(body) = Packet::parse(datagram)?
        {
            let (peer, handshake) = (identity(route.remote_addr), Handshake::parse(body));
            let response = handshake.as_ref().ok().filter(|it| it.is_response());
            let call = response.and_then(|it| self.calls.get(&(peer, it.initial_seq)));
            if let Some(&id) = call.or_else(|| self.rendezvous.get(&peer)) {
                return Ok(Some(DatagramEvent::Connection(id)));
            }
            let time = PeerTime { timestamp, arrived: now };
            let request = Request { route, handshake: Box::new(handshake?), time };
            return Ok(self.listener.on_request(request, &mut self.stats).map(|conclusion| {
                match conclusion {
                    Conclusion::Repeated(id) => DatagramEvent::Connection(id),
                    Conclusion::New(request) => {
                        let (id, mut entropy) = (self.unused_id(), self.entropy.fork());
                        let own_group_id =
                            request.handshake.extensions.group.map(|_| group_id(&mut entropy));
                        DatagramEvent::Incoming(Incoming { request, id, own_group_id, entropy })
                    }
                }
            }));
        }
        self.stats.unroutable += 1;
        Ok(None)
    }

    /// Lets a caller in with these settings. With a passphrase this derives a key; [`Incoming::prepare`]
    /// does that apart from the endpoint.
    ///
    /// # Errors
    ///
    /// The code that the caller is rejected with, if its settings do not fit these or the endpoint is full.
    pub fn accept(
        &mut self,
        now: Instant,
        incoming: Incoming,
        config: Config,
    ) -> Result<Connection, RejectCode> {
        self.finish_accept(now, incoming.prepare(config))
    }

    /// The last step of accepting a caller that came to this endpoint.
    ///
    /// # Errors
    ///
    /// As for [`accept`](Self::accept).
    pub fn finish_accept(
        &mut self,
        now: Instant,
        mut accepting: Accepting,
    ) -> Result<Connection, RejectCode> {
        if self.is_full() {
            accepting.settings = accepting.settings.and(Err(RejectCode::RESOURCE));
        }
        // Ids are random and not reserved, so another connection may have drawn it since.
        if self.connections.contains_key(&accepting.incoming.id) {
            (accepting.incoming.id, accepting.response) = (self.unused_id(), None);
        }
        accepting.negotiate();
        let Accepting { incoming, settings, response } = accepting;
        let ((mut config, member), (concluded, response)) = match (settings, response) {
            (Ok(settings), Some(response)) if self.limits.add_connection() => (settings, *response),
            (settings, _) => {
                // Another worker may have taken the last place.
                let code = settings.err().unwrap_or(RejectCode::RESOURCE);
                self.reject(incoming, code);
                return Err(code);
            }
        };
        let Incoming { request, id, .. } = incoming;
        let (remote, attempt) = (request.route.remote_addr, Some(request.key()));
        self.connections.insert(id, Entry { remote, attempt, call: None });
        self.listener.record(request.key(), Attempt::Accepted(id));
        config.stream_id = request.handshake.extensions.stream_id;
        let handshake = HandshakeState::accepted(now, request.handshake.socket_id, response);
        let mut connection = Connection::new(now, id, request.route, config, handshake);
        if let Some(member) = member {
            connection.join(member);
        }
        connection.on_outcome(now, Some(Outcome::Connected(concluded)));
        Ok(connection)
    }

    /// Turns a caller down. `UNKNOWN` is sent as `FALLBACK`, since libsrt does not take 0 for a rejection.
    pub fn reject(&mut self, incoming: Incoming, code: RejectCode) {
        let code = if code == RejectCode::UNKNOWN { RejectCode::FALLBACK } else { code };
        self.listener.reject(&incoming.request, code, &mut self.stats);
    }

    /// Replaces the contents of `buf` with the next response to a caller that has no connection.
    pub fn poll_transmit(&mut self, buf: &mut Vec<u8>) -> Option<Transmit> {
        self.listener.poll_transmit(buf)
    }

    /// Stops routing to a connection, and keeps its close record in the history.
    pub fn remove(&mut self, connection: &Connection) {
        let Some(entry) = self.connections.remove(&connection.id()) else { return };
        self.limits.remove_connection();
        if self.rendezvous.get(&identity(entry.remote)) == Some(&connection.id()) {
            self.rendezvous.remove(&identity(entry.remote));
        }
        if let Some(key) = entry.call.filter(|key| self.calls.get(key) == Some(&connection.id())) {
            self.calls.remove(&key);
        }
        if let Some(key) = entry.attempt {
            self.listener.record(key, Attempt::Closed);
        }
        if let Some(record) = connection.close_record() {
            let number = self.limits.add_close_record();
            self.history.push_back((number, connection.id(), record.clone()));
        }
        let oldest = self.limits.oldest_close_record();
        self.history.drain(..self.history.partition_point(|(number, ..)| *number < oldest));
    }

    /// The close record of a removed connection, while it is among the latest
    /// [`with_close_history`](EndpointConfig::with_close_history).
    pub fn close_record(&self, id: SocketId) -> Option<&CloseRecord> {
        let (number, _, record) = self.history.iter().rfind(|(_, closed, _)| *closed == id)?;
        (*number >= self.limits.oldest_close_record()).then_some(record)
    }

    /// The counters so far.
    pub fn stats(&self) -> EndpointStats {
        self.stats
    }
}

/// # Groups without membership
///
/// These give a group as a bare [`Connection`], whose driver keeps the list of links and redials
/// them. [`Group`](crate::Group) does both.
impl Endpoint {
    /// A group without links. It counts as connected when its first link is, and has failed when all
    /// have. See [`Connection::exchange`] for how to drive it. New drivers should use
    /// [`Group::new`](crate::Group::new).
    ///
    /// # Errors
    ///
    /// If the settings are not live, or have FEC, or lack timed delivery or late drop.
    pub fn new_group(
        &mut self,
        now: Instant,
        kind: GroupKind,
        config: Config,
    ) -> Result<Connection, ConfigError> {
        Bonding::for_caller(now, kind, config, &mut self.entropy).map(Bonding::embed)
    }

    /// Begins to call a listener as a link of `group`, with the group's settings. In a backup group,
    /// a greater weight is preferred. New drivers should use [`Group::add_link`](crate::Group::add_link).
    ///
    /// # Errors
    ///
    /// [`ConnectError::TooManyConnections`], or [`ConnectError::Closed`] unless `group` is an open group.
    pub fn connect_link(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        group: &Connection,
        weight: u16,
    ) -> Result<Connection, ConnectError> {
        let params = group.role.bonding().and_then(|bonding| bonding.link_params(group, weight));
        self.open_link(now, remote, params.ok_or(ConnectError::Closed)?)
    }

    /// Lets in the first link of a caller's group, and returns the new group and that link. New drivers
    /// should use [`Group::accept`](crate::Group::accept).
    ///
    /// # Errors
    ///
    /// As for [`accept`](Self::accept), and `GROUP` unless the settings [accept groups](Config::with_groups).
    pub fn accept_group(
        &mut self,
        now: Instant,
        incoming: Incoming,
        config: Config,
    ) -> Result<(Connection, Connection), RejectCode> {
        let mut group = match Bonding::for_listener(now, &incoming, config) {
            Ok(parts) => Bonding::embed(parts),
            Err(code) => {
                self.reject(incoming, code);
                return Err(code);
            }
        };
        let mut link = self.accept_link(now, incoming, &group)?;
        group.exchange(now, &mut [&mut link]);
        Ok((group, link))
    }

    /// Lets in a further link of the caller's group that `group` was accepted for, with the group's
    /// settings. New drivers should use [`Group::prepare_link`](crate::Group::prepare_link).
    ///
    /// # Errors
    ///
    /// As for [`accept`](Self::accept), and `GROUP` if the group has ended or has another stream id.
    pub fn accept_link(
        &mut self,
        now: Instant,
        incoming: Incoming,
        group: &Connection,
    ) -> Result<Connection, RejectCode> {
        let accepting = match group.role.bonding() {
            Some(bonding) => bonding.prepare_link(group, incoming),
            None => incoming.prepare_as(Err(RejectCode::GROUP)),
        };
        self.finish_accept(now, accepting)
    }
}

/// The initial sequence number of these settings, or else a random one. libsrt refuses the highest.
pub(crate) fn initial_seq(config: &Config, entropy: &mut Entropy) -> SeqNo {
    let value =
        config.initial_seq.map_or_else(|| u32::from_be_bytes(entropy.bytes()), SeqNo::value);
    SeqNo::wrapping(value % SeqNo::MAX.value())
}

/// Ignores IPv6 flow labels and scope ids, which the system may fill in differently than the caller.
fn identity(address: SocketAddr) -> (IpAddr, u16) {
    (address.ip(), address.port())
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("listening", &self.listener.is_listening)
            .field("connections", &self.connections.len())
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}
