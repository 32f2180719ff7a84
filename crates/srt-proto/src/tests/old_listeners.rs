//! Callers whose listener answers to socket id 0, as libsrt 1.3.0 does.

use std::time::Instant;

use crate::{
    Config, ConnectError, Connection, DatagramEvent, Endpoint, EndpointConfig, RejectCode, Route,
};

const DESTINATION: std::ops::Range<usize> = 12..16;
const LOW_BYTE_OF_INITIAL_SEQ: usize = 27;

fn route(host: u8, port: u16) -> Route {
    Route::new(([127, 0, 0, host], port).into())
}

struct Ports {
    now: Instant,
    ours: Endpoint,
    theirs: Endpoint,
}

impl Ports {
    fn new() -> Self {
        let [ours, theirs] = [1, 2].map(|seed| {
            let mut endpoint = Endpoint::new(EndpointConfig::default(), [seed; 32]);
            endpoint.set_listening(true);
            endpoint
        });
        Self { now: Instant::now(), ours, theirs }
    }

    /// A new call, and the answer to its conclusion, addressed to socket id 0.
    fn call(&mut self, rejection: Option<RejectCode>) -> (Connection, Vec<u8>) {
        let (Self { now, ours, theirs }, mut buf) = (self, Vec::new());
        let mut call = ours.connect(*now, route(2, 9000).remote_addr, Config::live()).unwrap();
        call.poll_transmit(*now, 1, &mut buf).unwrap();
        theirs.handle(*now, route(1, 5000), &buf);
        theirs.poll_transmit(&mut buf).unwrap();
        call.handle_datagram(*now, &buf);
        call.poll_transmit(*now, 1, &mut buf).unwrap();
        let Some(DatagramEvent::Incoming(incoming)) = theirs.handle(*now, route(1, 5000), &buf)
        else {
            panic!("the conclusion was not taken");
        };
        if let Some(code) = rejection {
            theirs.reject(incoming, code);
            theirs.poll_transmit(&mut buf).unwrap();
        } else {
            let mut accepted = theirs.accept(*now, incoming, Config::live()).unwrap();
            accepted.poll_transmit(*now, 1, &mut buf).unwrap();
        }
        buf[DESTINATION].fill(0);
        (call, buf)
    }

    fn reaches(&mut self, from: Route, datagram: &[u8], call: &Connection) -> bool {
        let event = self.ours.handle(self.now, from, datagram);
        matches!(event, Some(DatagramEvent::Connection(id)) if id == call.id())
    }
}

#[test]
fn each_call_from_one_port_gets_its_own_answer() {
    let mut ports = Ports::new();
    let _meeting = ports.ours.rendezvous(ports.now, route(2, 9000).remote_addr, Config::live());
    let calls = [None, Some(RejectCode::FORBIDDEN), None].map(|code| (ports.call(code), code));
    for ((mut call, answer), code) in calls.into_iter().rev() {
        assert!(ports.reaches(route(2, 9000), &answer, &call));
        call.handle_datagram(ports.now, &answer);
        let expected = code.map_or(Ok(()), |code| Err(ConnectError::Rejected(code)));
        assert_eq!(call.handshake_result(), Some(expected));
    }
}

#[test]
fn an_answer_needs_the_listeners_address_and_the_calls_sequence_number() {
    for rejection in [None, Some(RejectCode::FORBIDDEN)] {
        let mut ports = Ports::new();
        let (call, answer) = ports.call(rejection);
        let mut guess = answer.clone();
        guess[LOW_BYTE_OF_INITIAL_SEQ] ^= 1;
        assert!(!ports.reaches(route(3, 9000), &answer, &call));
        assert!(!ports.reaches(route(2, 9001), &answer, &call));
        assert!(!ports.reaches(route(2, 9000), &guess, &call));
        assert!(ports.reaches(route(2, 9000), &answer, &call));
        ports.ours.remove(&call);
        assert!(!ports.reaches(route(2, 9000), &answer, &call));
    }
}

#[test]
fn a_port_that_calls_itself_takes_no_request_for_an_answer() {
    let (Ports { now, ours: mut port, .. }, mut buf) = (Ports::new(), Vec::new());
    let mut call = port.connect(now, route(1, 5000).remote_addr, Config::live()).unwrap();
    call.poll_transmit(now, 1, &mut buf).unwrap();
    assert!(port.handle(now, route(1, 5000), &buf).is_none());
    port.poll_transmit(&mut buf).unwrap();
    call.handle_datagram(now, &buf);
    call.poll_transmit(now, 1, &mut buf).unwrap();
    assert!(matches!(port.handle(now, route(1, 5000), &buf), Some(DatagramEvent::Incoming(_))));
}
