//! The listening side, with callers played by hand.

use std::time::Instant;

use crate::{
    CloseNotice, CloseReason, Config, ConnectError, DatagramEvent, Endpoint, EndpointConfig,
    Incoming, RejectCode, Route, SocketId,
    packet::{
        PacketHeader,
        handshake::{Handshake, HandshakeType, HsExtension},
    },
};

struct Listener {
    now: Instant,
    endpoint: Endpoint,
}

fn route(port: u16) -> Route {
    Route::new(([127, 0, 0, 1], port).into())
}

impl Listener {
    fn new(config: EndpointConfig) -> Self {
        let mut endpoint = Endpoint::new(config, [7; 32]);
        endpoint.set_listening(true);
        Self { now: Instant::now(), endpoint }
    }

    /// Fetches a cookie for `port`, and returns the conclusion that a caller would then send.
    fn conclusion(&mut self, port: u16) -> Handshake {
        let (mut buf, mut client) = (Vec::new(), Endpoint::new(EndpointConfig::default(), [8; 32]));
        let mut caller = client.connect(self.now, route(1).remote_addr, Config::stream()).unwrap();
        caller.poll_transmit(self.now, 1, &mut buf).unwrap();
        let request_len = buf.len();
        assert!(self.endpoint.handle(self.now, route(port), &buf).is_none());
        self.endpoint.poll_transmit(&mut buf).unwrap();
        assert!(buf.len() <= request_len, "an unverified address gets no more than it sent");
        caller.handle_datagram(self.now, &buf);
        caller.poll_transmit(self.now, 1, &mut buf).unwrap();
        assert_eq!(buf[12..16], [0; 4], "the conclusion goes to socket 0");
        Handshake::parse(&buf[16..]).unwrap()
    }

    fn send(&mut self, port: u16, request: &Handshake, extra_blocks: &[u8]) -> Option<Incoming> {
        let mut buf = Vec::new();
        request.encode(
            PacketHeader { timestamp: 0, destination: SocketId::LISTENER },
            route(1).remote_addr.ip(),
            &mut buf,
        );
        buf.extend(extra_blocks);
        match self.endpoint.handle(self.now, route(port), &buf)? {
            DatagramEvent::Incoming(incoming) => Some(incoming),
            DatagramEvent::Connection(_) => None,
        }
    }

    fn call(&mut self, port: u16) -> Option<Incoming> {
        let request = self.conclusion(port);
        self.send(port, &request, &[])
    }

    fn answer(&mut self) -> Option<HandshakeType> {
        let mut buf = Vec::new();
        self.endpoint.poll_transmit(&mut buf)?;
        Some(Handshake::parse(&buf[16..]).unwrap().kind)
    }
}

#[test]
fn a_cookie_from_another_address_gets_silence() {
    let mut listener = Listener::new(EndpointConfig::default());
    let request = listener.conclusion(5000);
    assert!(listener.send(5001, &request, &[]).is_none());
    assert_eq!((listener.answer(), listener.endpoint.stats().bad_cookies), (None, 1));
    assert!(listener.send(5000, &request, &[]).is_some());
}

#[test]
fn each_mismatch_is_rejected_with_its_own_code() {
    fn options(request: &mut Handshake) -> &mut HsExtension {
        request.extensions.hs.as_mut().unwrap()
    }
    type Change = fn(&mut Handshake);
    let cases: [(Change, &[u8], _); 12] = [
        (|it| it.version = 4, &[], Err(RejectCode::VERSION)),
        (|it| options(it).srt_version = 0x01_02_00, &[], Err(RejectCode::VERSION)),
        (|it| it.extensions.hs = None, &[], Err(RejectCode::ROGUE)),
        (|it| it.mss = 64, &[], Err(RejectCode::ROGUE)),
        (|it| it.flow_window = 1, &[], Err(RejectCode::ROGUE)),
        (|it| options(it).flags &= !HsExtension::STREAM, &[], Err(RejectCode::MESSAGEAPI)),
        (|it| it.extensions.congestion = None, &[], Err(RejectCode::CONGESTION)),
        (|_| {}, &[0, 3, 0, 1, 0, 0, 0, 0], Err(RejectCode::UNSECURE)),
        (|_| {}, &[0, 7, 0, 1, 0, 0, 0, 0], Err(RejectCode::FILTER)),
        (|_| {}, &[0, 8, 0, 2, 64, 0, 0, 1, 1, 0, 0, 0], Err(RejectCode::GROUP)),
        (|_| {}, &[0xBD, 1, 0, 1, 1, 2, 3, 4], Ok(())),
        (|it| it.mss = u32::MAX, &[], Ok(())),
    ];
    for (change, extra_blocks, expected) in cases {
        let mut listener = Listener::new(EndpointConfig::default());
        let mut request = listener.conclusion(5000);
        change(&mut request);
        let incoming = listener.send(5000, &request, extra_blocks).unwrap();
        assert_eq!(
            listener.endpoint.accept(listener.now, incoming, Config::stream()).map(drop),
            expected
        );
        assert_eq!(listener.answer(), expected.err().map(HandshakeType::Rejection));
    }
}

#[test]
fn pending_handshakes_are_limited() {
    let mut listener = Listener::new(EndpointConfig::default().with_max_pending_handshakes(1));
    let first = listener.call(5000).unwrap();
    assert!(listener.call(5001).is_none());
    assert_eq!(listener.answer(), Some(HandshakeType::Rejection(RejectCode::BACKLOG)));

    listener.endpoint.accept(listener.now, first, Config::stream()).unwrap();
    assert!(listener.call(5002).is_some());
}

#[test]
fn connections_are_limited_in_both_roles() {
    let mut listener = Listener::new(EndpointConfig::default().with_max_connections(1));
    let (now, first, second) =
        (listener.now, listener.call(5000).unwrap(), listener.call(5001).unwrap());
    let endpoint = &mut listener.endpoint;
    let only = endpoint.accept(now, first, Config::stream()).unwrap();
    assert_eq!(endpoint.accept(now, second, Config::stream()).err(), Some(RejectCode::RESOURCE));
    assert_eq!(
        endpoint.connect(now, route(1).remote_addr, Config::stream()).err(),
        Some(ConnectError::TooManyConnections)
    );

    endpoint.remove(&only);
    assert!(endpoint.connect(now, route(1).remote_addr, Config::stream()).is_ok());
}

#[test]
fn the_history_keeps_the_latest_records_by_socket_id() {
    let mut listener = Listener::new(EndpointConfig::default().with_close_history(2));
    let ids = [100, 101, 102].map(|code| {
        let incoming = listener.call(code).unwrap();
        let mut connection =
            listener.endpoint.accept(listener.now, incoming, Config::stream()).unwrap();
        connection.close(listener.now, CloseNotice::user(code.into()));
        listener.endpoint.remove(&connection);
        connection.id()
    });
    let agents = ids.map(|id| listener.endpoint.close_record(id).map(|record| record.agent));
    assert_eq!(agents, [None, Some(CloseReason::new(101)), Some(CloseReason::new(102))]);
    assert!(listener.call(102).is_none(), "a late repeat makes no second connection");
}

#[test]
fn a_connection_takes_datagrams_from_its_peer_alone() {
    let mut listener = Listener::new(EndpointConfig::default());
    let incoming = listener.call(5000).unwrap();
    let connection = listener.endpoint.accept(listener.now, incoming, Config::stream()).unwrap();
    let mut keepalive = Vec::new();
    crate::packet::encode_keepalive(
        PacketHeader { timestamp: 0, destination: connection.id() },
        &mut keepalive,
    );

    assert!(listener.endpoint.handle(listener.now, route(5000), &keepalive).is_some());
    assert!(listener.endpoint.handle(listener.now, route(5001), &keepalive).is_none());
    assert!(listener.endpoint.handle(listener.now, route(5000), &keepalive[..15]).is_none());
    let stats = listener.endpoint.stats();
    assert_eq!((stats.unroutable, stats.malformed), (1, 1));
}

#[test]
fn callers_that_cost_a_key_derivation_are_let_in_at_a_bounded_rate() {
    let mut listener = Listener::new(EndpointConfig::default());
    let let_in = |listener: &mut Listener, ports: std::ops::Range<u16>| {
        let with_keys = |&port: &u16| {
            let request = listener.conclusion(port);
            listener.send(port, &request, &[0, 3, 0, 1, 0, 0, 0, 0]).is_some()
        };
        ports.filter(with_keys).count()
    };
    assert_eq!((let_in(&mut listener, 5000..5100), listener.endpoint.stats().throttled), (16, 84));
    assert!(listener.call(6000).is_some(), "a caller without keys is not held up");
    listener.now += std::time::Duration::from_millis(40);
    assert_eq!(let_in(&mut listener, 5032..5100), 10);
}
